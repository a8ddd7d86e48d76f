"""The queries, arranged for their errors: each with the earlier ones that it uses, and with their jumps taken out.

A quantile of a sample moves in jumps, which neither a derivative nor the jackknife can follow. So it is held where it
is, and the chance of falling below it becomes a query of its own, from which Woodruff's interval follows.
An estimated threshold, as in `P(x > E[x])`, is held too. Among separate outcomes a step has the derivative 0 however
much it matters, and the few rows that cross it in a jackknife replicate add more noise than signal.
"""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from maxent_cli.backends.answer import Answer
from maxent_cli.language.tree import Node, compared, constant, walk
from maxent_cli.model.design.moving_parts import is_step
from maxent_cli.model.evaluation.env import ResultScope
from maxent_cli.model.resolution.symbols import SUMMARIES
from maxent_cli.results.errors.sample import Sample
from maxent_cli.results.errors.tape import Statistic, TapedMeasure
from maxent_cli.results.figures import figures_of
from maxent_cli.results.queries import value_or_reason
from maxent_cli.results.solution import Query
from maxent_cli.solver.arrays import ROUNDING


class Quantile(NamedTuple):
    call: Node
    # The name of the query for the chance of a value at or below it.
    chance: str


class Estimands:
    """The queries and their parts, by name. A part is a quantile, a threshold, or the exponent of a query `exp(…)`."""

    def __init__(self, sample: Sample, queries: Mapping[str, Query]) -> None:
        self.sample, self._parts, answer = sample, sample.reweighting.parts, sample.answer
        self._figures = figures_of(answer)
        self._scope = ResultScope(answer.model.names, answer.measure, self._figures)
        # The full sample's value of every tree and quantile.
        self.values = self._scope.queries
        self.trees: dict[str, Node] = {}
        self.quantiles: dict[str, Quantile] = {}
        self.thresholds: set[str] = set()
        # For each, all those that it rests on in an order in which they can be worked out, and itself last.
        self.uses: dict[str, list[str]] = {}
        self._has_separate_outcomes = all(map(answer.model.support.has_finite_domain, answer.model.support.variables))
        self._names_of_parts: dict[Node, str] = {}
        self._figures_read: dict[str, set[str]] = defaultdict(set)
        for name, tree in answer.model.queries.items():
            self._add(name, self._naming_quantiles(self._parts.spelt_out(tree)), queries[name].value)

    def _add(self, name: str, tree: Node, value: float | None = None) -> None:
        tree = self._naming_thresholds(tree) if self._has_separate_outcomes else tree
        if tree.is_call("exp"):
            tree = replace(tree, args=(self._named(tree.args[0], self._add),))
        words = dict.fromkeys(node.word for node in walk(tree) if node.kind == "name")
        earlier = [word for word in words if word in self.values]
        self.uses[name] = [*dict.fromkeys(each for word in earlier for each in self.uses[word]), name]
        self._figures_read[name] = {
            word for word in words if word in SUMMARIES and word not in earlier and self._scope.own(word) is not None
        }
        self.trees[name], self.values[name] = tree, value_or_reason(tree, self._scope)[0] if value is None else value

    def _naming_quantiles(self, tree: Node) -> Node:
        if tree.is_call("observed") or not tree.args:
            return tree
        tree = replace(tree, args=tuple(map(self._naming_quantiles, tree.args)))
        return self._named(tree, self._add_quantile) if tree.is_call("quantile") else tree

    def _add_quantile(self, name: str, call: Node) -> None:
        value = value_or_reason(call, self._scope)[0]
        below = compared(call.args[0], "<=", value)
        self._add(f"{name} chance", Node("moment", call.span, (below, *call.args[2:]), "P"))
        self.quantiles[name], self.values[name] = Quantile(call, f"{name} chance"), value
        self.uses[name] = [name]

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
            is_own = self._scope.own(node.word) is not None and not self._scope.names.varies(node.word)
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

    def is_named(self, tree: Node) -> bool:
        """Whether it is just the name of another estimand."""
        return tree.kind == "name" and tree.word in self.values

    def _evaluate(self, wanted: Iterable[str], scope: ResultScope, held: Mapping[str, float]) -> dict[str, float]:
        """NaN for what is undefined. Other estimands see quantiles and thresholds at their `held` values."""
        found = {}
        for name in wanted:
            found[name] = held[name] if name in self.quantiles else value_or_reason(self.trees[name], scope)[0]
            scope.queries[name] = held[name] if name in self.thresholds else found[name]
        return found

    def under(self, refit: Answer) -> dict[str, float]:
        """Every estimand's value in a replicate."""
        figures = figures_of(refit) if any(self._figures_read.values()) else {}
        return self._evaluate(self.values, ResultScope(refit.model.names, refit.measure, figures), self.values)

    def with_moved(self, name: str, part: str, step: float) -> float:
        """An estimand's value if one of its quantiles or thresholds were higher by `step`."""
        held = ChainMap({part: self.values[part] + step}, self.values)
        return self._evaluate(self.uses[name], self._scope.under(self._scope.measure), held)[name]

    def on_tape(self, name: str) -> float:
        """An estimand's value, with every statistic read through the sample's tape."""
        sample = self.sample
        read = {figure for each in self.uses[name] for figure in self._figures_read[each]}
        figures = {figure: sample.read("answer", figure, self._figures.get(figure)) for figure in read}
        scope = ResultScope(sample.names(), TapedMeasure(sample.answer.measure, sample.tape, "answer"), figures)
        return self._evaluate(self.uses[name], scope, self.values)[name]

    def statistics(self, name: str) -> list[Statistic]:
        """Those that an estimand reads."""
        return self.sample.tape.record(lambda: self.on_tape(name))[1]

    def size_if_unanimous(self, share: Node) -> float | None:
        """The effective size of the group of a `P(…)` over a table's rows, if none or all have the event.

        None otherwise, and so too if only the constraints have taken the weight from the rows that disagree.
        """
        answer = self.sample.answer
        if not (self.sample.design.is_of_support and answer.prior):
            return None
        scope = self._scope.under(answer.prior)
        scope.queries.update(self.values)
        chance = value_or_reason(share, scope)[0]
        everyone = constant(1, share.span)
        size = value_or_reason(Node("call", share.span, (share.condition or everyone,), "ess"), self._scope)[0]
        return size if min(chance, 1 - chance) <= ROUNDING and size > 0 else None

    def is_constant(self, tree: Node) -> bool:
        return not (self._parts.moves(tree) or any(map(self._scope.is_figure, walk(tree))))

    def quantile_at(self, name: str, level: float) -> float:
        call = self.quantiles[name].call
        args = (call.args[0], constant(level, call.span), *call.args[2:])
        return value_or_reason(replace(call, args=args), self._scope)[0]
