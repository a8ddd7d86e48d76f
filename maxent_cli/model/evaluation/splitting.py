"""Expressions as sums, products and conjunctions of *parts* that each touch a few variables.

Splitting is by the form of the tree alone. So `2 * (a + b) - 1` is the constant −1 with the parts (2, a) and (2, b),
and `exp(a + b)` has the factors `exp(a)` and `exp(b)`.
"""

import math
from collections.abc import Mapping
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import CONDITIONS, Node, call, constant, guarded, minus, unwrapped
from maxent_cli.language.uses import uses
from maxent_cli.model.evaluation.points import Points, PointScope, constant_of
from maxent_cli.model.support.domains import count_of

# An expression with no more combinations of values than this is not multiplied out: that would only cost digits.
_FEW_CELLS = 64
# All pairs of 1,400 variables. Multiplying out stops short of this many terms, which bounds time and memory.
_MOST_TERMS = 2_000_000
# A higher power of a long sum has too many terms in any case.
_POWERS = (2, 3, 4)
# Values this far from 0, such as timestamps, would lose their last digits in a sum and many more in a product.
_FAR = 1024

# A number and a part: a coefficient in a sum, or an exponent in a product.
Scaled = tuple[float, Node]


class Summands(NamedTuple):
    """constant + Σ coefficient × part."""

    constant: float
    parts: list[Scaled]


class Splitter:
    """Splits expressions over these variables, of which `sizes` counts the values."""

    def __init__(self, variables: Mapping[str, Column]) -> None:
        self.sizes = {name: count_of(values) for name, values in variables.items()}
        self._far = {
            name: values
            for name, values in variables.items()
            if not isinstance(values, Labels) and abs(values.item(0)) > _FAR
        }

    def cells(self, *trees: Node) -> float:
        """The number of combinations of their variables' values."""
        return math.prod(float(self.sizes[name]) for name in uses(*trees).columns)

    def summands(self, tree: Node, *, multiply_out: bool = True) -> Summands:
        """The tree as a sum. To `multiply_out` is to expand its products, powers and conditions of sums too."""
        constants, parts, pending = [], list[Scaled](), [(1.0, tree)]
        while pending:
            weight, node = pending.pop()
            if node.kind == "name" and not node.definition and not self._far:  # a network has tens of thousands
                parts.append((weight, node))
            elif node.kind == "sum":
                signs = (weight, *(weight if symbol == "+" else -weight for symbol in node.operators))
                pending += zip(signs[::-1], node.args[::-1], strict=True)
            elif node.kind == "negate":
                pending.append((-weight, node.args[0]))
            elif not (used := uses(node).columns) and math.isfinite(value := constant_of(node)):
                constants.append(weight * value)
            elif len(used) < 2 or len(parts) > _MOST_TERMS:
                level = self._level(node, *used) if len(used) == 1 else 0.0
                constants.append(weight * level)
                parts.append((weight, minus(node, level) if level else node))
            elif inner := _scaled(node):
                pending.append((weight * inner[0], inner[1]))
            else:
                offset, own = (multiply_out and self._multiplied_out(node)) or (0.0, [(1.0, node)])
                constants.append(weight * offset)
                parts += [(weight * each, part) for each, part in own]
        return Summands(math.fsum(constants), parts)

    def _level(self, node: Node, variable: str) -> float:
        """What to take off a function of one variable: its value nearest to 0, if the variable lies far from 0."""
        if variable not in self._far:
            return 0.0
        values = numbers(node, PointScope(Points.grid({variable: self._far[variable]})))
        return float(np.clip(0.0, values.min(), values.max())) if np.isfinite(values).all() else 0.0

    def _multiplied_out(self, node: Node) -> Summands | None:
        """The node as a sum. None unless that leaves every part with fewer variables."""
        if self.cells(node) <= _FEW_CELLS:
            return None
        if node.kind == "if":
            chosen, holds, other = node.args
            parts = []
            for branch, condition in ((chosen, holds), (other, negated(holds))):
                offset, own = self.summands(branch)
                own.append((offset, constant(1, node.span)))
                parts += [(weight, guarded(part, condition)) for weight, part in own if weight]
            found: Summands | None = Summands(0.0, parts)
        elif operands := _operands(node):
            found = self._distributed(operands, node)
        elif node.kind == "power" and _value_of(node.args[1]) in _POWERS:
            found = self._distributed([("*", node.args[0])] * int(_value_of(node.args[1])), node)
        else:
            return None
        count = len(uses(node).columns)
        return found if found and all(len(uses(part).columns) < count for _, part in found.parts) else None

    def _distributed(self, operands: list[tuple[str, Node]], whole: Node) -> Summands | None:
        """A product of sums as a sum of products. None if it would have too many."""
        # Each sum's choices: a coefficient, and the one operand or none that it brings to a product.
        choices = []
        for symbol, operand in operands:
            offset, parts = self.summands(operand) if symbol == "*" else (0.0, [(1.0, operand)])
            own = [(weight, [(symbol, part)]) for weight, part in parts]
            choices.append([*own, (offset, [])] if offset else own)
        if math.prod(map(len, choices)) > _MOST_TERMS:
            return None
        offset, parts = 0.0, []
        for chosen in product(*choices):
            weight = math.prod(weight for weight, _ in chosen)
            if brought := [operand for _, own_operands in chosen for operand in own_operands]:
                parts.append((weight, _product(brought, whole)))
            else:
                offset = weight
        return Summands(offset, parts)

    def factors(self, tree: Node, exponent: float = 1.0, few_cells: int = _FEW_CELLS) -> list[Scaled]:
        """The tree, to this power, as a product of powers.

        A condition or a power with only `few_cells` stays whole, since its parts may be undefined where it is not.
        """
        node = unwrapped(tree)
        if len(uses(node).columns) < 2:
            return [(exponent, node)]
        if node.kind in CONDITIONS:
            return [(exponent, event) for event in events(node)]
        if node.is_call("exp"):
            return self._exponentials(node.args[0], exponent)
        if node.kind == "power" and 0 < (base := _value_of(node.args[0])) < math.inf:
            return self._exponentials(node.args[1], exponent * math.log(base))
        inner = [(exponent if symbol == "*" else -exponent, operand) for symbol, operand in _operands(node)]
        if self.cells(node) > few_cells:
            if node.kind == "if" and node.args[2] == constant(0, node.span):
                inner = [(exponent, node.args[0]), (exponent, Node("and", node.span, node.args[1:2]))]
            # A root of a square is not the number itself.
            elif (
                node.kind == "power" and abs(power := _value_of(node.args[1])) > 0 and (power % 2 or exponent % 1 == 0)
            ):
                inner = [(exponent * power, node.args[0])]
        return [each for own, part in inner for each in self.factors(part, own, few_cells)] or [(exponent, node)]

    def _exponentials(self, power: Node, scale: float) -> list[Scaled]:
        """The factors of exp(scale × power)."""
        offset, parts = self.summands(power)
        parts.append((offset, constant(1, power.span)))
        return [(scale * weight, call("exp", part)) for weight, part in parts if scale * weight]


