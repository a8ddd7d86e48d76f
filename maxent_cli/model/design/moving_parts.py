"""The parts of an expression whose values come from the base weights."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from maxent_cli.language.tree import Node, constant, walk
from maxent_cli.model.evaluation.env import is_under_prior, under_prior
from maxent_cli.model.evaluation.names import Names, PointScope


def _is_total(node: Node, names: Names) -> bool:
    return node.kind == "name" and node.word == "total" and not (names.varies("total") or "total" in names.params)


def is_step(node: Node) -> bool:
    return node.kind in ("compare", "in") or node.is_call("floor", "ceil", "round", "sign", "bin")


def renamed(names: Names) -> Names:
    """A copy that has worked nothing out yet, to be given other statistics."""
    fresh = copy(names)
    fresh.constants = PointScope(fresh, None)
    return fresh


class MovingParts:
    def __init__(self, names: Names, *, data_moves: bool, total_moves: bool) -> None:
        self._names, self._data_moves, self.total_moves = names, data_moves, total_moves
        self._moving_names: dict[str, bool] = {}

    def _definition(self, node: Node) -> Node | None:
        return (
            (self._names.features.get(node.word) or self._names.params.get(node.word)) if node.kind == "name" else None
        )

    def _sources(self, *trees: Node | None) -> Iterator[Node]:
        """Through features and params."""
        for node in (node for tree in trees if tree for node in walk(tree, into_observed=False)):
            if self._is_source(node):
                yield from self._sources(definition) if (definition := self._definition(node)) else (node,)

    def read(self, tree: Node, names: Names) -> None:
        """Has these names work out each moving part of a feature."""
        for source in self._sources(tree):
            names.number(source)

    def has_no_derivative(self, *trees: Node | None) -> bool:
        """A quantile of the sample moves in jumps, and so does its share beyond a threshold that it sets itself."""
        calls = (source for source in self._sources(*trees) if source.is_call("observed"))
        inside = [node for source in calls for node in walk(self.spelt_out(source, is_inside=True))]
        in_steps = (node for step in filter(is_step, inside) for node in walk(step))
        return any(node.is_call("quantile") for node in inside) or any(node.is_statistic for node in in_steps)

    def has_moving_step(self, *trees: Node | None) -> bool:
        """As the feature `x > observed(E[x])` has."""
        features = (self.spelt_out(tree, is_inside=True) for tree in trees if tree)
        return any(self.moves(node) for tree in features for node in walk(tree, into_observed=False) if is_step(node))

    def moves(self, *trees: Node | None) -> bool:
        return any(self._is_source(node) for tree in trees if tree for node in walk(tree))

    def _is_source(self, node: Node) -> bool:
        if definition := self._definition(node):
            if node.word not in self._moving_names:
                self._moving_names[node.word] = self.moves(definition)
            return self._moving_names[node.word]
        if node.is_call("observed"):
            return self._data_moves or is_under_prior(node)
        return self.total_moves and (_is_total(node, self._names) or (node.kind == "moment" and node.word == "Total"))

    def spelt_out(self, tree: Node, *, is_inside: bool = False) -> Node:
        """Inside moments, with the definition in place of each name that moves: a measure would not see it move."""
        if is_inside and (definition := self._definition(tree)) and self._is_source(tree):
            return self.spelt_out(definition, is_inside=True)
        if is_inside and self.total_moves and _is_total(tree, self._names):
            return under_prior(Node("moment", tree.span, (constant(1, tree.span),), "Total"))
        is_inside |= tree.is_statistic
        return replace(tree, args=tuple(self.spelt_out(arg, is_inside=is_inside) for arg in tree.args))

    def as_numbers(self, tree: Node, names: Names) -> Node:
        """A feature, with the values that these names give to its moving parts."""
        if (definition := self._definition(tree)) and self._is_source(tree):
            return self.as_numbers(definition, names)
        if self._is_source(tree):
            return constant(names.number(tree), tree.span)
        return replace(tree, args=tuple(self.as_numbers(arg, names) for arg in tree.args)) if tree.args else tree
