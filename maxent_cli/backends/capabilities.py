"""What each back end can do, as one table. `choice.py` checks it, and the manual's page `what-works.md` shows it.

A *need* is something in a model or a request that not every way of solving can meet. Limits of size are not here: each
back end's `cost` knows its own.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from maxent_cli.backends.backend import Request
from maxent_cli.diagnostics import Position, invalid
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Contexts, Endless, Grid, Rows
from maxent_cli.model.support.large_grid import MAX_OUTCOMES

# The last is `--method scaling`, which enumeration runs in place of Newton's method.
SOLVERS: Final = ("enumeration", "elimination", "sampling", "quadrature", "gaussian", "scaling")

# Where a model or a request has some need, or None if it has not.
Finder = Callable[[Model, Request], Position | None]


class Need(NamedTuple):
    """One row of the table."""

    name: str
    # For each of `SOLVERS`, "x" if it can meet the need and "-" if not.
    met_by: str
    position: Finder

    def is_met_by(self, solver: str) -> bool:
        return self.met_by[SOLVERS.index(solver)] == "x"


def _support(kind: type) -> Finder:
    return lambda model, _: model.support.position if isinstance(model.support, kind) else None


def _key(key: str, applies: Callable[[Model], bool] = lambda _: True) -> Finder:
    return lambda model, _: model.keys.get(key) if applies(model) else None


def _option(applies: Callable[[Request], bool]) -> Finder:
    return lambda model, request: model.support.position if applies(request) else None


def _design(model: Model, _: Request) -> Position | None:
    return None if model.design is None else model.keys.get("design", model.position)


def _inexact(model: Model, _: Request) -> Position | None:
    low, high, sigma = model.constraints.ends
    rows = model.constraints.row_of_column[(low != high) | (sigma > 0)]
    return model.constraints.position(int(rows[0])) if len(rows) else None


def _floor(model: Model, _: Request) -> Position | None:
    return next((claim.span.position for claim in model.constraints.floors), None)


SUPPORTS: Final = (
    Need("variables with finite domains", "xxx--x", _support(Grid)),
    Need("a table's rows", "x----x", _support(Rows)),
    Need("`given`", "x----x", _support(Contexts)),
    Need("a continuous or endless support", "---xx-", _support(Endless)),
)
FEATURES: Final = (
    Need("`weight_ratio`", "x--x--", _key("weight_ratio")),
    Need("quantum statistics", "x--x--", _key("statistics", lambda model: model.statistics != "boltzmann")),
    Need("`total: free`", "x----x", _key("total", lambda model: model.is_total_free)),
    Need("`integer`", "x----x", _key("integer")),
    Need("`regularize`", "xxxxx-", _key("regularize")),
    Need("a constraint that is not exact", "xxxxx-", _inexact),
    Need("a floor on a spread whose mean is free", "xx-xx-", _floor),
    Need("`design`", "xx-xxx", _design),
    Need("`--bounds`", "xx-xxx", _option(lambda request: request.needs_bounds)),
    Need("`--method scaling`", "x----x", _option(lambda request: request.method == "scaling")),
)


def takes_the_support(solver: str, model: Model, request: Request) -> bool:
    return all(need.is_met_by(solver) or not need.position(model, request) for need in SUPPORTS)


def require_capable(solver: str, model: Model, request: Request) -> None:
    """Raises `unsupported` for the first need that this solver cannot meet."""
    for need in (*SUPPORTS, *FEATURES):
        if not need.is_met_by(solver) and (position := need.position(model, request)):
            message, hint = _refusal(solver, need, model, request)
            raise invalid("unsupported", message, position, hint)


def _refusal(solver: str, need: Need, model: Model, request: Request) -> tuple[str, str | None]:
    """The message and the hint."""
    if need.position is _floor:
        need = need._replace(name=f"`{model.constraints.floors[0].name}`, {need.name},")
    if solver == "scaling":
        hint = "scaling is for exact constraints on a finite support; `--method newton`, the default, takes them all"
        return f"`--method scaling` does not go with {need.name}", hint
    if solver == "gaussian":
        return f"`--backend gaussian` does not go with {need.name}", "leave the option out"
    if need.is_met_by("elimination"):
        message = f"{need.name} needs an exact answer, and `sampling` gives an estimate"
        return (
            message,
            None if request.backend else "the constraints tie the variables too densely for any other back end",
        )
    hint = f"that takes the `enumeration` back end, and at most {MAX_OUTCOMES:,} outcomes"
    return f"{need.name} needs every outcome listed", hint
