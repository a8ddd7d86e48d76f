"""Intervals and a weight cap in CVXPY with Clarabel. Arguments: the matrix and the limits."""

import sys

import cvxpy as cp
import numpy as np
from timed_call import TINY_FEATURES, TINY_TARGETS, read_json, time_call


def solve(features, low, high, cap):
    # Weights of mean 1: probabilities near 1/rows are too small for the solver's tolerances.
    rows = len(features)
    weights, means = cp.Variable(rows), cp.Variable(features.shape[1])
    constraints = [cp.sum(weights) == rows, weights <= cap, features.T @ weights == rows * means]
    problem = cp.Problem(cp.Maximize(cp.sum(cp.entr(weights))), [*constraints, means >= low, means <= high])
    problem.solve(solver=cp.CLARABEL)
    if weights.value is None:
        sys.exit(problem.status)
    return weights.value


limits = read_json(sys.argv[2])
time_call(
    solve,
    (TINY_FEATURES, TINY_TARGETS - 0.05, TINY_TARGETS + 0.05, limits["cap"]),
    (np.load(sys.argv[1]), np.array(limits["low"]), np.array(limits["high"]), limits["cap"]),
)
