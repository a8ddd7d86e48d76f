"""Solving a model on a finite support."""

from maxent_cli.backends.answer import Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.enumeration.answer import FiniteAnswer, RowsAnswer
from maxent_cli.backends.enumeration.conflicts import Explainer, starved_rows, unreachable_rows
from maxent_cli.backends.enumeration.fitting import Fit, Infeasible, Undecided
from maxent_cli.backends.enumeration.last_digits import fit_as_typed
from maxent_cli.backends.enumeration.layout import Layout, lay_out
from maxent_cli.backends.enumeration.scaling import scale
from maxent_cli.backends.enumeration.verifier import violations
from maxent_cli.backends.undecided import not_converged
from maxent_cli.diagnostics import Diagnostic
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.solver.arrays import Floats


def check_listed(model: Model) -> Failure | None:
    layout = lay_out(model, model.support.space)
    return infeasible(Explainer(model, layout), ()) if len(unreachable_rows(model, layout)) else None


def solve_listed(model: Model, request: Request) -> FiniteAnswer | Failure:
    layout, descent = lay_out(model, model.support.space), scale if request.method == "scaling" else None
    outcome = fit_as_typed(layout, request.tolerance, request.start, descent, request.trace)
    if isinstance(outcome, Infeasible):
        return infeasible(Explainer(model, layout), outcome.directions)
    if isinstance(outcome, Undecided):
        if request.method == "scaling":
            return _too_slow(model, outcome)
        misses = violations(layout.program, outcome.multipliers, outcome.p, request.tolerance)
        return not_converged(model, misses, outcome.iterations)
    kind = RowsAnswer if isinstance(model.support, Rows) else FiniteAnswer
    return starvation(model, layout, outcome) or kind(model, outcome, layout)


def _too_slow(model: Model, outcome: Undecided) -> Failure:
    message = f"iterative scaling did not reach the tolerance in {outcome.iterations:,} steps"
    hint = "it crawls where features are correlated: use `--method newton`"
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
