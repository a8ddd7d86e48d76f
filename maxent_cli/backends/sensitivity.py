"""How an answer responds to small changes in its problem, with its caps and intervals held as they are active.

Let h be a number's derivative with respect to each outcome's p, and Cov the covariance with dp/dscore as its weights.
By the implicit function theorem, the coefficients β = (Cov(f, f) + σ²)⁻¹ Cov(f, h) of the regression of h on the active
features f are the number's derivatives with respect to their targets. Any other change, such as one in the prior,
counts only through the residual h − β·f. For calibration this is Deville's linearisation (1999).

A back end supplies the covariances, as a `Tangent`. `Sensitivity` does the rest, in one way for all.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.questions import Question
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.newton.hessian import Hessian
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.targets import Targets

# A function of the outcomes, in a back end's own form.
H = TypeVar("H")

# For conjugate gradients, where the Hessian is too large to form.
_ACCURACY = 1e-9
# The flat part of a random direction has entries of about 1 in the dependent columns, and only rounding in the others.
_FLAT_ENTRY = 1e-6


class NeedsRefits(Exception):
    """The Hessian does not give this derivative, so it must come from solving the problem again."""


class GroupSlopes(NamedTuple):
    """A derivative h that is constant outside one group of a table's rows, in terms that cost only those rows."""

    # With each of the k features.
    covariances: Floats
    # Its influence before any regression is `own` at `rows`, plus these amounts of `Tangent.common_influences`.
    rows: Indices
    own: Floats
    amounts: Floats


class Tangent(ABC, Generic[H]):
    """What a back end knows of the distribution close to its answer. Any method may raise `NeedsRefits`."""

    # About what one product with the Hessian costs, in outcomes.
    size: float

    @abstractmethod
    def hessian(self) -> Hessian:
        """The dual's, for targets that are taken `as_points`."""

    @abstractmethod
    def slopes(self, question: Question | str) -> H:
        """The derivative h of a question, or of a figure such as "kl", with respect to each outcome's p."""

    @abstractmethod
    def feature(self, tree: Node) -> H:
        """An expression, as λ would multiply it."""

    @abstractmethod
    def covariances(self, function: H, others: Sequence[H]) -> Floats:
        """A function's covariance with each of the k features, and then with each of the others."""

    def influence(self, slopes: H | None, coefficients: Floats) -> Floats | None:
        """With the targets held, the derivatives with respect to the log of each row's prior or each context's share.

        None if the outcomes are neither. The number has these `slopes`, if it depends on p, and these coefficients β.
        """
        return None

    def group_slopes(self, question: Question | str) -> GroupSlopes | None:
        """The slopes of a question, if it is a mean over a small group of rows."""
        return None

    def common_influences(self) -> Sequence[Floats]:
        """The influences at every row that all `GroupSlopes` are made with."""
        return ()


def as_points(targets: Targets) -> Targets:
    """The targets with no intervals, since a sensitivity picks the active columns for itself."""
    return replace(targets, low=0 * targets.sigma, high=0 * targets.sigma)


class Gradient(NamedTuple):
    """The derivatives of one number, through the refit."""

    # With respect to each column's target, less σ²λ.
    targets: Floats
    # With respect to a multiplier on each of the tilts.
    tilts: Floats
    # As `Tangent.influence` gives it.
    influence: Floats | None


class Sensitivity:
    """Each gradient costs one solve with the Hessian, which is factorised once."""

    def __init__(self, tangent: Tangent[Any], active: Mask, hard: Mask, tilts: Sequence[Node] = ()) -> None:
        """`tilts` are expressions by which the scores may change."""
        self._tangent, self._hessian, self._active, self._hard = tangent, tangent.hessian(), active, hard
        # Conjugate gradients keep to the least-norm solution by themselves, and find flat directions only roughly.
        self._is_iterative = isinstance(self._hessian, ProductHessian)
        self._tilts = [*map(tangent.feature, tilts)]
        self._of_tilts = np.reshape([tangent.covariances(tilt, ()) for tilt in self._tilts], (len(tilts), len(active)))

    @cached_property
    def _probe(self) -> tuple[Floats, Floats]:
        """A random direction among the active hard columns, and the part of it along which p does not change."""
        among = self._active & self._hard
        direction = np.random.default_rng(0).standard_normal(len(among)) * among / self._hessian.scale
        return direction, self._hessian.flat_part(among, direction)

    @cached_property
    def dependent(self) -> Mask:
        """The columns whose λ is not unique."""
        return np.asarray(np.abs(self._probe[1]) * self._hessian.scale > _FLAT_ENTRY)

    @property
    def _has_flat_directions(self) -> bool:
        return not self._is_iterative and bool(self.dependent.any())

    def of_question(self, question: Question | str) -> Gradient:
        """The gradient of a question, or of a figure such as "kl"."""
        slopes = self._tangent.slopes(question)
        with_features, with_tilts = np.split(self._tangent.covariances(slopes, self._tilts), [len(self._active)])
        return self._gradient(self._solve(with_features), slopes, with_tilts)

    def of_group(self, question: Question | str) -> tuple[GroupSlopes, Floats] | None:
        """The `group_slopes` of a question that has them, and their coefficients β."""
        found = None if self._tilts else self._tangent.group_slopes(question)
        return found and (found, self._solve(found.covariances))

    def of_each_column(self) -> Iterator[Gradient]:
        """The part of any gradient that a coefficient of 1 in each column brings."""
        count = len(self._active)
        return (self._gradient(np.eye(1, count, column)[0]) for column in range(count))

    def of_multipliers(self, weights: Floats) -> Gradient:
        """The gradient of weights · λ."""
        return self._gradient(self._solve(weights))

    def of_slack(self) -> list[Gradient]:
        """The gradients of a mix of constraints that need not hold, and of a dependent mix like it that always does.

        Whatever moves the second leaves the problem without an answer. There are none if that cannot happen.
        """
        return [*map(self._gradient, self._probe)] if self._has_flat_directions else []

    def _gradient(self, coefficients: Floats, slopes: Any = None, with_tilts: Floats | float = 0.0) -> Gradient:
        tilts = with_tilts - self._of_tilts @ coefficients
        return Gradient(coefficients, tilts, self._tangent.influence(slopes, coefficients))

    def _solve(self, right: Floats) -> Floats:
        """The least-norm solution. Left in, a part that dependent columns cannot meet would be taken for a slope."""
        if self._has_flat_directions:
            squares = self._hessian.scale**2
            right = right - squares * self._hessian.flat_part(self._active, right / squares)
        return self._hessian.solve(self._active, right, _ACCURACY) if right[self._active].any() else 0 * right
