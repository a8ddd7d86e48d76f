"""The mean of any expression under a distribution on a junction tree, inside one clique or across many."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.calibrated import Calibrated
from maxent_cli.backends.elimination.laws import law_of_sum
from maxent_cli.backends.factors.scopes import Scope
from maxent_cli.backends.factors.terms import MOST_CELLS, Tabulator, Term, TooWide
from maxent_cli.language.labels import Column
from maxent_cli.language.tree import Node, constant, guarded, minus
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import Points
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.settings import UNDERFLOWING

# Stands for a long sum. No variable can have this name.
_SUM = "`sum`"

# A constant, and terms.
_Sum = tuple[float, list[Term]]


class _Law(Weighted):
    """It knows which points can happen, even if they are too rare for a float."""

    def __init__(self, scope: PointScope, p: Floats, can_happen: Mask) -> None:
        super().__init__(scope, p)
        self._can_happen = can_happen

    def quantile(self, tree: Node, level: float) -> float:
        if level in (0, 1):
            return Weighted(self.scope, self._can_happen.astype(np.float64)).quantile(tree, level)
        return super().quantile(tree, level)


class TreeMeasure(Measure):
    def __init__(self, tabulator: Tabulator, calibrated: Calibrated, listed: Callable[[], Weighted] | None) -> None:
        """`listed` gives every outcome's probability. Without it, what the tree cannot work out is undefined."""
        self._tabulator, self._splitter, self._calibrated = tabulator, tabulator.splitter, calibrated
        self._listed = listed

    def mean(self, tree: Node) -> float:
        summands = self._splitter.summands(tree, multiply_out=False)
        parts = [(weight, part, self._tabulator.scope_of(part)) for weight, part in summands if part]
        calibrated = self._calibrated
        across = [scope for *_, scope in parts if scope not in calibrated.scopes and self._is_small(scope)]
        if len(across) > settings.FEW_PASSES:
            calibrated = calibrated.holding(across) or calibrated
        means = [
            weight * (self._within(part, scope, calibrated) if scope in calibrated.scopes else self._across(part))
            for weight, part, scope in parts
        ]
        return math.fsum([*means, *(weight for weight, part in summands if part is None)])

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        if condition is None:
            return self.mean(tree)
        if (chance := self.mean(condition)) > UNDERFLOWING:
            return self.mean(guarded(tree, condition)) / chance
        within = self._restricted_to(condition)
        return within.mean(tree) if within else super().mean_given(tree, condition)

    def _restricted_to(self, condition: Node) -> "TreeMeasure | None":
        """Worked out in logarithms, for a condition too rare for a float. None unless it splits and can hold."""
        try:
            terms = [
                self._tabulator.term(guarded(constant(1, part.span), part))
                for part in self._splitter.conjuncts(condition)
            ]
        except TooWide:
            return None
        if (wider := self._calibrated.holding([term.scope for term in terms])) is None:
            return None
        given = wider.given(wider.by_cell(terms, np.multiply))[1]
        return TreeMeasure(self._tabulator, given, None) if given else None

    def quantile(self, tree: Node, level: float) -> float:
        law, [tree] = self.law_of(tree)
        return law.quantile(tree, level)

    def entropy(self, trees: Sequence[Node], domains: Mapping[str, Column]) -> float:
        law, trees = self.law_of(*trees)
        return law.entropy(trees, domains)

    def effective_size(self, condition: Node) -> float:
        return self._listed().effective_size(condition) if self._listed else super().effective_size(condition)

    def law_of(self, *trees: Node) -> tuple[Weighted, Sequence[Node]]:
        """Points with probabilities, and trees that have there the joint distribution that these have here."""
        scope = self._tabulator.scope_of(*trees)
        if not self._is_small(scope) and (found := self._through_a_sum(trees, self._calibrated)):
            return found
        if (self._cells(scope) <= MOST_CELLS or len(scope) == 1) and (calibrated := self._calibrated.holding([scope])):
            return self._marginal(scope, calibrated, *trees), trees
        if self._listed is None:
            raise TooWide(trees[0], len(scope), "undefined")
        return self._listed(), trees

    def _cells(self, scope: Scope) -> float:
        return math.prod(float(self._tabulator.sizes[at]) for at in scope)

    def _is_small(self, scope: Scope) -> bool:
        return len(scope) == 1 or self._cells(scope) <= settings.SMALL_TERM

    def _marginal(self, scope: Scope, calibrated: Calibrated, *trees: Node) -> Weighted:
        cells = calibrated.scopes.cells(scope)
        return _Law(
            self._tabulator.grid(scope, *trees), calibrated.beliefs.marginals[cells], calibrated.possible[cells]
        )

    def _within(self, part: Node, scope: Scope, calibrated: Calibrated) -> float:
        mean = float(calibrated.beliefs.marginals[calibrated.scopes.cells(scope)] @ self._tabulator.term(part).table)
        return mean if math.isfinite(mean) else self._marginal(scope, calibrated, part).mean(part)

    def _across(self, part: Node) -> float:
        node = self._splitter.spelt_out(part)
        if node.kind == "if" and node.args[2] != constant(0, node.span):
            chosen, holds, other = node.args
            return self.mean(guarded(chosen, holds)) + self.mean(guarded(other, _negated(holds)))
        if len(factors := list(self._factors(node))) > 1 and (mean := self._of_product(factors)) is not None:
            return mean
        inner = self._splitter.spelt_out(node.args[0]) if node.kind == "not" else node
        if not self._is_small(self._tabulator.scope_of(node)) and inner.kind == ("and" if node.kind == "not" else "or"):
            return 1 - self.mean(inner if node.kind == "not" else _negated(node))
        law, [tree] = self.law_of(node)
        return law.mean(tree)

    def _factors(self, tree: Node) -> Iterator[Node]:
        node = self._splitter.spelt_out(tree)
        one = constant(1, node.span)
        if len(self._splitter.variables(node)) < 2:
            yield node
        elif node.kind == "product" and set(node.operators) <= {"*", "/"}:
            for symbol, arg in zip(("*", *node.operators), node.args, strict=True):
                yield from self._factors(arg) if symbol == "*" else [replace(node, args=(one, arg), operators=("/",))]
        elif node.kind == "power" and node.args[1] == constant(2, node.span):
            yield from [*self._factors(node.args[0])] * 2
        elif node.kind == "if" and node.args[2] == constant(0, node.span):
            yield from self._factors(node.args[0])
            yield from (guarded(one, part) for part in self._splitter.conjuncts(node.args[1]))
        elif node.kind in ("and", "not", "compare"):
            yield from (guarded(one, part) for part in self._splitter.conjuncts(node))
        elif self._is_exponential(node) and len(parts := self._splitter.factors(node)) > 1:
            yield from (Node("power", node.span, (base, constant(power, node.span))) for power, base in parts)
        else:
            yield node

    def _is_exponential(self, node: Node) -> bool:
        return node.is_call("exp") or (node.kind == "power" and not self._splitter.variables(node.args[0]))

    def _of_product(self, factors: list[Node]) -> float | None:
        """Of small tables and either two sums at most, or any function of one long sum. Otherwise None."""
        tables, sums, others = list[Term](), list[_Sum](), list[Node]()
        for factor in factors:
            summands, scope = self._splitter.summands(factor, multiply_out=False), self._tabulator.scope_of(factor)
            if scope in self._calibrated.scopes or (len(summands) == 1 and self._is_small(scope)):
                tables.append(self._tabulator.term(factor))
            else:
                others.append(factor)
                if all(part is None or self._is_small(self._tabulator.scope_of(part)) for _, part in summands):
                    sums.append(self._tabulator.sum_of(factor))
        terms = [*tables, *(term for _, own in sums for term in own)]
        if (calibrated := self._calibrated.holding([term.scope for term in terms])) is None:
            return None
        if not others:
            weights = calibrated.by_cell(tables, np.multiply)
            return _if_finite(calibrated.beliefs.mean_product(weights))
        return self._tilted(tables, others, sums if len(sums) == len(others) else None, calibrated)

    def _tilted(self, tables: list[Term], others: list[Node], sums: list[_Sum] | None, on: Calibrated) -> float | None:
        """Tables that are never negative tilt the distribution. `sums` are the other factors, if all are sums."""
        signed = [table for table in tables if (table.table < 0).any()]
        plain = [table for table in tables if not (table.table < 0).any()]
        sums = sums if sums is not None and len(sums) + len(signed) <= 2 else None
        if signed and sums is None:
            if len(signed) > settings.MOST_SIGNED_FACTORS:
                return None
            halves = (signed[0]._replace(table=np.maximum(sign * signed[0].table, 0)) for sign in (1, -1))
            above, below = (self._tilted([*plain, half, *signed[1:]], others, None, on) for half in halves)
            return None if above is None or below is None else above - below
        if not np.isfinite(weights := on.by_cell(plain, np.multiply)).all():
            return None
        mass, tilted = on.given(weights) if plain else (1.0, on)
        if tilted is None:
            return 0.0
        if sums is not None:
            return _if_finite(mass * _of_sums(sums + [(0.0, [table]) for table in signed], tilted))
        whole = Node("product", others[0].span, tuple(others), operators=("*",) * (len(others) - 1))
        found = self._through_a_sum([whole], tilted)
        return found and mass * found[0].mean(found[1][0])

    def _through_a_sum(self, trees: Sequence[Node], given: Calibrated) -> tuple[Weighted, list[Node]] | None:
        """If these trees depend on the outcome only through one sum of small terms: its law, and the trees on that."""
        sums: list[_Sum] = []

        def on_the_sum(tree: Node) -> Node:
            node = self._splitter.spelt_out(tree)
            if not self._splitter.variables(node):
                return node
            summands = self._splitter.summands(node, multiply_out=False)
            scopes = [self._tabulator.scope_of(part) for _, part in summands if part]
            if not all(map(self._is_small, scopes)):
                return replace(node, args=tuple(map(on_the_sum, node.args)))
            offset = math.fsum([weight for weight, part in summands if part is None])
            sums.append((offset, [self._tabulator.term(part, weight) for weight, part in summands if part]))
            return minus(Node("name", node.span, word=_SUM), -offset)

        rewritten = [on_the_sum(tree) for tree in trees]
        if len({tuple((term.weight, term.part) for term in terms) for _, terms in sums}) != 1:
            return None
        terms = sums[0][1]
        if (calibrated := given.holding([term.scope for term in terms])) is None:
            return None
        if not np.isfinite(by_cell := calibrated.by_cell(terms)).all():
            return None
        if (law := law_of_sum(calibrated.beliefs, calibrated.possible, by_cell)) is None:
            return None
        can_happen = (law.p > 0) | np.isin(law.values, law.values[[0, -1]])
        return _Law(PointScope(self._tabulator.names, Points.grid({_SUM: law.values})), law.p, can_happen), rewritten


def _of_sums(sums: list[_Sum], calibrated: Calibrated) -> float:
    """The mean of one sum, or of the product of two."""
    beliefs: Beliefs = calibrated.beliefs
    scores = [calibrated.by_cell(terms) for _, terms in sums]
    means = [offset + float((beliefs.marginals * own).sum()) for (offset, _), own in zip(sums, scores, strict=True)]
    if len(sums) == 1:
        return means[0]
    return means[0] * means[1] + float((beliefs.joint * beliefs.change(scores[0]) * beliefs.change(scores[1])).sum())


def _negated(condition: Node) -> Node:
    return Node("not", condition.span, (condition,))


def _if_finite(mean: float) -> float | None:
    """A factor may be undefined only where another is 0, which the whole product then has to show."""
    return mean if math.isfinite(mean) else None
