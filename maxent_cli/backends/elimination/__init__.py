"""Grids of finite variables whose constraints each touch a few of them: solved exactly, on a junction tree.

Given `E[s[i] * s[i + 1]] = 0.6 for i in 1..299` on 300 spins, `solve` returns a `TreeAnswer` with λ = atanh 0.6, and
never lists the 2³⁰⁰ outcomes. The variables are summed out one at a time, each in a small table of its own:

    ordering.py, cliques.py, tree.py   choose the order, and lay those tables out for NumPy
    beliefs.py                         one distribution on the tree, with its marginals and their derivatives
    problem.py                         what the driver needs, with linear.py and the independent verifier.py
    measure.py, laws.py                the moments of any expression, for queries
"""

import math

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.model.model import Model

NAME = "elimination"


def cost(model: Model, request: Request) -> float:
    if model.support.is_listed and request.backend != NAME:
        return math.inf
    from maxent_cli.backends.elimination.solving import cost_of

    return cost_of(model, request)


def solve(model: Model, request: Request) -> Answer | Failure:
    from maxent_cli.backends.elimination.solving import solve_on_tree

    return solve_on_tree(model, request)


def check(model: Model, request: Request) -> Failure | None:
    from maxent_cli.backends.elimination.solving import check_on_tree

    return check_on_tree(model)
