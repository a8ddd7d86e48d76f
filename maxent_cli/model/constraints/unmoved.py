"""Targets that are a table's own figures ask for nothing: the prior meets them all."""

import math
from collections.abc import Sequence

from maxent_cli.diagnostics import invalid
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, call, walk
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.listing import Listing
from maxent_cli.model.evaluation.env import Env
from maxent_cli.model.margins.targets import MarginTarget
from maxent_cli.model.sources.data import Data
from maxent_cli.model.support.kinds import Support


def refuse_if_nothing_moves(listing: Listing, support: Support, data: Data, env: Env) -> None:
    """Raises if every target is `observed` on the very rows, and with the very weights, that are the prior."""
    parts, origins = listing.parts, [claim.origin for claim in listing.claims]
    if not listing.groups or not all(isinstance(part, MarginTarget) and part.is_observed for part in parts):
        return
    statements = [origin.constraint.statement for origin in origins if origin]
    if not all(_repeats_the_data(each, data, env) for each in statements) or not data.is_prior_of(support):
        return
    message = "nothing can move: every target is `observed` on the very rows that are to be weighted"
    hint = "to make groups alike, use `balance` with `by`; or take the targets from other rows, with `data`"
    first = listing.groups[0]
    raise invalid("nothing-moves", message, first.span.position if isinstance(first, Claim) else first.position, hint)


def _repeats_the_data(statement: Statement, data: Data, env: Env) -> bool:
    """Whether it is `M = observed(M)`, however loosely."""
    claim = statement.claim
    sides: Sequence[Node] = (claim, statement.noise[0]) if statement.noise else claim.args
    if len(sides) != 2 or not (statement.noise or claim.operators in (("=",), ("<=",), (">=",))):
        return False
    has_total = any(node.kind == "moment" and node.word == "Total" for node in walk(claim))
    is_repeat = sides[0] == call("observed", sides[1]) or sides[1] == call("observed", sides[0])
    return is_repeat and (not has_total or math.isclose(data.total, env.number(env.total) if env.total else 0))
