"""The one linear program over the feasible distributions. It finds conflicts, boundaries and the range of a moment.

Its variables are the outcomes' probabilities or, under caps, their changes from a starting vertex. Only about as many
matter as there are constraints, so they are added as their reduced costs call for them.
Each end of a constraint is one row.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from maxent_cli.backends.enumeration.feasibility import settings
from maxent_cli.backends.enumeration.feasibility.certificates import refutes
from maxent_cli.backends.enumeration.oracle import hessian_of
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import EPSILON, ROUNDING, Floats, Indices, Mask
from maxent_cli.solver.grouping import totals

_SLACK, _RAY = 0, 1
_EXTRA_COLUMNS = 2
# HiGHS takes any bound from here on for none.
_HIGHS_INFINITY = 1e20


class LinearFailure(Exception):
    """The linear program gave no usable answer."""


@frozen
class Optimum:
    p: Floats
    # The constraints' prices, as a direction in λ.
    direction: Floats
    value: float


class LinearProgram:
    def __init__(self, program: Program, near: Floats | None = None, *, magnified_about: Floats | None = None) -> None:
        """`near` holds scores whose best vertex is a good place to start.

        `magnified_about` is a p to count changes from, in small units, to see what HiGHS' tolerance hides.
        """
        import highspy

        self.program = program
        features, region, targets = program.features, program.region, program.targets
        lows, highs = (np.flatnonzero(targets.hard & np.isfinite(end)) for end in (targets.low, targets.high))
        if (
            len(lows) + len(highs) + len(region.shares) > settings.LP_MOST_ROWS
            or len(lows) * len(region.shares) > settings.LP_MOST_CROSSED
        ):
            raise LinearFailure
        self._random = np.random.default_rng(0)
        self._constraint = np.concatenate([lows, highs])
        self._start, level = region.best(np.zeros(region.size) if near is None else near)
        first = self._first_outcomes(None if near is None or region.lower is None else np.abs(near - level))
        sample = features.rows(first[:: 1 + len(first) * features.count // settings.LP_CHUNK_CELLS])
        sizes = self._typical_sizes(sample)
        is_large = len(first) * len(self._constraint) > settings.LP_AT_ONCE
        self._usual = _usual_values(sample) if is_large else np.zeros(features.count)
        # Every row reads: row_scale × (moment − end) ≥ 0.
        self._row_scale = np.concatenate([1 / sizes[lows], -1 / sizes[highs]])
        self._ends = np.concatenate([targets.low[lows], targets.high[highs]])
        self._unit = 1.0 if region.is_simplex else max(settings.LP_LEAST_UNIT, 1 / np.count_nonzero(self._start))
        if magnified_about is not None:
            self._start, self._unit = magnified_about, self._unit * settings.LP_MAGNIFIED_UNIT
            first = np.union1d(first, np.flatnonzero(self._start > region.limits[0]))
        elif region.lower is None:  # changes from an outcome that lies far out would cancel every digit
            self._start = np.zeros(region.size)
        reached = features.moments(self._start) + self._usual * (region.shares.sum() - self._start.sum())
        self._floors = self._row_scale * (self._ends - reached[self._constraint]) / self._unit
        self._floors -= self._room_for_dependence() / self._unit
        self._outcomes, self._column_scale = np.empty(0, np.intp), np.empty(0)
        self.work, self._work_limit = 0.0, 0.0
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._unbounded = highspy.HighsModelStatus.kUnbounded
        self._highs: Any = highspy.Highs()
        self._set_up()
        self._add(first, np.zeros(region.size))

    def clash(self, among: Mask | None = None) -> Floats | None:
        """A verified certificate that these constraints cannot hold together, or None if they can."""
        self._enforce(among)
        return self._least_slack(np.ones(len(self._constraint)), stop_when_refuted=True)[1]

    def least_widening(self, units: Floats) -> float:
        """The least w such that all can hold if each constraint may miss by w × its unit."""
        self._enforce(None)
        widths = np.abs(self._row_scale) * units[self._constraint]
        return self._least_slack(widths / widths.max(), stop_when_refuted=False)[0] * self._unit / float(widths.max())

    def maximise(self, values: Floats, among: Mask | None = None) -> Optimum:
        """The highest p · values. The constraints must be able to hold."""
        sample = np.abs(values[self._outcomes])
        size = float(np.median(sample[sample > 0]) if sample.any() else np.abs(values).max()) or 1.0
        if not self._optimise_among(among, -values / size):
            return Optimum(self._start, np.zeros(self.program.features.count), np.inf)
        p = self._distribution()
        return Optimum(p, size * self._direction(), float(p @ values))

    def tightest_direction(self, among: Mask | None = None) -> Floats:
        """Mixes in as much of an inner point as the constraints allow. If that is none, the prices expose a face."""
        features, region = self.program.features, self.program.region
        p = region.inner_point()
        if region.is_simplex:  # an outcome with large entries, as in a rare event, must take little of it
            p = p / (1 + features.magnitudes(totals(self._constraint, np.abs(self._row_scale), features.count)))
        inner = features.moments(p / p.sum())
        entries = self._row_scale * (inner[self._constraint] - self._ends)
        entries *= True if among is None else among[self._constraint]
        ray = entries / max(1, np.abs(entries).max(initial=0))
        self._optimise_among(among, np.zeros(self.program.region.size), ray)
        return self._direction()

    def _room_for_dependence(self) -> Floats:
        """Coarse rounding sets apart features that are really dependent, and together they would cut off too much."""
        program = self.program
        rounding = np.abs(self._row_scale) * program.targets.rounding[self._constraint]
        if not (rounding > settings.LP_UNSEEN).any():
            return np.zeros(len(rounding))
        enforced = np.bincount(self._constraint, minlength=program.features.count) > 0
        is_dependent = hessian_of(program, program.region.inner_point()).dependent(enforced)
        # One last digit is enough, and all room widens the bounds.
        return np.where(is_dependent[self._constraint], rounding * (EPSILON / ROUNDING), 0.0)

    def _first_outcomes(self, distance: Floats | None) -> Indices:
        """`distance` says how far each outcome is from changing sides, where limits make many count."""
        region = self.program.region
        movable = np.flatnonzero(region.movable)
        wanted = max(
            settings.LP_AT_ONCE // max(len(self._constraint), 1),
            min(2 * len(self._constraint), settings.LP_MOST_FIRST_OUTCOMES),
            settings.LP_LEAST_FIRST_OUTCOMES,
        )
        if len(movable) <= wanted:
            return movable
        lower, upper = region.limits
        between = np.flatnonzero((self._start > lower) & (self._start < upper))
        if distance is not None:
            between = np.union1d(between, movable[np.argpartition(distance[movable], wanted)[:wanted]])
        return np.union1d(between, self._random.choice(movable, wanted, replace=False))

    def _typical_sizes(self, rows: Floats) -> Floats:
        """Medians, so that a few far outcomes do not shrink all other entries below what HiGHS keeps."""
        features = self.program.features
        sample = np.sort(np.abs(rows), axis=0)
        sizes = np.zeros(features.count)
        if len(sample):
            middle = (np.count_nonzero(sample == 0, axis=0) + len(sample) - 1) // 2
            # Nor may a small median blow the targets' rounding up past the tolerance.
            coarsest = np.minimum(sample[-1], self.program.targets.rounding / settings.LP_SCALED_ROUNDING)
            sizes = np.maximum(sample[middle, np.arange(features.count)], coarsest)
        if not sizes.all():
            sizes = np.where(sizes > 0, sizes, np.abs(features.extremes(self.program.region.limits[1] > 0)).max(axis=0))
        return np.where(sizes > 0, sizes, 1.0)

    def _set_up(self) -> None:
        options = {"output_flag": False, "presolve": "off", "small_matrix_value": settings.LP_LEAST_ENTRY, "threads": 1}
        options |= {
            "primal_feasibility_tolerance": settings.LP_TOLERANCE,
            "dual_feasibility_tolerance": settings.LP_TOLERANCE,
        }
        for name, value in options.items():
            self._highs.setOptionValue(name, value)
        if not (self._floors < _HIGHS_INFINITY).all():
            raise LinearFailure
        region = self.program.region
        sums = (region.shares - region.sums(self._start)) / self._unit
        lower, upper = np.append(self._floors, sums), np.append(np.full(len(self._floors), np.inf), sums)
        nothing = np.empty(0, np.int32)
        self._highs.addRows(len(lower), lower, upper, 0, np.zeros(len(lower), np.int32), nothing, np.empty(0))
        self._highs.addVars(_EXTRA_COLUMNS, np.zeros(_EXTRA_COLUMNS), np.zeros(_EXTRA_COLUMNS))
        self._extra = np.zeros((_EXTRA_COLUMNS, len(self._floors)))
        self._enforced = np.ones(len(self._floors), bool)

    def _add(self, outcomes: Indices, costs: Floats) -> None:
        region, rows = self.program.region, len(self._constraint)
        lower, upper = region.limits
        for chunk in np.array_split(
            outcomes, 1 + len(outcomes) * self.program.features.count // settings.LP_CHUNK_CELLS
        ):
            entries = np.ones((len(chunk), rows + 1))
            entries[:, :rows] = (self.program.features.rows(chunk) - self._usual)[:, self._constraint] * self._row_scale
            scale = np.abs(entries).max(axis=1)
            column, row = np.nonzero(entries)
            values = entries[column, row] / scale[column]
            row = np.where(row == rows, rows + chunk[column] // region.width, row)
            starts = np.searchsorted(column, np.arange(len(chunk)))
            floor, ceiling = ((limit[chunk] - self._start[chunk]) * scale / self._unit for limit in (lower, upper))
            matrix = len(values), starts.astype(np.int32), row.astype(np.int32), values
            self._highs.addCols(len(chunk), costs[chunk] / scale, floor, ceiling, *matrix)
            self._outcomes, self._column_scale = np.append(self._outcomes, chunk), np.append(self._column_scale, scale)

    def _enforce(self, among: Mask | None) -> None:
        self._work_limit = self.work + settings.LP_WORK
        enforced = np.ones(len(self._floors), bool) if among is None else among[self._constraint]
        for row in np.flatnonzero(enforced != self._enforced).tolist():
            self._highs.changeRowBounds(row, self._floors[row] if enforced[row] else -np.inf, np.inf)
        self._enforced = enforced

    def _set_extra(self, column: int, entries: Floats, most: float) -> None:
        for row in np.flatnonzero(entries != self._extra[column]).tolist():
            self._highs.changeCoeff(row, column, entries[row])
        self._extra[column] = entries
        self._highs.changeColBounds(column, 0, most)

    def _least_slack(self, widths: Floats, *, stop_when_refuted: bool) -> tuple[float, Floats | None]:
        self._highs.changeColBounds(_RAY, 0, 0)
        self._set_extra(_SLACK, widths, np.inf)
        certificate = None

        def is_settled() -> bool:
            nonlocal certificate
            if self._highs.getObjectiveValue() <= 0:
                return True
            if stop_when_refuted and refutes(self.program, direction := self._direction()):
                certificate = direction
            return certificate is not None

        self._optimise(np.zeros(self.program.region.size), 1, 0, is_settled)
        return float(self._highs.getObjectiveValue()), certificate

    def _optimise_among(self, among: Mask | None, costs: Floats, ray: Floats | None = None) -> bool:
        """First with the slack that rounding needs, in the rows that have rounding; failing that, with some in all."""
        self._enforce(among)
        if ray is not None:
            self._work_limit = self.work + settings.LP_FACE_WORK + settings.LP_FACE_PASSES * self.program.pass_work
        rounding = np.abs(self._row_scale) * self.program.targets.rounding[self._constraint] * self._enforced
        rounding = np.maximum(rounding, settings.LP_UNSEEN)

        def attempt(widths: Floats, spare: float) -> bool:
            slack = self._least_slack(widths, stop_when_refuted=False)[0]
            self._highs.changeColBounds(_SLACK, 0, max(slack, 0) + spare)
            if ray is not None:
                self._set_extra(_RAY, ray, 1 / self._unit)
            return self._optimise(costs, 0, 0 if ray is None else -1)

        with suppress(LinearFailure):
            return attempt(np.maximum(rounding / rounding.max(initial=0), settings.LP_LEAST_SLACK_SHARE), 0)
        return attempt(np.ones(len(rounding)), settings.LP_CLEAR)

    def _optimise(
        self, costs: Floats, slack: float, ray: float, is_settled: Callable[[], bool] = lambda: False
    ) -> bool:
        """False if the cost falls without limit."""
        every = np.concatenate([[slack, ray], costs[self._outcomes] / self._column_scale])
        self._highs.changeColsCost(len(every), np.arange(len(every), dtype=np.int32), every)
        while True:
            if (status := self._run()) == self._unbounded:
                return False
            if status != self._optimal:
                raise LinearFailure
            if is_settled() or not len(wanted := self._worth_adding(costs)):
                return True
            self._add(wanted, costs)

    def _run(self) -> Any:
        # A thread's first run fixes how many threads all its runs have, a caller's own too, until this is reset.
        self._highs.resetGlobalScheduler(True)
        try:
            self._iterate()
            if self._highs.getModelStatus() != self._optimal:  # a stale basis can be the cause
                self._highs.clearSolver()
                self._iterate()
        finally:
            self._highs.resetGlobalScheduler(True)
        return self._highs.getModelStatus()

    def _iterate(self) -> None:
        if self.work >= self._work_limit:
            raise LinearFailure
        per_iteration = self._highs.getNumNz() + settings.SIMPLEX_WORK_A_ROW * self._highs.getNumRow()
        affordable = int((self._work_limit - self.work) / (per_iteration + 1))
        plausible = settings.LP_PIVOTS_A_VARIABLE * (self._highs.getNumRow() + self._highs.getNumCol())
        self._highs.setOptionValue("simplex_iteration_limit", min(affordable, plausible))
        self._highs.run()
        self.work += max(self._highs.getInfo().simplex_iteration_count, 1) * per_iteration + self.program.pass_work

    def _worth_adding(self, costs: Floats) -> Indices:
        region = self.program.region
        outside = region.movable.copy()
        outside[self._outcomes] = False
        if not outside.any():
            return np.empty(0, np.intp)
        group_prices = np.array(self._highs.getSolution().row_dual[len(self._constraint) :])
        direction = self._direction(tidy=False)
        gain = self.program.features.scores(direction) + region.each(group_prices - direction @ self._usual) - costs
        gain = np.where(self._start > region.limits[0], -gain, gain)
        useful = np.flatnonzero(outside & (gain > settings.LP_CLEAR))
        batch = max(
            settings.LP_LEAST_BATCH, len(self._constraint) // 2, 0 if region.is_simplex else len(self._outcomes) // 2
        )
        if len(useful) > 2 * batch:
            # The very best are often near copies of each other, so a random batch goes with them.
            best = useful[np.argpartition(gain[useful], -batch)[-batch:]]
            useful = np.union1d(best, self._random.choice(useful, batch))
        if len(useful) and len(self._constraint) > settings.LP_MANY_ROWS:
            # Prices single out a few of a margin's cells at a time, though each of thousands needs an outcome.
            useful = np.union1d(useful, self._random.choice(np.flatnonzero(outside), len(self._outcomes) // 2))
        return useful

    def _direction(self, tidy: bool = True) -> Floats:
        prices = np.array(self._highs.getSolution().row_dual[: len(self._constraint)])
        if tidy:
            prices *= prices > settings.LP_PRICE_NOISE * prices.max(initial=0)
        return totals(self._constraint, prices * self._row_scale, self.program.features.count)

    def _distribution(self) -> Floats:
        p = self._start.copy()
        p[self._outcomes] += (
            np.array(self._highs.getSolution().col_value[_EXTRA_COLUMNS:]) * self._unit / self._column_scale
        )
        return np.clip(p, *self.program.region.limits)


def _usual_values(rows: Floats) -> Floats:
    """Each column's value in most rows, or 0. Taking it off makes an indicator sparse again after its centring."""
    median = np.median(rows, axis=0)
    return np.where(2 * np.count_nonzero(rows == median, axis=0) > len(rows), median, 0.0)
