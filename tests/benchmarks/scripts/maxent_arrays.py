"""`maxent_cli.solve` on a table of arrays. Arguments: the matrix, and the problem without its support."""

import sys

import numpy as np
from timed_call import TINY_FEATURES, TINY_TARGETS, read_json, time_call

import maxent_cli


def as_support(features):
    """One contiguous array a column, as in a data frame."""
    return {"table": {f"f{index}": column for index, column in enumerate(np.ascontiguousarray(features.T))}}


def solve(support, problem):
    solution = maxent_cli.solve({"support": support, **problem})
    if solution.status != "solved":
        sys.exit(f"{solution.status}: {solution.diagnostics}")
    return solution.p


problem = read_json(sys.argv[2])
tiny = problem | {"constraints": [f"E[f{index}] = {target}" for index, target in enumerate(TINY_TARGETS)]}
time_call(solve, (as_support(TINY_FEATURES), tiny), (as_support(np.load(sys.argv[1])), problem))
