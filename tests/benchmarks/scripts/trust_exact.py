"""scipy's trust-region Newton on the dual, with exact derivatives. Arguments: the matrix and the targets."""

import sys
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize
from timed_call import TINY_FEATURES, TINY_TARGETS, read_json, time_call


def solve(features, targets):
    # The value, the gradient and the Hessian are asked for at the same point.
    @lru_cache(maxsize=1)
    def evaluate(multipliers):
        scores = features @ np.array(multipliers)
        top = scores.max()
        p = np.exp(scores - top)
        total = p.sum()
        p /= total
        return top + np.log(total), p, p @ features

    def dual(multipliers):
        log_z, _, means = evaluate(tuple(multipliers))
        return log_z - multipliers @ targets, means - targets

    def hessian(multipliers):
        _, p, means = evaluate(tuple(multipliers))
        scaled = features * np.sqrt(p)[:, None]
        return scaled.T @ scaled - np.outer(means, means)

    start = np.zeros(len(targets))
    result = minimize(dual, start, jac=True, hess=hessian, method="trust-exact", options={"gtol": 1e-9})
    return evaluate(tuple(result.x))[1]


time_call(solve, (TINY_FEATURES, TINY_TARGETS), (np.load(sys.argv[1]), np.array(read_json(sys.argv[2]))))