def conjuncts(condition: Node) -> list[Node]:
    """Conditions that all hold just where this one does: the parts of `and`, of `not any` and of `a <= b <= c`."""
    node = unwrapped(condition)
    count = len(uses(node).columns)
    if node.kind == "not" and (inner := unwrapped(node.args[0])).kind == "or":
        node = Node("and", node.span, tuple(map(negated, inner.args)))
    if node.kind == "and" and count > 1:
        return [part for arg in node.args for part in conjuncts(arg)]
    # Unlike `1 < a + b < 4`, such a chain has fewer variables in each link than in all.
    if node.kind == "compare" and all(len(uses(*pair).columns) < count for pair in pairwise(node.args)):
        links = zip(pairwise(node.args), node.operators, strict=True)
        return [Node("compare", node.span, pair, operators=(symbol,)) for pair, symbol in links]
    return [node]


def disjuncts(condition: Node) -> list[Node]:
    """Conditions of which some holds just where this one does."""
    return [negated(part) for part in conjuncts(negated(unwrapped(condition)))]


def events(condition: Node) -> list[Node]:
    """Numbers that are 0 or 1, and whose product is 1 just where the condition holds."""
    return [guarded(constant(1, part.span), part) for part in conjuncts(condition)]


def negated(condition: Node) -> Node:
    return condition.args[0] if condition.kind == "not" else Node("not", condition.span, (condition,))


def _value_of(tree: Node) -> float:
    """Its value if it is a constant, and otherwise NaN."""
    is_variable = tree.kind == "name" and not tree.definition
    return math.nan if is_variable or uses(tree).columns else constant_of(tree)


def _operands(node: Node) -> list[tuple[str, Node]]:
    """For a product that only multiplies and divides, each operand with its symbol. For any other node, none."""
    is_plain = node.kind == "product" and set(node.operators) <= {"*", "/"}
    return list(zip(("*", *node.operators), node.args, strict=True)) if is_plain else []


def _scaled(node: Node) -> Scaled | None:
    """The node as a constant times something simpler."""
    if node.definition:
        return 1.0, node.definition.tree
    if node.kind == "if" and math.isfinite(holds := _value_of(node.args[1])):
        return 1.0, node.args[0 if holds else 2]
    weight, varying = 1.0, []
    for symbol, operand in (operands := _operands(node)):
        if not math.isfinite(value := _value_of(operand)) or (symbol, value) == ("/", 0):
            varying.append((symbol, operand))
        else:
            weight = weight * value if symbol == "*" else weight / value
    return None if len(varying) == len(operands) or varying[0][0] == "/" else (weight, _product(varying, node))


def _product(operands: list[tuple[str, Node]], whole: Node) -> Node:
    """The tree that multiplies and divides by these."""
    if operands[0][0] == "/":
        operands = [("*", constant(1, whole.span)), *operands]
    symbols, args = zip(*operands, strict=True)
    return Node("product", whole.span, args, operators=symbols[1:]) if symbols[1:] else operands[0][1]
