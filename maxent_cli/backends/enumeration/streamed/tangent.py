"""The `Tangent` on a stream, where a function of the rows is an expression, and each covariance takes a pass."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.streamed.answer import StreamedAnswer
from maxent_cli.backends.enumeration.streamed.formula import RowFormula
from maxent_cli.backends.sensitivity import NeedsRefits, Tangent
from maxent_cli.language.tree import Node, times
from maxent_cli.model.evaluation.questions import Mean, Question
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weighting
from maxent_cli.model.stream.influences import Influences, WeightedTree
from maxent_cli.model.stream.passes import Reduction
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.hessian import GramHessian, Hessian
from maxent_cli.solver.targets import Targets


@frozen
class _Products(Reduction[Floats]):
    """Σ curvature × tree × each feature, the last being 1. Without a tree, a row for each feature in its place."""

    fitted: RowFormula
    tree: Node | None

    @property
    def trees(self) -> Sequence[Node | None]:
        return *self.fitted.trees, self.tree

    @property
    def width(self) -> int:
        return 2 * len(self.fitted.keys)

    weigher = Weighting()

    def of(self, block: RowBlock, _: Weighed) -> Floats | None:
        if (found := self.fitted.weights(block)) is None or (counted := self.fitted.on(block)) is None:
            return None
        features = block.once((self.fitted, _Products), lambda: self.fitted.features(counted.scope))
        weights = found.p * (found.p == found.unclipped) * (counted.values(self.tree) if self.tree else 1)
        sums = np.append(features.moments(weights), weights.sum())
        return sums if self.tree else np.vstack([np.column_stack([features.gram(weights), sums[:-1]]), sums])


@frozen
class _FeatureTerms:
    """p × each feature, the last being 1."""

    fitted: RowFormula

    @property
    def count(self) -> int:
        return len(self.fitted.centres) + 1

    @property
    def trees(self) -> Sequence[Node | None]:
        return self.fitted.trees

    def fill(self, block: RowBlock, out: Floats) -> None:
        if found := self.fitted.weights(block):
            rows, features = found.counted.rows, self.fitted.features(found.counted.scope)
            out[:-1, rows], out[-1, rows] = features.rows(np.arange(len(rows))).T * found.p, found.p


class StreamedTangent(Tangent[Node]):
    """The covariances of a streamed answer.

    Its `influence` is already a vector of deviations, since there is no room for a number a row.
    """

    def __init__(self, answer: StreamedAnswer, influences: Influences) -> None:
        self._answer, self._fitted, self._influences = answer, answer.rows, influences
        self._stream, self.size = answer.support.stream, answer.support.stream.size

    def announce(self, mean: Mean) -> None:
        """Has the next passes find all that this mean's gradient needs."""
        slopes = self.slopes(mean)
        self._stream.announce(_Products(self._fitted, None), _Products(self._fitted, slopes))
        self._influences.announce(_FeatureTerms(self._fitted), WeightedTree(self._fitted, 0.0, slopes))

    def _products(self, tree: Node | None) -> Floats:
        products = self._stream.ask(_Products(self._fitted, tree))
        assert products is not None  # some row has a weight
        return products

    @cached_property
    def _mass(self) -> float:
        """The sum of the curvature, or 1 if caps hold every row."""
        return float(self._products(None)[-1, -1]) or 1.0

    @cached_property
    def _means(self) -> Floats:
        return self._products(None)[-1, :-1] / self._mass

    def hessian(self) -> Hessian:
        gram, (_, _, sigma) = self._products(None)[:-1, :-1], self._answer.model.constraints.ends
        covariance = gram - self._mass * np.outer(self._means, self._means)
        return GramHessian(covariance, np.diag(gram), Targets(0 * sigma, 0 * sigma, sigma, 0 * sigma), self._mass)

    def slopes(self, question: Question | str) -> Node:
        if not isinstance(question, Mean):
            raise NeedsRefits
        return question.slope_tree(self._answer.measure)

    def feature(self, tree: Node) -> Node:
        return tree

    def covariances(self, function: Node, others: Sequence[Node]) -> Floats:
        self._stream.announce(
            *(_Products(self._fitted, tree) for other in others for tree in (other, times(other, function)))
        )
        sums = self._products(function)
        with_others = [self._products(times(other, function))[-1] - sums[-1] * self._mean(other) for other in others]
        return np.append(sums[:-1] - sums[-1] * self._means, with_others)

    def _mean(self, function: Node) -> float:
        return float(self._products(function)[-1]) / self._mass

    def influence(self, slopes: Node | None, coefficients: Floats) -> Floats:
        answer, fitted, influences = self._answer, self._fitted, self._influences
        # The residual is the slope, less `explained` · the features and 1.
        explained = np.append(coefficients, (self._mean(slopes) if slopes else 0.0) - coefficients @ self._means)
        deviations = -explained @ influences.of(_FeatureTerms(fitted))
        if slopes:
            deviations += influences.of(WeightedTree(fitted, 0.0, slopes))[0]
        if fitted.formula.limits and not answer.model.has_absolute_ratios:
            # The caps follow the prior's sum. The slopes have a mean of 0.
            of_prior_sum = influences.of(WeightedTree(fitted.prior, -fitted.formula.log_unit, None))[0]
            deviations += explained @ np.append(answer.totals.moments, 1.0) * of_prior_sum
        return np.asarray(deviations)
