"""How an answer responds to small changes in its problem, with its caps and intervals held as they are active."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from maxent_cli.model.evaluation.questions import Question
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.hessian import Hessian

# For conjugate gradients, where the Hessian is too large to form.
_ACCURACY = 1e-9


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


class HessianSensitivity(Sensitivity):
    """For a back end that has the Hessian at its answer, with every target taken as a point."""

    def __init__(self, hessian: Hessian, active: Mask, dependent: Mask, infinite: Mask) -> None:
        self._hessian, self._active, self._dependent = hessian, active, dependent
        self.determined = ~(dependent | infinite)

    @abstractmethod
    def _of_targets(self, coefficients: Floats) -> Gradient:
        """Of a number that has these derivatives with respect to the targets, and depends on p in no other way."""

    def of_multipliers(self, coefficients: Floats) -> Gradient:
        return self._of_targets(self._solve(coefficients))

    def of_slack(self) -> tuple[Gradient, Gradient] | None:
        if not self._dependent.any():
            return None
        probe = np.random.default_rng(0).standard_normal(len(self._active)) * self._active / self._hessian.scale
        return self._of_targets(self._hessian.flat_part(self._active, probe)), self._of_targets(probe)

    def _solve(self, right: Floats) -> Floats:
        """The least-norm solution. Left in, a part that dependent columns cannot meet would be taken for a slope."""
        if self._dependent.any():
            squares = self._hessian.scale**2
            right = right - squares * self._hessian.flat_part(self._active, right / squares)
        return self._hessian.solve(self._active, right, _ACCURACY) if right.any() else right * 0.0
