"""The ways in which a problem on an endless support can fail, and what to tell the user."""

import math
from dataclasses import replace

import numpy as np

from maxent_cli.analysis.achieved import values_under
from maxent_cli.analysis.notes import named
from maxent_cli.diagnostics import Diagnostic, Status, invalid
from maxent_cli.engine.conflicts import Explainer
from maxent_cli.engine.endless.frames import SEED_ORDER
from maxent_cli.engine.endless.refining import Trial
from maxent_cli.engine.endless.terrain import Terrain
from maxent_cli.engine.finite import Failure
from maxent_cli.language.writing import write_number
from maxent_cli.model.claims import Claim
from maxent_cli.model.continuum.integrals import UndefinedAt, plain_rule
from maxent_cli.model.model import Model
from maxent_cli.model.names import PointScope
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.certificates import refutes
from maxent_cli.solver.quadrature.nodes import Nodes
from maxent_cli.solver.quadrature.tally import Divergent, Unresolved, log_sum


def _failure(status: Status, model: Model, message: str, hint: str, row: int | None = None) -> Failure:
    position = model.support.position if row is None else model.constraints.position(row)
    return Failure(status, (Diagnostic("error", status, message, position, hint),))


def infeasible(model: Model, explainer: Explainer, rows: Mask) -> Failure:
    conflict, [found] = explainer._describe(rows)
    low, high, _ = (ends[np.flatnonzero(rows)[-1]] for ends in model.constraints.stated())
    if any(
        end is not None and math.isclose(end, target, rel_tol=1e-6)
        for end, target in ((conflict.low, high), (conflict.high, low))
    ):
        found = replace(found, hint=f"{found.hint}; at that very end the mass would sit on points, with no density")
    return Failure("infeasible", (found,), conflict)


def unbounded(model: Model, escape: str) -> Failure:
    message = f"the entropy has no maximum: nothing makes the distribution fall off as {escape}"
    return _failure(
        "no_maximum",
        model,
        message,
        "add a bound to the domain, a prior that falls off, or a moment that grows there, such as a variance",
    )


def not_attained(model: Model, columns: Mask, limit: Trial | None) -> Failure:
    rows = np.unique(model.constraints.row_of_column[columns])
    claim = model.constraints.locate(row := int(rows[-1]))[0]
    hint = "add a bound to the domain, a prior that falls off faster, or a higher moment"
    if limit and isinstance(claim, Claim):
        value = values_under(limit.fit.p, model.constraints, limit.layout)[row]
        size = max(abs(end) for end in (claim.low, claim.high) if math.isfinite(end))
        hint = f"without it, {claim.quantity} is {write_number(value if abs(value) > 1e-9 * size else 0, 8)}; {hint}"
    message = f"the entropy has no maximum: {named(model, rows)} is met best by ever less mass, ever further out"
    return _failure("no_maximum", model, message, hint, row)


def condensed(model: Model, share: float) -> Failure:
    message = f"there is no density: about {share:.1%} of the bosons condense into the lowest state"
    return _failure("no_maximum", model, message, "use discrete levels, so that the ground state is one of them")


def not_converged(model: Model, iterations: int) -> Failure:
    message = "found no density that a finer rule confirms, and no proof that there is none"
    hint = (
        "it may have a very heavy tail, a very sharp pole or no maximum: try bounding the domain, or a looser `--tol`"
    )
    return replace(_failure("not_converged", model, message, hint), iterations=iterations)


def nearest(terrain: Terrain, points: Nodes) -> Nodes:
    """A few of the points, leaving the very far ones to the widening of the window."""
    distance = np.max(
        [
            np.abs(values - frame.middle) / frame.radius
            for frame, values in zip(terrain.frames, points.coordinates, strict=True)
        ],
        axis=0,
    )
    return points.take(np.flatnonzero(distance < 1e3)[:3])


def _log_prior_sum(terrain: Terrain) -> float:
    def functions(scope: PointScope) -> tuple[Floats, Floats]:
        return terrain.continuum.log_prior(scope)[None], np.ones((1, scope.points.size))

    axes = [replace(frame.axis, centres=frame.centres, ladder=(frame.radius,)) for frame in terrain.frames]
    try:
        return float(log_sum(terrain.integrals(axes, functions).run(1e-10).logs[0]))
    except (Divergent, Unresolved, UndefinedAt):
        return math.inf


def require_finite_prior(terrain: Terrain) -> None:
    if (limits := terrain.model.ratio_limits) and _log_prior_sum(terrain) == math.inf:
        raise invalid(
            "unsupported",
            "`weight_ratio` needs a prior with a finite sum",
            limits.position,
            "bound the domain, or give a prior that falls off",
        )


def has_room(terrain: Terrain) -> bool:
    """Whether the whole domain might hold a total that some nodes could not."""
    model = terrain.model
    if model.ratio_limits:
        return False if terrain.continuum.is_bounded else terrain.model.total_position is not None
    return _log_prior_sum(terrain) > math.log(model.total or 1)


def refuted_on_finer_rules(terrain: Terrain, directions: tuple[Floats, ...]) -> bool:
    order = SEED_ORDER[len(terrain.frames)] * (8 if len(terrain.frames) == 1 else 2)
    rules = (
        plain_rule(terrain.continuum, terrain.finder, terrain.seed_axes(width), order) for width in (1e2, 1e4, 1e6)
    )
    return len(directions) == 1 and all(refutes(terrain.lay_out(nodes).program, directions[0]) for nodes in rules)
