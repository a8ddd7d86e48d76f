"""`total: free`: a `Total` is then linear in the weights as it stands, and every mean is a ratio of two totals."""

from dataclasses import replace

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.tree import Node, walk
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet, Group
from maxent_cli.model.support.kinds import Endless, Support


def with_means_as_ratios(constraints: ConstraintSet, support: Support, position: Position) -> ConstraintSet:
    """The constraints with each E[f] = t as Σ w (f − t) = 0. A condition that always holds gives it that form."""
    if isinstance(support, Endless):
        raise invalid("unsupported", "`total: free` does not go with a continuous or endless `support`", position)
    return replace(constraints, groups=tuple(_as_ratio(group, constraints) for group in constraints.groups))


def _as_ratio(claim: Group, constraints: ConstraintSet) -> Claim:
    assert isinstance(claim, Claim), "margins are spelt out as statements"
    if claim.total is not None:
        _refuse_mix(claim)
        return claim
    if claim.sigma:
        message = "`~ normal` on a mean or a share does not go with `total: free`"
        raise claim.span.error("unsupported", message, "put the noise on a `Total` or on counts, or use `+-`")
    for needed in (constraints.locate(row)[0] for row in claim.needs):
        if isinstance(needed, Claim) and needed.total is not None:
            message = f"with `total: free`, `{needed.name}` does not fix the mean that `{claim.name}` needs"
            raise claim.span.error("not-linear", message, "fix the mean itself, with `E[…]`")
    if claim.condition or claim.kind == "lambda":
        return claim
    moment = claim.moment or Node("moment", claim.span, (claim.subject,), "E")
    return replace(claim, condition=Node("truth", claim.span, number=1.0), moment=moment)


def _refuse_mix(claim: Claim) -> None:
    """Raises if a claim about a `Total` has a mean in it too."""
    nodes = walk(claim.origin.constraint.ends.quantity, into_observed=False) if claim.origin else ()
    if mean := next((node for node in nodes if node.kind == "moment" and node.word != "Total"), None):
        message = f"with `total: free`, `{mean.span.text}` is a ratio, and does not mix linearly with a `Total`"
        raise mean.span.error("not-linear", message, "write it all in totals, or set `total`")
