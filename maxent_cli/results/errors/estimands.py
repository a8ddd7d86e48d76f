"""The queries, arranged for their errors: each with the earlier ones that it uses, and with their jumps taken out.

A quantile of a sample moves in jumps, which neither a derivative nor the jackknife can follow. So it is held where it
is, and the chance of falling below it becomes a query of its own, from which Woodruff's interval follows.
An estimated threshold, as in `P(x > E[x])`, is held too. Among separate outcomes a step has the derivative 0 however
much it matters, and the few rows that cross it in a jackknife replicate add more noise than signal.
"""

from collections.abc import Callable, Iterable, Mapping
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
        self.thresholds: set[str] = set()
        self._has_separate_outcomes = all(map(answer.model.support.has_finite_domain, answer.model.support.variables))
        self._names_of_parts: dict[Node, str] = {}
        self._uses: dict[str, dict[str, None]] = {}
        self._figures_read: dict[str, set[str]] = {}
        for name, tree in answer.model.queries.items():
            self._add(name, self._naming_quantiles(parts.spelt_out(tree)), queries[name].value)

    def _add(self, name: str, tree: Node, value: float | None = None) -> None:
        tree = self._naming_thresholds(tree) if self._has_separate_outcomes else tree
        words = dict.fromkeys(node.word for node in walk(tree) if node.kind == "name")
        earlier = [word for word in words if word in self.values]
        self._uses[name] = dict.fromkeys([*(each for word in earlier for each in self._uses[word]), name])
        self._figures_read[name] = {
            word for word in words if word in SUMMARIES and word not in earlier and self.scope.own(word) is not None
        }
        self.trees[name], self.values[name] = tree, value_or_reason(tree, self.scope)[0] if value is None else value

    def _naming_quantiles(self, tree: Node) -> Node:
        if tree.is_call("observed") or not tree.args:
            return tree
        tree = replace(tree, args=tuple(map(self._naming_quantiles, tree.args)))
        return self._named(tree, self._add_quantile) if tree.is_call("quantile") else tree

    def _add_quantile(self, name: str, call: Node) -> None:
        value = value_or_reason(call, self.scope)[0]
        below = compared(call.args[0], "<=", value)
        self._add(f"{name} chance", Node("moment", call.span, (below, *call.args[2:]), "P"))
        self.quantiles[name], self.values[name] = Quantile(call, f"{name} chance"), value
        self._uses[name], self._figures_read[name] = {name: None}, set()

    def _naming_thresholds(self, tree: Node, *, is_inside: bool = False, is_in_step: bool = False) -> Node:
        if is_in_step and self._is_estimate(tree):
            return self._named(tree, self._add_threshold)
        if tree.is_call("observed"):
            return tree
        is_inside, is_in_step = is_inside or tree.is_statistic, is_in_step or (is_inside and is_step(tree))
        args = (self._naming_thresholds(arg, is_inside=is_inside, is_in_step=is_in_step) for arg in tree.args)
        return replace(tree, args=tuple(args))

    def _is_estimate(self, node: Node) -> bool:
        if node.kind == "name":
            is_own = self.scope.own(node.word) is not None and not self.scope.names.varies(node.word)
            return is_own and node.word not in self.quantiles
        return node.is_statistic or (node.is_call("observed") and self._parts.moves(node))

    def _add_threshold(self, name: str, tree: Node) -> None:
        self._add(name, tree)
        self.thresholds.add(name)

    def _named(self, part: Node, add: Callable[[str, Node], None]) -> Node:
        if part not in self._names_of_parts:
            # No query can have such a name.
            name = self._names_of_parts[part] = f"\0{len(self._names_of_parts)}"
            add(name, part)
        return Node("name", part.span, word=self._names_of_parts[part])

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
        """NaN for what is undefined. Other queries see quantiles and thresholds as they were, or as in `moved`."""
        scope, found = ResultScope(names, measure, figures), {}
        for name in wanted:
            held = (moved or {}).get(name, self.values[name])
            found[name] = held if name in self.quantiles else value_or_reason(self.trees[name], scope)[0]
            scope.queries[name] = held if name in self.thresholds else found[name]
        return found

    def is_constant(self, tree: Node) -> bool:
        return not (self._parts.moves(tree) or any(map(self.scope.is_figure, walk(tree))))

    def quantile_at(self, name: str, level: float) -> float:
        call = self.quantiles[name].call
        args = (call.args[0], constant(level, call.span), *call.args[2:])
        return value_or_reason(replace(call, args=args), self.scope)[0]
