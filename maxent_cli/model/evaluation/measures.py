"""Moments under any distribution: the data's, the prior's or the answer's."""

import math
from abc import ABC, abstractmethod

import numpy as np

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, guarded, minus, times
from maxent_cli.language.values import Value
from maxent_cli.model.evaluation.judging import finite_numbers, require_event
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.solver.arrays import Floats


class Measure(ABC):
    @abstractmethod
    def mean(self, tree: Node) -> float:
        """Raises an error with an `UNDEFINED` code if there is none."""

    @abstractmethod
    def quantile(self, tree: Node, level: float) -> float: ...

    def check_event(self, tree: Node) -> None:  # noqa: B027 (most measures come after the check)
        """Raises unless the tree is a condition."""

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        if condition is None:
            return self.mean(tree)
        chance = self.mean(condition)
        if chance == 0:
            raise condition.span.error("undefined", f"the condition `{condition.span.text}` has probability 0")
        return self.mean(guarded(tree, condition)) / chance

    def moment(self, node: Node) -> float:
        given = node.condition
        for event in events_of(node):
            self.check_event(event)
        if node.word in ("E", "P"):
            return self.mean_given(node.args[0], given)
        if node.word == "lambda":
            raise node.span.error("syntax", "`lambda[…]` can only be set, in a constraint of its own")
        centred = [minus(tree, self.mean_given(tree, given)) for tree in node.operands]
        covariance = self.mean_given(times(centred[0], centred[-1]), given)
        if node.word != "Corr":
            return math.sqrt(covariance) if node.word == "SD" else covariance
        spreads = math.prod(math.sqrt(self.mean_given(times(tree, tree), given)) for tree in centred)
        return covariance / spreads if spreads else math.nan


def events_of(moment: Node) -> list[Node]:
    return [*(moment.operands if moment.word == "P" else ()), *([moment.condition] if moment.condition else ())]


class Weighted(Measure):
    """Points with probabilities."""

    def __init__(self, scope: PointScope, p: Floats) -> None:
        self.scope, self.p = scope, p
        self._possible = p > 0
        # Quantiles come several at a time, and share one sort.
        self._ranked: tuple[Node, Floats, Floats] | None = None

    def _values(self, tree: Node) -> Floats:
        return self.scope.points.flat(finite_numbers(tree, self.scope, self._possible))

    def mean(self, tree: Node) -> float:
        values = self._values(tree)
        # Summing differences from a first estimate keeps a constant's mean exact, and an edge target on its edge.
        rough = float(self.p @ values)
        return rough + float(self.p @ (values - rough))

    def quantile(self, tree: Node, level: float) -> float:
        if self._ranked is None or self._ranked[0] != tree:
            values, p = self._values(tree)[self._possible], self.p[self._possible]
            order = np.argsort(values)
            self._ranked = tree, values[order], np.cumsum(p[order])
        _, values, cumulative = self._ranked
        if level == 1:
            return float(values[-1])
        # A solved probability is good to about the solver's tolerance, so a level that it should meet may be missed.
        reached = np.searchsorted(cumulative, level - 1e-9 * min(level, 1 - level) - 1e-15 * level)
        return float(values[min(int(reached), len(values) - 1)])

    def check_event(self, tree: Node) -> None:
        require_event(tree, self.scope)


class MomentScope(PointScope):
    """Constants, and moments under one measure."""

    def __init__(self, names: Names, measure: Measure, total: float | None = None) -> None:
        """`total` is what the measure's weights sum to, if that is not the problem's total."""
        super().__init__(names, None)
        self.measure, self._total = measure, total

    def statistic(self, node: Node) -> float:
        if node.is_call("observed"):
            return super().statistic(node)
        if node.kind == "moment" and node.word == "Total":
            total = self.names.total_for(node) if self._total is None else self._total
            return total * self.measure.mean(self._with_inner_values(node).args[0])
        if node.kind == "moment":
            return self.measure.moment(self._with_inner_values(node))
        level = float(numbers(node.args[1], self))
        if not 0 <= level <= 1:
            raise node.args[1].span.error("range", "the level of a quantile lies between 0 and 1")
        return self.measure.quantile(self._with_inner_values(node).args[0], level)

    def own(self, name: str) -> Value | None:
        """A name that has a value only once there is a measure."""
        return None

    def lookup(self, name: Node) -> Value:
        value = self.own(name.word)
        return super().lookup(name) if value is None else value

    def _with_inner_values(self, node: Node) -> Node:
        """With numbers for the moments inside it, as in `P(x > E[x])`."""

        def inner(arg: Node) -> Node:
            # In `SD[income]` the name is the variable or feature, even if a query is called `income` too.
            is_own = arg.kind == "name" and not self.names.varies(arg.word) and self.own(arg.word) is not None
            if is_own or arg.kind == "moment" or arg.is_call("quantile", "observed"):
                return Node("number", arg.span, number=float(numbers(arg, self)))
            return self._with_inner_values(arg) if arg.args else arg

        return Node(node.kind, node.span, tuple(map(inner, node.args)), node.word, node.number, node.operators)
