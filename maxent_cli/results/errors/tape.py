"""The chain rule for any calculation: record the numbers that it reads, and see how it moves as each is nudged.

No form of query or target needs a rule of its own, since the calculation is the very one that gave the estimate.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.evaluation.questions import EffectiveSize, JointEntropy, Mean, Question
from maxent_cli.results.errors import settings
from maxent_cli.solver.arrays import ROUNDING, Floats

T = TypeVar("T")


class NoError(Exception):
    """A number has no standard error that could be trusted. Without a reason, it goes without saying."""

    def __init__(self, reason: str | None = None) -> None:
        self.reason = reason


class Reading(NamedTuple):
    key: Hashable
    value: float
    deviations: Callable[[], Floats]

    def step(self, error: float) -> float:
        return max(settings.STEP * error, settings.LEAST_STEP * abs(self.value))


class Tape:
    def __init__(self) -> None:
        self._known: dict[Hashable, Reading] = {}
        self._seen: dict[Hashable, Reading] = {}
        self._nudged: dict[Hashable, float] = {}

    def read(self, key: Hashable, value: Callable[[], float], deviations: Callable[[], Floats]) -> float:
        if (reading := self._known.get(key)) is None:
            reading = self._known[key] = Reading(key, value(), deviations)
        self._seen[key] = reading
        return self._nudged.get(key, reading.value)

    def record(self, calculate: Callable[[], T]) -> tuple[T, list[Reading]]:
        self._seen = {}
        return calculate(), list(self._seen.values())

    @contextmanager
    def nudging(self, reading: Reading, step: float) -> Iterator[float]:
        """Yields the step that float64 could take."""
        self._nudged = {reading.key: reading.value + step}
        try:
            yield self._nudged[reading.key] - reading.value
        finally:
            self._nudged = {}

    def deviations(self, calculate: Callable[[], float]) -> Floats:
        centre, readings = self.record(calculate)
        kinks_before = 0.0
        for shortening in (1.0, settings.SHORTER_STEP):
            total, kinks, terms = np.zeros(1), 0.0, abs(centre)
            # How far a rounding error of 1 in the result would move `kinks`.
            leverage = 0.0
            for reading in readings:
                if error := float(np.linalg.norm(deviations := reading.deviations())):
                    step = reading.step(error * shortening)
                    up, down = (self._slope(calculate, centre, reading, signed) for signed in (step, -step))
                    total = total + (up + down) / 2 * deviations
                    kinks += abs(up - down) * error
                    terms += abs(up * reading.value)
                    leverage += error / step
            # A result is rounded in proportion to its terms, even if they cancel to 0.
            is_small = kinks <= settings.MOST_KINK * np.linalg.norm(total) + 4 * ROUNDING * terms * leverage
            if is_small or kinks < settings.SMOOTH_SHRINKING * kinks_before:
                return total
            kinks_before = kinks
        raise NoError("it has no derivative here")

    def _slope(self, calculate: Callable[[], float], centre: float, reading: Reading, step: float) -> float:
        with self.nudging(reading, step) as taken:
            return (calculate() - centre) / taken


class TapedMeasure(Measure):
    """Its quantiles stay where they are. That is their derivative in a tail's mean, and others come by Woodruff."""

    def __init__(self, measure: Measure, tape: Tape, deviations: Callable[[Question], Floats]) -> None:
        self._measure, self._tape, self._deviations = measure, tape, deviations

    def _asked(self, question: Question) -> float:
        return self._tape.read(
            (self, question), lambda: question.value(self._measure), lambda: self._deviations(question)
        )

    def mean(self, tree: Node) -> float:
        return self._asked(Mean(tree))

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        return self._asked(Mean(tree, condition))

    def entropy(self, trees: Sequence[Node], names: Names) -> float:
        return self._asked(JointEntropy(tuple(trees), names))

    def effective_size(self, condition: Node) -> float:
        return self._asked(EffectiveSize(condition))

    def quantile(self, tree: Node, level: float) -> float:
        return self._measure.quantile(tree, level)

    def quantile_given(self, tree: Node, level: float, condition: Node | None) -> float:
        return self._measure.quantile_given(tree, level, condition)
