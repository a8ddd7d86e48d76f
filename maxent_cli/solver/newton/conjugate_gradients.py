"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952), cut short where the curvature vanishes."""

from collections.abc import Callable
from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats

# Exact arithmetic would need one step a column. Rounding loses conjugacy, and a few times as many make up for it.
CG_STEPS_A_COLUMN: Final = 4
# Past this many, a fresh Newton step is a better use of the passes.
MOST_CG_STEPS: Final = 2000
# Curvature below this share of the diagonal's is rounding.
CG_FLAT: Final = 1e-15

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    times: Operator,
    right: Floats,
    precondition: Operator,
    accuracy: float,
    most_steps: int = MOST_CG_STEPS,
    *,
    diagonal: Floats | None = None,
    most_gain: float = np.inf,
    norm: Callable[[Floats], float] | None = None,
) -> Floats:
    """Solves H x = `right`, where `times(v)` is H v, H is positive semidefinite, and `precondition(r)` is about H⁻¹ r.

    It stops once ‖right − H x‖ ≤ `accuracy` × ‖right‖. The `norm` is by default the preconditioner's, √(rᵀ H⁻¹ r),
    which one flat slope can dominate. Every iterate lowers the quadratic xᵀHx/2 − right·x, so it may stop sooner:

    - before the quadratic has fallen by more than `most_gain`;
    - at a direction with no curvature or, given H's `diagonal`, none beyond rounding. If that is the first direction,
      it is returned itself, since it leads downhill.
    """
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    energy = residual @ direction
    enough = accuracy * (norm(right) if norm else np.sqrt(energy))
    for _ in range(min(most_steps, CG_STEPS_A_COLUMN * (len(right) + 3))):
        if not (energy > 0 and (norm(residual) if norm else np.sqrt(energy)) > enough):
            break
        response = times(direction)
        curvature = direction @ response
        if not curvature > (0 if diagonal is None else CG_FLAT * (direction**2 @ diagonal)):
            return solution if solution.any() else direction
        length = energy / curvature
        most_gain -= float(length * energy) / 2
        if most_gain < 0 and solution.any():
            break
        solution += length * direction
        residual -= length * response
        scaled = precondition(residual)
        energy, before = residual @ scaled, energy
        direction = direction * (energy / before) + scaled
    return solution
