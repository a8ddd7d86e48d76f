"""The verifier of a batch. It makes each p afresh from λ, outcome by outcome, and shares no sum with the solver.

So p has the optimal form by construction, and what is left to check is that it meets the targets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.threads import map_in_threads


class Claimed(NamedTuple):
    """One row a problem. `forced` is −1 or 1 where a target is said to be its feature's least or greatest value.

    It goes on past the columns, to the sums of some runs of them.
    """

    low: Floats
    high: Floats
    sigma: Floats
    multipliers: Floats
    forced: Floats


class Verdicts(NamedTuple):
    """One entry, or one row, a problem."""

    is_optimal: Mask
    # Of the features, then of the other quantities.
    means: Floats
    # Against the normalised prior.
    log_z: Floats
    divergence: Floats
    sum_of_squares: Floats
    least_ratio: Floats
    greatest_ratio: Floats


class BatchVerifier:
    def __init__(self, features: Floats, prior: Floats, others: Floats, runs: Sequence[slice]) -> None:
        """`prior` is above 0 and sums to 1. `others` are further columns whose means are wanted."""
        self._prior, self._count = prior, features.shape[1]
        self._least, self._greatest = features.min(axis=0), features.max(axis=0)
        self._parts = [*(slice(column, column + 1) for column in range(self._count)), *runs]
        sums = self._summed(features)
        self._extremes = sums.min(axis=0), sums.max(axis=0)
        self._inside = np.hstack([sums > self._extremes[0], sums < self._extremes[1]]).T.astype(np.float32)
        # A feature that is far from 0 throughout would lose its digits.
        self._centres = np.clip(0, self._least, self._greatest)
        self._centred = features - self._centres
        self._columns = np.column_stack([self._centred, self._centred**2, others, np.ones(len(prior))])

    def _summed(self, columns: Floats) -> Floats:
        return np.array([columns[:, part].sum(axis=1) for part in self._parts]).T

    def directions(self, forced: Floats) -> Floats:
        """By column alone: the sign of each multiplier that is infinite."""
        signs = forced[..., : self._count].copy()
        for at, run in enumerate(self._parts[self._count :], self._count):
            signs[..., run] = np.where(signs[..., run], signs[..., run], forced[..., at, None])
        return signs

    def probabilities(self, multipliers: Floats, forced: Floats) -> Floats:
        """Of one problem."""
        scores = self._centred @ multipliers
        if forced.any():
            scores[self.removed(forced[None])[0]] = -np.inf
        weights = np.exp(scores - scores.max()) * self._prior
        return np.asarray(weights / weights.sum())

    def removed(self, forced: Floats) -> Mask:
        return np.asarray(np.hstack([forced < 0, forced > 0]).astype(np.float32) @ self._inside > 0)

    def _tilts(self, multipliers: Floats, forced: Floats) -> tuple[Floats, Floats]:
        """exp(λ·f) over its greatest value, and the logarithm of that."""
        scores = multipliers @ self._centred.T
        if len(bounded := np.flatnonzero(forced.any(axis=1))):
            scores[bounded] = np.where(self.removed(forced[bounded]), -np.inf, scores[bounded])
        peaks = scores.max(axis=1)
        scores -= peaks[:, None]
        return np.exp(scores, out=scores), peaks

    def verdicts(self, claimed: Claimed, tolerance: float) -> Verdicts:
        at_once = max(1, settings.BATCH_CELLS // len(self._prior))
        parts = map_in_threads(
            lambda first: self._verdicts(Claimed(*(values[first : first + at_once] for values in claimed)), tolerance),
            range(0, len(claimed.low), at_once),
            len(claimed.low) * self._centred.size,
        )
        return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))

    def _verdicts(self, claimed: Claimed, tolerance: float) -> Verdicts:
        count, multipliers = self._count, claimed.multipliers
        weights, peaks = self._tilts(multipliers, claimed.forced)
        least_tilt = weights.min(axis=1)
        weights *= self._prior
        sums = weights @ self._columns
        mass, means = sums[:, -1], sums[:, :-1] / sums[:, -1:]
        first, second, log_z = means[:, :count], means[:, count : 2 * count], peaks + np.log(mass)
        return Verdicts(
            self._are_met(claimed, weights, first, second, tolerance) & self._are_forced(claimed),
            np.hstack([first + self._centres, means[:, 2 * count :]]),
            log_z + multipliers @ self._centres,
            np.maximum((multipliers * first).sum(axis=1) - log_z, 0),
            np.einsum("ij,ij->i", weights, weights) / mass**2,
            least_tilt / mass,
            1 / mass,
        )

    def under_priors(self, priors: Floats, claimed: Claimed, tolerance: float) -> tuple[Floats, Mask]:
        """For problems that each have a prior of their own: their p, and whether it is optimal."""
        p = self._tilts(claimed.multipliers, claimed.forced)[0]
        p *= priors
        p /= p.sum(axis=1, keepdims=True)
        first, second = np.hsplit(p @ self._columns[:, : 2 * self._count], 2)
        return p, self._are_met(claimed, p, first, second, tolerance) & self._are_forced(claimed)

    def _are_met(self, claimed: Claimed, weights: Floats, means: Floats, squares: Floats, tolerance: float) -> Mask:
        """A multiplier of the wrong sign picks the wrong end, and fails."""
        low, high, multipliers = claimed.low - self._centres, claimed.high - self._centres, claimed.multipliers
        ends = np.select([multipliers > 0, multipliers < 0], [low, high], np.clip(means, low, high))
        ends = np.where(claimed.forced[:, : self._count] == 0, ends, means)
        wanted = ends - claimed.sigma**2 * multipliers
        excess = np.abs(means - wanted) - 2 * ROUNDING * np.maximum(np.abs(ends), np.abs(means))
        # The tolerance is in proportion to E|f − wanted|. Mostly its lower bound, the variance over the range, will do.
        deviations = np.maximum(squares - means**2, 0) / np.maximum(self._greatest - self._least, ROUNDING)
        for at in np.flatnonzero((excess > tolerance * deviations).any(axis=1)):
            deviations[at] = weights[at] @ np.abs(self._centred - wanted[at]) / weights[at].sum()
        return np.asarray((np.isfinite(wanted) & (excess <= tolerance * deviations)).all(axis=1))

    def _are_forced(self, claimed: Claimed) -> Mask:
        """Outcomes may be removed only where no distribution that meets the target could have them."""
        is_least = np.isclose(self._summed(claimed.high), self._extremes[0], ROUNDING, 0)
        is_greatest = np.isclose(self._summed(claimed.low), self._extremes[1], ROUNDING, 0)
        is_proven = np.where(claimed.forced < 0, is_least, is_greatest) & (self._summed(claimed.sigma) == 0)
        return np.asarray((is_proven | (claimed.forced == 0)).all(axis=1))
