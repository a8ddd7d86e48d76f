"""How an answer responds to small changes in its problem, with its caps and intervals held as they are active."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from maxent_cli.model.evaluation.questions import Question
from maxent_cli.solver.arrays import Floats, Mask


class Gradient(NamedTuple):
    """The derivatives of one number, through the refit."""

    # With respect to each column's target, less σ²λ.
    targets: Floats
    # With respect to a multiplier on each of the trees that the sensitivity was asked to tilt by.
    tilts: Floats
    # With respect to the log of each row's prior, if the support is a table.
    log_prior: Floats | None = None
    # With respect to the log of each context's share, in a conditional model.
    log_shares: Floats | None = None


class Sensitivity(ABC):
    """By the implicit function theorem, each gradient costs one solve with the Hessian, which is factorised once."""

    # The columns whose λ is finite, and that no other can stand in for.
    determined: Mask

    @abstractmethod
    def of_question(self, question: Question) -> Gradient | None:
        """None if its derivative is not known."""

    @abstractmethod
    def of_multipliers(self, coefficients: Floats) -> Gradient:
        """Of coefficients · λ."""

    def of_figure(self, name: str) -> Gradient | None:
        """Of `entropy`, `kl` or `ess`. None if its derivative is not known."""
        return None

    def of_slack(self) -> tuple[Gradient, Gradient] | None:
        """Of a mix of dependent constraints that always holds, and of one like it that need not.

        Whatever moves the first leaves the problem without an answer. None if no constraints are dependent.
        """
        return None
