"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952), cut short where the curvature vanishes."""

from collections.abc import Callable
from typing import Final

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats

# Exact arithmetic would need one step a column. Rounding loses conjugacy, and a few times as many make up for it.
CG_STEPS_A_COLUMN: Final = 4
# Past this many, a fresh Newton step is a better use of the passes.
MOST_CG_STEPS: Final = 2000
# Curvature below this share of the diagonal's is rounding.
CG_FLAT: Final = 1e-15

Operator = Callable[[Floats], Floats]


@frozen
class Stop:
    # The residual, relative to the right-hand side.
    accuracy: float
    # Short of a solution at which the quadratic model would have fallen by more.
    most_gain: float = np.inf
    most_steps: int = MOST_CG_STEPS
    # For the residual. By default it is the preconditioner's, which one flat slope can dominate.
    norm: Callable[[Floats], float] | None = None


def conjugate_gradients(
    times: Operator, right: Floats, diagonal: Floats, stop: Stop, precondition: Operator | None = None
) -> Floats:
    """x with times(x) = right. The default preconditioner is the diagonal."""
    norm, most_gain = stop.norm, stop.most_gain
    precondition = precondition or (lambda residual: residual / diagonal)
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    energy = residual @ direction
    enough = stop.accuracy * (norm(right) if norm else np.sqrt(energy))
    for _ in range(min(stop.most_steps, CG_STEPS_A_COLUMN * (len(right) + 3))):
        if not (energy > 0 and (norm(residual) if norm else np.sqrt(energy)) > enough):
            break
        response = times(direction)
        curvature = direction @ response
        if not curvature > CG_FLAT * (direction**2 @ diagonal):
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
