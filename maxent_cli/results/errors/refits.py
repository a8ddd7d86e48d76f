"""The problem solved again under other base weights, each time from the full sample's answer."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.backend import Request
from maxent_cli.backends.choice import solve_model
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.model.design.reweighting import Reweighting
from maxent_cli.model.model import Model
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats


@frozen
class Refits:
    answer: Answer
    reweighting: Reweighting
    tolerance: float

    def under(self, factors: Iterable[Floats]) -> Iterator[Answer | Diagnostic]:
        """For each set of factors on the base weights: the answer, or why there is none."""
        for are_alike, own in groupby(map(self._model, factors), self._is_alike):
            models = (each for each in own if isinstance(each, Model))
            for each in self.answer.refitted(models, self.tolerance) if are_alike else own:
                yield self._solved(each) if isinstance(each, Model) else each

    def _model(self, factors: Floats) -> Model | Diagnostic:
        try:
            return self.reweighting.under(factors)
        except ProblemError as error:
            return error.diagnostics[0]

    def _is_alike(self, model: Model | Diagnostic) -> bool:
        has_same_outcomes = self.reweighting.model is self.answer.model
        return has_same_outcomes and isinstance(model, Model) and self.reweighting.keeps_features(model)

    def _solved(self, model: Model) -> Answer | Diagnostic:
        request = Request(self.tolerance, start=self.answer.fit.multipliers, needs_outcomes=False)
        try:
            outcome = solve_model(model, request)[1]
        except ProblemError as error:
            return error.diagnostics[0]
        return outcome if isinstance(outcome, Answer) else outcome.diagnostics[0]


def determined_multipliers(answer: Answer) -> Floats:
    """By row, with NaN for one that is infinite or not unique."""
    constraints, fit = answer.model.constraints, answer.fit
    by_column = np.where(fit.infinite | fit.dependent, np.nan, fit.multipliers)
    multipliers = np.bincount(constraints.row_of_column, by_column, len(constraints)).astype(np.float64)
    for claim, row, _ in constraints.claims():
        if claim.kind == "lambda":
            multipliers[row] = claim.low
    return multipliers
