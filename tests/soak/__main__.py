"""python -m tests.soak: solves the problems of seeds S, S + 1, … and counts the faults."""

import argparse
import sys
from collections import Counter

import numpy as np

from tests.soak.case import FAULTS, Case, Fault
from tests.soak.families import FAMILIES, Family

_UNDECIDED_IN_10_000 = 2


def _family_of(seed: int) -> Family:
    shares = np.array([family.share for family in FAMILIES])
    return FAMILIES[np.random.default_rng([seed, 1]).choice(len(shares), p=shares / shares.sum())]


def _try(case: Case) -> tuple[str, list[Fault]]:
    try:
        solution = case.solve()
    except Exception as error:
        return "no answer", [Fault("internal error", repr(error))]
    verdict = "boundary" if solution.boundary else "interior" if solution.status == "solved" else "no answer"
    return verdict, list(case.judge(solution))


def main() -> int:
    by_name = {family.name: family for family in FAMILIES}
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--family", choices=by_name, help="only this one")
    arguments = parser.parse_args()
    verdicts, faults = {name: Counter[str]() for name in by_name}, Counter[str]()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        family = by_name.get(arguments.family) or _family_of(seed)
        verdict, found = _try(case := family.generate(seed))
        verdicts[family.name][verdict] += 1
        for fault in found:
            faults[fault.kind] += 1
            print(f"--family {family.name} --seed {seed} ({case.label}): {fault.kind} {fault.detail}", file=sys.stderr)
    for name, counts in verdicts.items():
        if counts:
            print(f"{counts.total():>7}  {name}:", ", ".join(f"{n} {verdict}" for verdict, n in sorted(counts.items())))
    print()
    for kind in FAULTS:
        print(f"{faults[kind]:>7}  {kind}")
    undecided = faults.pop("not_converged", 0)
    return int(undecided > _UNDECIDED_IN_10_000 * max(arguments.count / 10_000, 1) or faults.total() > 0)


if __name__ == "__main__":
    sys.exit(main())
