"""Continuous domains and endless ranges, through weighted nodes that stand in for them.

In goes a model with up to three such variables, such as `x: real 0..inf` with `E[x] = 4`. On a *rule*, which is a set
of weighted nodes, that is a finite problem for the driver. Out comes a density, here e^(−x/4) / 4, once a second and
finer rule confirms it.

`integration` works on arrays alone, `domain` reads the expressions, and `search` finds the rule.
"""

import math

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.diagnostics import invalid
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Endless

NAME = "quadrature"

MAX_AXES = 3
# About as many as a first rule has.
NODES_AN_AXIS = 120


def cost(model: Model, request: Request) -> float:
    support = model.support
    if not isinstance(support, Endless) or request.method != "newton":
        return math.inf
    if (count := len(support.intervals)) > MAX_AXES:
        message = f"{count} variables are continuous or endless, past the limit of {MAX_AXES}"
        hint = "any number can be `real` if every feature is linear or quadratic, with no `prior` or `where`: a normal"
        raise invalid("limit", message, support.position, hint)
    return float(NODES_AN_AXIS**count * max(len(model.constraints), 1))


def solve(model: Model, request: Request) -> Answer | Failure:
    from maxent_cli.backends.quadrature.search.solving import RuleSearch

    return RuleSearch.of(model, request).answer()


def check(model: Model, request: Request) -> Failure | None:
    from maxent_cli.backends.quadrature.search.solving import RuleSearch

    return RuleSearch.of(model, request).check()
