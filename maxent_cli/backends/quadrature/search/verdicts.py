"""The ways in which a problem on a continuum can fail, and what to tell the user."""

import math
from dataclasses import replace

from maxent_cli.backends.answer import Failure
from maxent_cli.backends.quadrature.search.fitted import MOST_NOISE, RuleFit
from maxent_cli.language.writing import write_number
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.evaluation.measures import Weighted
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import ROUNDING, Indices

# In a message, a target this near the end of its range is at it, and a moment this small beside its target is 0.
_AT_THE_END = 1e-6
_SHOWN_AS_ZERO = 1e-9


def with_a_word_on_ends(model: Model, found: Failure, row: int) -> Failure:
    """The same conflict. If the row's target is at the very end of its range, it would seem to be within it."""
    (low, high, _), [diagnostic], conflict = model.constraints.stated(), found.diagnostics, found.conflict
    assert conflict is not None
    for end, target in ((conflict.low, high[row]), (conflict.high, low[row])):
        if end is not None and math.isclose(end, target, rel_tol=_AT_THE_END):
            hint = f"{diagnostic.hint}; at that very end the mass has no room to spread, and so no density"
            return replace(found, diagnostics=(replace(diagnostic, hint=hint),))
    return found


def unbounded(model: Model, escape: str) -> Failure:
    message = f"the entropy has no maximum: nothing makes the distribution fall off as {escape}"
    hint = "add a bound to the domain, a prior that falls off, or a moment that grows there, such as a variance"
    return Failure.of("no_maximum", message, model.support.position, hint)


def not_attained(model: Model, rows: Indices, limit: RuleFit | None) -> Failure:
    """These constraints hold only in a limit, which is the answer without them."""
    constraints, row = model.constraints, int(rows[-1])
    hint = "add a bound to the domain, a prior that falls off faster, or a higher moment"
    if limit and isinstance(claim := constraints.locate(row)[0], Claim):
        means = limit.found.point.means + limit.problem.centres
        value = constraints.as_stated(means, Weighted(limit.problem.space.scope, limit.p))[row]
        size = max(abs(end) for end in (claim.low, claim.high) if math.isfinite(end))
        shown = write_number(value if abs(value) > _SHOWN_AS_ZERO * size else 0, 8)
        hint = f"without it, {claim.quantity} is {shown}; {hint}"
    message = f"the entropy has no maximum: {constraints.named(rows)} is met best by ever less mass, ever further out"
    return Failure.of("no_maximum", message, constraints.position(row), hint)


def condensed(model: Model, share: float) -> Failure:
    message = f"there is no density: about {share:.1%} of the bosons condense into the lowest state"
    hint = "use discrete levels, so that the ground state is one of them"
    return Failure.of("no_maximum", message, model.support.position, hint)


def not_converged(model: Model, iterations: int, log_prior_size: float) -> Failure:
    """The failure of a search that proved nothing. A huge log prior, if there is one, is named as the cause."""
    message = "found no density that a finer rule confirms, and no proof that there is none"
    hint = (
        "it may have a very heavy tail, a very sharp pole or spike, or no maximum: try bounding the domain, or a looser"
        " `--tol`"
    )
    if ROUNDING * log_prior_size > MOST_NOISE:
        hint = (
            f"the prior's logarithm is about {log_prior_size:.0e} where the targets lie, and has no digits left for its"
            " shape: so far out, a mean and a variance on `real` give the same law"
        )
    return Failure.of("not_converged", message, model.support.position, hint, iterations=iterations)
