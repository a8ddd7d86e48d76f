"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952), cut short where the curvature vanishes."""

from collections.abc import Callable

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    times: Operator, right: Floats, diagonal: Floats, accuracy: float, precondition: Operator | None = None
) -> Floats:
    """x with times(x) = right, to this relative residual. The default preconditioner is the diagonal."""
    precondition = precondition or (lambda residual: residual / diagonal)
    solution, residual = np.zeros(len(right)), right.copy()
    direction = precondition(residual)
    first = energy = residual @ direction
    for _ in range(min(settings.MOST_CG_STEPS, settings.CG_STEPS_A_COLUMN * (len(right) + 3))):
        if not energy > accuracy**2 * first:
            break
        response = times(direction)
        curvature = direction @ response
        if not curvature > settings.CG_FLAT * (direction**2 @ diagonal):
            return solution if solution.any() else direction
        solution += energy / curvature * direction
        residual -= energy / curvature * response
        scaled = precondition(residual)
        energy, before = residual @ scaled, energy
        direction = scaled + energy / before * direction
    return solution
