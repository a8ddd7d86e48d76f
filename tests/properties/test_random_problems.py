"""Seeded random problems, judged in exact arithmetic and by CVXPY."""

import numpy as np
import pytest

from tests.soak.generator import random_problem
from tests.soak.judge import faults_of, solved
from tests.soak.peer import peer_answer

KINDS = ("plain", "tiny-prior", "capped", "fermi-dirac", "bose-einstein")
SEEDS = range(8)


def judged(kind, place):
    problems = [random_problem(seed + 100 * KINDS.index(kind), kind, place) for seed in SEEDS]
    solutions = [solved(problem) for problem in problems]
    faults = [fault.kind for pair in zip(problems, solutions, strict=True) for fault in faults_of(*pair)]
    assert faults == []
    return solutions


@pytest.mark.parametrize("place", ["inside", "near"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_optimality_conditions_hold_when_recomputed(kind, place):
    assert any(solution.boundary is False for solution in judged(kind, place))


@pytest.mark.parametrize("kind", KINDS)
def test_a_planted_face_gives_exact_limits_and_a_minimal_set_of_null_multipliers(kind):
    assert any(solution.boundary for solution in judged(kind, "face"))


@pytest.mark.parametrize("place", ["beyond", "barely-beyond"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_conflict_is_infeasible_and_minimal_with_the_right_range(kind, place):
    assert any(solution.conflict for solution in judged(kind, place))


@pytest.mark.parametrize("kind", ["plain", "capped"])
def test_p_agrees_with_cvxpy(kind):
    problems = [random_problem(seed, kind, "inside") for seed in range(15)]
    pairs = [(solved(problem).p, peer_answer(problem)) for problem in problems]
    compared = [(ours, theirs) for ours, theirs in pairs if ours is not None and theirs is not None]
    assert len(compared) >= 8
    for ours, theirs in compared:
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
