"""Constraints on outcomes whose probability underflows, such as E[n | n > 300] = 302 under a Poisson prior.

Such a column has a target of 0 and is 0 outside the tail. The tail is too light to move anything else, so its
multipliers solve a problem of their own, with the tail scaled up to probability 1.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Final

import numpy as np

from maxent_cli.backends.driver.solving import Verified, solve
from maxent_cli.backends.enumeration.oracle import OutcomePoint
from maxent_cli.solver.arrays import UNDERFLOWING, Floats, Mask
from maxent_cli.solver.links import Boltzmann
from maxent_cli.solver.region import Region

if TYPE_CHECKING:
    from maxent_cli.backends.enumeration.problem import ListedProblem

# A first run stops with about 1e-8 on what still moves. Outcomes below this share of the heaviest are fitted apart.
LIGHT_TAIL: Final = 1e-6


def underflowing_columns(problem: "ListedProblem", p: Floats, least: float = UNDERFLOWING) -> Mask:
    """The columns with a target of 0 that are 0 at every outcome with at least this probability, but not at all."""
    features, targets = problem.features, problem.targets
    columns = np.asarray(targets.hard & ((targets.low == 0) | (targets.high == 0)))
    if columns.any() and (in_tail := problem.region.movable & (p < least)).any():
        zeros = np.zeros(features.count)
        on_body, on_tail = (features.deviations(own.astype(np.float64), zeros) for own in (p >= least, in_tail))
        return np.asarray(columns & (on_body == 0) & (on_tail > 0))
    return np.zeros(features.count, bool)


def log_probabilities(problem: "ListedProblem", movable: Mask, multipliers: Floats, alpha: Floats, p: Floats) -> Floats:
    """log p, from the formula where p has lost its digits."""
    log_p = np.log(p)
    if (is_lost := movable & (p < UNDERFLOWING)).any():
        log_p = np.where(is_lost, problem.link.far_log_p(problem.witness.scores(multipliers), alpha), log_p)
    return log_p


def tail_problem(
    problem: "ListedProblem", columns: Mask, multipliers: Floats, alpha: Floats, p: Floats
) -> "ListedProblem":
    """These columns alone, on the outcomes that they touch, with all the other multipliers in the prior."""
    tail = problem.region.movable & (problem.witness.magnitudes(columns.astype(np.float64)) > 0)
    log_prior = log_probabilities(problem, tail, multipliers * ~columns, alpha, p * ~tail)
    return replace(problem.only(columns), link=Boltzmann(Region(np.ones(1), tail), log_prior, 0.0))


def fitted(problem: "ListedProblem", point: OutcomePoint, tolerance: float, least: float) -> OutcomePoint:
    """The point with the multipliers that act only below this probability solved on their tail, if they can be."""
    multipliers, p = point.multipliers, point.state.p
    if (columns := underflowing_columns(problem, p, least)).any():
        found = solve(tail_problem(problem, columns, multipliers, point.alpha, p), tolerance, multipliers * columns)
        if isinstance(found, Verified) and not found.directions:
            return problem.at(np.where(columns, found.multipliers, multipliers))
    return point
