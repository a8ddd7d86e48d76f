"""Other problems that the same file may mean, since its numbers have been rounded to float64."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from tests.soak.optimality import TOLERANCE
from tests.soak.oracle import Oracle
from tests.soak.polytope import exact
from tests.soak.problem import Constraint, Problem

# A boundary is out of sight once the targets' last digits can put this share of a rare event on the wrong side of it.
_HIDDEN_SHARE = Fraction(1, 1000)
# A certificate leaves 16 ε of its terms for its own arithmetic, so it cannot show a target to be off a face by less.
_CERTIFIED_BLURS = 2


def widened(problem: Problem) -> Problem:
    """With each end let off by half a last digit of its feature, which is a sixteenth of `blur`."""
    rooms = (Fraction(each.blur) / 16 for each in problem.constraints)
    constraints = [
        replace(each, low=each.low - room, high=each.high + room)
        for each, room in zip(problem.constraints, rooms, strict=True)
    ]
    return replace(problem, constraints=constraints)


def hides(problem: Problem, outcomes: np.ndarray) -> bool:
    """Whether rounding alone can give these outcomes a telling share of the rarest event that moves other targets."""
    _, most = Oracle(widened(problem)).reach(Constraint(exact(outcomes.astype(int)), 0, 0))
    return most >= _HIDDEN_SHARE * min(chance for _, chance in problem.entangled)


def met_exactly_by(problem: Problem, p: np.ndarray) -> Problem:
    """With each end that p meets to rounding, or to the tolerance, moved to where p meets it exactly."""
    p = exact(p) / exact(p).sum()

    def moved(constraint: Constraint) -> Constraint:
        own = p if constraint.condition is None else p * constraint.condition
        if not own.any():
            return constraint
        mean = own @ constraint.values / own.sum()
        room = TOLERANCE * own @ np.abs(constraint.values - mean) / own.sum() + constraint.blur
        low, high = (mean if abs(end - mean) <= room else end for end in (constraint.low, constraint.high))
        return replace(constraint, low=low, high=high)

    return replace(problem, constraints=[moved(each) for each in problem.constraints])


def may_mean_no(problem: Problem, event: np.ndarray, members: list[int]) -> bool:
    """Whether these constraints round like those of a distribution without the event, and then leave it no room."""
    p, constraints = problem.planted, list(problem.constraints)
    change = p * (1 - event) / (p @ (1 - event)) - p
    for member in members:
        if (each := constraints[member]).condition is None:
            if abs(shift := change @ each.values) > _CERTIFIED_BLURS * each.blur:
                return False
            constraints[member] = replace(each, low=each.low + shift, high=each.high + shift)
    return not Oracle(replace(problem, constraints=constraints), members).is_feasible
