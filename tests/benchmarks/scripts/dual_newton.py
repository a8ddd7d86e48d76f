"""The loop that the plain NumPy peers share."""

import numpy as np


def fit(features, targets, variance, multipliers, tolerance=1e-9, most_steps=200):
    """Newton's method on the dual, with backtracking. It gives the multipliers and p."""

    def dual(multipliers):
        scores = features @ multipliers
        top = scores.max()
        weights = np.exp(scores - top)
        total = weights.sum()
        return top + np.log(total) + multipliers @ (variance * multipliers / 2 - targets), weights / total

    value, p = dual(multipliers)
    for _ in range(most_steps):
        means = p @ features
        gradient = means - targets + variance * multipliers
        if np.abs(gradient).max() < tolerance:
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
    return multipliers, p
