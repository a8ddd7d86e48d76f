"""The dual's Hessian on listed outcomes: Σ w (f − m)(f − m)ᵀ, where m is the mean of f in each outcome's group.

The weights w are dp/dscore. With no sum to meet, m is 0. The Hessian is held as a square root, as a Gram matrix or by
its products with vectors, whichever its size and conditioning call for.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Final

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver.arrays import TINY, Floats
from maxent_cli.solver.features.base import HESSIAN_CHUNK_CELLS, LEAST_VARIANCE_SHARE, MOST_GRAM_COLUMNS
from maxent_cli.solver.newton.conjugate_gradients import Operator
from maxent_cli.solver.newton.curvature import Curvature
from maxent_cli.solver.newton.hessian import GramHessian, Hessian, RootHessian
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.targets import Targets

if TYPE_CHECKING:
    from maxent_cli.backends.enumeration.oracle import OutcomePoint
    from maxent_cli.backends.enumeration.problem import ListedProblem

# The square root is the safest form. It is always taken below this much work; below the second if there are fewer
# outcomes than columns; and below the third if the Gram matrix loses a direction.
_CHEAP_ROOT_WORK: Final = 2e7
_WIDE_ROOT_WORK: Final = 2e8
_AFFORDABLE_ROOT_WORK: Final = 2e10
# Without contexts, the Gram matrix costs about one pass, and a root ten or more.
_CHEAP_ROOT_WORK_IF_JOINT: Final = 2e6
# With up to this many sparse columns a root is no dearer, and a fresh root for each step saves steps.
_FEW_COLUMNS: Final = 5
# A conditional model's Gram matrix is made of dense blocks, which sparse features are worth up to this much work.
_CONDITIONAL_GRAM_WORK: Final = 2e9
# Dense features make each pass of conjugate gradients dearer, so they get a Gram matrix up to this many columns.
_MOST_DENSE_GRAM_COLUMNS: Final = 3000
# With more variance than this along a flat direction, a root would resolve it. Rounding leaves about 1e-30.
_GENTLE_CURVATURE: Final = 1e-25
# A Hessian takes 1e-11 of a column's deviation for noise. With this share of its mean, that covers the mean's rounding.
_MEAN_SHARE: Final = 1e-4


def hessian_for_steps(point: "OutcomePoint", targets: Targets) -> Hessian:
    """The Hessian for Newton's step from a point.

    A step to plain targets need not know the flat directions, and a two-way table's products cost far less than those.
    """
    covariance = ListedCovariance(point.problem, point.state.curvature, targets, point)
    if targets.are_points and point.problem.region.is_simplex and covariance.gram_times:
        return covariance.as_products()
    return hessian_of(point.problem, point.state.curvature, targets, point)


def hessian_of(
    problem: "ListedProblem", weights: Floats, targets: Targets | None = None, point: "OutcomePoint | None" = None
) -> Hessian:
    """The Hessian under these weights, for the problem's targets or others. The `point` they come from saves work."""
    features, targets = problem.features, targets or problem.targets
    covariance = ListedCovariance(problem, weights, targets, point)
    rows = features.size + int(np.count_nonzero(targets.sigma))
    root_cost = rows * features.count * min(rows, features.count)
    is_joint = len(problem.region.shares) == 1
    most_columns = _MOST_DENSE_GRAM_COLUMNS if features.is_dense else MOST_GRAM_COLUMNS
    has_cheap_gram = is_joint and (features.is_dense or features.count > _FEW_COLUMNS)
    cheap = _CHEAP_ROOT_WORK_IF_JOINT if has_cheap_gram else _CHEAP_ROOT_WORK
    if root_cost <= cheap or (rows < features.count and root_cost <= _WIDE_ROOT_WORK):
        return covariance.as_root()
    if not is_joint and (root := covariance.curvature.root()) is not None:
        return RootHessian(root, features.squares(weights), targets, float(weights.sum()), covariance.deviations)
    if features.count > most_columns or not (is_joint or root_cost <= _CONDITIONAL_GRAM_WORK or features.is_dense):
        return covariance.as_products()
    gram = covariance.as_gram()
    return covariance.as_root() if root_cost <= _AFFORDABLE_ROOT_WORK and covariance.is_unresolved_in(gram) else gram


