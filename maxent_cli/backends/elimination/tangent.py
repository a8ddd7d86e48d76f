"""The `Tangent` on a junction tree, where a covariance with all the features takes one pass of messages."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.measure import terms_by_cell
from maxent_cli.backends.elimination.problem import TreeProblem
from maxent_cli.backends.factors.scopes import TableScope
from maxent_cli.backends.factors.terms import Term, TooWide
from maxent_cli.backends.sensitivity import NeedsRefits, Tangent, as_points
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.questions import JointEntropy, Mean, Question
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.hessian import Hessian


class TreeFunction(NamedTuple):
    """A function of the outcomes: the sum of some terms, and of a value for each cell of the tree's own tables."""

    terms: Sequence[Term] = ()
    by_cell: Floats = np.zeros(0)


class TreeTangent(Tangent[TreeFunction]):
    """The covariances of a tree's answer, from which its standard errors follow."""

    def __init__(self, problem: TreeProblem, beliefs: Beliefs, measure: Measure) -> None:
        self._problem, self._beliefs, self._measure = problem, beliefs, measure
        self._tabulator, self.size = problem.graph.tabulator, problem.tree.work

    def hessian(self) -> Hessian:
        return replace(self._problem, is_careful=True).hessian(self._beliefs, as_points(self._problem.targets))

    def slopes(self, question: Question | str) -> TreeFunction:
        scores = self._beliefs.scores
        if isinstance(question, Mean):
            return self.feature(question.slope_tree(self._measure))
        if isinstance(question, JointEntropy):
            with suppress(TooWide):
                grid = self._tabulator.grid(scope := self._tabulator.scope_of(*question.trees), *question.trees)
                wider = self._holding([scope])
                slopes = question.slopes(Weighted(grid, wider.marginals[wider.tree.scopes.cells(scope)]))
                return TreeFunction([Term(1.0, scope, slopes, question.trees[0])])
        if question in ("entropy", "kl"):
            return TreeFunction(by_cell=-scores if question == "entropy" else scores - self._problem.graph.log_prior)
        raise NeedsRefits

    def feature(self, tree: Node) -> TreeFunction:
        with suppress(TooWide):
            return TreeFunction(self._tabulator.sum_of(tree)[1])
        raise NeedsRefits

    def _holding(self, scopes: Sequence[TableScope]) -> Beliefs:
        if (wider := self._beliefs.holding(scopes)) is None:
            raise NeedsRefits
        return wider

    def covariances(self, function: TreeFunction, others: Sequence[TreeFunction]) -> Floats:
        wider = self._holding([term.scope for each in (function, *others) for term in each.terms])
        by_cell = terms_by_cell(wider, function.terms)
        by_cell[: len(function.by_cell)] += function.by_cell
        with_cells = wider.covariances(by_cell)
        with_features = self._problem.graph.columns.rough_means(with_cells[: len(self._beliefs.scores)])
        return np.append(with_features, [terms_by_cell(wider, other.terms) @ with_cells for other in others])
