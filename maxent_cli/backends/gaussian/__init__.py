"""Linear and quadratic features on the whole of ℝⁿ, where the answer is a normal and needs no nodes.

In goes a model such as `x, y: real` with both means, both variances and `Corr[x, y] = 0.9`. Out comes a normal, as its
mean and covariance, or the block of the covariance that cannot be positive definite. Anything else is `not_converged`,
and is left to quadrature if that can take it.
"""

import math

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.model.model import Model

NAME = "gaussian"


def cost(model: Model, request: Request) -> float:
    from maxent_cli.backends.gaussian.quadratics import quadratics_of

    return len(model.constraints) if quadratics_of(model) else math.inf


def solve(model: Model, request: Request) -> Answer | Failure:
    from maxent_cli.backends.gaussian.solving import solve_quadratic

    return solve_quadratic(model, request)


def check(model: Model, request: Request) -> Failure | None:
    outcome = solve(model, request)
    return outcome if isinstance(outcome, Failure) and outcome.status == "infeasible" else None
