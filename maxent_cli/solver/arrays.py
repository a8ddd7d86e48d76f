"""Array types, what counts as rounding error, and two ways to keep digits."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)
# Relative error that a short chain of float64 operations on typed decimals can gather.
ROUNDING = 4 * EPSILON
# Below this, a probability is taken from its logarithm. Newton's own sums reach 40 decades further, so the two overlap.
UNDERFLOWING = 1e-260
_LOWEST = float(np.finfo(np.float64).min)


def log_sum_exp(logs: Floats, axis: int | tuple[int, ...] | None = -1, *, keepdims: bool = False) -> Floats:
    """log Σ exp(logs), which is −inf for no terms. SciPy's costs an import, and ten times as much on small arrays."""
    peak = logs.max(axis=axis, keepdims=True, initial=_LOWEST)
    total = peak + np.log(np.exp(logs - peak).sum(axis=axis, keepdims=True))
    return np.asarray(total if keepdims else total.squeeze(axis))


def leading_part(values: Floats, bits: int) -> Floats:
    """The values cut to the leading bits of the largest, so that sums of them are exact (as in Dekker 1971)."""
    grid = np.ldexp(1.0, np.frexp(np.abs(values).max(initial=0))[1] - bits)
    return np.asarray(np.rint(values / grid) * grid)
