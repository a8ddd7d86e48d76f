"""The mean of any expression under a distribution on a junction tree.

The expression is split into summands. One that lies in a table is read off the marginals. Any other is split into
factors: the small ones become a product of weights by cell, and the rest, if there are any, must be one of these:

- a sum of small terms, or two, whose means and covariance are a pass each;
- a disjunction of small events;
- any function of one long sum, whose whole law `laws.py` finds.

A table that the tree lacks is added to it, which makes a new tree. What is too wide for that needs the outcomes listed.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.laws import law_of_sum
from maxent_cli.backends.factors.outcomes import BLOCK
from maxent_cli.backends.factors.scopes import TableScope
from maxent_cli.backends.factors.terms import MOST_CELLS, Tabulator, Term, TermSum, TooWide
from maxent_cli.language.labels import Column
from maxent_cli.language.tree import CONDITIONS, Node, constant, guarded, minus, unwrapped
from maxent_cli.language.uses import uses
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.points import Points, PointScope
from maxent_cli.model.evaluation.splitting import disjuncts, events, negated
from maxent_cli.model.support.large_grid import MAX_OUTCOMES
from maxent_cli.solver.arrays import TINY, UNDERFLOWING, Floats, Mask

# A term with no more cells than this is *small*, and is tabulated whole.
_SMALL_TERM = 4096
# Past this many terms across cliques, one new tree that holds them all is cheaper than a pass for each.
_FEW_PASSES = 12
# Stands for a long sum. No variable can have this name.
_SUM = "`sum`"

# Points with probabilities, and trees that have there the joint distribution which some others have on the tree.
_Law = tuple[Weighted, Sequence[Node]]


class TreeMeasure(Measure):
    """The distribution that some beliefs hold."""

    def __init__(self, tabulator: Tabulator, beliefs: Beliefs) -> None:
        self._tabulator, self._splitter, self._beliefs = tabulator, tabulator.splitter, beliefs

    @cached_property
    def _listed(self) -> Weighted | None:
        """Every outcome with its probability, if they can be listed."""
        sizes = self._tabulator.sizes
        if not self._tabulator.fits(tuple(range(len(sizes))), MAX_OUTCOMES):
            return None
        space, strides = self._tabulator.support.listed().space, np.cumprod([1, *sizes[:0:-1]])[::-1, None]
        numbers = np.arange(space.size) if space.rows is None else space.rows
        blocks = np.array_split(numbers, 1 + len(numbers) * len(sizes) // BLOCK)
        log_p = [self._beliefs.log_p(block // strides % np.array(sizes)[:, None]) for block in blocks]
        return Weighted(space.scope, np.exp(np.concatenate(log_p)))

    def mean(self, tree: Node) -> float:
        offset, parts = self._splitter.summands(tree, multiply_out=False)
        scopes, beliefs = [self._tabulator.scope_of(part) for _, part in parts], self._beliefs
        across = [scope for scope in scopes if scope not in beliefs.tree.scopes and self._is_small(scope)]
        if len(across) > _FEW_PASSES:
            beliefs = beliefs.holding(across) or beliefs
        means = (
            weight * (self._within(part, scope, beliefs) if scope in beliefs.tree.scopes else self._across(part))
            for (weight, part), scope in zip(parts, scopes, strict=True)
        )
        return math.fsum([offset, *means])

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        """A condition that is too rare for a float tilts the beliefs, which work in logarithms."""
        if condition is None:
            return self.mean(tree)
        if (chance := self.mean(condition)) > UNDERFLOWING:
            return self.mean(guarded(tree, condition)) / chance
        with suppress(TooWide):
            terms = [*map(self._tabulator.term, events(condition))]
            wider = self._holding(terms)
            if given := wider and wider.tilted(terms_by_cell(wider, terms, np.multiply)):
                return TreeMeasure(self._tabulator, given).mean(tree)
        return super().mean_given(tree, condition)

    def quantile(self, tree: Node, level: float) -> float:
        law, [tree] = self._law_of(tree)
        return law.quantile(tree, level)

    def entropy(self, trees: Sequence[Node], domains: Mapping[str, Column]) -> float:
        law, trees = self._law_of(*trees)
        return law.entropy(trees, domains)

    def effective_size(self, condition: Node) -> float:
        return self._listed.effective_size(condition) if self._listed else super().effective_size(condition)

    def _is_small(self, scope: TableScope) -> bool:
        return self._tabulator.fits(scope, _SMALL_TERM)

    def _are_small(self, parts: Iterable[Node]) -> bool:
        return all(self._is_small(self._tabulator.scope_of(part)) for part in parts)

    def _holding(self, terms: Iterable[Term]) -> Beliefs | None:
        return self._beliefs.holding([term.scope for term in terms])

    def _small_sum(self, tree: Node) -> TermSum | None:
        """The tree as a sum of small terms, if it is one."""
        offset, parts = self._splitter.summands(tree, multiply_out=False)
        if not self._are_small(part for _, part in parts):
            return None
        return TermSum(offset, [self._tabulator.term(part, weight) for weight, part in parts])

    def _law_of(self, *trees: Node) -> _Law:
        """The trees' joint law: through a long sum, or a table of all their variables, or else all the outcomes."""
        scope = self._tabulator.scope_of(*trees)
        if not self._is_small(scope) and (law := self._through_a_sum(trees, [])):
            return law
        if self._tabulator.fits(scope, MOST_CELLS) and (beliefs := self._beliefs.holding([scope])):
            return self._marginal(scope, beliefs, *trees), trees
        if self._listed is None:
            raise TooWide(trees[0], len(scope), "undefined")
        return self._listed, trees

    def _marginal(self, scope: TableScope, beliefs: Beliefs, *trees: Node) -> Weighted:
        cells = beliefs.tree.scopes.cells(scope)
        return _weighted(self._tabulator.grid(scope, *trees), beliefs.marginals[cells], beliefs.tree.possible[cells])

    def _within(self, part: Node, scope: TableScope, beliefs: Beliefs) -> float:
        """The mean of a part whose table the tree has. One that is undefined somewhere is judged cell by cell."""
        mean = float(beliefs.marginals[beliefs.tree.scopes.cells(scope)] @ self._tabulator.term(part).table)
        return mean if math.isfinite(mean) else self._marginal(scope, beliefs, part).mean(part)

    def _across(self, part: Node) -> float:
        """The mean of a part that spans several cliques."""
        node = unwrapped(part)
        if node.kind in CONDITIONS:
            # A disjunction of small events and wide ones is 1 where a small one holds, and elsewhere the wide ones'.
            small, wide = list[Node](), list[Node]()
            for event in disjuncts(node):
                (small if self._are_small([event]) else wide).append(event)
            if small and wide:
                either, other = (Node("or", node.span, tuple(own)) for own in (small, wide))
                node = Node("if", node.span, (constant(1, node.span), either, other))
        if node.kind == "if" and node.args[2] != constant(0, node.span):
            chosen, holds, other = node.args
            return self.mean(guarded(chosen, holds)) + self.mean(guarded(other, negated(holds)))
        # A factor may be undefined only where another is 0, which the whole product then has to show.
        if math.isfinite(mean := self._of_product(node)):
            return mean
        law, [tree] = self._law_of(node)
        return law.mean(tree)

    def _factors(self, node: Node) -> Iterator[Node]:
        """Parts whose product is the node. A square gives its base twice."""
        for power, base in self._splitter.factors(node, few_cells=0):
            yield from (
                [base] * int(power)
                if power in (1, 2)
                else [Node("power", node.span, (base, constant(power, node.span)))]
            )

    def _of_product(self, node: Node) -> float:
        """The mean of a product, or NaN if its factors are of no kind that a few passes can take."""
        tables, others = list[Term](), list[Node]()
        for factor in self._factors(node):
            scope = self._tabulator.scope_of(factor)
            is_single = self._is_small(scope) and len(self._splitter.summands(factor, multiply_out=False)[1]) < 2
            if is_single or scope in self._beliefs.tree.scopes:
                tables.append(self._tabulator.term(factor))
            else:
                others.append(factor)
        if not others:
            beliefs = self._holding(tables)
            return beliefs.mean_product(terms_by_cell(beliefs, tables, np.multiply)) if beliefs else math.nan
        # Tables that are never negative can tilt the distribution. The rest count as sums of one term.
        weights = [table for table in tables if not (table.table < 0).any()]
        sums = [*map(self._small_sum, others), *(TermSum(0, [table]) for table in tables if (table.table < 0).any())]
        if all(sums) and len(sums) <= 2:
            return self._tilted(weights, [*filter(None, sums)], _of_sums)
        if len(sums) == 1 and (alternatives := self._alternatives(others[0])):
            return self._tilted(weights, [TermSum(0, alternatives)], _of_disjunction)
        product = Node("product", others[0].span, tuple(others), operators=("*",) * (len(others) - 1))
        if (law := self._through_a_sum([product], tables)) is None:
            return math.nan
        points, [product] = law
        return float(points.p @ Weighted(points.scope, np.abs(points.p)).values(product))

    def _alternatives(self, factor: Node) -> list[Term] | None:
        """If the factor is 1 where any of some small events holds, and otherwise 0: those events."""
        if factor.kind != "if" or factor != guarded(constant(1, factor.span), factor.args[1]):
            return None
        alternatives = disjuncts(factor.args[1])
        return [*map(self._tabulator.term, alternatives)] if self._are_small(alternatives) else None

    def _tilted(
        self, weights: list[Term], sums: list[TermSum], mean_of: Callable[[Beliefs, list[TermSum]], float]
    ) -> float:
        """E[w g] = E[w] × the mean of g under the beliefs that w tilts. w is a product, and g is made of the sums."""
        if (beliefs := self._holding([*weights, *(term for own in sums for term in own.terms)])) is None:
            return math.nan
        if not weights:
            return mean_of(beliefs, sums)
        if not math.isfinite(mass := beliefs.mean_product(by_cell := terms_by_cell(beliefs, weights, np.multiply))):
            return math.nan
        return mass * mean_of(tilted, sums) if (tilted := beliefs.tilted(by_cell)) else 0.0

    def _through_a_sum(self, trees: Sequence[Node], weights: list[Term]) -> _Law | None:
        """If these trees depend on the outcome only through one sum of small terms: its law, and the trees on that.

        Each outcome counts with the product of the weights.
        """
        sums: dict[Hashable, list[Term]] = {}

        def on_the_sum(tree: Node) -> Node:
            node = unwrapped(tree)
            if not uses(node).columns:
                return node
            if (found := self._small_sum(node)) is None:
                return node.with_args(map(on_the_sum, node.args))
            sums[tuple((term.weight, term.part) for term in found.terms)] = found.terms
            return minus(Node("name", node.span, word=_SUM), -found.constant)

        trees = [*map(on_the_sum, trees)]
        terms, *others = sums.values()
        if others or (beliefs := self._holding([*terms, *weights])) is None:
            return None
        by_cell = terms_by_cell(beliefs, terms)
        law = np.isfinite(by_cell).all() and law_of_sum(beliefs, by_cell, terms_by_cell(beliefs, weights, np.multiply))
        if not law:
            return None
        values, p = law
        scope = PointScope(Points.grid({_SUM: values}))
        return _weighted(scope, p, (p > 0) | np.isin(values, values[[0, -1]])), trees


