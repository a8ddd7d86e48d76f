"""Solving a model on a finite support."""

from dataclasses import dataclass

import numpy as np

from maxent_cli.analysis.answer import Answer
from maxent_cli.analysis.finite import FiniteAnswer
from maxent_cli.analysis.notes import named
from maxent_cli.analysis.solution import Conflict
from maxent_cli.diagnostics import Diagnostic, Status, invalid
from maxent_cli.engine.conflicts import Explainer, starved_rows, unreachable_rows
from maxent_cli.engine.options import Options
from maxent_cli.model.model import Layout, Model
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.fitting import Fit, Refuted, Unsettled, fit
from maxent_cli.solver.scaling import MOST_SECONDS, scale
from maxent_cli.solver.verifier import violations


@dataclass(frozen=True)
class Failure:
    status: Status
    diagnostics: tuple[Diagnostic, ...]
    conflict: Conflict | None = None
    iterations: int = 0


def solve_finite(model: Model, options: Options, start: Floats | None = None) -> Answer | Failure | None:
    """None if only the per-feature bounds were to be checked, and they hold."""
    layout = model.lay_out()
    if not options.solve:
        return infeasible(Explainer(model, layout), ()) if len(unreachable_rows(model, layout)) else None
    outcome = fit(layout.program, options.tolerance, start, scale if options.method == "scaling" else None)
    if isinstance(outcome, Refuted):
        return infeasible(Explainer(model, layout), outcome.directions)
    if isinstance(outcome, Unsettled):
        if options.method == "scaling":
            return _too_slow(model, outcome)
        return not_converged(model, layout, outcome, options.tolerance)
    return starvation(model, layout, outcome) or FiniteAnswer(model, layout, outcome)


def refuse_unless_scalable(model: Model) -> None:
    constraints, position = model.constraints, model.support.position
    low, high, sigma = constraints.ends
    if model.support.intervals:
        what = "a continuous or endless support"
    elif model.statistics != "boltzmann":
        what = "quantum statistics"
    elif model.ratio_limits:
        what, position = "`weight_ratio`", model.ratio_limits.position
    elif len(inexact := constraints.row_of_column[(low != high) | (sigma > 0)]):
        row = int(inexact[0])
        what = "`regularize`" if constraints.penalised[row] else f"`{constraints.names[row]}`, which is not exact"
        position = constraints.position(row)
    else:
        return
    hint = "scaling is for exact constraints on a finite support; `--method newton`, the default, takes them all"
    raise invalid("unsupported", f"`--method scaling` does not go with {what}", position, hint)


def _too_slow(model: Model, outcome: Unsettled) -> Failure:
    message = f"iterative scaling did not reach the tolerance in {outcome.iterations:,} steps"
    hint = f"it crawls where features are correlated, and stops after {MOST_SECONDS:g} s: use `--method newton`"
    diagnostic = Diagnostic("error", "not_converged", message, model.support.position, hint)
    return Failure("not_converged", (diagnostic,), None, outcome.iterations)


def infeasible(explainer: Explainer, directions: tuple[Floats, ...]) -> Failure:
    conflict, diagnostics = explainer.explain(directions)
    return Failure("infeasible", tuple(diagnostics), conflict)


def starvation(model: Model, layout: Layout, found: Fit) -> Failure | None:
    """E[(x − 3) × c] = 0 also holds if c never does, but E[x | c] = 3 does not."""
    if not len(starved := starved_rows(model, layout, found.movable | (found.p > 0))):
        return None
    conflict, diagnostics = Explainer(model, layout).explain(found.directions, starved)
    return Failure("infeasible", tuple(diagnostics), conflict)


def not_converged(model: Model, layout: Layout, outcome: Unsettled, tolerance: float) -> Failure:
    misses = np.nan_to_num(violations(layout.program, outcome.multipliers, outcome.p, tolerance), nan=np.inf)
    rows = model.constraints.row_of_column[np.argsort(-misses)[:1]]
    message = "found neither an answer within the tolerance nor a proof that there is none"
    hint = "the targets may be within rounding of impossible: try a looser `--tol`, or give them room with `+-`"
    if len(rows):
        hint = f"{named(model, rows)} is the furthest off; {hint}"
    position = model.constraints.position(int(rows[0])) if len(rows) else model.support.position
    return Failure(
        "not_converged", (Diagnostic("error", "not_converged", message, position, hint),), None, outcome.iterations
    )