@frozen
class ListedCovariance:
    """The features' covariance under some weights, in each of the forms that a `Hessian` can take."""

    problem: "ListedProblem"
    weights: Floats
    targets: Targets
    point: "OutcomePoint | None"

    @cached_property
    def _shares(self) -> Floats:
        region = self.problem.region
        return self.weights / region.each(np.maximum(region.sums(self.weights), TINY)) * region.has_sums

    @cached_property
    def curvature(self) -> Curvature:
        return self.problem.features.curvature(self.weights, self._shares, ~self.targets.hard)

    @property
    def _means(self) -> Floats:
        if not self.problem.region.has_sums:
            return np.zeros(self.problem.features.count)
        if self.point and self.weights is self.point.state.p:
            return self.point.means
        return self.problem.features.moments(self.weights) / (self.weights.sum() or 1)

    @property
    def deviations(self) -> Callable[[], Floats]:
        """Σ w |f − mean| on demand. It is apart from this object, or a Hessian would keep its point's scores alive."""
        features, weights = self.problem.features, self.weights
        means = self.point.means * self.problem.region.has_sums if self.point else np.zeros(features.count)
        return lambda: features.deviations(weights, means) + _MEAN_SHARE * np.abs(means)

    @cached_property
    def gram_times(self) -> Operator | None:
        """The product with the Gram matrix, if the features have a way to it that takes no pass."""
        return self.problem.features.gram_times(self.weights) if len(self.problem.region.shares) == 1 else None

    def as_root(self) -> RootHessian:
        count = self.problem.features.count
        root, squares = np.empty((0, count)), np.zeros(count)
        for block, block_squares in self._centred_blocks():
            root = np.vstack([root, block]) if len(root) else block
            root = np.asarray(np.linalg.qr(root, mode="r")) if len(root) > 4 * count > 0 else root
            squares += block_squares
        return RootHessian(root, squares, self.targets, float(self.weights.sum()), self.deviations)

    def as_gram(self) -> GramHessian:
        features, weights = self.problem.features, self.weights
        if len(self.problem.region.shares) == 1:
            low_rank, mass = self.problem.low_rank if self.point else None, weights.sum() or 1
            gram = (low_rank or features).gram(weights)
            means = low_rank.moments(weights) / mass if low_rank else self._means
            covariance, squares = gram - np.outer(means, means * mass), np.diag(gram)
        else:
            covariance, squares = np.zeros((features.count, features.count)), np.zeros(features.count)
            for block, block_squares in self._centred_blocks():
                covariance += block.T @ block
                squares += block_squares
        return GramHessian(covariance, np.maximum(squares, 0), self.targets, float(weights.sum()), self.deviations)

    def as_products(self) -> ProductHessian:
        features, region, weights, shares = self.problem.features, self.problem.region, self.weights, self._shares

        if gram_times := self.gram_times:
            means, mass = self._means, weights.sum()
            sums = features.squares(weights)
            return ProductHessian(
                lambda vector: gram_times(vector) - means * (mass * means @ vector), sums, self.targets, self.curvature
            )

        def times(vector: Floats) -> Floats:
            change = features.scores(vector)
            change -= region.each(region.sums(change * shares))
            change *= weights
            return features.moments(change)

        squares = features.squares(weights * np.maximum(1 - shares, LEAST_VARIANCE_SHARE))
        return ProductHessian(times, squares, self.targets, self.curvature)

    def is_unresolved_in(self, gram: GramHessian) -> bool:
        """Whether a direction that looks flat there is only very gently curved. Slack intervals have no say."""
        free = self.targets.active(self.point.multipliers if self.point else np.ones(len(gram.scale)))
        probe = np.random.default_rng(0).standard_normal(len(gram.scale)) / gram.scale
        flat = gram.unresolved_part(free, probe)
        if not flat.any():
            return False
        change = self.problem.region.centred(self.problem.features.scores(flat), self.weights)
        return bool(self.weights @ change**2 > _GENTLE_CURVATURE)

    def _centred_blocks(self) -> Iterator[tuple[Floats, Floats]]:
        """Blocks of √w (f − the group's mean of f), each with its Σ w f²."""
        features, region, weights = self.problem.features, self.problem.region, self.weights
        step = max(HESSIAN_CHUNK_CELLS // max(features.count, 1), 4 * features.count)
        is_joint = len(region.shares) == 1
        mean = self._means if is_joint else None
        step = step if is_joint else max(1, step // region.width) * region.width
        for start in range(0, features.size, step):
            own = weights[start : start + step]
            rows = features.rows(np.arange(start, start + len(own)))
            if mean is None:
                grouped, shares = rows.reshape(-1, region.width, features.count), own.reshape(-1, region.width)
                shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), TINY)
                centred = (grouped - np.einsum("gw,gwk->gk", shares, grouped)[:, None]).reshape(rows.shape)
            else:
                centred = rows - mean
            root_weights = np.sqrt(own)[:, None]
            yield centred * root_weights, np.square(rows * root_weights).sum(axis=0)
