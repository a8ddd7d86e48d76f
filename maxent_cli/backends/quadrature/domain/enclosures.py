"""Interval arithmetic on expression trees (Moore, Interval Analysis, 1966): what can happen between two nodes.

The bounds guide the placing of panels and are not themselves an answer, so they are not rounded outward.
"""

import math
from collections.abc import Collection
from functools import reduce

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.functions import FUNCTIONS
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.solver.arrays import ROUNDING, Floats

Enclosure = tuple[Floats, Floats]


class Degrees:
    """Each expression's degree as a polynomial in some variables, and infinity if it is none."""

    def __init__(self, names: Names, variables: Collection[str]) -> None:
        self._features, self._known = names.features, dict.fromkeys(variables, 1.0)

    def of(self, node: Node) -> float:
        if node.kind == "name":
            if node.word in self._features and node.word not in self._known:
                self._known[node.word] = self.of(self._features[node.word])
            return self._known.get(node.word, 0.0)
        degrees = [] if node.is_call("observed") else [self.of(arg) for arg in node.args]
        if not any(degrees) or node.kind in ("sum", "negate"):
            return max(degrees, default=0.0)
        if node.kind == "product":
            parts = zip(node.operators, degrees[1:], strict=True)
            if all(symbol == "*" or (symbol == "/" and not degree) for symbol, degree in parts):
                return sum(degrees)
        return degrees[0] * max(node.args[1].number, 1) if is_whole_power(node) else math.inf


def is_whole_power(node: Node) -> bool:
    exponent = node.args[1] if node.kind == "power" else node
    return exponent is not node and exponent.kind == "number" and exponent.number >= 0 and exponent.number.is_integer()


def is_low_power(node: Node) -> bool:
    """One that a panel's rule integrates exactly."""
    return is_whole_power(node) and node.args[1].number <= settings.ORDER


class Segments:
    """Rows of straight segments, end to end. The scope holds each row's ends and midpoints, in order."""

    def __init__(self, scope: PointScope, rows: int, degrees: Degrees) -> None:
        self._scope, self._rows, self._degrees = scope, rows, degrees
        self._features: dict[str, Enclosure] = {}

    def values(self, node: Node) -> Floats:
        return np.asarray(self._scope.points.flat(numbers(node, self._scope)), np.float64).reshape(self._rows, -1)

    def enclosure(self, node: Node) -> Enclosure:
        """The least and greatest value on each segment, where it has one."""
        if node.kind == "name" and (definition := self._scope.definition(node)):
            if node.word not in self._features:
                self._features[node.word] = self.enclosure(definition)
            return self._features[node.word]
        if node.kind == "number":
            return np.array(node.number), np.array(node.number)
        values, degree = self.values(node), self._degrees.of(node)
        left, middle, right = values[:, :-1:2], values[:, 1::2], values[:, 2::2]
        if degree <= 1:
            return _hull(left, right)
        low, high = self._from_parts(node) or (middle, middle)
        if degree == 2:  # the parts overestimate x² − 2x, as they let each x vary by itself
            least, greatest = _of_parabola(left, middle, right)
            low, high = np.fmax(low, least), np.fmin(high, greatest)
        return _hull(low, high, left, middle, right)

    def _from_parts(self, node: Node) -> Enclosure | None:
        """None for conditions and remainders, whose jumps are break points already."""
        args = node.args
        if node.kind == "negate":
            return _negated(self.enclosure(args[0]))
        if node.kind == "sum" or (node.kind == "product" and set(node.operators) <= {"*", "/"}):
            total = self.enclosure(args[0])
            for symbol, arg in zip(node.operators, args[1:], strict=True):
                total = _combined(total, symbol, self.enclosure(arg))
            return total
        if node.kind == "power":
            bases, exponents = _ends_and_zero(self.enclosure(args[0])), self.enclosure(args[1])
            if is_low_power(node):  # pow() is slow on negative numbers, and where it overflows
                return _hull(*(reduce(np.multiply, [base] * int(args[1].number), np.ones(())) for base in bases))
            return _hull(*(base**exponent for base in bases for exponent in exponents))
        if node.kind == "if":
            holds, chosen, other = self.values(args[1])[:, 1::2] == 1, self.enclosure(args[0]), self.enclosure(args[2])
            return np.where(holds, chosen[0], other[0]), np.where(holds, chosen[1], other[1])
        if node.is_call("sin", "cos"):
            low, high = self.enclosure(args[0])
            crest = math.pi / 2 if node.word == "sin" else 0.0
            return _of_cosine(low - crest, high - crest)
        if node.is_call("abs"):
            return _hull(*map(np.abs, _ends_and_zero(self.enclosure(args[0]))))
        if node.is_call("log", *FUNCTIONS):  # the others are monotone, but for poles that their samples show
            apply = np.log if node.word == "log" else FUNCTIONS[node.word].apply
            lows, highs = zip(*map(self.enclosure, args), strict=True)
            if node.is_call("sqrt", "log", "log2", "log10"):
                lows = (np.where(highs[0] < 0, np.nan, np.maximum(lows[0], 0)),)
            return _hull(apply(*lows), apply(*highs))
        return None


def _hull(*values: Floats) -> Enclosure:
    return reduce(np.fmin, values), reduce(np.fmax, values)


def _negated(operand: Enclosure) -> Enclosure:
    return -operand[1], -operand[0]


def _combined(left: Enclosure, symbol: str, right: Enclosure) -> Enclosure:
    if symbol in "+-":
        low, high = right if symbol == "+" else _negated(right)
        return left[0] + low, left[1] + high
    if symbol == "/":
        low, high = right
        right = np.where((low < 0) & (high >= 0), -np.inf, 1 / high), np.where((low <= 0) & (high > 0), np.inf, 1 / low)
    return _hull(*(first * second for first in left for second in right))


def _ends_and_zero(operand: Enclosure) -> tuple[Floats, ...]:
    """Where a function that is monotone on either side of 0 has its extremes."""
    return *operand, np.minimum(np.maximum(operand[0], 0.0), operand[1])


def _of_cosine(low: Floats, high: Floats) -> Enclosure:
    least, greatest = _hull(np.cos(low), np.cos(high))
    has_crest, has_trough = (np.floor(high / math.tau - at) >= low / math.tau - at for at in (0, 0.5))
    return np.where(has_trough, -1.0, least), np.where(has_crest, 1.0, greatest)


def _of_parabola(left: Floats, middle: Floats, right: Floats) -> Enclosure:
    slope, curvature = (right - left) / 2, (left + right) / 2 - middle
    at = np.clip(np.nan_to_num(-slope / (2 * curvature)), -1, 1)
    vertex, rounding = middle + at * (slope + at * curvature), ROUNDING * (np.abs(left) + np.abs(right))
    low, high = _hull(left, right, vertex - rounding, vertex + rounding)
    return np.where(np.isfinite(rounding), low, np.nan), np.where(np.isfinite(rounding), high, np.nan)
