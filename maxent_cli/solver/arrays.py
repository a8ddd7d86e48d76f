"""Array types, and what counts as rounding error."""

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
