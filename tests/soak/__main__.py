"""python -m tests.soak: solves the problems of seeds S, S + 1, … and counts the faults."""

import argparse
import sys
from collections import Counter

import numpy as np

from tests.soak.case import FAULTS, Case, Fault
from tests.soak.elsewhere import disagreements, solved_elsewhere
from tests.soak.families import FAMILIES, Family

_UNDECIDED_IN_10_000 = 2
_TOO_RARE = "not_converged, beside an event rarer than 1e-13"


def _family_of(seed: int) -> Family:
    shares = np.array([family.share for family in FAMILIES])
    return FAMILIES[np.random.default_rng([seed, 1]).choice(len(shares), p=shares / shares.sum())]


def _try(case: Case, everywhere: bool, repeats: Counter[str]) -> tuple[str, list[tuple[str, Fault]]]:
    """The kind of verdict, and each fault with where it was found. It counts the solves on other back ends."""
    try:
        solution = case.solve()
        faults = [("", fault) for fault in case.judge(solution)]
        for name, other in solved_elsewhere(case) if everywhere and not faults else ():
            repeats[name] += 1
            faults += [(f"{name}: ", fault) for fault in disagreements(case, solution, other)]
    except Exception as error:
        return "no answer", [("", Fault("internal error", repr(error)))]
    return "boundary" if solution.boundary else "interior" if solution.status == "solved" else "no answer", faults


def main() -> int:
    by_name = {family.name: family for family in FAMILIES}
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--family", choices=by_name, help="only this one")
    parser.add_argument("--listed", action="store_true", help="not on a tree and streamed too")
    arguments = parser.parse_args()
    verdicts, faults = {name: Counter[str]() for name in by_name}, Counter[str]()
    repeats = Counter[str]()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        family = by_name.get(arguments.family) or _family_of(seed)
        verdict, found = _try(case := family.generate(seed), not arguments.listed, repeats)
        verdicts[family.name][verdict] += 1
        for where, fault in found:
            faults[_TOO_RARE if case.excuses(fault) else fault.kind] += 1
            again = f"--family {family.name} --seed {seed}"
            print(f"{again} ({case.label}): {where}{fault.kind} {fault.detail}", file=sys.stderr)
    for name, counts in verdicts.items():
        if counts:
            print(f"{counts.total():>7}  {name}:", ", ".join(f"{n} {verdict}" for verdict, n in sorted(counts.items())))
    for name, count in repeats.items():
        print(f"{count:>7}  again, {name}")
    print()
    for kind in (*FAULTS, _TOO_RARE):
        print(f"{faults[kind]:>7}  {kind}")
    del faults[_TOO_RARE]
    undecided = faults.pop("not_converged", 0)
    return int(undecided > _UNDECIDED_IN_10_000 * max(arguments.count / 10_000, 1) or faults.total() > 0)


if __name__ == "__main__":
    sys.exit(main())
