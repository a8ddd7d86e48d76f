"""Statements that are linear in disguise: a ratio of moments, which is rewritten, and a quantile, which gets a hint."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, constant, guarded, minus, times
from maxent_cli.language.writing import write
from maxent_cli.model.constraints.linear_forms import NotLinear, has_moment, linear_form
from maxent_cli.model.evaluation.names import PointScope

MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Link(NamedTuple):
    """One comparison of a ratio, multiplied out."""

    statement: Statement
    text: str
    # A feature whose mean must not be 0, and the sign that it was taken to have: 0 if either will do.
    # A spread has no such feature until its mean is fixed, and stands here as itself.
    divisor: tuple[Node, float]


def multiplied_out(statement: Statement, scope: PointScope) -> list[Link]:
    """`E[a] / E[b] >= 2` as `E[a] >= 2 * E[b]`. Empty unless the statement holds a ratio against constants."""
    sides = statement.claim.args
    if not any(side.kind == "product" for side in sides) or sum(map(has_moment, sides)) != 1:
        return []
    ratio = next(filter(has_moment, sides))
    if (parts := _numerator_and_denominator(ratio)) is None or (divisor := _feature_of(parts[1], scope)) is None:
        return []
    links = []
    for symbol, end in _ends(statement, ratio):
        sign = 0.0 if symbol == "=" else _sign_of(divisor, parts[1], scope)
        scaled = times(constant(scope.names.number(end), end.span), parts[1])
        claim = Node("compare", ratio.span, (parts[0], scaled), operators=(MIRRORED[symbol] if sign < 0 else symbol,))
        links.append(Link(Statement(claim, statement.span), f"{write(ratio)} {symbol} {write(end)}", (divisor, sign)))
    return links


def _ends(statement: Statement, ratio: Node) -> Iterator[tuple[str, Node]]:
    """Each comparison, with the ratio on its left."""
    for symbol, (left, right) in zip(statement.claim.operators, pairwise(statement.claim.args), strict=True):
        if left is not ratio and right is not ratio:
            raise statement.span.error("syntax", "each comparison in a constraint needs a moment, such as `E[x]`")
        symbol, end = (symbol, right) if left is ratio else (MIRRORED[symbol], left)
        if statement.tolerance:
            yield ">=", minus(end, statement.tolerance)
            yield "<=", Node("sum", end.span, (end, statement.tolerance), operators=("+",))
        else:
            yield symbol, end


def _numerator_and_denominator(tree: Node) -> tuple[Node, Node] | None:
    if tree.kind != "product" or not set(tree.operators) <= {"*", "/"}:
        return None
    below = [at for at, symbol in enumerate(tree.operators, 1) if symbol == "/" and has_moment(tree.args[at])]
    if len(below) != 1:
        return None
    [at] = below
    args, operators = tree.args[:at] + tree.args[at + 1 :], tree.operators[: at - 1] + tree.operators[at:]
    return replace(tree, args=args, operators=operators) if operators else args[0], tree.args[at]


def _feature_of(denominator: Node, scope: PointScope) -> Node | None:
    """The feature whose mean it is, up to a positive factor."""
    if denominator.kind == "moment" and denominator.word in ("Var", "SD"):
        return denominator
    if denominator.kind == "moment" and denominator.word in ("E", "P") and denominator.condition:
        return guarded(denominator.args[0], denominator.condition)
    try:
        form = linear_form(denominator, scope.names.number)
    except NotLinear:
        return None
    if form.is_plain and form.first_total:
        form = form.per_unit_of(scope.names.total_for(form.first_total))
    return minus(form.feature(), -form.offset) if form.is_plain else None


def _sign_of(divisor: Node, written: Node, scope: PointScope) -> float:
    values = np.ones(1) if divisor.kind == "moment" else numbers(divisor, scope)
    if np.any(values > 0) and np.any(values < 0):
        message = f"`{written.span.text}` could have either sign, so this is not linear in the probabilities"
        raise written.span.error("not-linear", message, "multiply both sides by it, with the sign that you mean")
    return -1.0 if np.any(values < 0) else 1.0


def refuse_quantiles(claim: Node) -> None:
    """With the probability that says the same."""
    for symbol, (left, right) in zip(claim.operators, pairwise(claim.args), strict=True):
        for side, other, turned in ((left, right, MIRRORED[symbol]), (right, left, symbol)):
            if side.is_call("median", "quantile") and len(side.args) == 1 + side.is_call("quantile"):
                level = write(side.args[1]) if side.args[1:] else "0.5"
                hint = f"set a probability instead: `P({write(side.args[0])} <= {write(other)}) {turned} {level}`"
                raise side.span.error("not-linear", f"`{side.span.text}` is not linear in the probabilities", hint)
