"""Which back end solves a model: the cheapest that accepts it, and the next if that one cannot decide."""

import math

from maxent_cli.backends import enumeration, gaussian, quadrature
from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Backend, Request
from maxent_cli.backends.relaxations import solved_as_written, without_relaxed_ranges
from maxent_cli.diagnostics import ProblemError
from maxent_cli.model.model import Model

BACKENDS: tuple[Backend, ...] = (enumeration, gaussian, quadrature)


def solve_model(model: Model, request: Request) -> tuple[str, Answer | Failure]:
    """With the name of the back end that had the last word."""
    return solved_as_written(model, request, _solve_linear)


def _solve_linear(model: Model, request: Request) -> tuple[str, Answer | Failure]:
    for backend in _accepting(model, request):
        outcome = backend.solve(model, request)
        if not (isinstance(outcome, Failure) and outcome.status == "not_converged"):
            break
    return backend.NAME, outcome


def check_model(model: Model, request: Request) -> tuple[str, Failure | None]:
    for backend in _accepting(model, request):
        if failure := backend.check(model, request):
            break
    return backend.NAME, failure and without_relaxed_ranges(model, failure)


def _accepting(model: Model, request: Request) -> list[Backend]:
    """Cheapest first."""
    offers, refusals = [], []
    for backend in BACKENDS:
        try:
            offers.append((backend.cost(model, request), backend))
        except ProblemError as refusal:
            refusals.append(refusal)
    if accepting := [backend for cost, backend in sorted(offers, key=lambda offer: offer[0]) if cost < math.inf]:
        return accepting
    raise refusals[0]
