"""Newton's method on the dual, with backtracking. Arguments: the matrix, the targets and any σ."""

import sys

import numpy as np
from timed_call import TINY_FEATURES, TINY_TARGETS, read_json, time_call

from tests.benchmarks.scripts.dual_newton import fit


def solve(features, targets, sigma=0.0):
    variance = np.square(sigma) + np.zeros(len(targets))
    return fit(features, targets, variance, np.zeros(len(targets)), tolerance=1e-10, most_steps=2000)[1]


features = np.load(sys.argv[1]).astype(float, copy=False)
time_call(solve, (TINY_FEATURES, TINY_TARGETS), (features, *(np.array(read_json(path)) for path in sys.argv[2:])))
