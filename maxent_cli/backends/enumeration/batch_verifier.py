"""The verifier of a batch. It makes each p afresh from λ, outcome by outcome, and shares no sum with the solver.

So p has the optimal form by construction, and what is left to check is that it meets the targets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.batch_faces import Faces
from maxent_cli.solver import batch_settings, settings
from maxent_cli.solver.arrays import ROUNDING, TINY, Floats, Mask
from maxent_cli.solver.threads import map_in_threads


class Claimed(NamedTuple):
    """One row a problem. `forced` is as `Faces` takes it."""

    low: Floats
    high: Floats
    sigma: Floats
    multipliers: Floats
    forced: Floats
    # The least and greatest p ÷ prior, and the α for which that ratio is exp(λ·f + α) between them.
    caps: Floats | None = None

    def taken(self, problems: slice) -> "Claimed":
        *plain, caps = self
        low, high, sigma, multipliers, forced = (values[problems] for values in plain if values is not None)
        return Claimed(low, high, sigma, multipliers, forced, None if caps is None else caps[problems])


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
    # How many outcomes are at the lower cap, and at the upper.
    at_caps: Floats


class BatchVerifier:
    def __init__(self, features: Floats, prior: Floats, others: Floats, runs: Sequence[slice]) -> None:
        """`prior` is above 0 and sums to 1. `others` are further columns whose means are wanted."""
        self._prior, self._count = prior, features.shape[1]
        self._least, self._greatest = features.min(axis=0), features.max(axis=0)
        self.faces = Faces(features, runs)
        # A feature that is far from 0 throughout would lose its digits.
        self._centres = np.clip(0, self._least, self._greatest)
        self._centred = features - self._centres
        self._columns = np.column_stack([self._centred, self._centred**2, others, np.ones(len(prior))])

    def probabilities(self, claimed: Claimed) -> Floats:
        weights = self._tilts(claimed)[0] * self._prior
        return np.asarray(weights / weights.sum(axis=1, keepdims=True) if claimed.caps is None else weights)

    def _tilts(self, claimed: Claimed) -> tuple[Floats, Floats]:
        """exp(λ·f) over its greatest value, or over what α says and then capped; and the logarithm of that divisor."""
        scores, forced, caps = claimed.multipliers @ self._centred.T, claimed.forced, claimed.caps
        if len(bounded := np.flatnonzero(forced.any(axis=1))):
            scores[bounded] = np.where(self.faces.removed(forced[bounded]), -np.inf, scores[bounded])
        shifts = scores.max(axis=1) if caps is None else -caps[:, 2] - claimed.multipliers @ self._centres
        scores -= shifts[:, None]
        tilts = np.exp(scores, out=scores)
        return (tilts if caps is None else np.clip(tilts, caps[:, :1], caps[:, 1:2], out=tilts)), shifts

    def verdicts(self, claimed: Claimed, tolerance: float) -> Verdicts:
        at_once = max(1, batch_settings.CELLS // len(self._prior))
        parts = map_in_threads(
            lambda first: self._verdicts(claimed.taken(slice(first, first + at_once)), tolerance),
            range(0, len(claimed.low), at_once),
            len(claimed.low) * self._centred.size,
        )
        return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))

    def _verdicts(self, claimed: Claimed, tolerance: float) -> Verdicts:
        count, multipliers, caps = self._count, claimed.multipliers, claimed.caps
        tilts, shifts = self._tilts(claimed)
        weights = tilts * self._prior
        sums = weights @ self._columns
        mass, means = sums[:, -1], sums[:, :-1] / sums[:, -1:]
        first, second = means[:, :count], means[:, count : 2 * count]
        is_optimal = self._are_met(claimed, weights, first, second, tolerance)
        if caps is None:
            log_z, ratios = shifts + np.log(mass), (tilts.min(axis=1) / mass, 1 / mass)
            divergence, at_caps = (multipliers * first).sum(axis=1) - log_z, np.zeros((len(mass), 2))
        else:
            log_z, ratios = shifts, (tilts.min(axis=1), tilts.max(axis=1))
            divergence = np.einsum("ij,ij->i", weights, np.log(np.maximum(tilts, TINY)))
            at_caps = np.column_stack([((tilts == cap[:, None]).sum(axis=1)) * (cap > 0) for cap in caps.T[:2]])
            # No outcome can be removed from above a floor.
            is_optimal &= (np.abs(mass - 1) <= settings.SUM_TOLERANCE) & ~(
                claimed.forced.any(axis=1) & (caps[:, 0] > 0)
            )
        return Verdicts(
            is_optimal,
            np.hstack([first + self._centres, means[:, 2 * count :]]),
            log_z + multipliers @ self._centres,
            np.maximum(divergence, 0),
            np.einsum("ij,ij->i", weights, weights) / mass**2,
            *ratios,
            at_caps,
        )

    def under_priors(self, priors: Floats, claimed: Claimed, tolerance: float) -> tuple[Floats, Mask]:
        """For problems that each have a prior of their own: their p, and whether it is optimal."""
        p = self._tilts(claimed)[0]
        p *= priors
        p /= p.sum(axis=1, keepdims=True)
        first, second = np.hsplit(p @ self._columns[:, : 2 * self._count], 2)
        return p, self._are_met(claimed, p, first, second, tolerance)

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
        are_proven = self.faces.are_proven(claimed.forced, claimed.low, claimed.high, claimed.sigma)
        return np.asarray((np.isfinite(wanted) & (excess <= tolerance * deviations)).all(axis=1) & are_proven)
