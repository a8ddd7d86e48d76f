"""Many noisy features that are nearly dependent, as the points of a smooth curve are, have a cheap covariance.

What the features vary by far less than σ adds nothing to the dual's Hessian, so they are projected on the few
directions that matter. Those come from a random sketch of the rows (Clarkson and Woodruff 2013). Only Newton's steps
use the projection: scores and moments stay exact.
"""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.features.dense import Dense
from maxent_cli.solver.newton.hessian import SWAMPED_VARIANCE

# The rows of the sketch. It is trusted for half as many directions, and pays from twice as many columns as that.
SKETCH_ROWS: Final = 128
# What may be left out of a typical row and of any row, in σ. Each step gains about as many digits as the rows that
# carry the weight leave out.
TYPICAL_REMAINDER: Final = 1e-4
LARGEST_REMAINDER: Final = 1e-2
# Rows at a time: a few megabytes.
BLOCK_ROWS: Final = 8 * SKETCH_ROWS


class LowRank:
    """F ≈ coordinatesᵀ × loadings, of r × n and r × k, for a small r."""

    def __init__(self, coordinates: Floats, loadings: Floats) -> None:
        self._coordinates, self._loadings = Dense(coordinates), loadings

    @staticmethod
    def of(features: Features, sigma: Floats) -> "LowRank | None":
        """The projection of these features, or None if they need too many directions. Those without σ stay whole."""
        is_noisy = sigma > 0
        if not features.is_dense or np.count_nonzero(is_noisy) < SKETCH_ROWS or features.size < BLOCK_ROWS:
            return None
        per_sigma = np.divide(1, sigma, out=np.zeros(len(sigma)), where=is_noisy)
        blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, features.size, BLOCK_ROWS)]
        sketch = _sketch(features, blocks) * per_sigma
        if not np.isfinite(sketch).all():
            return None
        _, singular, directions = np.linalg.svd(sketch, full_matrices=False)
        rank = np.count_nonzero(np.cumsum(singular[::-1] ** 2) > TYPICAL_REMAINDER**2 * features.size)
        # Beside a σ that a Gram matrix's rounding would swamp, Newton's method needs the features themselves.
        is_swamped = SWAMPED_VARIANCE * singular[0] ** 2 > features.size
        if is_swamped or rank + np.count_nonzero(~is_noisy) > SKETCH_ROWS // 2:
            return None
        basis, whole = directions[:rank], (np.flatnonzero(~is_noisy)[:, None] == np.arange(len(sigma))) * 1.0
        reading, loadings = np.vstack([basis * per_sigma, whole]), np.vstack([basis * sigma, whole])
        coordinates = np.empty((len(loadings), features.size))
        for rows in blocks:
            values = features.block(rows)
            coordinates[:, rows] = reading @ values
            remainder = loadings.T @ coordinates[:, rows]
            remainder -= values
            if not (per_sigma**2 @ np.square(remainder, out=remainder)).max() <= LARGEST_REMAINDER**2:
                return None
        return LowRank(coordinates, loadings)

    def gram(self, weights: Floats) -> Floats:
        return self._loadings.T @ self._coordinates.gram(weights) @ self._loadings

    def moments(self, weights: Floats) -> Floats:
        return self._coordinates.moments(weights) @ self._loadings


def _sketch(features: Features, blocks: list[slice]) -> Floats:
    """SKETCH_ROWS × k, with about the same Gram matrix as F: each row of F is added to one, with a random sign."""
    random, sketch = np.random.default_rng(0), np.zeros((features.count, SKETCH_ROWS))
    for rows in blocks:
        values = features.block(rows)
        for start in range(0, values.shape[1], SKETCH_ROWS):
            part = values[:, start : start + SKETCH_ROWS]
            sketch[:, : part.shape[1]] += part * np.sign(random.random(part.shape[1]) - 0.5)
    return sketch.T
