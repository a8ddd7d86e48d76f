"""A tape records the statistics that a calculation reads, so that each can be nudged to see how the result moves.

That is the chain rule for any query or target. None needs a rule of its own, since the calculation is the very one that
gave the estimate.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple, TypeVar

from maxent_cli.language.labels import Column
from maxent_cli.language.tree import Node, Span
from maxent_cli.model.evaluation.env import Population
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.evaluation.questions import EffectiveSize, JointEntropy, Mean, Question
from maxent_cli.results.errors.deviations import Deviations
from maxent_cli.solver.arrays import ROUNDING

T = TypeVar("T")
Under = Literal["answer", "data", "prior"]

# The step of a central difference, in standard errors of the statistic that is moved. Whatever bends within it is too
# far from linear for any standard error, and it leaves about eight digits.
_STEP = 1e-4
# But at least this share of the statistic itself, so that the step is not lost in its rounding.
_LEAST_STEP = 1e-12
# If the slopes on the two sides differ by enough to change the error by this share, there is a corner or a jump.
_MOST_KINK = 1e-2
# It is then tried again with a step this much shorter, since it may only have been near.
_SHORTER_STEP = 1e-2
# If the slopes now differ by less than this share of what they did, it was a bend and no corner.
_SMOOTH_SHRINKING = 0.1


class NoError(Exception):
    """A number has no standard error that could be trusted. Without a reason, it goes without saying."""

    def __init__(self, reason: str | None = None) -> None:
        self.reason = reason


class NoDerivative(NoError):
    """Linearisation can give a number no standard error, though replicates might."""


class Statistic(NamedTuple):
    """A number that comes straight from one of the three distributions."""

    under: Under
    # Or the name of a figure, such as "kl", or "total" for the sum of the weights.
    question: Question | str


class Tape:
    """The statistics that calculations have read, and the one, if any, that is being nudged."""

    def __init__(self) -> None:
        # Every statistic that was ever read, each worked out once.
        self.values: dict[Statistic, float] = {}
        self._seen: dict[Statistic, None] = {}
        self._nudged: dict[Statistic, float] = {}

    def read(self, statistic: Statistic, value: Callable[[], float]) -> float:
        """What a calculation calls for each statistic that it needs."""
        if statistic not in self.values:
            self.values[statistic] = value()
        self._seen[statistic] = None
        return self._nudged.get(statistic, self.values[statistic])

    def record(self, calculate: Callable[[], T]) -> tuple[T, list[Statistic]]:
        """The result, and the statistics that it read."""
        self._seen = {}
        return calculate(), list(self._seen)

    @contextmanager
    def nudging(self, statistic: Statistic, step: float) -> Iterator[float]:
        """Within it, the statistic reads higher by about `step`. It yields the step that float64 could take."""
        self._nudged = {statistic: self.values[statistic] + step}
        try:
            yield self._nudged[statistic] - self.values[statistic]
        finally:
            self._nudged = {}

    def step(self, statistic: Statistic, error: float) -> float:
        """How far to nudge a statistic that has this standard error."""
        return max(_STEP * error, _LEAST_STEP * abs(self.values[statistic]))

    def deviations(
        self, calculate: Callable[[], float], deviations_of: Callable[[Statistic], Deviations]
    ) -> Deviations:
        """A result's deviations: Σ slope × deviations, over the statistics that it reads. It raises at a corner."""
        centre, statistics = self.record(calculate)

        def slope(statistic: Statistic, step: float) -> float:
            with self.nudging(statistic, step) as taken:
                return (calculate() - centre) / taken

        kinks_before = 0.0
        for shortening in (1.0, _SHORTER_STEP):
            # `leverage` is how far a rounding error of 1 in the result would move `kinks`.
            total, kinks, terms, leverage = Deviations(), 0.0, abs(centre), 0.0
            for statistic in statistics:
                if error := (deviations := deviations_of(statistic)).length:
                    step = self.step(statistic, error * shortening)
                    up, down = slope(statistic, step), slope(statistic, -step)
                    total += deviations * ((up + down) / 2)
                    kinks += abs(up - down) * error
                    terms += abs(up * self.values[statistic])
                    leverage += error / step
            # A result is rounded in proportion to its terms, even if they cancel to 0.
            is_small = kinks <= _MOST_KINK * total.length + 4 * ROUNDING * terms * leverage
            if is_small or kinks < _SMOOTH_SHRINKING * kinks_before:
                return total
            kinks_before = kinks
        raise NoDerivative("it has no derivative here")


class TapedMeasure(Measure):
    """A measure whose statistics are read through a tape.

    Its quantiles stay where they are. That is their derivative in a tail's mean, and others come by Woodruff's method.
    """

    def __init__(self, measure: Measure, tape: Tape, under: Under) -> None:
        self._measure, self._tape, self._under = measure, tape, under

    def _asked(self, question: Question) -> float:
        return self._tape.read(Statistic(self._under, question), lambda: question.value(self._measure))

    def mean(self, tree: Node) -> float:
        return self._asked(Mean(tree))

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        return self._asked(Mean(tree, condition))

    def entropy(self, trees: Sequence[Node], domains: Mapping[str, Column]) -> float:
        return self._asked(JointEntropy(tuple(trees), domains))

    def entropy_of_points(self, asked: Span) -> float:
        return self._tape.read(Statistic(self._under, "entropy"), lambda: self._measure.entropy_of_points(asked))

    def effective_size(self, condition: Node) -> float:
        return self._asked(EffectiveSize(condition))

    def quantile(self, tree: Node, level: float) -> float:
        return self._measure.quantile(tree, level)

    def quantile_given(self, tree: Node, level: float, condition: Node | None) -> float:
        return self._measure.quantile_given(tree, level, condition)


class TapedPopulation(NamedTuple):
    """The data or the prior, as an `Env` observes it through a tape."""

    population: Population
    tape: Tape
    under: Under

    @property
    def measure(self) -> Measure:
        return TapedMeasure(self.population.measure, self.tape, self.under)

    @property
    def total(self) -> float:
        return self.tape.read(Statistic(self.under, "total"), lambda: self.population.total)
