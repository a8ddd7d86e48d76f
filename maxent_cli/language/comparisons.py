"""Comparing numbers with numbers, and labels with labels."""

import operator
import re

import numpy as np

from maxent_cli.diagnostics import listed, suggestion
from maxent_cli.language.anchored import Anchored
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.rounding import Numbers, difference
from maxent_cli.language.tree import Node
from maxent_cli.language.values import Scope, Value, as_labels, as_numbers, on_shared_levels, unknown_where

ORDERINGS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_PADDED = re.compile(r"0[0-9]+")
_DECIMAL = re.compile(r"(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
# A value, and the node that gave it, for errors to point at.
Operand = tuple[Value, Node]


def compare(symbol: str, left: Operand, right: Operand, scope: Scope) -> Numbers:
    """Where `left symbol right` holds: bool, or 0, 1 and NaN if a side is missing anywhere."""
    if symbol in ("=", "!="):
        left, right = _for_equality(left, right), _for_equality(right, left)
    (first, first_node), (second, second_node) = left, right
    if isinstance(first, Labels | str) and isinstance(second, Labels | str) and symbol in ("=", "!="):
        if scope.knows_all_labels:
            _require_known(first, first_node, second, second_node, scope)
            _require_known(second, second_node, first, first_node, scope)
        ours, theirs = on_shared_levels(as_labels(first), as_labels(second))
        unknown = (ours.codes == MISSING) | (theirs.codes == MISSING)
        return unknown_where(unknown, ORDERINGS[symbol](ours.codes, theirs.codes))
    _require_same_kind(left, right)
    _require_same_kind(right, left)
    if _is_text(first) or _is_text(second):
        hint = 'list the ones that you mean, as in `in ["a", "b"]`'
        raise first_node.span.error("type", f"labels have no order, so `{symbol}` cannot compare them", hint)
    gap = _gap(left, right)
    return unknown_where(np.isnan(gap), ORDERINGS[symbol](gap, 0))


def _for_equality(operand: Operand, against: Operand) -> Operand:
    """An operand in the other's terms, where a table may have spelt the same thing in another way: TRUE, or 007."""
    (value, node), other = operand, against[0]
    if isinstance(value, str) and isinstance(other, Labels) and value.lower() in ("true", "false"):
        spellings = (value, value.lower(), value.upper(), value.title())
        return next((word for word in spellings if word in other.code_of), value), node
    if isinstance(value, str) and isinstance(other, np.ndarray) and other.ndim and _PADDED.fullmatch(value):
        return np.array(float(value)), node
    if _holds_decimals(value) and _holds_decimals(other):
        return as_numbers(value, node), node
    if isinstance(value, Labels) and value.readings is not None and isinstance(other, np.ndarray) and not other.ndim:
        alike = (value.levels[at] for at in np.flatnonzero(value.readings == other))
        codes = sorted({re.sub(r"\.0+$", "", level) for level in alike if level[0].isdigit()})
        if len(codes) > 1:
            message = (
                f'`{node.span.text}` holds both "{codes[0]}" and "{codes[1]}", so `{against[1].span.text}` is ambiguous'
            )
            raise against[1].span.error(
                "type", message, "put the code in quotes; if they are one number, spell them alike"
            )
    return operand


def _holds_decimals(value: Value) -> bool:
    """Whether a column is of numbers, and has labels only because its table has both 1.5 and 1.50."""
    return isinstance(value, Labels) and value.readings is not None and all(map(_DECIMAL.fullmatch, value.levels))


def _gap(left: Operand, right: Operand) -> Numbers:
    """left − right, with 0 where they differ only by rounding, or are the same infinity."""
    first, second = (value if isinstance(value, Anchored) else as_numbers(value, node) for value, node in (left, right))
    if isinstance(first, Anchored) or isinstance(second, Anchored):
        return Anchored.of(first).plus(Anchored.of(second).scaled(-1)).collapsed()
    gap = difference(first, second)
    return np.where(first == second, 0.0, gap) if np.isnan(gap).any() else gap


def _require_known(
    column: Labels | str, column_node: Node, label: Labels | str, label_node: Node, scope: Scope
) -> None:
    """Raises if a column is compared with a label that it never takes."""
    if isinstance(column, Labels) and column.has_all_levels and isinstance(label, str) and label not in column.code_of:
        hint = (
            (suggestion(label, column.levels) or f"it takes {listed(column.levels)}")
            if scope.hints.allows(label)
            else None
        )
        raise label_node.span.error("unknown-label", f'`{column_node.span.text}` is never "{label}"', hint)


def _is_text(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, Labels) and value.readings is None)


def _require_same_kind(maybe_labels: Operand, other: Operand) -> None:
    (value, node), (other_value, other_node) = maybe_labels, other
    if _is_text(value) and not isinstance(other_value, Labels | str):
        text, number = node.span.text, other_node.span.text
        if isinstance(value, str):
            message = f"`{number}` is a number, but is compared with the label `{text}`"
            raise node.span.error("type", message, "a number goes without quotes")
        message = f"`{text}` holds labels, but is compared with the number `{number}`"
        raise node.span.error("type", message, "a label goes in quotes")
