"""The only code that may call an answer optimal. It checks the KKT conditions by sums of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.targets import Targets, allowance


def is_optimal(
    program: Program,
    directions: Sequence[Floats],
    multipliers: Floats,
    p: Floats,
    tolerance: float,
    *,
    within_rounding: bool = False,
    elsewhere: Mask | bool = False,
) -> bool:
    """`directions` are the claimed proofs of a boundary, in order; `multipliers` are the finite part of λ.

    `within_rounding` claims only that p is optimal for targets that round to the typed ones.
    `elsewhere` marks the columns whose sums underflow here, and which have been verified on their own tail.
    """
    # Certificates ask only for scores and their magnitudes, which the witness has too.
    program = replace(program, features=cast(Features, program.witness))
    for direction in directions:
        if (face := exposed_face(program, direction)) is None:
            return False
        program = program.on(face)
    if not (np.isfinite(multipliers).all() and _is_distribution(program, p)):
        return False
    targets = program.targets
    expected = targets.effective(multipliers, np.zeros(len(multipliers)))
    means, deviations, scores = program.witness.sums(p, multipliers, expected)
    effective = targets.effective(multipliers, means)
    if ((effective != expected) & (effective != means)).any():  # a slack interval that is missed at its other end
        deviations = program.witness.sums(p, multipliers, effective).deviations
    # These sums round differently from the solver's, which shows at the tightest tolerances.
    misses = excess(targets, multipliers, means, deviations, tolerance + ROUNDING, within_rounding)
    return bool(((misses <= 1) | elsewhere).all()) and _has_the_form(program, multipliers, scores, p)


def violations(program: Program, multipliers: Floats, p: Floats, tolerance: float) -> Floats:
    """By the solver's own sums: a guide to how far off an answer is, never a verdict."""
    means = program.means(p)
    effective = program.targets.effective(multipliers, means)
    return excess(program.targets, multipliers, means, program.features.deviations(p, effective), tolerance, False)


def excess(
    targets: Targets, multipliers: Floats, means: Floats, deviations: Floats, tolerance: float, within_rounding: bool
) -> Floats:
    """Each residual over what is allowed. A multiplier of the wrong sign picks the wrong end, and fails."""
    effective = targets.effective(multipliers, means)
    rounding_allowance = targets.rounding_allowance(deviations) if within_rounding else 0.0
    return np.abs(means - effective) / (
        allowance(targets.sizes(multipliers, effective), deviations, tolerance) + rounding_allowance
    )


def _is_distribution(program: Program, p: Floats) -> bool:
    region = program.region
    lower, upper = region.limits
    sums_hold = np.abs(region.sums(p) - region.shares) <= settings.SUM_TOLERANCE * region.shares
    return bool(sums_hold.all() and (p >= lower).all() and (p <= upper).all())


def _has_the_form(program: Program, multipliers: Floats, scores: Floats, p: Floats) -> bool:
    """Stationarity: each outcome's p allows a range for its group's α, and one α must lie in them all."""
    region, entropy = program.region, program.entropy
    lower, upper = region.limits
    less, more = (
        p * (1 - settings.FORM_TOLERANCE) - settings.LEAST_VERIFIED_P,
        p * (1 + settings.FORM_TOLERANCE) + settings.LEAST_VERIFIED_P,
    )
    least = np.where(region.movable & (less > lower), entropy.score_for(less) - scores, -np.inf)
    greatest = np.where(region.movable & (more < upper), entropy.score_for(more) - scores, np.inf)
    if (region.peaks(least) <= -region.peaks(-greatest)).all():
        return True
    # Large terms that cancel leave rounding in the formula itself.
    base = np.where(region.movable, np.abs(entropy.log_prior) + np.abs(entropy.tilt), 0)
    rounding = ROUNDING * (settings.ROUNDINGS_IN_A_SCORE * program.witness.magnitudes(multipliers) + base)
    return bool((region.peaks(least - rounding) <= -region.peaks(-greatest - rounding)).all())
