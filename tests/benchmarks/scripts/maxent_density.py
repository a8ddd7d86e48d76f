"""`maxent_cli.solve` for a density on -1..1. Argument: its moments."""

import sys

from timed_call import read_json, time_call

import maxent_cli


def solve(moments):
    constraints = [f"E[x^{power}] = {moment}" for power, moment in enumerate(moments, start=1)]
    solution = maxent_cli.solve({"support": {"x": "real -1..1"}, "constraints": constraints})
    if solution.status != "solved":
        sys.exit(f"{solution.status}: {solution.diagnostics}")
    return solution.constraints.multipliers


time_call(solve, ([0.1],), (read_json(sys.argv[1]),))
