"""Problems of a few dozen outcomes, judged in exact arithmetic."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from maxent_cli.results.solution import Solution
from tests.soak.case import Case, Fault
from tests.soak.generator import random_problem
from tests.soak.judge import faults_of
from tests.soak.peer import peer_answer
from tests.soak.planting import outcomes, planted
from tests.soak.polytope import exact
from tests.soak.problem import Problem
from tests.soak.statements import Writer

_PEER_EVERY = 5


def _case(problem: Problem, with_peer: bool = False) -> Case:
    def judge(solution: Solution) -> list[Fault]:
        faults = faults_of(problem, solution)
        p = peer_answer(problem) if with_peer and solution.status == "solved" else None
        differs = p is not None and np.abs(p - solution.p).max() > 1e-4
        return faults + [Fault("wrong solved", "CVXPY differs")] * bool(differs)

    return Case(problem.kind, problem.mapping, judge, {"bounds": bool(problem.queries)}, bool(problem.entangled))


def small(seed: int) -> Case:
    problem = random_problem(seed)
    return _case(problem, seed % _PEER_EVERY == 0 and problem.kind in ("plain inside", "capped inside"))


def condensate(seed: int) -> Case:
    return _case(random_problem(seed, "bose-einstein", "near"))


def rare_event(seed: int) -> Case:
    """One or two events of probability 1e-6 to 1e-60, beside a problem that is on a face, inside it or beyond it."""
    random = np.random.default_rng(seed)
    place = str(random.choice(["face", "face", "face", "inside", "beyond"]))
    base = outcomes(random, int(random.choice([3, 4, 6, 8])), "plain")
    scores = exact(random.choice([0, 0, 0, -1, -2, -7], base.size))
    p = planted(random, base, scores, place)
    chances = [Fraction(int(random.integers(1, 10)), 10 ** int(random.choice([6, 8, 9, 11, 13, 15, 17, 25, 60])))]
    chances += [Fraction(1, 10 ** int(random.integers(6, 20)))] * (random.random() < 0.3)
    copies = 1 + len(chances)
    prior, lower, upper = (np.tile(each, copies) for each in (base.prior, base.lower, base.upper))
    mapping = base.mapping | {"support": {"table": {"q": prior.astype(float)}}}
    problem = Problem(f"{place}, {float(chances[0]):g}", prior, lower, upper, mapping)
    problem.planted = np.kron([1 - sum(chances), *chances], p)
    writer = Writer(random, problem, problem.planted, 1e3)
    events = [np.kron(exact(unit), exact(np.ones(base.size, int))) for unit in np.eye(copies, dtype=int)[1:]]
    for event in events:
        writer.rare(event)
    # The other features either differ within the events, or are independent of them.
    scores, repeats = np.tile(scores, copies), 1 if min(chances) > 1e-9 or seed % 3 else copies
    problem.entangled = list(zip(events, chances, strict=True)) if repeats == 1 else []
    for _ in range(random.integers(1, 3)):
        values = random.integers(0, random.choice([2, 10, 3000]), problem.size // repeats)
        values, weight = exact(np.tile(values, repeats)), int(random.choice([-1, 2]))
        writer.mean(values, int(np.sign(weight)))
        scores = scores - weight * values
    writer.mean(scores, 1)
    if place != "beyond" and random.random() < 0.4:
        writer.mean_given(np.tile(exact(random.integers(0, 5, base.size)), copies), events[0])
    return replace(_case(problem), may_be_undecided=min(chances) < 1e-13)
