"""Constants and queries, evaluated for many problems at once. Each value has an entry for each problem."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from maxent_cli.language.comparisons import ORDERINGS
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, guarded, walk
from maxent_cli.language.values import Value
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.solver.arrays import Floats, Mask

# A name's values, or None for a name that is the same in every problem.
Varying = Callable[[Node], Value | None]
# Relative gaps that are far below, and far above, what `expect` forgives.
_SURELY_EQUAL, _SURELY_APART = 1e-12, 1e-4


class Unbatchable(Exception):
    """These problems have to be solved one at a time."""


class BatchScope(PointScope):
    """`names` are those of any one of the problems."""

    def __init__(self, names: Names, varying: Varying, count: int, total: Node | None) -> None:
        super().__init__(names, None)
        self._varying, self.count = varying, count
        self.totals = self.numbers(total) if total else np.full(count, names.total() or np.nan)

    def numbers(self, tree: Node) -> Floats:
        return np.broadcast_to(numbers(tree, self), self.count)

    def _resolve(self, name: Node) -> Value:
        if (values := self._varying(name)) is not None:
            return values
        return self.totals if name.word == "total" and name.word not in self.names.params else super()._resolve(name)


class BatchQueries(PointScope):
    """Queries made of means, totals and the answer's own figures. `mean` gives a feature's, for each problem."""

    def __init__(self, constants: BatchScope, mean: Callable[[Node], Floats], figures: Mapping[str, Floats]) -> None:
        super().__init__(constants.names, None)
        self._constants, self._mean = constants, mean
        self._own = {name: values for name, values in figures.items() if name not in self.names.params}

    def answers(self, queries: Mapping[str, Node]) -> dict[str, Floats]:
        for name, tree in queries.items():
            self._own[name] = np.broadcast_to(numbers(tree, self), self._constants.count)
        return {name: self._own[name] for name in queries}

    def surely_hold(self, expectation: Statement) -> Mask:
        """Where it holds whatever the answer's error. The other problems are judged one at a time."""
        claim, holds = expectation.claim, np.ones(self._constants.count, bool)
        if claim.kind != "compare":
            raise Unbatchable
        slack = numbers(expectation.tolerance, self) if expectation.tolerance else 0.0
        sides = [numbers(side, self) for side in claim.args]
        for symbol, (left, right) in zip(claim.operators, pairwise(sides), strict=True):
            is_equal = np.abs(left - right) <= slack + _SURELY_EQUAL * np.maximum(np.abs(left), np.abs(right))
            is_apart = np.abs(left - right) > _SURELY_APART * np.maximum(np.maximum(np.abs(left), np.abs(right)), 1)
            is_so = ORDERINGS[symbol](left, right)
            holds &= is_so | (is_equal & np.isfinite(left - right)) if symbol in ("=", "<=", ">=") else is_so & is_apart
        return holds

    def lookup(self, name: Node) -> Value:
        return self._own[name.word] if name.word in self._own else self._constants.lookup(name)

    def statistic(self, node: Node) -> Any:
        if node.is_call("observed"):
            return super().statistic(node)
        if node.kind != "moment" or node.word not in ("E", "P", "Total") or self._asks_of_the_answer(node):
            raise Unbatchable
        if node.condition is not None:
            return self._mean(guarded(node.args[0], node.condition)) / self._mean(node.condition)
        return self._mean(node.args[0]) * (self._constants.totals if node.word == "Total" else 1)

    def _asks_of_the_answer(self, moment: Node) -> bool:
        names = (node.word for node in walk(moment) if node.kind == "name")
        return any(name in self._own and not self.names.varies(name) for name in names)
