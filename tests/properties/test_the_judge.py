"""The soak's judge is worth something only if it notices wrong answers."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linprog

from tests.soak.generator import random_problem
from tests.soak.judge import faults_of, solved
from tests.soak.optimality import why_not_optimal
from tests.soak.polytope import Polytope, exact


def test_the_exact_simplex_agrees_with_linprog():
    random = np.random.default_rng(0)
    for _ in range(30):
        rows, floors = np.vstack([random.integers(-5, 6, (4, 5)), -np.ones(5, int)]), random.integers(-6, 3, 5)
        values = random.integers(-5, 6, 5)
        polytope = Polytope(5, [(exact(row), floor) for row, floor in zip(rows, exact(floors), strict=True)])
        reference = linprog(-values, -rows, -floors)
        assert polytope.is_empty == (reference.status == 2)
        assert polytope.is_empty or abs(polytope.best(exact(values)) @ values + reference.fun) < 1e-9


def test_it_notices_a_wrong_verdict_a_wrong_p_and_a_wrong_multiplier():
    problem = random_problem(1, "plain", "inside")
    solution, free = solved(problem), np.zeros(problem.size, int)
    p, multipliers = solution.p, solution.constraints.multipliers
    assert faults_of(problem, solution) == []
    assert faults_of(problem, replace(solution, status="infeasible"))[0].kind == "wrong infeasible"
    assert faults_of(problem, replace(solution, boundary=True))[0].kind == "wrong boundary"
    assert why_not_optimal(problem, p + 1e-6 * (np.roll(p, 1) - p), multipliers, free)
    assert why_not_optimal(problem, p, multipliers * 1.001, free) == "p has not the form"
