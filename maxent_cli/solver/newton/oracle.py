"""All that Newton's method may ask of a back end: the log-partition A(λ), its derivatives and its support function."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, Self, TypeVar

from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.hessian import Hessian
from maxent_cli.solver.targets import Targets


class Evaluation(Protocol):
    """As much of a `Point` as the dual's value and gradient take."""

    @property
    def multipliers(self) -> Floats: ...
    @property
    def value(self) -> float: ...
    @property
    def means(self) -> Floats: ...


class Point(ABC):
    """The log-partition at one λ. Whatever stands for the distribution there is the back end's own."""

    multipliers: Floats
    value: float

    @property
    @abstractmethod
    def means(self) -> Floats:
        """The gradient of A: each feature's mean. It is asked for more than once, but never at a rejected trial."""

    @abstractmethod
    def hessian(self, targets: Targets) -> Hessian:
        """The dual's Hessian: the features' covariance, plus the targets' σ² on the diagonal."""

    @abstractmethod
    def deviations(self, centres: Floats) -> Floats:
        """E|f − centre| for each feature, which scales the tolerance."""

    @abstractmethod
    def highest_score(self) -> float:
        """The support function at λ: the highest mean of λ·f that any allowed distribution has."""

    @abstractmethod
    def along(self, step: Floats) -> "SearchLine[Self]":
        """The line from this point in the direction of a step."""


P = TypeVar("P", bound=Point)


class SearchLine(ABC, Generic[P]):
    """The log-partition restricted to λ + length × step, which is often much cheaper than a fresh point."""

    # The Newton decrement √(stepᵀ ∇²A step): the root mean square of the step's change in log p.
    decrement: float
    # Whether the dual is nearly a broken line, so that a step should end on the bend where its slope turns.
    is_broken: bool = False

    @abstractmethod
    def largest_change(self, least_weight: float) -> float:
        """The step's largest change in log p, over the outcomes with more than this weight."""

    @abstractmethod
    def longest(self) -> float:
        """The greatest length that is worth trying first."""

    def limit(self) -> float:
        """The length that must not be passed, however steeply the dual still falls."""
        return 1.0

    @abstractmethod
    def at(self, length: float) -> P:
        """The point at λ + length × step."""

    @abstractmethod
    def slope(self, point: P) -> float:
        """The derivative of A along the step, means · step, at the start or at a point from `at`."""

    @abstractmethod
    def slope_size(self, point: P) -> float:
        """What `slope` would be if nothing in it cancelled."""


class Oracle(ABC, Generic[P]):
    """A log-partition A(λ), such as log Σ prior × exp(λ·f), as a function of the k multipliers."""

    # About how many feature values one point touches.
    pass_cost: int
    # False where limits on the outcomes can make the Hessian jump between nearby points.
    is_smooth: bool = True
    # True if each point comes with its Hessian, so that nothing is saved by keeping an old one.
    has_free_hessian: bool = False
    # True if a run should end as soon as λ itself points along a boundary.
    may_separate: bool = False

    @abstractmethod
    def at(self, multipliers: Floats) -> P: ...


def dual_value(point: Evaluation, targets: Targets) -> float:
    """A(λ) + ψ(λ)."""
    return point.value + targets.penalty(point.multipliers)


def dual_gradient(point: Evaluation, targets: Targets) -> Floats:
    """The means less their targets. At an interval's corner, that is the subgradient nearest to 0."""
    return point.means - targets.effective(point.multipliers, point.means)
