"""Newton's method on many problems at once, with λ given a leading axis.

It takes only the well-behaved ones. A problem that drifts to a boundary, is infeasible or stalls is left unconverged,
for the loop that handles one problem with care. Intervals are met by projecting each step on its orthant.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver import batch_settings
from maxent_cli.solver.arrays import EPSILON, ROUNDING, Floats, Indices, Mask
from maxent_cli.solver.newton.batch_partition import BatchPartition, Measures, Moments
from maxent_cli.solver.newton.line_search import SUFFICIENT_DECREASE, VALUE_ROUNDING
from maxent_cli.solver.newton.stopping import DRIFTING_CHANGE, DRIFTING_DECREMENT, DRIFTING_STEPS
from maxent_cli.solver.threads import map_in_threads


@frozen
class BatchRun:
    """One row a problem."""

    multipliers: Floats
    # −1 or 1 where λ is infinite, since the target is its feature's least or greatest value. Its multiplier is 0.
    # After the columns come the runs, whose sums count as features here.
    forced: Floats
    converged: Mask
    iterations: Indices


class _Ends(NamedTuple):
    low: Floats
    high: Floats
    variance: Floats

    def active(self, multipliers: Floats, means: Floats) -> Floats:
        """The end that each multiplier makes active or, at 0, the allowed value nearest to the mean."""
        nearest = np.minimum(np.maximum(means, self.low), self.high)
        return np.where(multipliers > 0, self.low, np.where(multipliers < 0, self.high, nearest))


class BatchNewton:
    """`features` has a row for each outcome and a column for each constraint.

    `runs` of columns may have targets that sum to all there is, as when the level that they leave out has a count of 0.
    """

    def __init__(self, features: Floats, runs: Sequence[slice] = ()) -> None:
        self._partition = self._partition_of(features, runs)

    _partition_of: type[BatchPartition] = BatchPartition

    @np.errstate(all="ignore")
    def solve(
        self, prior: Floats, low: Floats, high: Floats, sigma: Floats, tolerance: float, start: Floats | None = None,
        limits: Floats | None = None,
    ) -> BatchRun:  # fmt: skip
        """The targets have a row for each problem. So may `prior`, which weighs the outcomes, and `start`.

        `limits` are for a partition with caps.
        """
        partition, widths = self._partition, self._partition.widths
        measures = Measures(partition.log_prior(prior), None if limits is None else np.log(limits))
        forced = partition.forced(low, high, sigma)
        ends = _Ends((low - partition.centres) / widths, (high - partition.centres) / widths, (sigma / widths) ** 2)
        multipliers = np.zeros(low.shape) if start is None else start * widths * (forced[:, : partition.count] == 0)
        multipliers[~np.isfinite(ends.active(multipliers, multipliers))] = 0
        run = BatchRun(multipliers, forced, np.zeros(len(low), bool), np.zeros(len(low), np.intp))
        self._descend(run, np.arange(len(low)), measures, ends, tolerance, batch_settings.LARGEST_NOISY_SCORE)
        self._follow_paths(run, np.flatnonzero(~run.converged & (sigma > 0).any(axis=1)), measures, ends, tolerance)
        return replace(run, multipliers=multipliers / widths)

    def _follow_paths(self, run: BatchRun, left: Indices, measures: Measures, ends: _Ends, tolerance: float) -> None:
        """Far from noisy targets the dual is all but piecewise linear. So σ starts large, and shrinks by stages."""
        run.multipliers[left], floor = 0, batch_settings.FIRST_VARIANCE
        while len(left):
            variance = np.where(ends.variance > 0, np.maximum(ends.variance, floor), 0)
            is_last = (variance == ends.variance).all(axis=1)[left]
            self._descend(run, left[is_last], measures, ends, tolerance)
            left = left[~is_last]
            self._descend(run, left, measures, ends._replace(variance=variance), batch_settings.PATH_TOLERANCE)
            left, floor = left[run.converged[left]], floor / batch_settings.PATH_RATIO

    def _descend(
        self,
        run: BatchRun,
        chosen: Indices,
        measures: Measures,
        ends: _Ends,
        tolerance: float,
        most_rise: float = np.inf,
    ) -> None:
        """Takes these problems of the run further. One is given up if a noisy score rises by over `most_rise`."""
        partition = self._partition

        def descend(own: Indices) -> None:
            on_faces = partition.on_faces(measures.taken(own), run.forced[own])
            frozen = run.forced[own, : partition.count] != 0
            descent = _Descent(partition, on_faces, _Ends(*(part[own] for part in ends)), frozen, tolerance)
            run.multipliers[own], run.converged[own], steps = descent.run(run.multipliers[own], most_rise)
            run.iterations[own] += steps

        map_in_threads(descend, self.in_parts(chosen), len(chosen) * partition.size * partition.count)

    def in_parts(self, problems: Indices) -> list[Indices]:
        """As many at a time as one pass should take."""
        at_once = max(1, batch_settings.CELLS // max(self._partition.size, self._partition.count**2))
        return [problems[first : first + at_once] for first in range(0, len(problems), at_once)]


class _Descent:
    """Each pass tries one point for every problem that is left: a new step, or a shorter one after a rejection."""

    def __init__(self, partition: BatchPartition, measures: Measures, ends: _Ends, frozen: Mask, tolerance: float):
        self._partition, self._measures, self._tolerance = partition, measures, tolerance
        self._ends, self._frozen = ends, frozen
        count = len(frozen)
        self._point, self._step, self._gradient = (np.zeros(frozen.shape) for _ in range(3))
        self._dual, self._length = np.full(count, np.inf), np.ones(count)
        self._steps, self._drifting_steps = np.zeros(count, np.intp), np.zeros(count, np.intp)
        self._converged = np.zeros(count, bool)

    def run(self, start: Floats, most_rise: float) -> tuple[Floats, Mask, Indices]:
        self._point[:], live = start, np.arange(len(start))
        self._limits = np.where(self._ends.variance > 0, np.abs(start) + most_rise, batch_settings.LARGEST_SCORE)
        for _ in range(batch_settings.PASSES):
            if not len(live := self._advanced(live)):
                break
        return self._point, self._converged, self._steps

    def _advanced(self, live: Indices) -> Indices:
        """Returns the problems that go on."""
        ends, before = _Ends(*(part[live] for part in self._ends)), self._point[live]
        trial = before + self._length[live, None] * self._step[live]
        trial[(ends.low < ends.high) & (trial * np.where(before != 0, before, -self._gradient[live]) < 0)] = 0
        point = self._partition.at(trial, self._measures.taken(live))
        active, move = ends.active(trial, point.means), trial - before
        penalties = trial * (ends.variance * trial / 2 - active)
        dual, slope = point.log_z + penalties.sum(axis=1), (self._gradient[live] * move).sum(axis=1)
        rounding = VALUE_ROUNDING * (1 + np.abs(point.log_z) + np.abs(penalties).sum(axis=1))
        accepted = np.isfinite(dual) & (dual <= self._dual[live] + SUFFICIENT_DECREASE * slope + rounding)
        rejected = live[~accepted & np.isfinite(self._dual[live])]
        self._length[rejected] *= batch_settings.BACKTRACKING

        gradient = np.where(self._frozen[live], 0.0, point.means - active + ends.variance * trial)
        moved = live[accepted]
        self._point[moved], self._dual[moved], self._gradient[moved] = (
            trial[accepted],
            dual[accepted],
            gradient[accepted],
        )
        is_moving = (np.abs(move) * (ends.variance == 0)).sum(axis=1) >= DRIFTING_CHANGE
        is_drifting = is_moving & (-slope < DRIFTING_DECREMENT**2)
        self._drifting_steps[moved] = ((self._drifting_steps[live] + 1) * is_drifting)[accepted]
        is_met = accepted & ~is_moving & (np.abs(gradient) <= self._allowance(point, active, trial)).all(axis=1)
        self._converged[live[is_met]] = True

        # A hard constraint may have to offset the scores of noisy ones that are out of reach.
        offset = np.abs(trial * (ends.variance > 0)).sum(axis=1, keepdims=True) * (ends.variance == 0)
        is_runaway = (np.abs(trial) > self._limits[live] + offset).any(axis=1)
        goes_on = accepted & ~is_met & ~is_runaway & (self._drifting_steps[live] < DRIFTING_STEPS)
        if goes_on.any():
            self._take_steps(live[goes_on], point if goes_on.all() else Moments(*(part[goes_on] for part in point)))
        return np.sort(np.concatenate([live[goes_on], rejected]))

    def _allowance(self, point: Moments, ends: Floats, multipliers: Floats) -> Floats:
        """A feature that spans at most 1 has a mean deviation of at least its variance."""
        variance = np.maximum(point.variances, 0)
        rounding = ROUNDING * np.maximum(np.abs(ends), np.abs(point.means))
        # Noisy targets far out of reach have large multipliers that cancel, which leaves rounding in every score.
        rounding += EPSILON / 4 * np.abs(multipliers).max(axis=1, keepdims=True, initial=0) * np.sqrt(variance)
        return np.asarray(batch_settings.TOLERANCE_SHARE * self._tolerance * variance + rounding)

    def _take_steps(self, chosen: Indices, point: Moments) -> None:
        multipliers, gradient, variance = self._point[chosen], self._gradient[chosen], self._ends.variance[chosen]
        is_entering = (self._ends.low[chosen] < self._ends.high[chosen]) & (multipliers == 0)
        free = ~self._frozen[chosen] & ~(is_entering & (gradient == 0))
        hessian, diagonal = self._partition.covariances(point), np.arange(free.shape[1])
        hessian[:, diagonal, diagonal] += variance + batch_settings.RIDGE * point.squares + ROUNDING**2
        step = solved_on(free, hessian, -gradient)
        # An interval may enter only on the side that is violated.
        while (again := (backwards := is_entering & free & (step * gradient > 0)).any(axis=1)).any():
            free &= ~backwards
            step[again] = solved_on(free[again], hessian[again], -gradient[again])
        radius = np.maximum(
            batch_settings.FIRST_RADIUS, (batch_settings.PATH_RATIO - 1) * np.abs(multipliers).max(axis=1)
        )
        self._step[chosen], self._length[chosen] = step, np.minimum(1, radius / np.abs(step).max(axis=1))
        self._steps[chosen] += 1


def solved_on(free: Mask, hessians: Floats, right: Floats) -> Floats:
    """With 0 on the other columns."""
    if not free.all():
        hessians = np.where(free[:, :, None] & free[:, None, :], hessians, np.eye(free.shape[1]))
    try:
        return np.asarray(np.linalg.solve(hessians, (right * free)[:, :, None])[:, :, 0], np.float64)
    except np.linalg.LinAlgError:
        return np.asarray((np.linalg.pinv(np.nan_to_num(hessians)) @ (right * free)[:, :, None])[:, :, 0])
