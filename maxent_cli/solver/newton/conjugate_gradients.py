"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952), cut short where the curvature vanishes."""

from collections.abc import Callable

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    times: Operator,
    right: Floats,
    diagonal: Floats,
    accuracy: float,
    precondition: Operator | None = None,
    most_gain: float = np.inf,
    most_steps: int = settings.MOST_CG_STEPS,
    norm: Callable[[Floats], float] | None = None,
) -> Floats:
    """x with times(x) = right, to this relative residual. The default preconditioner is the diagonal.

    The default `norm` is the preconditioner's, which one flat direction can dominate.
    It stops short of a solution at which the quadratic model would have fallen by more than `most_gain`.
    """
    precondition = precondition or (lambda residual: residual / diagonal)
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    energy = residual @ direction
    enough = accuracy * (norm(right) if norm else np.sqrt(energy))
    for _ in range(min(most_steps, settings.CG_STEPS_A_COLUMN * (len(right) + 3))):
        if not (energy > 0 and (norm(residual) if norm else np.sqrt(energy)) > enough):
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
