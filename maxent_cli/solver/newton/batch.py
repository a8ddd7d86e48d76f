"""Newton's method on a batch of problems at once, with λ given a leading axis.

It takes only the well-behaved ones. A problem that drifts to a boundary, is infeasible or stalls is left unconverged,
for the loop that handles one problem with care. Intervals are met by projecting each step on its orthant.
"""

from typing import NamedTuple

import numpy as np

from maxent_cli.solver.arrays import EPSILON, Floats, Indices, Mask
from maxent_cli.solver.newton.batch_partition import BatchPartition, BatchPoint, BatchProblems, diagonals, solved_on
from maxent_cli.solver.newton.line_search import SUFFICIENT_DECREASE, VALUE_ROUNDING
from maxent_cli.solver.newton.stopping import DRIFTING_CHANGE, DRIFTING_DECREMENT, DRIFTING_STEPS
from maxent_cli.solver.targets import allowance

# Trial points, rejected ones included. A well-behaved problem takes 5 to 10, and one pressed on its caps many more.
_PASSES = 200
# No column's score changes by more in a first step: Newton overshoots a cell that has to grow many times over.
_FIRST_RADIUS = 4.0
# A rejected step is cut to this share. Fewer, deeper cuts suit passes that serve only a few problems.
_BACKTRACKING = 0.3
# A hard constraint whose score spans more than this is on its way to infinity, or too delicate for a batch.
_LARGEST_SCORE = 500.0
# A noisy target whose score spans more than this is out of reach, and is approached along a path of shrinking σ.
_LARGEST_NOISY_SCORE = 30.0
# That path starts where no score can pass 100. Each stage divides σ² by the ratio, so λ grows by no more than that.
_FIRST_SIGMA = 0.1
_PATH_RATIO = 3.0
# A stage need only end where the next one's Newton step is good.
_PATH_TOLERANCE = 1.0
# Residuals are aimed at this share of the tolerance, since the batch's verifier works with a cautious bound too.
_TOLERANCE_SHARE = 0.25


class BatchRun(NamedTuple):
    """One row, or one entry, a problem."""

    multipliers: Floats
    converged: Mask
    iterations: Indices

    def record(self, chosen: Indices, further: "BatchRun") -> None:
        """Takes over what a further run has found for some of the problems."""
        self.multipliers[chosen], self.converged[chosen] = further.multipliers, further.converged
        self.iterations[chosen] += further.iterations


def minimise_batch(partition: BatchPartition, problems: BatchProblems, start: Floats, tolerance: float) -> BatchRun:
    """Each problem's λ, from `start` (n × k). Both are for the features less the partition's centres."""
    problems = partition.scaled(problems)
    start = problems.targets.admissible(start * partition.widths)
    return _unscaled(_Descent(partition, problems, start, tolerance, _LARGEST_NOISY_SCORE).run(), partition, problems)


def minimise_by_stages(partition: BatchPartition, problems: BatchProblems, tolerance: float) -> BatchRun:
    """Each problem's λ, with σ shrinking by stages: far from noisy targets the dual is all but piecewise linear."""
    problems, count = partition.scaled(problems), len(problems.low)
    run = BatchRun(np.zeros(problems.low.shape), np.zeros(count, bool), np.zeros(count, np.intp))

    def go_on(chosen: Indices, sigma: Floats, tolerance: float) -> None:
        own = problems._replace(sigma=sigma).taken(chosen)
        run.record(chosen, _Descent(partition, own, run.multipliers[chosen], tolerance, np.inf).run())

    left, floor = np.arange(count), _FIRST_SIGMA
    while len(left):
        sigma = np.where(problems.sigma > 0, np.maximum(problems.sigma, floor), 0)
        is_last = (sigma == problems.sigma).all(axis=1)[left]
        go_on(left[is_last], sigma, tolerance)
        left = left[~is_last]
        go_on(left, sigma, _PATH_TOLERANCE)
        left, floor = left[run.converged[left]], floor / _PATH_RATIO**0.5
    return _unscaled(run, partition, problems)


def _unscaled(run: BatchRun, partition: BatchPartition, problems: BatchProblems) -> BatchRun:
    """A run in the features' own units. A problem that has ended on a boundary does not count as converged."""
    converged = run.converged & ~partition.on_hidden_face(run.multipliers, problems)
    return BatchRun(run.multipliers / partition.widths, converged, run.iterations)


