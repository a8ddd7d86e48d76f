"""The queries, arranged for their errors: each with the earlier ones that it uses, and with quantiles taken out.

A quantile of a sample moves in jumps, which neither a derivative nor the jackknife can follow. So it is held where it
is, and the chance of falling below it becomes a query of its own, from which Woodruff's interval follows.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from maxent_cli.backends.answer import Answer
from maxent_cli.language.tree import Node, compared, constant, walk
from maxent_cli.model.design.moving_parts import MovingParts, is_step
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.evaluation.result_scope import SUMMARIES, ResultScope
from maxent_cli.results.figures import figures_of
from maxent_cli.results.queries import value_or_reason
from maxent_cli.results.solution import Query

Figures = Mapping[str, float | None]


class Quantile(NamedTuple):
    call: Node
    # The name of the query for the chance of a value at or below it.
    chance: str


class Estimands:
    def __init__(self, answer: Answer, parts: MovingParts, queries: Mapping[str, Query]) -> None:
        self._parts = parts
        self.figures = figures_of(answer)
        # It fills with the full sample's value of every tree and quantile.
        self.scope = ResultScope(answer.model.names, answer.measure, self.figures)
        self.values = self.scope.queries
        self.trees: dict[str, Node] = {}
        self.quantiles: dict[str, Quantile] = {}
        self._held: dict[Node, str] = {}
        self._uses: dict[str, dict[str, None]] = {}
        self._figures_read: dict[str, set[str]] = {}
        for name, tree in answer.model.queries.items():
            self._add(name, self._holding_quantiles(parts.spelt_out(tree)), queries[name].value)

    def _add(self, name: str, tree: Node, value: float | None = None) -> None:
        words = dict.fromkeys(node.word for node in walk(tree) if node.kind == "name")
        earlier = [word for word in words if word in self.values]
        self._uses[name] = dict.fromkeys([*(each for word in earlier for each in self._uses[word]), name])
        self._figures_read[name] = {
            word for word in words if word in SUMMARIES and word not in earlier and self.scope.own(word) is not None
        }
        self.trees[name], self.values[name] = tree, value_or_reason(tree, self.scope)[0] if value is None else value

    def _holding_quantiles(self, tree: Node) -> Node:
        if tree.is_call("observed") or not tree.args:
            return tree
        tree = replace(tree, args=tuple(map(self._holding_quantiles, tree.args)))
        if not tree.is_call("quantile"):
            return tree
        if tree not in self._held:
            # No query can have such a name.
            name = self._held[tree] = f"\0{len(self._held)}"
            value = value_or_reason(tree, self.scope)[0]
            self._add(f"{name} chance", Node("moment", tree.span, (compared(tree.args[0], "<=", value),), "P"))
            self.quantiles[name], self.values[name] = Quantile(tree, f"{name} chance"), value
            self._uses[name], self._figures_read[name] = {name: None}, set()
        return Node("name", tree.span, word=self._held[tree])

    def uses(self, name: str) -> Iterable[str]:
        """In an order in which they can be worked out, with the query itself last."""
        return self._uses[name]

    def figures_read(self, names: Iterable[str]) -> set[str]:
        return {figure for name in names for figure in self._figures_read[name]}

    def evaluate(
        self,
        wanted: Iterable[str],
        names: Names,
        measure: Measure,
        figures: Figures,
        moved: Mapping[str, float] | None = None,
    ) -> dict[str, float]:
        """NaN for what is undefined. Quantiles are at the full sample's values, unless `moved` has others."""
        scope = ResultScope(names, measure, figures)
        for name in wanted:
            held = (moved or {}).get(name, self.values[name])
            scope.queries[name] = value_or_reason(self.trees[name], scope)[0] if name in self.trees else held
        return scope.queries

    def is_constant(self, tree: Node) -> bool:
        return not (self._parts.moves(tree) or any(map(self.scope.is_figure, walk(tree))))

    def has_estimated_threshold(self, name: str) -> bool:
        """As `P(x > E[x])` has. A quantile there does not count, since its error is carried along."""
        trees = (self.trees[each] for each in self.uses(name) if each in self.trees)
        inside = (node for tree in trees for moment in walk(tree) if moment.is_statistic for node in walk(moment))
        return any(self._is_estimate(node) for step in filter(is_step, inside) for node in walk(step))

    def _is_estimate(self, node: Node) -> bool:
        if node.kind != "name":
            return node.is_statistic
        is_query = node.word in self.trees and not self.scope.names.varies(node.word)
        return is_query and any(map(self._is_estimate, walk(self.trees[node.word])))

    def quantile_at(self, name: str, level: float) -> float:
        call = self.quantiles[name].call
        return value_or_reason(replace(call, args=(call.args[0], constant(level, call.span))), self.scope)[0]
