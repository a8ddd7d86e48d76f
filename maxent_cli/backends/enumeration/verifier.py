"""The only code that may call an answer optimal. It sees the problem and the claim, and nothing of how it was found."""

from collections.abc import Sequence

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.solver.arrays import ROUNDING, Floats
from maxent_cli.solver.targets import allowance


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
    """Each residual over what is allowed. A multiplier of the wrong sign picks the wrong end, and fails."""
    moments = program.means(p)
    effective = program.targets.effective(multipliers, moments)
    deviations = program.features.deviations(p, effective)
    leeway = program.targets.leeway(deviations) if within_rounding else 0.0
    return np.abs(moments - effective) / (allowance(effective, deviations, tolerance) + leeway)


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
