"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952), cut short where the curvature vanishes."""

from collections.abc import Callable

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Mask

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    times: Operator,
    right: Floats,
    diagonal: Floats,
    accuracy: float,
    precondition: Operator | None = None,
    most_gain: float = np.inf,
) -> Floats:
    """x with times(x) = right, to this relative residual. The default preconditioner is the diagonal.

    It stops short of a solution at which the quadratic model would have fallen by more than `most_gain`.
    """
    precondition = precondition or (lambda residual: residual / diagonal)
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    first = energy = residual @ direction
    for _ in range(min(settings.MOST_CG_STEPS, settings.CG_STEPS_A_COLUMN * (len(right) + 3))):
        if not energy > accuracy**2 * first:
            break
        response = times(direction)
        curvature = direction @ response
        if not curvature > settings.CG_FLAT * (direction**2 @ diagonal):
            return solution if solution.any() else direction
        if (most_gain := most_gain - float(energy**2 / curvature) / 2) < 0 and solution.any():
            break
        solution += energy / curvature * direction
        residual -= energy / curvature * response
        scaled = precondition(residual)
        energy, before = residual @ scaled, energy
        direction *= energy / before
        direction += scaled
    return solution


class Curvature:
    """What the structure of the features offers for solving with their covariance. By default, only its diagonal.

    The system is (covariance + diag(ridge)) x = right on the free columns, and `diagonal` is about that matrix's.
    """

    # A Newton step that promises to lower the dual by more than this is far outside the reach of its quadratic model.
    most_gain = np.inf

    def root(self) -> Floats | None:
        """R with covariance RᵀR, if there is a cheap way to it."""
        return None

    def damping(self, gradient: Floats, diagonal: Floats) -> Floats:
        """What to add to the diagonal for a Newton step from here. It vanishes near the answer."""
        return np.zeros(len(diagonal))

    def preconditioner(self, free: Mask, diagonal: Floats, ridge: Floats) -> Operator:
        return lambda residual: residual / diagonal

    def solve(
        self, times: Operator, free: Mask, right: Floats, diagonal: Floats, ridge: Floats, accuracy: float
    ) -> Floats:
        precondition = self.preconditioner(free, diagonal, ridge)
        return conjugate_gradients(
            lambda vector: (times(vector) + ridge * vector) * free,
            right * free,
            diagonal,
            accuracy,
            precondition,
            self.most_gain,
        )
