"""The ways in which a problem on an endless support can fail, and what to tell the user."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Failure, Span
from maxent_cli.backends.enumeration.conflicts import Explainer
from maxent_cli.backends.figures import Conflict
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.search.refining import RuleFit
from maxent_cli.diagnostics import Diagnostic, Status
from maxent_cli.language.writing import write_number
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.ranges import describe_range
from maxent_cli.model.evaluation.measures import Weighted
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import ROUNDING, Indices, Mask


def _failure(status: Status, model: Model, message: str, hint: str, row: int | None = None) -> Failure:
    position = model.support.position if row is None else model.constraints.position(row)
    return Failure(status, (Diagnostic("error", status, message, position, hint),))


def infeasible(model: Model, explainer: Explainer, rows: Mask) -> Failure:
    conflict, [found] = explainer.describe(rows)
    return _conflicting(model, int(np.flatnonzero(rows)[-1]), conflict, found)


def out_of_reach(model: Model, rows: Indices, row: int, quantity: str, reach: Span) -> Failure:
    """A conflict in which one row's range, given the others, has a closed form."""
    constraints, others = model.constraints, rows[rows != row]
    message, hint = f"no distribution meets `{constraints.names[row]}`", describe_range(quantity, *reach)
    if len(others):
        message, hint = "these constraints cannot hold together", f"with {model.constraints.named(others)}, {hint}"
    position = constraints.position(row)
    related = tuple(at for at in dict.fromkeys(map(constraints.position, others.tolist())) if at != position)
    ends = (end if math.isfinite(end) and row == rows[-1] else None for end in reach)
    conflict = Conflict(tuple(constraints.names[at] for at in rows.tolist()), *ends)
    return _conflicting(model, row, conflict, Diagnostic("error", "infeasible", message, position, hint, related))


def _conflicting(model: Model, row: int, conflict: Conflict, found: Diagnostic) -> Failure:
    """A target at the very end of its range would seem to be within it, so that gets a word."""
    low, high, _ = (ends[row] for ends in model.constraints.stated())
    if any(
        end is not None and math.isclose(end, target, rel_tol=settings.AT_THE_END_OF_A_RANGE)
        for end, target in ((conflict.low, high), (conflict.high, low))
    ):
        found = replace(found, hint=f"{found.hint}; at that very end the mass has no room to spread, and so no density")
    return Failure("infeasible", (found,), conflict)


def unbounded(model: Model, escape: str) -> Failure:
    message = f"the entropy has no maximum: nothing makes the distribution fall off as {escape}"
    hint = "add a bound to the domain, a prior that falls off, or a moment that grows there, such as a variance"
    return _failure("no_maximum", model, message, hint)


def free_to_spread(model: Model, variables: Sequence[str]) -> Failure:
    listed = " and ".join(f"`{name}`" for name in variables)
    message = f"the entropy has no maximum: nothing limits the spread of {listed}{' together' * (len(variables) > 1)}"
    hint = f"add a bound to the domain, a prior that falls off, or a variance, such as `Var[{variables[0]}] = 1`"
    return _failure("no_maximum", model, message, hint)


def no_normal(model: Model) -> Failure:
    message = "found no normal that meets these constraints with the most entropy, and no proof that there is none"
    hint = "check that some positive definite covariance matrix meets them, and that they limit every variance"
    return _failure("not_converged", model, message, hint)


def not_attained(model: Model, columns: Mask, limit: RuleFit | None) -> Failure:
    rows = np.unique(model.constraints.row_of_column[columns])
    claim = model.constraints.locate(row := int(rows[-1]))[0]
    hint = "add a bound to the domain, a prior that falls off faster, or a higher moment"
    if limit and isinstance(claim, Claim):
        layout, p = limit.layout, limit.fit.p
        value = model.constraints.as_stated(layout.means(p), Weighted(layout.space.scope, p))[row]
        size = max(abs(end) for end in (claim.low, claim.high) if math.isfinite(end))
        shown = write_number(value if abs(value) > settings.SHOWN_AS_ZERO * size else 0, 8)
        hint = f"without it, {claim.quantity} is {shown}; {hint}"
    message = (
        f"the entropy has no maximum: {model.constraints.named(rows)} is met best by ever less mass, ever further out"
    )
    return _failure("no_maximum", model, message, hint, row)


def condensed(model: Model, share: float) -> Failure:
    message = f"there is no density: about {share:.1%} of the bosons condense into the lowest state"
    return _failure("no_maximum", model, message, "use discrete levels, so that the ground state is one of them")


def not_converged(model: Model, iterations: int, log_prior_size: float) -> Failure:
    message = "found no density that a finer rule confirms, and no proof that there is none"
    hint = (
        "it may have a very heavy tail, a very sharp pole or no maximum: try bounding the domain, or a looser `--tol`"
    )
    if ROUNDING * log_prior_size > settings.MOST_NOISE:
        hint = (
            f"the prior's logarithm is about {log_prior_size:.0e} where the targets lie, and has no digits left for its"
            " shape: so far out, a mean and a variance on `real` give the same law"
        )
    return replace(_failure("not_converged", model, message, hint), iterations=iterations)
