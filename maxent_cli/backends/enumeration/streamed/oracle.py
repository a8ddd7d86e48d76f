"""The log-partition as a sum over a stream's blocks.

The normaliser α is one more multiplier, on a feature that is 1 and has the target 1. Each row's p then depends on
that row alone, with caps or without, so that one pass gives the value, the gradient and the Hessian.
"""

import operator
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.streamed import settings
from maxent_cli.backends.enumeration.streamed.formula import Form
from maxent_cli.language.tree import Node
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weighting
from maxent_cli.model.stream.passes import Reduction
from maxent_cli.model.stream.stream import Stream
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.newton.hessian import GramHessian, Hessian
from maxent_cli.solver.newton.oracle import Evaluation, Line, Oracle, Point
from maxent_cli.solver.targets import Targets
from maxent_cli.solver.trace import Trace


def with_the_sum(targets: Targets) -> Targets:
    is_worst_case = np.append(np.broadcast_to(targets.is_worst_case, len(targets.low)), False)
    low, high = np.append(targets.low, 1.0), np.append(targets.high, 1.0)
    return Targets(low, high, np.append(targets.sigma, 0.0), np.append(targets.rounding, 0.0), is_worst_case)


class Sums(NamedTuple):
    value: float
    # These two end with the feature that is 1.
    moments: Floats
    gram: Floats
    squares: Floats
    deviations: Floats
    prior_moments: Floats
    highest_score: float
    # Of the step that led here, in log p.
    largest_change: float


@entity
class _SumsAt(Reduction[Sums]):
    form: Form
    multipliers: Floats
    step: Floats
    # What the deviations are taken about.
    about: Floats

    @property
    def trees(self) -> Sequence[Node | None]:
        return self.form.trees

    @property
    def width(self) -> int:
        return len(self.form.columns.formulas) + len(self.form.columns.margins)

    weigher = Weighting()

    def of(self, block: RowBlock, _: Weighed) -> Sums | None:
        if (counted := self.form.prior.on(block)) is None:
            return None
        room = self.form.room(counted, features := self.form.columns.features(counted.scope))
        scores, change = (features.scores(each[:-1]) + each[-1] for each in (self.multipliers, self.step))
        p, free = room.p_at(exponents := room.base + scores)
        value, curvature = p.sum(), p
        if is_limited := room.lower is not None or exponents.max() > settings.HIGHEST_EXPONENT:
            beyond = np.where(p > 0, exponents - np.log(p), 0.0)
            value, curvature = value + p @ beyond, p * ((p == free) + settings.TRACE_OF_CURVATURE / (1 + beyond**2))
        moments = np.append(features.moments(p), p.sum())
        edge = np.append(features.moments(curvature), curvature.sum()) if is_limited else moments
        gram = np.empty((len(edge), len(edge)))
        gram[:-1, :-1], gram[-1], gram[:, -1] = features.gram(curvature), edge, edge
        return Sums(
            float(value),
            moments,
            gram,
            features.squares(p) if is_limited else np.diag(gram)[:-1],
            features.deviations(p, self.about),
            features.moments(np.exp(counted.logs - self.form.log_unit)),
            room.highest(scores),
            float(np.abs(change).max(where=curvature > 0, initial=0)),
        )

    def combine(self, first: Sums, second: Sums) -> Sums:
        added = Sums._make(map(operator.add, first, second))
        return added._replace(largest_change=max(first.largest_change, second.largest_change))


class StreamOracle(Oracle["StreamPoint"]):
    has_free_hessian = True

    def __init__(self, stream: Stream, form: Form, targets: Targets, sample: Features, tolerance: float) -> None:
        """`sample` holds some of the rows, from which to guess how far a step may go."""
        self._stream, self._form, self._targets, self.sample = stream, form, targets, sample
        self.pass_cost, self.is_smooth = stream.size * len(targets.low), form.limits is None
        # The scale of the tolerance on the sum of p.
        self.sum_deviation = min(1.0, settings.SUM_TOLERANCE / tolerance) if form.limits else 1.0

    def at(self, multipliers: Floats, step: Floats | None = None) -> "StreamPoint":
        about = self._targets.effective(multipliers[:-1], np.zeros(len(multipliers) - 1))
        [sums] = self._stream.now(_SumsAt(self._form, multipliers, 0 * multipliers if step is None else step, about))
        return StreamPoint(self, multipliers, sums)


class StreamPoint(Point):
    def __init__(self, oracle: StreamOracle, multipliers: Floats, sums: Sums) -> None:
        self.oracle, self.multipliers, self.sums, self.value = oracle, multipliers, sums, sums.value

    @property
    def means(self) -> Floats:
        return self.sums.moments

    def hessian(self, targets: Targets) -> Hessian:
        return GramHessian(self.sums.gram, np.diag(self.sums.gram), targets, 1.0)

    def deviations(self, centres: Floats) -> Floats:
        """About the ends that λ presses on. An interval that it does not press on needs only their size."""
        return np.append(self.sums.deviations, self.oracle.sum_deviation)

    def highest_score(self) -> float:
        return self.sums.highest_score

    def along(self, step: Floats) -> "_Line":
        return _Line(self, step)


class _Line(Line[StreamPoint]):
    """Every trial is a pass, which also brings all that the next step needs."""

    def __init__(self, start: StreamPoint, step: Floats) -> None:
        self._start, self._step = start, step
        self.decrement = float(np.sqrt(max(float(step @ start.sums.gram @ step), 0)))
        self._in_sample = start.oracle.sample.scores(step[:-1]) + step[-1]
        self._largest_change = float(np.abs(self._in_sample).max())

    def largest_change(self, least_weight: float) -> float:
        return self._largest_change

    def longest(self) -> float:
        rise = float(self._in_sample.max())
        return settings.LONGEST_RISE / rise if rise > 0 and self._start.oracle.is_smooth else np.inf

    def at(self, length: float) -> StreamPoint:
        point = self._start.oracle.at(self._start.multipliers + length * self._step, self._step)
        self._largest_change = point.sums.largest_change
        return point

    def slope(self, point: StreamPoint) -> float:
        return float(point.means @ self._step)

    def slope_size(self, point: StreamPoint) -> float:
        return float(np.append(point.sums.deviations + np.abs(point.means[:-1]), 1) @ np.abs(self._step))


class WithoutTheSum(Trace):
    """Shows a path in the user's own multipliers."""

    def __init__(self, shown: Trace, targets: Targets) -> None:
        self._shown, self._targets = shown, targets

    def record(self, point: Evaluation, targets: Targets, step: float | None = None) -> None:
        value, means = point.value - point.multipliers[-1] - 1, point.means[:-1] / point.means[-1]
        own = SimpleNamespace(multipliers=point.multipliers[:-1], value=float(value), means=means)
        self._shown.record(own, self._targets, step)
