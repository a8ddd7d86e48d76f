"""Which back end solves a model: the cheapest that accepts it, and the next if that one cannot decide."""

import math
from dataclasses import replace

from maxent_cli.backends import elimination, enumeration, gaussian, quadrature, sampling
from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Backend, Request
from maxent_cli.backends.capabilities import require_capable, takes_the_support
from maxent_cli.backends.relaxations import solved_as_written, without_relaxed_ranges
from maxent_cli.diagnostics import ProblemError, invalid
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Grid
from maxent_cli.model.support.large_grid import MAX_OUTCOMES, LargeGrid

BACKENDS: tuple[Backend, ...] = (enumeration, elimination, gaussian, quadrature, sampling)
# Asked only if no back end before them accepts, whatever that costs.
LAST_RESORTS = (sampling,)
NAMES = tuple(backend.NAME for backend in BACKENDS)


def solve_model(model: Model, request: Request) -> tuple[str, Answer | Failure]:
    """The verdict on a model, with the name of the back end that had the last word."""
    if request.start is not None and len(request.start) != len(model.constraints.row_of_column):
        request = replace(request, start=None)  # it is the answer to a problem with other columns
    return solved_as_written(model, request, _solve_linear)


def _solve_linear(model: Model, request: Request) -> tuple[str, Answer | Failure]:
    for backend in (accepting := _accepting(model, request)):
        outcome = backend.solve(model, request)
        if isinstance(outcome, Failure) and not outcome.is_explained and enumeration in accepting:
            fuller = enumeration.solve(model, request)
            if isinstance(fuller, Failure) and fuller.status == outcome.status:
                return enumeration.NAME, fuller
        if not (isinstance(outcome, Failure) and outcome.status == "not_converged"):
            break
    return backend.NAME, outcome


def check_model(model: Model, request: Request) -> tuple[str, Failure | None]:
    """Any target that is outside its own feature's range, which takes no solve, with the back end's name."""
    for backend in _accepting(model, request):
        if failure := backend.check(model, request):
            break
    return backend.NAME, failure and without_relaxed_ranges(model, failure)


def refuse_unless_listed(model: Model, request: Request, writer: str) -> None:
    """Raises unless the outcomes will be listed. `writer` names what would write a row for each."""
    support = model.support
    if isinstance(support, LargeGrid) and support.size > MAX_OUTCOMES:
        code, cause = "limit", f"this support has more than the limit of 2^26 = {MAX_OUTCOMES:,}"
    elif isinstance(support, Grid) and request.backend not in (None, enumeration.NAME):
        code, cause = "unsupported", f"`--backend {request.backend}` lists none"
    else:
        return
    hint = "`maxent sample` writes records drawn from the answer, and `queries` give any margin of it"
    raise invalid(code, f"{writer} writes every outcome, but {cause}", support.position, hint)


def _accepting(model: Model, request: Request) -> list[Backend]:
    """The back ends that can solve the model, cheapest first. If none can, it raises the reason."""
    if request.method == "scaling":
        require_capable("scaling", model, request)
    offers, refusals = list[tuple[float, Backend]](), []
    for backend in BACKENDS:
        if request.backend not in (None, backend.NAME) or not takes_the_support(backend.NAME, model, request):
            continue
        if backend in LAST_RESORTS and any(cost < math.inf for cost, _ in offers):
            break
        try:
            require_capable(backend.NAME, model, request)
            offers.append((backend.cost(model, request), backend))
        except ProblemError as refusal:
            refusals.append(refusal)
            continue
        if backend is enumeration and request.needs_outcomes and offers[-1][0] < math.inf:
            break
    if accepting := [backend for cost, backend in sorted(offers, key=lambda offer: offer[0]) if cost < math.inf]:
        return accepting
    if refusals:
        raise refusals[-1]  # each back end takes what those before it cannot, so the last knows best why none can
    message = f"`--backend {request.backend}` does not take this kind of support"
    raise invalid("unsupported", message, model.support.position, "leave the option out, and one that does is chosen")
