"""Grids of finite variables whose constraints each touch a few of them: exact, on a junction tree."""

import math

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Grid

NAME = "elimination"


def cost(model: Model, request: Request) -> float:
    support = model.support
    if not isinstance(support, Grid) or (support.is_listed and request.backend != NAME):
        return math.inf
    from maxent_cli.backends.elimination.planning import cost_of

    return cost_of(model, request)


def solve(model: Model, request: Request) -> Answer | Failure:
    from maxent_cli.backends.elimination.solving import solve_on_tree

    return solve_on_tree(model, request)


def check(model: Model, request: Request) -> Failure | None:
    from maxent_cli.backends.elimination.solving import check_on_tree

    return check_on_tree(model)
