"""The only code that may call an answer optimal. It sees the problem and the claim, and nothing of how it was found."""

from collections.abc import Sequence

import numpy as np

from maxent_cli.solver.arrays import ROUNDING, Floats
from maxent_cli.solver.certificates import exposed_face
from maxent_cli.solver.program import Program

_LEAST_FLOAT = float(np.finfo(np.float64).smallest_subnormal)


def is_optimal(
    program: Program,
    directions: Sequence[Floats],
    multipliers: Floats,
    p: Floats,
    tolerance: float,
    *,
    within_rounding: bool = False,
) -> bool:
    """`directions` are the claimed proofs of a boundary, in order; `multipliers` are the finite part of λ.

    `within_rounding` claims only that p is optimal for targets that round to the typed ones.
    """
    for direction in directions:
        if (face := exposed_face(program, direction)) is None:
            return False
        program = program.on(face)
    return (
        bool(np.isfinite(multipliers).all())
        and _is_distribution(program, p)
        and bool((violations(program, multipliers, p, tolerance, within_rounding) <= 1).all())
        and _has_the_form(program, multipliers, p)
    )


def violations(
    program: Program, multipliers: Floats, p: Floats, tolerance: float, within_rounding: bool = False
) -> Floats:
    """Each residual over what is allowed. A multiplier of the wrong sign aims at the wrong end, and fails."""
    moments = program.means(p)
    aims = program.targets.aims(multipliers, moments)
    deviations = program.features.deviations(p, aims)
    leeway = program.targets.leeway(deviations) if within_rounding else 0.0
    return np.abs(moments - aims) / (allowance(aims, deviations, tolerance) + leeway)


def allowance(aims: Floats, deviations: Floats, tolerance: float) -> Floats:
    """The largest residual that meets the tolerance, or that float64 cannot tell from 0."""
    return tolerance * deviations + ROUNDING * np.abs(aims) + _LEAST_FLOAT


def _is_distribution(program: Program, p: Floats) -> bool:
    region = program.region
    lower, upper = region.limits
    sums_hold = np.abs(region.sums(p) - region.shares) <= 1e-11 * region.shares
    return bool(sums_hold.all() and (p >= lower).all() and (p <= upper).all())


def _has_the_form(program: Program, multipliers: Floats, p: Floats) -> bool:
    formula = program.entropy.at(program.features.scores(multipliers)).p
    gap, size = np.abs(p - formula) - 1e-300, np.maximum(p, formula)
    if (gap <= 1e-9 * size).all():
        return True
    # Large multipliers that cancel leave rounding in the formula itself.
    magnitudes = program.features.magnitudes(multipliers)
    return bool((gap <= (1e-9 + 16 * ROUNDING * (magnitudes + p @ magnitudes)) * size).all())
