"""Newton's method on the dual, with backtracking. Arguments: the matrix, the targets and any σ."""

import sys

import numpy as np
from timed_call import TINY_FEATURES, TINY_TARGETS, read_json, time_call


def solve(features, targets, sigma=0.0):
    variance = np.square(sigma) + np.zeros(len(targets))

    def dual(multipliers):
        scores = features @ multipliers
        top = scores.max()
        weights = np.exp(scores - top)
        total = weights.sum()
        return top + np.log(total) + multipliers @ (variance * multipliers / 2 - targets), weights / total

    multipliers = np.zeros(len(targets))
    value, p = dual(multipliers)
    for _ in range(2000):
        means = p @ features
        gradient = means - targets + variance * multipliers
        if np.abs(gradient).max() < 1e-10:
            break
        # A matrix times its own transpose takes BLAS half the work of a general product.
        scaled = features * np.sqrt(p)[:, None]
        step = np.linalg.solve(scaled.T @ scaled - np.outer(means, means) + np.diag(variance), -gradient)
        del scaled
        for _ in range(50):
            trial, p = dual(multipliers + step)
            if trial <= value + 1e-4 * gradient @ step + 1e-13:
                break
            step /= 2
        multipliers, value = multipliers + step, trial
    return p


features = np.load(sys.argv[1]).astype(float, copy=False)
time_call(solve, (TINY_FEATURES, TINY_TARGETS), (features, *(np.array(read_json(path)) for path in sys.argv[2:])))
