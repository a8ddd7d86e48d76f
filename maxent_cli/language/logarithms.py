"""The logarithms of expressions whose values are out of a float's range, and which part of one is."""

import math

import numpy as np

from maxent_cli.language.evaluate import condition, evaluate, numbers
from maxent_cli.language.log_scale import LogScale, SignedLog
from maxent_cli.language.tree import Node
from maxent_cli.language.values import Scope
from maxent_cli.language.writing import write


def signed_log(tree: Node, scope: Scope) -> SignedLog:
    """The sign of a tree's value and the logarithm of its size, even where the value overflows or underflows."""
    return LogScale(scope, numbers).of(tree)


def overflow_in(tree: Node, scope: Scope) -> str | None:
    """Says which part is too large for a float, if that is why the tree has no finite value. `scope` is one point."""
    while part := next((arg for arg in _inputs(tree, scope) if not _is_finite(arg, scope)), None):
        tree = part
    if tree.kind not in ("sum", "product", "power", "call") or not np.isinf(numbers(tree, scope)).all():
        return None
    size = signed_log(tree, scope)[1].item() / math.log(10)
    return f"`{write(tree)}` is about 10^{size:.6g}, and numbers end at 1.8e308" if 0 < size < math.inf else None


def _inputs(node: Node, scope: Scope) -> tuple[Node, ...]:
    """The subtrees that a node's value at one point is made from."""
    if node.definition:
        return (node.definition.tree,)
    if node.kind == "if":
        return node.args[1], node.args[0 if condition(node.args[1], scope).all() else 2]
    if node.is_statistic or node.is_call("observed"):
        return ()
    return tuple(arg for arg in node.args if arg.kind != "list")


def _is_finite(node: Node, scope: Scope) -> bool:
    value = evaluate(node, scope)
    return not isinstance(value, np.ndarray | np.generic) or bool(np.isfinite(value).all())
