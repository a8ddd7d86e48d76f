"""Gradients on a junction tree. A mean's derivatives in the targets are H⁻¹ Cov(f, h), and Cov(f, h) is one pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Optimum
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.measure import terms_by_cell
from maxent_cli.backends.elimination.problem import TreeProblem
from maxent_cli.backends.factors.terms import Term, TooWide
from maxent_cli.backends.sensitivity import Gradient, HessianSensitivity
from maxent_cli.language.tree import Node, guarded, minus
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.questions import JointEntropy, Mean, Question
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.products import ProductHessian


class TreeSensitivity(HessianSensitivity):
    def __init__(
        self, problem: TreeProblem, beliefs: Beliefs, measure: Measure, fit: Optimum, tilts: Sequence[Node]
    ) -> None:
        self._problem, self._beliefs, self._measure = problem, beliefs, measure
        self._tabulator, targets, zeros = problem.graph.tabulator, problem.targets, np.zeros(len(fit.multipliers))
        active = ~targets.is_interval | (fit.multipliers != 0) | fit.infinite
        hessian = replace(problem, is_careful=True).hessian(beliefs, replace(targets, low=zeros, high=zeros))
        is_iterative = isinstance(hessian, ProductHessian)
        dependent = fit.dependent | fit.infinite if is_iterative else hessian.dependent(active)
        super().__init__(hessian, active, dependent, fit.infinite)
        # Each λ's error would take a run of conjugate gradients to itself.
        self.determined = self.determined & (not is_iterative)
        self._tilts = [self._tabulator.sum_of(tree)[1] for tree in tilts]

    def of_question(self, question: Question) -> Gradient | None:
        try:
            terms = self._terms_of(question)
        except TooWide:
            return None
        return None if terms is None else self._of(terms, np.zeros(len(self._beliefs.scores)))

    def _terms_of(self, question: Question) -> list[Term] | None:
        """They sum to its derivative with respect to an outcome's p."""
        tabulator = self._tabulator
        if isinstance(question, Mean):
            if (condition := question.condition) is None:
                return tabulator.sum_of(question.tree)[1]
            centred, chance = minus(question.tree, question.value(self._measure)), self._measure.mean(condition)
            terms = tabulator.sum_of(guarded(centred, condition))[1]
            return [term._replace(weight=term.weight / chance) for term in terms]
        if not isinstance(question, JointEntropy):
            return None
        grid = tabulator.grid(scope := tabulator.scope_of(*question.trees), *question.trees)
        if (wider := self._beliefs.holding([scope])) is None:
            return None
        slopes = question.slopes(Weighted(grid, wider.marginals[wider.tree.scopes.cells(scope)]))
        return [Term(1.0, scope, slopes, question.trees[0])]

    def of_figure(self, name: str) -> Gradient | None:
        scores = self._beliefs.scores
        slopes = {"entropy": -scores, "kl": scores - self._problem.graph.log_prior}.get(name)
        return None if slopes is None else self._of([], slopes)

    def _of_targets(self, coefficients: Floats) -> Gradient:
        wider = self._beliefs.holding([term.scope for tilt in self._tilts for term in tilt])
        assert wider is not None  # the tilts are parts of the features
        return self._gradient(wider, np.zeros(wider.tree.scopes.cell_count), coefficients)

    def _of(self, terms: list[Term], by_cell: Floats) -> Gradient | None:
        """Of a number whose derivative with respect to an outcome's p is the sum of both."""
        wanted = [term.scope for own in (terms, *self._tilts) for term in own]
        if (wider := self._beliefs.holding(wanted)) is None:
            return None
        slopes = terms_by_cell(wider, terms) + np.pad(by_cell, (0, wider.tree.scopes.cell_count - len(by_cell)))
        covariances = self._problem.graph.columns.rough_means(wider.covariances(slopes)[: len(by_cell)])
        return self._gradient(wider, slopes, self._solve(covariances))

    def _gradient(self, wider: Beliefs, slopes: Floats, coefficients: Floats) -> Gradient:
        if not self._tilts:
            return Gradient(coefficients, np.zeros(0))
        scores = self._problem.graph.columns.scores(coefficients)
        unexplained = wider.covariances(slopes - np.pad(scores, (0, len(slopes) - len(scores))))
        return Gradient(coefficients, np.array([terms_by_cell(wider, tilt) @ unexplained for tilt in self._tilts]))
