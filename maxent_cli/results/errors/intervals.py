"""A query's standard error and interval, from the deviations that any estimator gives."""

import math
from functools import cache

import numpy as np

from maxent_cli.backends.answer import Answer, Span
from maxent_cli.language.tree import minus, times
from maxent_cli.model.design.moving_parts import renamed
from maxent_cli.model.evaluation.questions import Mean, Question
from maxent_cli.results.errors import settings
from maxent_cli.results.errors.estimands import Estimands
from maxent_cli.results.errors.estimators import Estimator
from maxent_cli.results.errors.student import critical_value
from maxent_cli.results.errors.tape import NoError, Tape, TapedMeasure
from maxent_cli.solver.arrays import ROUNDING, Floats

_WITHOUT_DERIVATIVE = {"min_ratio", "max_ratio"}


class Intervals:
    def __init__(self, answer: Answer, estimands: Estimands, estimator: Estimator, tolerance: float) -> None:
        self._answer, self._estimands, self._estimator, self._tolerance = answer, estimands, estimator, tolerance
        self._t = critical_value(estimator.df, settings.CONFIDENCE)
        self._woodruff = cache(self._by_woodruff)

    def of(self, name: str) -> tuple[float, Span]:
        estimands = self._estimands
        value, tree = estimands.values[name], estimands.trees[name]
        error = float(np.linalg.norm(self._deviations(name)))
        if not math.isfinite(error):
            raise NoError("its derivative is not finite")
        if tree.kind == "name" and tree.word in estimands.quantiles:
            return error, self._woodruff(tree.word)[1]
        error = 0.0 if self._is_noise(name, error) else error
        return error, (value - self._t * error, value + self._t * error)

    def _is_noise(self, name: str, error: float) -> bool:
        is_suspect = 0 < error < settings.SUSPECT_ERROR * max(abs(self._estimands.values[name]), 1)
        return is_suspect and error <= self._noise(name)

    def _deviations(self, name: str) -> Floats:
        estimands = self._estimands
        if estimands.figures_read(estimands.uses(name)) & _WITHOUT_DERIVATIVE:
            raise NoError
        total = self._estimator.of_query(name)
        for part in list(estimands.uses(name))[:-1]:
            if (deviations := self._of_held(part)) is not None and (step := float(np.linalg.norm(deviations))):
                total = total + self._secant(name, part, step) * deviations
        return total

    def _of_held(self, name: str) -> Floats | None:
        """The deviations of a quantile, or of a threshold that the constraints do not fix."""
        if name in self._estimands.quantiles:
            return self._woodruff(name)[0]
        if name not in self._estimands.thresholds:
            return None
        deviations = self._deviations(name)
        return None if self._is_noise(name, float(np.linalg.norm(deviations))) else deviations

    def _secant(self, name: str, part: str, step: float) -> float:
        """Over a whole standard error, which smooths the jumps of a query such as the share below half the median."""
        estimands, answer = self._estimands, self._answer
        up, down = (
            estimands.evaluate(
                estimands.uses(name), answer.model.names, answer.measure, estimands.figures, {part: moved}
            )[name]
            for moved in (estimands.values[part] + step, estimands.values[part] - step)
        )
        return (up - down) / (2 * step)

    def _by_woodruff(self, name: str) -> tuple[Floats, Span]:
        """The interval of the chance below the quantile, carried back through the distribution (Woodruff 1952)."""
        estimands = self._estimands
        quantile = estimands.quantiles[name]
        if not estimands.is_constant(quantile.call.args[1]):
            raise NoError("the level of its quantile is itself an estimate")
        chance, deviations = estimands.values[quantile.chance], self._deviations(quantile.chance)
        reach = self._t * float(np.linalg.norm(deviations))
        if not (chance - reach > 0 and chance + reach < 1 - ROUNDING):
            raise NoError("too little of the sample lies beyond its quantile to give an interval")
        if reach <= settings.SOLVER_NOISE * self._tolerance:
            return 0 * deviations, (estimands.values[name], estimands.values[name])
        low, high = (estimands.quantile_at(name, chance + side * reach) for side in (-1, 1))
        return -deviations * (high - low) / (2 * reach), (low, high)

    def _noise(self, name: str) -> float:
        """How far the solver's tolerance leaves the query in doubt."""
        estimands, measure, tape = self._estimands, self._answer.measure, Tape()

        def doubt(question: Question) -> Floats:
            spread = value = abs(question.value(measure))
            if isinstance(question, Mean):
                centred = minus(question.tree, question.value(measure))
                spread = math.sqrt(measure.mean_given(times(centred, centred), question.condition))
            return np.array([settings.SOLVER_NOISE * (self._tolerance * spread + ROUNDING * value)])

        taped, names = TapedMeasure(measure, tape, doubt), renamed(self._answer.model.names)
        if self._answer.model.is_total_free and (total := self._answer.model.total):
            total_doubt = np.array([settings.SOLVER_NOISE * self._tolerance * total])
            names.total = lambda: tape.read("total", lambda: total, lambda: total_doubt)

        def calculate() -> float:
            return estimands.evaluate(estimands.uses(name), names, taped, estimands.figures)[name]

        (centre, readings), noise = tape.record(calculate), 0.0
        for reading in readings:
            with tape.nudging(reading, float(reading.deviations()[0])):
                noise += abs(calculate() - centre)
        return noise
