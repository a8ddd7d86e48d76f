"""The linear program over listed outcomes, with one variable for each.

Only about as many outcomes matter as there are constraints, so it starts from a sample and adds others as their prices
call for them. Under caps, the variables are changes from a starting vertex.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Final

import numpy as np

from maxent_cli.backends.driver.linear import (
    LP_CLEAR,
    LP_TOLERANCE,
    LP_UNSEEN,
    Coefficients,
    LinearProgram,
    StartingPoint,
)
from maxent_cli.backends.driver.problem import Undecidable, Vertex
from maxent_cli.backends.driver.solving import continuation
from maxent_cli.backends.enumeration.covariance import hessian_of
from maxent_cli.solver.arrays import Floats, Indices

if TYPE_CHECKING:
    from maxent_cli.backends.enumeration.problem import ListedProblem

# With this many entries or fewer, all outcomes go in at once.
_AT_ONCE: Final = 20_000
# Otherwise the program starts from two outcomes a row, within these limits, and adds at least so many at a time.
_FIRST_OUTCOMES: Final = (50, 2000)
_LEAST_BATCH: Final = 20
# Past this, the rows are a margin's cells, and prices alone would take hundreds of rounds to give each an outcome.
_MANY_ROWS: Final = 500
# A program with more rows, or constraints × contexts, would use up its budget before its first answer.
_MOST_ROWS: Final = 100_000
_MOST_CROSSED: Final = 20_000_000
# Coefficients that are made dense at a time: 32 MB.
_CHUNK_CELLS: Final = 2**22
# Rows are scaled so that, where their entries allow, their radii stay below this.
_SCALED_RADIUS: Final = LP_TOLERANCE / 10
# Dependent rows are widened by this share of their radii, which is half a last digit. Room widens the ranges too.
_ROOM_SHARE: Final = 0.125
# Under caps, probability is counted in typical weights; a smaller unit would put the rows' radii past the tolerance.
_LEAST_UNIT: Final = 1e-4
# A ratio whose denominator is below the first would show HiGHS' tolerance in its sixth digit. In a unit of the second,
# that tolerance is a probability of 1e-14, about the finest that HiGHS' arithmetic can keep.
_FAINT: Final = 1e-4
_MAGNIFIED_UNIT: Final = 1e-4
# Any typical value will do as an objective's centre, so it is the median of this many.
_CENTRE_SAMPLE: Final = 1000
# Under caps the simplex method moves one outcome a pivot. Past this many, a start from Newton's method pays. That tilts
# the entropy so often, each time harder, up to about 200 standard deviations, and need not be exact.
_MOST_TO_PIVOT: Final = 10_000
_TILTS: Final = 3
_TILT_GROWTH: Final = 6.0
_TILT_TOLERANCE: Final = 1e-4


class OutcomeProgram(LinearProgram):
    """The linear program whose variables are the outcomes' probabilities. Its equations give each group its share."""

    def __init__(self, listed: "ListedProblem", near: Floats | None = None, about: Floats | None = None) -> None:
        """`near` holds scores whose best vertex is a good place to start.

        `about` is a p to count changes from, in small units, to see what HiGHS' tolerance hides.
        """
        features, region, targets = listed.features, listed.region, listed.targets
        self._listed, self._random = listed, np.random.default_rng(0)
        self._counts = targets.hard & targets.is_bounded
        self._rows = int(np.isfinite([targets.low, targets.high])[:, targets.hard].sum())
        if self._rows + len(region.shares) > _MOST_ROWS or self._counts.sum() * len(region.shares) > _MOST_CROSSED:
            raise Undecidable
        start, unit, first = self._start(near)
        sample = features.rows(first[:: 1 + len(first) * features.count // _CHUNK_CELLS])
        sizes = self._typical_sizes(sample)
        # Taking off each column's value in most rows makes an indicator sparse again after its centring.
        self._usual = np.zeros(features.count)
        if len(first) * self._rows > _AT_ONCE and region.has_sums:
            median = np.median(sample, axis=0)
            self._usual = median * (2 * np.count_nonzero(sample == median, axis=0) > len(sample))
        if about is not None:
            start, unit = about, unit * _MAGNIFIED_UNIT
            first = np.union1d(first, np.flatnonzero(start > region.limits[0]))
        lacking = region.shares - region.sums(start)
        means, open_end = features.moments(start) + self._usual * lacking.sum(), 0 if region.has_sums else np.inf
        origin = StartingPoint(start, region.limits, means, (lacking - open_end, lacking + open_end), unit)
        if (self._counts & (targets.radius > LP_UNSEEN * sizes)).any():
            # Coarse rounding sets apart features that are really dependent, and together they would cut off too much.
            dependent = hessian_of(listed, region.inner_point()).dependent(self._counts)
            roomier = replace(targets, radius=_ROOM_SHARE * targets.radius).widened(dependent)
            listed = listed.with_targets(replace(roomier, radius=targets.radius))
        super().__init__(listed, sizes, origin, first)

    def _start(self, near: Floats | None) -> tuple[Floats, float, Indices]:
        """The p to count from, the unit to count in, and the first outcomes."""
        region = self._listed.region
        start, level = region.best(np.zeros(region.size) if near is None or not region.has_sums else near)
        unit = 1.0 if region.is_simplex else max(_LEAST_UNIT, 1 / int(np.count_nonzero(start) or 1))
        first = np.flatnonzero(region.movable)
        wanted = max(_AT_ONCE // max(self._rows, 1), int(np.clip(2 * self._rows, *_FIRST_OUTCOMES)))
        if len(first) > wanted:
            needed = np.flatnonzero((start > region.limits[0]) & (start < region.limits[1]))
            if near is not None and region.lower is not None:  # those that are nearest to changing sides
                needed = np.union1d(needed, first[np.argpartition(np.abs(near - level)[first], wanted)[:wanted]])
            first = np.union1d(needed, self._random.choice(first, wanted, replace=False))
        # Without limits, changes from an outcome that lies far out would cancel every digit.
        return np.zeros(region.size) if region.lower is None else start, unit, first

    def _typical_sizes(self, rows: Floats) -> Floats:
        """Medians of the nonzero entries, so that a few far outcomes do not shrink the rest below what HiGHS keeps."""
        listed, sample = self._listed, np.sort(np.abs(rows), axis=0)
        sizes = np.zeros(listed.features.count)
        if len(sample):
            middle = (np.count_nonzero(sample == 0, axis=0) + len(sample) - 1) // 2
            # Nor may a small median blow a radius up past the tolerance.
            coarsest = np.minimum(sample[-1], listed.targets.radius / _SCALED_RADIUS)
            sizes = np.maximum(sample[middle, np.arange(len(sizes))], coarsest)
        if not sizes.all() and (possible := listed.region.limits[1] > 0).any():
            sizes = np.where(sizes > 0, sizes, np.abs(listed.features.extremes(possible)).max(axis=0))
        return np.where(sizes > 0, sizes, 1.0)

    def _entries(self, variables: Indices) -> Iterator[Coefficients]:
        features, width = self._listed.features, self._listed.region.width
        for chunk in np.array_split(variables, 1 + len(variables) * features.count // _CHUNK_CELLS):
            table = np.column_stack([(features.rows(chunk) - self._usual) * self._counts, np.ones(len(chunk))])
            places, columns = np.nonzero(table)
            rows = columns + (columns == features.count) * (chunk[places] // width)
            yield Coefficients(chunk, places, rows, table[places, columns])

    def _inner_means(self) -> Floats:
        """An outcome with large entries, as in a rare event, takes little of the inner point."""
        features, region = self._listed.features, self._listed.region
        if not region.is_simplex:
            return super()._inner_means()
        weights = np.bincount(self._column_of_row, np.abs(self._scale), features.count).astype(np.float64)
        p = region.movable / (1 + features.magnitudes(weights))
        return features.moments(p / p.sum())

    def _worth_adding(self, costs: Floats, direction: Floats, equation_prices: Floats) -> Indices:
        features, region = self._listed.features, self._listed.region
        outside = region.movable.copy()
        outside[self._variables] = False
        if not outside.any():
            return np.empty(0, np.intp)
        gain = features.scores(direction) + region.each(equation_prices - direction @ self._usual) - costs
        useful = np.flatnonzero(outside & (np.where(self._origin.start > region.limits[0], -gain, gain) > LP_CLEAR))
        batch = max(_LEAST_BATCH, self._rows // 2, 0 if region.is_simplex else len(self._variables) // 2)
        if len(useful) > 2 * batch:
            # The very best are often near copies of each other, so a random batch goes with them.
            best = useful[np.argpartition(np.abs(gain[useful]), -batch)[-batch:]]
            useful = np.union1d(best, self._random.choice(useful, batch))
        if len(useful) and self._rows > _MANY_ROWS:
            # Prices single out a few of a margin's cells at a time, though each of thousands needs an outcome.
            useful = np.union1d(useful, self._random.choice(np.flatnonzero(outside), len(self._variables) // 2))
        return useful


class Maximiser:
    """The feasible p with the highest p·values, for one objective after another."""

    def __init__(self, problem: "ListedProblem") -> None:
        self._problem = problem
        self._program: OutcomeProgram | None = None

    def __call__(self, values: Floats) -> Vertex:
        region = self._problem.region
        if not region.has_sums:
            return self._vertex(values)
        # A constant changes no vertex, and a large one would cost HiGHS the objective's digits.
        best = self._vertex(values - np.median(values[:: 1 + len(values) // _CENTRE_SAMPLE]))
        if region.size <= _MOST_TO_PIVOT and self._program and 0 < best.p @ (values != 0) < _FAINT:
            with suppress(Undecidable):
                best = OutcomeProgram(self._problem, about=best.p).maximise(values)
        rough = float(best.p @ values / best.p.sum())
        return best._replace(value=rough + float(best.p @ (values - rough))) if best.value < np.inf else best

    def _vertex(self, values: Floats) -> Vertex:
        problem, region, targets = self._problem, self._problem.region, self._problem.targets
        if not (targets.hard & targets.is_bounded).any():
            p = region.best(values)[0]
            if (is_endless := np.isinf(p)).any():
                return Vertex(np.eye(1, len(p), int(np.argmax(values * is_endless)))[0], 0 * targets.sigma, np.inf)
            return Vertex(p, 0 * targets.sigma, float(p @ values), is_exact=True)
        if region.lower is not None and region.size > _MOST_TO_PIVOT and region.has_sums:
            self._program = OutcomeProgram(problem, _nearly_best_scores(problem, values))
        self._program = self._program or OutcomeProgram(problem)
        return self._program.maximise(values)


def _nearly_best_scores(problem: "ListedProblem", values: Floats) -> Floats:
    """Scores that put nearly every outcome on the right cap: the optimum's, as the entropy tilts towards the values.

    Most outcomes change sides between two vertices, which would be slow work for the simplex method.
    """
    hard = problem.only(problem.targets.hard)
    tilts = [_TILT_GROWTH**power * values / (values.std() or 1) for power in range(1, 1 + _TILTS)]
    stages = (replace(hard, link=replace(hard.link, tilt=tilt)) for tilt in tilts)
    *_, last = continuation(stages, _TILT_TOLERANCE, growth=_TILT_GROWTH)
    return last.point.scores + tilts[-1] + problem.link.log_prior
