"""The likelihood of observations that the fit has not seen."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.diagnostics import Findings, invalid
from maxent_cli.results.prediction.predictions import predict, required_column
from maxent_cli.results.prediction.saving import saved_model
from maxent_cli.solver.arrays import Floats
from maxent_cli.tables.table import Table


class Holdout:
    """Held-out rows. Those that the first model rules out are left aside: no candidate could tell on them."""

    def __init__(self, table: Table, first: Answer, findings: Findings) -> None:
        support, data = first.model.support, first.model.data
        assert data is not None
        for name in support.variables:
            required_column(table, name)
        self._data = data.other_sample(table)
        self._counted = np.isfinite(self._log_p(first))
        if not self._counted.all():
            position = self._data.scope.points.cell(int(self._counted.argmin()))
            what = "no outcome, or one that is ruled out before any candidate is added"
            if not self._counted.any():
                raise invalid("outside-support", f"every row of the holdout has {what}", position)
            message = f"{np.count_nonzero(~self._counted):,} row(s) of the holdout are left out: they have {what}"
            findings.warn("outside-support", message, position)

    def log_likelihood(self, answer: Answer) -> float:
        return float(np.average(self._log_p(answer)[self._counted], weights=self._data.counts[self._counted]))

    def _log_p(self, answer: Answer) -> Floats:
        if not answer.model.support.is_conditional:
            return replace(answer, model=replace(answer.model, data=self._data)).log_p_of_data()
        log_p = predict(saved_model(answer), "the model", self._data.table).log_p_of_actual
        rows = self._data.scope.points.parts[0].rows
        return log_p if rows is None else log_p[rows]
