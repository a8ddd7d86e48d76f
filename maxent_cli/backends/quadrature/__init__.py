"""Continuous domains and endless ranges, through weighted nodes that stand in for them."""

import math

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.quadrature import settings
from maxent_cli.diagnostics import invalid
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Endless

NAME = "quadrature"

MAX_AXES = 3


def cost(model: Model, request: Request) -> float:
    support = model.support
    if not isinstance(support, Endless) or request.method != "newton":
        return math.inf
    if (count := len(support.intervals)) > MAX_AXES:
        message = f"{count} variables are continuous or endless, past the limit of {MAX_AXES}"
        hint = "any number can be `real` if every feature is linear or quadratic, with no `prior` or `where`: a normal"
        raise invalid("limit", message, support.position, hint)
    return float(settings.NODES_AN_AXIS**count * max(len(model.constraints), 1))


def solve(model: Model, request: Request) -> Answer | Failure:
    from maxent_cli.backends.quadrature.search.solving import solve_endless

    return solve_endless(model, request)


def check(model: Model, request: Request) -> Failure | None:
    from maxent_cli.backends.quadrature.search.solving import check_endless

    return check_endless(model, request)
