"""A statement such as `E[s[i] * s[j]] = c / i`, with the targets of all its copies worked out at once.

`claims_of` gives the same claims, but reads the statement's form anew for each, which is most of the time that a large
model takes to load. Anything that is not plain, a mistake included, is left to it.
"""

import math
from collections.abc import Iterator

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, walk
from maxent_cli.model.constraints.claims import Claim, Origin
from maxent_cli.model.evaluation.judging import require_event
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.expansion.bindings import each
from maxent_cli.model.loops import Copies
from maxent_cli.solver.arrays import Floats


def plain_claims(copies: Copies, name: str | None, scope: PointScope) -> Iterator[Claim] | None:
    """None unless the statement is one mean, then one comparison or `~`, then constants."""
    written = copies.written
    if not _is_plain(written):
        return None
    try:
        low, high, sigma = _targets(written, copies)
    except ProblemError:
        return None
    if (low > high).any() or (written.noise and (sigma <= 0).any()):
        return None
    return _claims(copies, name, zip(each(low), each(high), each(sigma), strict=True), scope)


def _moment_of(statement: Statement) -> Node:
    return statement.claim if statement.noise else statement.claim.args[0]


def _is_plain(statement: Statement) -> bool:
    claim = statement.claim
    if not statement.noise and (claim.kind != "compare" or len(claim.args) > 2 or claim.operators == ("!=",)):
        return False
    moment = _moment_of(statement)
    return (
        moment.kind == "moment"
        and moment.word in ("E", "P")
        and moment.condition is None
        and not any(node.word == "observed" for tree in statement.trees for node in walk(tree))
    )


def _targets(statement: Statement, copies: Copies) -> tuple[Floats, Floats, Floats]:
    if statement.noise:
        mean, sigma = map(copies.constants, statement.noise)
        return mean, mean, sigma
    target, [symbol] = copies.constants(statement.claim.args[1]), statement.claim.operators
    slack = copies.constants(statement.tolerance) if statement.tolerance else 0.0
    low = np.full(len(target), -math.inf) if symbol[0] == "<" else target - slack
    high = np.full(len(target), math.inf) if symbol[0] == ">" else target + slack
    return low, high, np.zeros(len(target))


def _claims(
    copies: Copies, name: str | None, targets: Iterator[tuple[float, float, float]], scope: PointScope
) -> Iterator[Claim]:
    span, is_event = copies.written.span, _moment_of(copies.written).word == "P"
    stem = name or span.text
    for (statement, suffix), (low, high, sigma) in zip(copies.with_suffixes(), targets, strict=True):
        subject = _moment_of(statement).args[0]
        if is_event:
            require_event(subject, scope)
        yield Claim(stem + suffix, span, subject, low, high, sigma, origin=Origin(statement, 0, "" if name else suffix))
