"""python -m tests.soak [--count N] [--seed S]: solves the problems of seeds S, S + 1, … and counts the faults."""

import argparse
import sys
from collections import Counter

import numpy as np

from tests.soak.generator import random_problem
from tests.soak.judge import FAULTS, Fault, faults_of, solved
from tests.soak.peer import peer_answer
from tests.soak.problem import Problem

_PEER_EVERY = 5
_MOST_NOT_CONVERGED = 0.001


def _try(problem: Problem, with_peer: bool, counts: Counter[str]) -> list[Fault]:
    try:
        solution = solved(problem)
    except Exception as error:
        return [Fault("internal error", repr(error))]
    counts["boundary" if solution.boundary else "interior" if solution.status == "solved" else "no answer"] += 1
    faults = faults_of(problem, solution)
    suits_peer = solution.status == "solved" and problem.kind in ("plain inside", "capped inside")
    if with_peer and suits_peer and (p := peer_answer(problem)) is not None:
        counts["compared with CVXPY"] += 1
        if np.abs(p - solution.p).max() > 1e-4:
            faults.append(Fault("wrong solved", "CVXPY differs"))
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    counts, faults = Counter[str](), Counter[str]()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        problem = random_problem(seed)
        for fault in _try(problem, seed % _PEER_EVERY == 0, counts):
            faults[fault.kind] += 1
            print(f"seed {seed} ({problem.kind}): {fault.kind} {fault.detail}", file=sys.stderr)
    print(f"{arguments.count} problems:", ", ".join(f"{count} {name}" for name, count in sorted(counts.items())))
    for kind in FAULTS:
        print(f"{faults[kind]:>7}  {kind}")
    return int(faults.pop("not_converged", 0) > _MOST_NOT_CONVERGED * arguments.count or faults.total() > 0)


if __name__ == "__main__":
    sys.exit(main())
