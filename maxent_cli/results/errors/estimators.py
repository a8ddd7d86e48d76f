"""The two ways to an estimate's deviations: from its derivative, and from replicates."""

from abc import ABC, abstractmethod
from functools import cached_property, partial

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.diagnostics import Diagnostic
from maxent_cli.model.design.design import Replicates
from maxent_cli.results.errors import settings
from maxent_cli.results.errors.estimands import Estimands
from maxent_cli.results.errors.refits import Refits, determined_multipliers
from maxent_cli.results.errors.responses import USE_THE_JACKKNIFE, Response, response_of
from maxent_cli.results.errors.sample import Sample
from maxent_cli.results.errors.tape import NoError, TapedMeasure
from maxent_cli.results.figures import figures_of
from maxent_cli.solver.arrays import Floats, Indices


class Estimator(ABC):
    """Its methods raise `NoError` rather than give deviations that might be wrong."""

    df: int

    @abstractmethod
    def of_query(self, name: str) -> Floats:
        """With any quantiles and thresholds held."""

    @abstractmethod
    def errors_of_multipliers(self, rows: Indices) -> Floats:
        """NaN for any that is not determined."""


class Linearisation(Estimator):
    def __init__(self, estimands: Estimands, refits: Refits, sample: Sample) -> None:
        self._estimands, self._refits, self._sample, self.df = estimands, refits, sample, sample.clusters.df

    @cached_property
    def _response_or_reason(self) -> Response | NoError:
        try:
            return response_of(self._refits.answer, self._sample, self._refits)
        except NoError as reason:
            return reason

    def _response(self) -> Response:
        if isinstance(found := self._response_or_reason, NoError):
            raise found
        return found

    @cached_property
    def _measure(self) -> TapedMeasure:
        return TapedMeasure(self._refits.answer.measure, self._sample.tape, self._response().of_question)

    def of_query(self, name: str) -> Floats:
        estimands, tape, response = self._estimands, self._sample.tape, self._response()
        uses = list(estimands.uses(name))
        if self._refits.reweighting.parts.has_no_derivative(*(estimands.trees.get(each) for each in uses)):
            raise NoError(f"it reads something from the sample that has no derivative; {USE_THE_JACKKNIFE}")

        def taped(figure: str) -> float | None:
            if (value := estimands.figures.get(figure)) is None:
                return None
            return tape.read(figure, lambda: value, partial(response.of_figure, figure))

        def calculate() -> float:
            figures = {figure: taped(figure) for figure in estimands.figures_read(uses)}
            names = self._sample.names()
            if self._refits.answer.model.is_total_free:
                names.total = lambda: taped("total")
            return estimands.evaluate(uses, names, self._measure, figures)[name]

        return tape.deviations(calculate)

    def errors_of_multipliers(self, rows: Indices) -> Floats:
        work = len(rows) * self._refits.answer.model.support.space.size
        if len(rows) > settings.MOST_MULTIPLIERS and work > settings.MOST_MULTIPLIER_WORK:
            raise NoError(f"each of the {len(rows):,} would cost a solve of its own; {USE_THE_JACKKNIFE}")
        found = map(self._response().of_multiplier, rows.tolist())
        return np.array([np.nan if deviations is None else np.linalg.norm(deviations) for deviations in found])


class Unanswered(Exception):
    def __init__(self, replicate: str, cause: Diagnostic) -> None:
        self.replicate, self.cause = replicate, cause


class Replication(Estimator):
    def __init__(self, estimands: Estimands, refits: Refits, replicates: Replicates) -> None:
        """Raises `Unanswered` at the first replicate that has no answer."""
        self._estimands, self._replicates, self.df = estimands, replicates, replicates.df
        multipliers = determined_multipliers(refits.answer)
        self._estimates: list[dict[str, float]] = []
        self._multiplier_variances = np.zeros(len(multipliers))
        reads_figures = bool(estimands.figures_read(estimands.values))
        for at, outcome in enumerate(refits.under(map(replicates.factors, range(len(replicates))))):
            if not isinstance(outcome, Answer):
                raise Unanswered(replicates.name(at), outcome)
            figures = figures_of(outcome) if reads_figures else {}
            self._estimates.append(estimands.evaluate(estimands.values, outcome.model.names, outcome.measure, figures))
            self._multiplier_variances += replicates.scales[at] * (determined_multipliers(outcome) - multipliers) ** 2

    def of_query(self, name: str) -> Floats:
        estimates = np.array([each[name] for each in self._estimates])
        if (undefined := np.isnan(estimates)).any():
            raise NoError(f"it has no value in {self._replicates.name(int(undefined.argmax()))}")
        return self._replicates.deviations(estimates, self._estimands.values[name])

    def errors_of_multipliers(self, rows: Indices) -> Floats:
        return np.sqrt(self._multiplier_variances[rows])
