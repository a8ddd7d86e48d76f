"""Expressions as polynomials of degree at most 2. They place the vertex of a disc, and make the answer a normal."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import reduce

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Node
from maxent_cli.language.uses import uses
from maxent_cli.model.evaluation.points import constant_of
from maxent_cli.solver.arrays import ROUNDING, Floats

# The variables' numbers, in order → the coefficient, which is never 0. () is the constant term.
Polynomial = dict[tuple[int, ...], float]


class NotQuadratic(Exception):
    """An expression is no polynomial of degree 2 or less."""


class Expansion:
    """Expands trees in each variable's distance from an origin, so that a far mean costs no digits."""

    def __init__(self, origin: Mapping[str, float]) -> None:
        self.size = len(origin)
        self._known = {name: _summed([((), value), ((at,), 1.0)]) for at, (name, value) in enumerate(origin.items())}

    def of(self, node: Node) -> Polynomial:
        if node.definition and node.word not in self._known:
            self._known[node.word] = self.of(node.definition.tree)
        if node.definition or (node.kind == "name" and node.word in self._known):
            return self._known[node.word]
        parts = zip(("-" if node.kind == "negate" else "", *node.operators), node.args, strict=False)
        if node.kind in ("sum", "negate"):
            return mixture((-1 if symbol == "-" else 1, self.of(arg)) for symbol, arg in parts)
        if node.kind == "product" and set(node.operators) <= {"*", "/"}:
            return reduce(_times, (_constant(arg, -1) if symbol == "/" else self.of(arg) for symbol, arg in parts))
        if node.kind == "power" and (power := _constant(node.args[1]).get(())) in (1, 2):
            return reduce(_times, [self.of(node.args[0])] * int(power))
        return _constant(node)


def degree(polynomial: Polynomial) -> int:
    return max(map(len, polynomial), default=0)


def as_matrix(polynomial: Polynomial, variables: int) -> Floats:
    """The symmetric F for which the polynomial is (1, z)ᵀ F (1, z)."""
    matrix = np.zeros((variables + 1, variables + 1))
    for monomial, value in polynomial.items():
        matrix[(0, 0, *(at + 1 for at in monomial))[-2:]] = value / 2
    return matrix + matrix.T


def mixture(parts: Iterable[tuple[float, Polynomial]]) -> Polynomial:
    """The weighted sum of some polynomials."""
    return _summed((monomial, weight * value) for weight, terms in parts for monomial, value in terms.items())


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    if degree(left) + degree(right) > 2:
        raise NotQuadratic
    return _summed((tuple(sorted(first + second)), left[first] * right[second]) for first in left for second in right)


def _constant(node: Node, power: int = 1) -> Polynomial:
    with suppress(ProblemError):  # it may be a label, or the list of a `bin`
        if not uses(node).columns and math.isfinite(value := np.float64(constant_of(node)) ** power):
            return _summed([((), float(value))])
    raise NotQuadratic


def _summed(terms: Iterable[tuple[tuple[int, ...], float]]) -> Polynomial:
    """Like terms added up, and left out where that leaves only rounding."""
    total: Polynomial = {}
    for monomial, value in terms:
        if abs(value_so_far := total.pop(monomial, 0.0) + value) > ROUNDING * abs(value):
            total[monomial] = value_so_far
    return total
