"""The audit of an answer on listed outcomes: its form and its sums, by the witness and not the solver's kernels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Final, cast

import numpy as np

from maxent_cli.backends.driver.certificates import exposed_face
from maxent_cli.backends.driver.problem import FORM_TOLERANCE, SCORE_ROUNDING, Audit
from maxent_cli.backends.enumeration.tails import tail_problem, underflowing_columns
from maxent_cli.solver.arrays import ROUNDING, Floats
from maxent_cli.solver.features.base import Features

if TYPE_CHECKING:
    from maxent_cli.backends.enumeration.problem import ListedProblem

# How closely p must sum to 1. Its terms may be millions, each rounded.
SUM_TOLERANCE: Final = 1e-11
# Near this, a probability has lost its digits.
_LEAST_VERIFIED_P: Final = 1e-300


def audit(
    whole: "ListedProblem", directions: Sequence[Floats], multipliers: Floats, p: Floats, alpha: Floats
) -> Audit | None:
    """The sums of p, or None unless the directions expose faces and p is the link's on them at these multipliers."""
    # A face asks only for scores and their magnitudes, which the witness has too.
    problem = replace(whole, features=cast(Features, whole.witness))
    for direction in directions:
        if (face := exposed_face(problem, direction)) is None:
            return None
        problem = face.problem
    targets, witness, has_sums = problem.targets, problem.witness, problem.region.has_sums
    if not _is_within_region(problem, p):
        return None
    expected = targets.effective(multipliers, np.zeros(len(multipliers)))
    means, deviations, scores = witness.sums(p, multipliers, expected * has_sums)
    effective = targets.effective(multipliers, means)
    if not has_sums:
        means, deviations = means * p.sum(), deviations * p.sum()
    elif ((effective != expected) & (effective != means)).any():  # a slack interval that is missed at its other end
        deviations = witness.sums(p, multipliers, effective).deviations
    if not _has_the_form(problem, multipliers, scores, p):
        return None
    problem = replace(problem, features=whole.features)
    if not (in_tail := underflowing_columns(problem, p)).any():
        return Audit(means, deviations)
    # Those columns' sums underflow. Their targets are 0, so the sums on their tail alone will do.
    tail = tail_problem(problem, in_tail, multipliers, alpha, p)
    own = tail.audit((), tail.at(multipliers * in_tail))
    return own and Audit(np.where(in_tail, own.means, means), np.where(in_tail, own.deviations, deviations))


def _is_within_region(problem: "ListedProblem", p: Floats) -> bool:
    region = problem.region
    lower, upper = region.limits
    sums_hold = not region.has_sums or (np.abs(region.sums(p) - region.shares) <= SUM_TOLERANCE * region.shares).all()
    return bool(sums_hold and (p >= lower).all() and (p <= upper).all())


def _has_the_form(problem: "ListedProblem", multipliers: Floats, scores: Floats, p: Floats) -> bool:
    """Stationarity: each outcome's p allows a range for its group's α, and one α must lie in them all.

    With no sum to meet, that α must be 0.
    """
    region, link = problem.region, problem.link
    lower, upper = region.limits

    def alphas(side: int, rounding: Floats | float) -> Floats:
        """The least α that each outcome allows, for a side of −1, or the greatest, for 1. On a limit there is none."""
        nearby = p * (1 + side * FORM_TOLERANCE) + side * _LEAST_VERIFIED_P
        allowed = link.score_for(nearby) - scores + side * rounding
        allowed[~(region.movable & (nearby > lower if side < 0 else nearby < upper))] = side * np.inf
        return allowed

    def has_an_alpha(rounding: Floats | float) -> bool:
        above, below = region.peaks(alphas(-1, rounding)), -region.peaks(-alphas(1, rounding))
        return bool((above <= below).all() and (region.has_sums or above <= 0 <= below))

    if has_an_alpha(0.0):
        return True
    # Large terms that cancel leave rounding in the formula itself.
    base = np.where(region.movable, np.abs(link.log_prior) + np.abs(link.tilt), 0)
    return has_an_alpha(SCORE_ROUNDING * problem.witness.magnitudes(multipliers) + ROUNDING * base)
