"""Damped Newton steps on one sample, which is reweighted to follow them (Geyer and Thompson 1992)."""

import math
from collections.abc import Callable

import numpy as np

from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.curvature import Independent
from maxent_cli.backends.sampling.gibbs import Chains, Run
from maxent_cli.backends.sampling.program import Program
from maxent_cli.solver.arrays import Floats, Mask


class Stepper:
    """`multipliers` and `gaps` start where the run was made, and move with each step."""

    def __init__(
        self, program: Program, multipliers: Floats, run: Run, movable: Mask, random: np.random.Generator
    ) -> None:
        self._program, self._movable, self.multipliers = program, movable, multipliers
        self._means = program.columns.rough_means(run.marginals)
        self._independent = Independent(program, program.smoothed_log_p(run))
        self._sample, self._weights = _telling_sample(program, run, random)

    @property
    def gaps(self) -> Floats:
        return self._program.gaps(self.multipliers, self._means) * self._movable

    def step(self, damping: float, reach: float, longest: float) -> tuple[float, float]:
        """Gives the share of Newton's step that was taken, and its typical change in log p, at most `reach`."""
        program, weights, direction = self._program, self._weights, self.direction(damping)
        scores, starts = program.columns.scores(direction), program.scopes.starts[:-1]
        totals = self._centred_totals(scores)
        slope, bend = self.gaps @ direction, program.targets.variance @ direction**2
        # The second is for what the sample has not seen.
        spread = math.sqrt(max(float(weights @ totals**2), float(direction @ self._independent.times(direction))))
        widest = float((np.maximum.reduceat(scores, starts) - np.minimum.reduceat(scores, starts)).max())
        share = longest / max(1, longest * spread / reach, longest * widest / settings.MOST_CELL_STEP)
        for _ in range(settings.MOST_SHORTENINGS):
            if slope + share * bend + self._tilted(share * totals) @ totals <= 0:
                break
            share *= settings.SHORTENING
        # A multiplier that is on its way to 0 goes all the way, or it would never be slack.
        leaving = program.targets.is_interval & (direction == -self.multipliers) & (share == longest)
        moved = np.where(leaving, 0.0, self.multipliers + share * direction)
        self._weights = self._tilted(self._centred_totals(program.columns.scores(moved - self.multipliers)))
        self.multipliers, self._means = moved, self._means + self._sums(self._weights - weights)
        return share, share * spread

    def _tilted(self, totals: Floats) -> Floats:
        tilted = self._weights * np.exp(totals - totals.max())
        return np.asarray(tilted / tilted.sum())

    def _centred_totals(self, scores: Floats) -> Floats:
        totals = self._program.gibbs.totals(scores, self._sample)
        return totals - float(self._weights @ totals)

    def _sums(self, weights: Floats) -> Floats:
        """Of each feature over the sample."""
        return self._program.columns.rough_means(self._program.gibbs.weighted_counts(self._sample, weights))

    def direction(self, damping: float) -> Floats:
        """An interval's multiplier that would change sign is taken to 0, and the others are solved for again."""
        targets, independent, multipliers, gaps = self._program.targets, self._independent, self.multipliers, self.gaps
        free = self._movable & (~targets.is_interval | (multipliers != 0) | (gaps != 0))
        damping = max(damping, settings.SAMPLE_DAMPING * min(free.sum() / len(self._sample), 1.0))

        def times(vector: Floats) -> Floats:
            covariances = self._sums(self._weights * self._centred_totals(self._program.columns.scores(vector)))
            return covariances + damping * independent.times(vector) + targets.variance * vector

        signs, direction = np.where(multipliers != 0, np.sign(multipliers), -np.sign(gaps)), np.zeros(len(gaps))
        for _ in range(settings.ACTIVE_SET_PASSES):
            if not free.any():
                break
            direction[free] = 0
            solve = independent.solver(free, targets.variance / (1 + damping))
            wanted = -gaps - (times(direction) if direction.any() else 0)
            direction += _solved(times, solve, (wanted - independent.flat_part(solve, wanted)) * free)
            if not (crossing := free & targets.is_interval & ((multipliers + direction) * signs < 0)).any():
                break
            direction[crossing], free = -multipliers[crossing], free & ~crossing
        return direction


def _telling_sample(program: Program, run: Run, random: np.random.Generator) -> tuple[Chains, Floats]:
    """Some of the run's outcomes, with weights that sum to 1. Far ones hold most of the variance, so are favoured."""
    kept, starts = run.kept.reshape(len(run.kept), -1), program.scopes.starts[1 : len(run.kept)]
    commonest = np.array([own.argmax() for own in np.split(run.marginals[program.levels], starts)], kept.dtype)
    distances = (kept != commonest[:, None]).sum(axis=0, dtype=np.int32)
    leverage = 1 + np.square(distances - distances.mean()) / (distances.var() or 1.0)
    chances = np.minimum(settings.HESSIAN_SWEEPS * run.kept.shape[2] * leverage / leverage.sum(), 1.0)
    chosen = np.flatnonzero(random.random(len(chances)) < chances)
    weights = 1 / chances[chosen]
    return program.gibbs.chains(kept.take(chosen, axis=1)), weights / weights.sum()


def _solved(times: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], wanted: Floats) -> Floats:
    """Roughly. Progress is judged in the preconditioner's norm, which knows nothing of the features' units."""
    solution, residual = np.zeros(len(wanted)), wanted.copy()
    search = precondition(residual)
    size = first = residual @ search
    for _ in range(settings.MOST_CG_STEPS):
        if size <= settings.CG_TOLERANCE**2 * first or not (curvature := search @ (product := times(search))) > 0:
            break
        solution += size / curvature * search
        residual -= size / curvature * product
        before, size = size, residual @ (scaled := precondition(residual))
        search = scaled + size / before * search
    return solution
