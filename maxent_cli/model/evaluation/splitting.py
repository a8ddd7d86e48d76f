"""Expressions as sums, products and conjunctions of parts that each touch a few variables."""

import math
from collections.abc import Mapping
from itertools import pairwise, product

from maxent_cli.language.tree import Node, call, constant, guarded, unwrapped
from maxent_cli.language.uses import uses
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import constant_of

# An expression with no more combinations of values than this is not multiplied out: that would only cost digits.
_FEW_CELLS = 64
# All pairs of 1,400 variables. Multiplying out stops short of this many terms, which bounds time and memory.
_MOST_TERMS = 2_000_000
# A higher power of a long sum has too many terms in any case.
_POWERS = (2, 3, 4)

# A coefficient and what it multiplies, which is None for the constant 1.
Summand = tuple[float, Node | None]
# An exponent and its base.
Factor = tuple[float, Node]


class Splitter:
    def __init__(self, scope: PointScope, sizes: Mapping[str, int]) -> None:
        """`sizes` counts each variable's values."""
        self.sizes = sizes

    def variables(self, *trees: Node) -> set[str]:
        return set(uses(*trees).columns)

    def cells(self, *trees: Node) -> float:
        """The number of combinations of their variables' values."""
        return math.prod(float(self.sizes[name]) for name in self.variables(*trees))

    def spelt_out(self, tree: Node) -> Node:
        return unwrapped(tree)

    def number(self, tree: Node) -> float:
        return constant_of(tree)

    def summands(self, tree: Node, *, multiply_out: bool = True) -> list[Summand]:
        found: list[Summand] = []
        pending = [(1.0, tree)]
        while pending:
            weight, node = pending.pop()
            if node.kind == "name" and node.word in self.sizes:
                found.append((weight, node))
            elif node.kind == "sum":
                signs = (weight, *(weight if symbol == "+" else -weight for symbol in node.operators))
                pending += zip(signs[::-1], node.args[::-1], strict=True)
            elif node.kind == "negate":
                pending.append((-weight, node.args[0]))
            elif not (used := self.variables(node)):
                value = self.number(node)
                found.append((weight * value, None) if math.isfinite(value) else (weight, node))
            elif len(used) == 1 or len(found) > _MOST_TERMS:
                found.append((weight, node))
            elif inner := self._scaled(node):
                pending.append((weight * inner[0], inner[1]))
            else:
                parts = self._multiplied_out(node, used) if multiply_out else None
                found += [(weight * own, part) for own, part in parts or [(1.0, node)]]
        return found

    def _scaled(self, node: Node) -> tuple[float, Node] | None:
        """The node as a constant times something simpler."""
        if node.kind == "name":
            return 1.0, self.spelt_out(node)
        if node.kind == "if" and not self.variables(node.args[1]) and math.isfinite(holds := self.number(node.args[1])):
            return 1.0, node.args[0 if holds else 2]
        if not _is_plain_product(node):
            return None
        weight, varying = 1.0, []
        for symbol, arg in zip(("*", *node.operators), node.args, strict=True):
            if self.variables(arg) or not math.isfinite(value := self.number(arg)) or (symbol, value) == ("/", 0):
                varying.append((symbol, arg))
            else:
                weight = weight * value if symbol == "*" else weight / value
        if len(varying) == len(node.args) or varying[0][0] == "/":
            return None
        return weight, _product(varying, node)

    def _multiplied_out(self, node: Node, used: set[str]) -> list[Summand] | None:
        """None unless that leaves every term with fewer variables."""
        if math.prod(float(self.sizes[name]) for name in used) <= _FEW_CELLS:
            return None
        if node.kind == "if":
            chosen, holds, other = node.args
            branches = ((chosen, holds), (other, Node("not", holds.span, (holds,))))
            terms: list[Summand] | None = [
                (weight, guarded(part or constant(1, node.span), condition))
                for branch, condition in branches
                for weight, part in self.summands(branch)
                if weight
            ]
        elif _is_plain_product(node):
            terms = self._distributed(list(zip(("*", *node.operators), node.args, strict=True)), node)
        elif node.kind == "power" and not self.variables(node.args[1]) and self.number(node.args[1]) in _POWERS:
            terms = self._distributed([("*", node.args[0])] * int(self.number(node.args[1])), node)
        else:
            return None
        return terms if terms and all(part is None or self.variables(part) != used for _, part in terms) else None

    def _distributed(self, factors: list[tuple[str, Node]], whole: Node) -> list[Summand] | None:
        sums: list[list[Summand]] = [self.summands(arg) if symbol == "*" else [(1.0, arg)] for symbol, arg in factors]
        if math.prod(float(len(own)) for own in sums) > _MOST_TERMS:
            return None
        terms: list[Summand] = []
        for chosen in product(*sums):
            parts = [(symbol, part) for (symbol, _), (_, part) in zip(factors, chosen, strict=True) if part]
            terms.append((math.prod(weight for weight, _ in chosen), _product(parts, whole) if parts else None))
        return terms

    def conjuncts(self, condition: Node) -> list[Node]:
        node = self.spelt_out(condition)
        if node.kind == "not" and (inner := self.spelt_out(node.args[0])).kind == "or":
            node = Node("and", node.span, tuple(Node("not", arg.span, (arg,)) for arg in inner.args))
        if node.kind == "compare" and node.operators[1:] and self._is_chain_of_variables(node):
            links = zip(pairwise(node.args), node.operators, strict=True)
            return [Node("compare", node.span, pair, operators=(symbol,)) for pair, symbol in links]
        if node.kind == "and" and len(self.variables(node)) > 1:
            return [part for arg in node.args for part in self.conjuncts(arg)]
        return [node]

    def _is_chain_of_variables(self, node: Node) -> bool:
        """Unlike `1 < a + b < 4`, it has fewer variables in each link than in all."""
        return all(self.variables(*pair) != self.variables(node) for pair in pairwise(node.args))

    def factors(self, tree: Node, exponent: float = 1.0) -> list[Factor]:
        """Of a weight, such as the prior."""
        node = self.spelt_out(tree)
        if len(self.variables(node)) < 2:
            return [(exponent, node)]
        if _is_plain_product(node):
            pairs = zip(("*", *node.operators), node.args, strict=True)
            return [each for symbol, arg in pairs for each in self.factors(arg, exponent * (1 - 2 * (symbol == "/")))]
        if node.kind in ("and", "not"):
            return [(exponent, guarded(constant(1, node.span), part)) for part in self.conjuncts(node)]
        if node.kind == "if" and node.args[2] == constant(0, node.span) and self.cells(node) > _FEW_CELLS:
            return self.factors(node.args[0], exponent) + self.factors(Node("and", node.span, node.args[1:2]), exponent)
        if node.is_call("exp") and len(node.args) == 1:
            return self._exponentials(node.args[0], exponent)
        if node.kind == "power":
            base, power = node.args
            if not self.variables(base) and 0 < (value := self.number(base)) < math.inf:
                return self._exponentials(power, exponent * math.log(value))
            if not self.variables(power) and self.cells(node) > _FEW_CELLS and (value := self.number(power)):
                return self.factors(base, exponent * value)
        return [(exponent, node)]

    def _exponentials(self, power: Node, scale: float) -> list[Factor]:
        one = constant(1, power.span)
        return [(scale * weight, call("exp", part or one)) for weight, part in self.summands(power) if scale * weight]


def _is_plain_product(node: Node) -> bool:
    return node.kind == "product" and set(node.operators) <= {"*", "/"}


def _product(parts: list[tuple[str, Node]], whole: Node) -> Node:
    if parts[0][0] == "/":
        parts = [("*", constant(1, whole.span)), *parts]
    symbols, args = zip(*parts, strict=True)
    return Node("product", whole.span, args, operators=symbols[1:]) if symbols[1:] else parts[0][1]