def _weighted(scope: PointScope, p: Floats, can_happen: Mask) -> Weighted:
    """Points that know which of them can happen, even if those are too rare for a float, for the ends of a quantile."""
    return Weighted(scope, p, lambda: np.log(np.maximum(p, TINY) * can_happen))


def terms_by_cell(beliefs: Beliefs, terms: Iterable[Term], combine: np.ufunc = np.add) -> Floats:
    """The sum or the product of the terms in each table, with 0 at the cells that no outcome has."""
    values = np.full(len(beliefs.scores), float(combine.identity))
    for term in terms:
        own = values[beliefs.tree.scopes.cells(term.scope)]
        combine(own, term.weight * term.table, out=own)
    return np.where(beliefs.tree.possible, values, 0.0)


def _of_sums(beliefs: Beliefs, sums: list[TermSum]) -> float:
    """The mean of one sum, or of the product of two: E[a] E[b] + Cov[a, b]."""
    scores = [terms_by_cell(beliefs, own.terms) for own in sums]
    mean = math.prod(own.constant + (beliefs.marginals * each).sum() for own, each in zip(sums, scores, strict=True))
    return float(mean + ((math.prod(map(beliefs.change, scores)) * beliefs.joint).sum() if sums[1:] else 0))


def _of_disjunction(beliefs: Beliefs, events: list[TermSum]) -> float:
    """The probability that a sum of events is above 0."""
    return beliefs.chance_of_any(np.sign(terms_by_cell(beliefs, events[0].terms)))
