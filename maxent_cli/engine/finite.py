"""Solving a model on a finite support."""

from dataclasses import dataclass

import numpy as np

from maxent_cli.analysis.answer import Answer
from maxent_cli.analysis.finite import FiniteAnswer
from maxent_cli.analysis.notes import named
from maxent_cli.analysis.solution import Conflict
from maxent_cli.diagnostics import Diagnostic, Status
from maxent_cli.engine.conflicts import Explainer, starved_rows, unreachable_rows
from maxent_cli.engine.options import Options
from maxent_cli.model.model import Layout, Model
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.fitting import Fit, Refuted, Unsettled, fit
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
    outcome = fit(layout.program, options.tolerance, start)
    if isinstance(outcome, Refuted):
        return infeasible(Explainer(model, layout), outcome.directions)
    if isinstance(outcome, Unsettled):
        return not_converged(model, layout, outcome, options.tolerance)
    return starvation(model, layout, outcome) or FiniteAnswer(model, layout, outcome)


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