class _Descent:
    """Each pass tries one point for every problem that is left: a new step, or a shorter one after a rejection."""

    def __init__(
        self, partition: BatchPartition, problems: BatchProblems, start: Floats, tolerance: float, most_rise: float
    ) -> None:
        """A problem is given up if a noisy target's score rises by more than `most_rise`."""
        self._partition, self._problems, self._tolerance = partition, problems, tolerance
        self._multipliers, self._step, self._gradient = start.copy(), np.zeros(start.shape), np.zeros(start.shape)
        self._largest = np.where(problems.sigma > 0, np.abs(start) + most_rise, _LARGEST_SCORE)
        count = len(start)
        self._dual, self._length, self._converged = np.full(count, np.inf), np.ones(count), np.zeros(count, bool)
        self._steps, self._drifting_steps = np.zeros(count, np.intp), np.zeros(count, np.intp)

    def run(self) -> BatchRun:
        live = np.arange(len(self._dual))
        for _ in range(_PASSES):
            if not len(live):
                break
            live = self._advanced(live)
        return BatchRun(self._multipliers, self._converged, self._steps)

    def _advanced(self, live: Indices) -> Indices:
        """One pass over these problems. Returns those that go on."""
        problems, before, old_gradient = self._problems.taken(live), self._multipliers[live], self._gradient[live]
        targets = problems.targets
        trial = before + self._length[live, None] * self._step[live]
        trial[targets.is_interval & (trial * np.where(before != 0, before, -old_gradient) < 0)] = 0
        point, move = self._partition.at(trial, problems), trial - before
        effective = targets.effective(trial, point.means)
        gradient = point.means - effective

        # Armijo's rule.
        penalties = -trial * (effective + targets.variance * trial / 2)
        dual, slope = point.value + penalties.sum(axis=1), (old_gradient * move).sum(axis=1)
        rounding = VALUE_ROUNDING * (1 + np.abs(point.value) + np.abs(penalties).sum(axis=1))
        accepted = np.isfinite(dual) & (dual <= self._dual[live] + SUFFICIENT_DECREASE * slope + rounding)
        moved, rejected = live[accepted], live[~accepted & np.isfinite(self._dual[live])]
        self._length[rejected] *= _BACKTRACKING
        self._multipliers[moved] = trial[accepted]
        self._dual[moved] = dual[accepted]
        self._gradient[moved] = gradient[accepted]

        # A feature that spans at most 1 has a mean deviation of at least its variance.
        variances = np.maximum(point.variances, 0)
        allowed = allowance(targets.sizes(trial, effective), variances, _TOLERANCE_SHARE * self._tolerance)
        # Noisy targets far out of reach have large multipliers that cancel, which leaves rounding in every score.
        allowed += EPSILON / 4 * np.abs(trial).max(axis=1, keepdims=True) * np.sqrt(variances)
        is_moving = (np.abs(move) * targets.hard).sum(axis=1) >= DRIFTING_CHANGE
        is_met = accepted & ~is_moving & (np.abs(gradient) <= allowed).all(axis=1)
        self._converged[live[is_met]] = True

        # Long steps that gain nothing lead to a boundary.
        is_drifting = is_moving & (-slope < DRIFTING_DECREMENT**2)
        self._drifting_steps[moved] = ((self._drifting_steps[live] + 1) * is_drifting)[accepted]
        # A hard constraint may have to offset the scores of noisy ones that are out of reach.
        offset = np.abs(trial * ~targets.hard).sum(axis=1, keepdims=True) * targets.hard
        is_runaway = (np.abs(trial) > self._largest[live] + offset).any(axis=1)
        goes_on = accepted & ~is_met & ~is_runaway & (self._drifting_steps[live] < DRIFTING_STEPS)
        if goes_on.any():
            point = point if goes_on.all() else BatchPoint(*(part[goes_on] for part in point))
            self._take_steps(live[goes_on], point, targets.is_interval[goes_on], targets.variance[goes_on])
        return np.sort(np.concatenate([live[goes_on], rejected]))

    def _take_steps(self, chosen: Indices, point: BatchPoint, is_interval: Mask, variance: Floats) -> None:
        """Sets these problems' next steps: −H⁻¹ gradient, on all columns but the intervals that stay slack."""
        multipliers, gradient = self._multipliers[chosen], self._gradient[chosen]
        is_entering = is_interval & (multipliers == 0)
        free = ~is_entering | (gradient != 0)
        hessians = self._partition.hessians(point)
        diagonals(hessians)[:] += variance
        step = solved_on(free, hessians, -gradient)
        # An interval may enter only on the side that is violated.
        while (again := (backwards := is_entering & free & (step * gradient > 0)).any(axis=1)).any():
            free &= ~backwards
            step[again] = solved_on(free[again], hessians[again], -gradient[again])
        radius = np.maximum(_FIRST_RADIUS, (_PATH_RATIO - 1) * np.abs(multipliers).max(axis=1))
        self._step[chosen], self._length[chosen] = step, np.minimum(1, radius / np.abs(step).max(axis=1))
        self._steps[chosen] += 1
