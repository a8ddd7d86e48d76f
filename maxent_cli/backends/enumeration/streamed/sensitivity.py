"""Gradients on a stream: the same regression on the features as in memory, from sums that passes find."""

from collections.abc import Sequence

import numpy as np

from maxent_cli.backends.enumeration.streamed.answer import StreamedAnswer
from maxent_cli.backends.enumeration.streamed.formula import Fitted
from maxent_cli.backends.sensitivity import Gradient, HessianSensitivity
from maxent_cli.language.tree import Node, constant, times
from maxent_cli.model.evaluation import questions
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weighting, closed
from maxent_cli.model.stream.influences import Influences, WeightedTree
from maxent_cli.model.stream.passes import Reduction
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.hessian import GramHessian
from maxent_cli.solver.targets import Targets


@frozen
class _Products(Reduction[Floats]):
    """Σ curvature × tree × each feature, the last being 1. Without a tree, a row for each feature in its place."""

    fitted: Fitted
    tree: Node | None

    @property
    def trees(self) -> Sequence[Node | None]:
        return *self.fitted.trees, self.tree

    @property
    def width(self) -> int:
        return 2 * len(self.fitted.form.keys)

    weigher = Weighting()

    def of(self, block: RowBlock, _: Weighed) -> Floats | None:
        if (found := self.fitted.weights(block)) is None or (counted := self.fitted.on(block)) is None:
            return None
        features = block.once((self.fitted, _Products), lambda: self.fitted.form.columns.features(counted.scope))
        weights = found.p * (found.p == found.free) * (counted.values(self.tree) if self.tree else 1)
        sums = np.append(features.moments(weights), weights.sum())
        return sums if self.tree else np.vstack([np.column_stack([features.gram(weights), sums[:-1]]), sums])


@frozen
class _FeatureTerms:
    """p × each feature, the last being 1."""

    fitted: Fitted

    @property
    def count(self) -> int:
        return len(self.fitted.multipliers) + 1

    @property
    def trees(self) -> Sequence[Node | None]:
        return self.fitted.trees

    def fill(self, block: RowBlock, out: Floats) -> None:
        if found := self.fitted.weights(block):
            rows, features = found.counted.rows, self.fitted.form.columns.features(found.counted.scope)
            out[:-1, rows], out[-1, rows] = features.rows(np.arange(len(rows))).T * found.p, found.p


class StreamSensitivity(HessianSensitivity):
    """A gradient's `log_prior` already holds the deviations, since there is no room for a number a row."""

    def __init__(self, answer: StreamedAnswer, influences: Influences, tilts: Sequence[Node]) -> None:
        self._answer, self._fitted, self._influences, fit = answer, answer.fitted, influences, answer.fit
        low, high, sigma = answer.model.constraints.ends
        gram = answer.support.stream.ask(_Products(self._fitted, None))
        gram = gram if isinstance(gram, np.ndarray) else np.eye(len(low) + 1)
        self._mass = float(gram[-1, -1]) or 1.0
        self._means = gram[-1, :-1] / self._mass
        covariance, none = gram[:-1, :-1] - self._mass * np.outer(self._means, self._means), np.zeros(len(low))
        hessian = GramHessian(covariance, np.diag(gram)[:-1], Targets(none, none, sigma, none), self._mass)
        active = (low == high) | (fit.multipliers != 0) | fit.infinite
        super().__init__(hessian, active, hessian.dependent(active), fit.infinite)
        self._tilts = [closed(tree, answer.model.names) for tree in tilts]

    def _products(self, tree: Node) -> Floats:
        found = self._answer.support.stream.ask(_Products(self._fitted, tree))
        return found if isinstance(found, np.ndarray) else np.zeros(len(self._means) + 1)

    def of_question(self, question: questions.Question) -> Gradient | None:
        if not isinstance(question, questions.Mean):
            return None
        slopes = closed(question.slope_tree(self._answer.measure), self._answer.model.names)
        sums = self._products(slopes)
        return self._gradient(slopes, self._solve(sums[:-1] - sums[-1] * self._means), float(sums[-1]) / self._mass)

    def _of_targets(self, coefficients: Floats) -> Gradient:
        return self._gradient(None, coefficients, 0.0)

    def _gradient(self, slopes: Node | None, coefficients: Floats, mean: float) -> Gradient:
        """The residual is the slope, less `explained` · the features."""
        answer, fitted, influences = self._answer, self._fitted, self._influences
        explained = np.append(coefficients, mean - coefficients @ self._means)
        tilts = [
            (self._products(times(tilt, slopes))[-1] if slopes else 0.0) - explained @ self._products(tilt)
            for tilt in self._tilts
        ]
        deviations = -explained @ influences.of(_FeatureTerms(fitted))
        if slopes:
            deviations = deviations + influences.of(WeightedTree(fitted, 0.0, slopes))[0]
        if (limits := fitted.form.limits) and not answer.model.has_absolute_ratios:
            one = constant(1, next(filter(None, (limits.least, limits.greatest))).span)
            # The caps follow the prior's sum. The slopes have a mean of 0.
            total = -explained @ np.append(answer.totals.moments, 1.0)
            deviations = (
                deviations - total * influences.of(WeightedTree(fitted.form.prior, fitted.form.log_unit, one))[0]
            )
        return Gradient(coefficients, np.array(tilts), deviations)
