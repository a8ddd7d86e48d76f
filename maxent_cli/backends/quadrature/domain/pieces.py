"""What the form of a tree shows: where it switches from one smooth *piece* to another, and each piece's degree.

`max(x - 3, 0) * x` switches where x − 3 changes sign. It is no polynomial, but each of its pieces has degree at most 2.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Literal, NamedTuple

from maxent_cli.language.tree import CONDITIONS, Node, constant, minus, times


class BreakCause(NamedTuple):
    """An expression that makes break points where its sign or its whole part changes, or round its narrow features."""

    tree: Node
    kind: Literal["sign", "whole part", "shape"]


class Degrees:
    """Each expression's degree as a polynomial in some variables, and infinity if it is none.

    With `of_pieces`, it is the highest degree of any of the expression's pieces.
    """

    def __init__(self, variables: Iterable[str], *, of_pieces: bool = False) -> None:
        self._known, self._of_pieces = dict.fromkeys(variables, 1.0), of_pieces

    def of(self, node: Node) -> float:
        if node.definition and node.word not in self._known:
            self._known[node.word] = self.of(node.definition.tree)
        if node.definition or node.kind == "name":
            return self._known.get(node.word, 0.0)
        if self._of_pieces and node.kind in CONDITIONS:
            return 0.0
        degrees = list(map(self.of, node.args))
        is_choice = self._of_pieces and (node.kind == "if" or node.is_call("abs", "min", "max"))
        if not any(degrees) or node.kind in ("sum", "negate") or is_choice:
            return max(degrees, default=0.0)
        if node.kind == "product":
            parts = zip(node.operators, degrees[1:], strict=True)
            if all(symbol == "*" or (symbol == "/" and not degree) for symbol, degree in parts):
                return sum(degrees)
        exponent = whole_exponent(node)
        return degrees[0] * exponent if exponent < math.inf else math.inf


def whole_exponent(node: Node) -> float:
    """n, for a power with a positive whole number n as its exponent. For any other node, infinity."""
    exponent = node.args[1].number if node.kind == "power" else 0.0
    return exponent if exponent > 0 and exponent.is_integer() else math.inf


def comparisons_in(node: Node) -> list[tuple[str, Node]]:
    """The comparisons that this one node makes, each as a symbol and the difference that it compares with 0."""
    if node.kind == "compare":
        return list(zip(node.operators, map(minus, node.args, node.args[1:]), strict=True))
    if node.kind == "in":
        return [("=", minus(node.args[0], option)) for option in node.args[1:]]
    return [(">=", minus(node.args[0], edge)) for edge in node.args[-1].args] if node.is_call("bin") else []


def switches_of(node: Node) -> Iterator[BreakCause]:
    """The expressions whose change of sign, or of whole part, makes this one node jump or bend."""
    args = node.args
    gaps = [gap for _, gap in comparisons_in(node)]
    if node.is_call("min", "max"):
        gaps += [minus(*pair) for pair in combinations(args, 2)]
    if node.is_call("abs", "sign"):
        gaps += args
    yield from (BreakCause(gap, "sign") for gap in gaps)
    if node.is_call("floor", "ceil"):
        yield BreakCause(args[0], "whole part")
    if node.is_call("round"):
        unit = Node("power", node.span, (constant(10, node.span), (*args, constant(0, node.span))[1]))
        yield BreakCause(minus(times(args[0], unit), 0.5), "whole part")
    for at, symbol in enumerate(node.operators):
        if symbol in ("//", "%"):
            yield BreakCause(replace(node, args=args[: at + 2], operators=(*node.operators[:at], "/")), "whole part")
