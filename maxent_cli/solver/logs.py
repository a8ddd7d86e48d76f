"""Sums of numbers that are known by their logarithms."""

import numpy as np

from maxent_cli.solver.arrays import Floats

_LOWEST = float(np.finfo(np.float64).min)


def log_sum_exp(logs: Floats, axis: int | tuple[int, ...] | None = -1, *, keepdims: bool = False) -> Floats:
    """log Σ exp(logs), which is −inf for no terms. SciPy's costs an import, and ten times as much on small arrays."""
    peak = logs.max(axis=axis, keepdims=True, initial=_LOWEST)
    total = peak + np.log(np.exp(logs - peak).sum(axis=axis, keepdims=True))
    return np.asarray(total if keepdims else total.squeeze(axis))
