"""A batch whose outcomes' ratios, p ÷ prior, are held between two limits of each problem's own.

Then p = prior × clip(exp(λ·f + α)), which no division can normalise. So α is one more multiplier, of a column of ones
with the target 1. The dual has a gradient everywhere, and the curvature of the outcomes that are off their limits.
"""

from collections.abc import Sequence

import numpy as np

from maxent_cli.solver import batch_settings
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.newton.batch import BatchNewton, BatchRun, solved_on
from maxent_cli.solver.newton.batch_partition import BatchPartition, Measures, Moments


class _CappedPartition(BatchPartition):
    def __init__(self, features: Floats, runs: Sequence[slice]) -> None:
        super().__init__(np.column_stack([features, np.ones(len(features))]), runs)
        self.centres[-1] = 0

    def _weights(self, multipliers: Floats, measures: Measures) -> tuple[Floats, Floats]:
        """And how far each score is beyond its limit."""
        assert measures.log_limits is not None
        beyond = multipliers @ self.scaled.T
        weights = np.clip(beyond, measures.log_limits[:, :1], measures.log_limits[:, 1:])
        beyond -= weights
        weights += measures.log_prior
        return np.exp(weights, out=weights), beyond

    def at(self, multipliers: Floats, measures: Measures) -> Moments:
        weights, beyond = self._weights(multipliers, measures)
        mass, means, squares = np.hsplit(weights @ self.powers, [1, 1 + self.count])
        value = mass[:, 0] + np.einsum("ij,ij->i", weights, beyond)
        variances = squares - means**2 / mass
        variances[:, -1] = batch_settings.SUM_SHARE
        weights *= np.where(beyond == 0, 1, batch_settings.CAPPED_CURVATURE)
        return Moments(
            value, means, weights @ self.powers[:, 1 + self.count :], variances, weights, np.ones(len(value))
        )

    def covariances(self, point: Moments) -> Floats:
        return self.second_moments(point)

    def has_flat_direction(self, multipliers: Floats, measures: Measures, among: Mask) -> Mask:
        """Whether these multipliers can move the outcomes at their limits alone, as they can on a boundary.

        A random mix of those outcomes' features then lies outside the span of the other outcomes'.
        """
        assert measures.log_limits is not None
        margin = batch_settings.NEAR_A_CAP * np.array([1, -1])
        weights, beyond = self._weights(multipliers, measures._replace(log_limits=measures.log_limits + margin))
        loose = np.where(beyond == 0, weights, 0)
        mix = (weights - loose) * np.random.default_rng(0).uniform(-1, 1, self.size) @ self.scaled
        squares, diagonal = self.powers[:, 1 + self.count :], np.arange(self.count)
        gram = self.second_moments(Moments(mix, mix, loose @ squares, mix, loose, np.ones(len(loose))))
        gram[:, diagonal, diagonal] += batch_settings.RIDGE * (weights @ squares) + ROUNDING**2
        return np.asarray(~((mix * solved_on(among, gram, mix)).sum(axis=1) < batch_settings.LARGEST_LEVERAGE))


class CappedBatchNewton(BatchNewton):
    _partition_of = _CappedPartition
    _partition: _CappedPartition

    @np.errstate(all="ignore")
    def solve_within(
        self, prior: Floats, low: Floats, high: Floats, sigma: Floats, tolerance: float, limits: Floats
    ) -> tuple[BatchRun, Floats]:
        """With each problem's α. `prior` sums to 1, and `limits` has a least and a greatest ratio for each problem."""
        partition, count = self._partition, low.shape[1]
        low, high, sigma = (np.insert(ends, count, last, axis=1) for ends, last in ((low, 1), (high, 1), (sigma, 0)))
        run = self.solve(prior, low, high, sigma, tolerance, limits=limits)
        measures = Measures(partition.log_prior(prior), np.log(limits))
        is_hard = (sigma == 0) & (run.forced[:, : count + 1] == 0) & ((low == high) | (run.multipliers != 0))
        for own in self.in_parts(np.flatnonzero(run.converged)):
            on_faces = partition.on_faces(measures.taken(own), run.forced[own])
            scaled = run.multipliers[own] * partition.widths
            run.converged[own] = ~partition.has_flat_direction(scaled, on_faces, is_hard[own])
        alpha = run.multipliers[:, count] - run.multipliers @ partition.centres
        return BatchRun(
            run.multipliers[:, :count], np.delete(run.forced, count, 1), run.converged, run.iterations
        ), alpha
