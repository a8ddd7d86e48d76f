"""Expressions as polynomials of degree at most 2, which is when the answer is a normal."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np

from maxent_cli.language.rounding import snapped
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.names import Names
from maxent_cli.solver.arrays import Floats

# Sorted variable numbers → coefficient. () is the constant term.
Polynomial = dict[tuple[int, ...], float]


class NotQuadratic(Exception):
    pass


class Expansion:
    """In each variable's distance from an origin, so that a far mean costs no digits."""

    def __init__(self, names: Names, origin: Mapping[str, float]) -> None:
        self._names = names
        self._known: dict[str, Polynomial] = {
            name: {(): value, (at,): 1.0} for at, (name, value) in enumerate(origin.items())
        }
        self._variables = frozenset(origin)

    def of(self, tree: Node) -> Polynomial:
        return {monomial: value for monomial, value in self._expand(tree).items() if value}

    def square_of(self, tree: Node) -> Polynomial:
        return _times(terms := self.of(tree), terms)

    def _expand(self, node: Node) -> Polynomial:
        args = node.args
        if node.kind == "name" and node.word in self._names.features and node.word not in self._known:
            self._known[node.word] = self._expand(self._names.features[node.word])
        if node.kind == "name" and node.word in self._known:
            return self._known[node.word]
        if node.kind == "negate":
            return _times({(): -1.0}, self._expand(args[0]))
        if node.kind == "sum":
            signs = (1.0, *(1.0 if symbol == "+" else -1.0 for symbol in node.operators))
            return mixture(zip(signs, map(self._expand, args), strict=True))
        if node.kind == "product" and set(node.operators) <= {"*", "/"}:
            parts = zip(("*", *node.operators), args, strict=True)
            return reduce(
                _times, (self._expand(arg) if symbol == "*" else self._reciprocal(arg) for symbol, arg in parts)
            )
        if node.kind == "power" and (power := self._constant(args[1])) in (1, 2):
            return reduce(_times, [self._expand(args[0])] * int(power))
        return {(): self._constant(node)}

    def _reciprocal(self, node: Node) -> Polynomial:
        if not (value := self._constant(node)):
            raise NotQuadratic
        return {(): 1 / value}

    def _constant(self, node: Node) -> float:
        if any(part.kind == "name" and part.word in self._variables for part in self._names.nodes(node)):
            raise NotQuadratic
        return self._names.number(node)


def degree(polynomial: Polynomial) -> int:
    return max(map(len, polynomial), default=0)


def as_matrix(polynomial: Polynomial, variables: int) -> Floats:
    """The symmetric F for which it is (1, z)'F(1, z)."""
    matrix = np.zeros((variables + 1, variables + 1))
    for monomial, value in polynomial.items():
        matrix[(0, 0, *(at + 1 for at in monomial))[-2:]] = value / 2
    return matrix + matrix.T


def mixture(parts: Iterable[tuple[float, Polynomial]]) -> Polynomial:
    return reduce(_plus, (_times({(): weight}, terms) for weight, terms in parts), {})


def _plus(left: Polynomial, right: Polynomial) -> Polynomial:
    total = {**left, **right}
    for monomial in left.keys() & right.keys():
        first, second = np.array(left[monomial]), np.array(right[monomial])
        total[monomial] = float(snapped(first + second, first, second))
    return total


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    if degree(left) + degree(right) > 2:
        raise NotQuadratic
    product: Polynomial = defaultdict(float)
    for first, a in left.items():
        for second, b in right.items():
            product[tuple(sorted(first + second))] += a * b
    return product
