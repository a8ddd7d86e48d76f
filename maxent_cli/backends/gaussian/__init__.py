"""Quadratic features on the whole of ℝⁿ, where the answer is a normal and needs no nodes."""

import math

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.model.model import Model

NAME = "gaussian"


def cost(model: Model, request: Request) -> float:
    from maxent_cli.backends.gaussian.quadratics import quadratics_of

    return len(model.constraints) if quadratics_of(model) else math.inf


def solve(model: Model, request: Request) -> Answer | Failure:
    from maxent_cli.backends.gaussian.solving import solve_normal

    return solve_normal(model, request)


def check(model: Model, request: Request) -> Failure | None:
    outcome = solve(model, request)
    return outcome if isinstance(outcome, Failure) and outcome.status == "infeasible" else None
