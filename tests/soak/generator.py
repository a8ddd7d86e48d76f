"""One random problem for each seed."""

import math

import numpy as np

from tests.soak.planting import PLACES, outcomes, planted
from tests.soak.polytope import exact
from tests.soak.problem import Problem
from tests.soak.statements import Writer

_KINDS = {"plain": 0.45, "tiny-prior": 0.1, "capped": 0.25, "fermi-dirac": 0.1, "bose-einstein": 0.1}
_PLACE_SHARES = (0.35, 0.27, 0.13, 0.15, 0.1)
_MOST_SHIFT = {"inside": 1e9, "face": 1e6, "beyond": 1e6, "near": 10, "barely-beyond": 10}


def random_problem(seed: int, kind: str | None = None, place: str | None = None) -> Problem:
    random = np.random.default_rng(seed)
    kind = kind or str(random.choice(list(_KINDS), p=list(_KINDS.values())))
    place = place or str(random.choice(PLACES, p=_PLACE_SHARES))
    if kind == "plain" and place in ("inside", "face") and random.random() < 0.15:
        return _powers(random, place)
    problem = outcomes(random, int(random.choice([2, 3, 4, 6, 8, 12, 16, 24])), kind)
    scores = exact(random.choice([0, 0, 0, -1, -2, -7], problem.size))
    # Limits that leave little room make every feature nearly constant, which a shift would then drown.
    most_shift = min(_MOST_SHIFT[place], 1e3 if kind in ("capped", "fermi-dirac") else math.inf)
    writer = Writer(random, problem, planted(random, problem, scores, place), most_shift)
    _add_others(random, writer, problem)
    # The scores are split among several constraints, so that none shows the face on its own.
    for _ in range(random.integers(4)):
        values, weight = writer.noise(), int(random.choice([-2, -1, 1, 3]))
        writer.mean(values, int(np.sign(weight)))
        scores = scores - weight * values
    writer.mean(scores, 1)
    _add_others(random, writer, problem)
    if random.random() < 0.25:
        writer.queries()
    problem.kind = f"{kind} {place}"
    return problem


def _add_others(random: np.random.Generator, writer: Writer, problem: Problem) -> None:
    forms = [lambda: writer.mean(writer.noise()), writer.dependent, writer.mix, writer.noisy, writer.conditional]
    forms += [writer.spreads, writer.margin]
    # With fewer outcomes, other constraints could fix the same moment, which is an error. With a vast condensate,
    # the other multipliers would have to cancel this one to more digits than a float has.
    if problem.size >= 24 and not (problem.statistics == "bose-einstein" and problem.mapping["total"] > 1e3):
        forms.append(writer.multiplier)
    for form in random.integers(len(forms), size=random.choice([0, 0, 1, 1, 2, 3])):
        forms[form]()


def _powers(random: np.random.Generator, place: str) -> Problem:
    problem = outcomes(random, int(random.integers(15, 30)), "plain")
    x = exact(np.arange(problem.size) + random.choice([0, 1, -problem.size // 2]))
    roots = random.choice(x[problem.prior > 0], random.integers(1, 4), replace=False)
    p = planted(random, problem, -math.prod((x - root) ** 2 for root in roots), place)
    Writer(random, problem, p, 0).powers(x, 2 * len(roots) if place == "face" else int(random.integers(3, 14)))
    problem.kind = f"powers {place}"
    return problem
