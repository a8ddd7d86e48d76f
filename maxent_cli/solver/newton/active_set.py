"""The Newton step by exact solves, with a primal active set for the corners of intervals."""

from functools import partial
from typing import Final, Protocol

import numpy as np

from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.targets import Targets

# An eigenvalue or singular value decomposition takes about this many times k³.
DECOMPOSITION_WORK: Final = 10
# One step may spend this on its active set, in rounds between the least and a few for each column. The next step goes
# on.
ACTIVE_SET_WORK: Final = 1e9
LEAST_ACTIVE_SET_ROUNDS: Final = 6
SPARE_ACTIVE_SET_ROUNDS: Final = 20
# A round lets in at least this many violated intervals, or twice the active set, so a large set is reached in a few.
FEWEST_ENTERING: Final = 30
# At the model's minimum, a smaller scaled violation is rounding.
VIOLATION_NOISE: Final = 1e-15
# A projected step that is still too long after this many halvings gains little on stopping at the first corner.
CORNER_HALVINGS: Final = 12


class _Matrix(Protocol):
    scale: Floats

    def times(self, vector: Floats) -> Floats: ...
    def solve(self, free: Mask, right: Floats) -> Floats: ...


def active_set_step(multipliers: Floats, moments: Floats, targets: Targets, hessian: _Matrix) -> Floats:
    if targets.are_points:
        return hessian.solve(~targets.is_interval, targets.effective(multipliers, moments) - moments)
    # The step is summed apart from the point, which would round away its last digits.
    point, total, at_minimum = multipliers, np.zeros(len(multipliers)), False
    most_rounds, work = SPARE_ACTIVE_SET_ROUNDS + 3 * len(point), 0
    for done in range(most_rounds):
        if done >= LEAST_ACTIVE_SET_ROUNDS and work > ACTIVE_SET_WORK:
            break
        descent = targets.effective(point, moments) - moments
        noise = VIOLATION_NOISE if at_minimum else 0
        entering = most_violated(point, descent / hessian.scale, targets, FEWEST_ENTERING, noise)
        if at_minimum and not entering.any():
            break
        free = ~targets.is_interval | (point != 0) | entering
        side = np.sign(np.where(point != 0, point, descent)) * targets.is_interval
        step = hessian.solve(free, descent)
        cost = DECOMPOSITION_WORK * int(free.sum()) ** 3 + len(point) ** 2
        work += cost
        for _ in range(int(np.clip(ACTIVE_SET_WORK / cost, LEAST_ACTIVE_SET_ROUNDS, most_rounds))):
            if not (backwards := entering & (step * side < 0)).any():
                break
            free &= ~backwards
            step = hessian.solve(free, descent)
        crossing = (point + step) * side < 0
        at_minimum = not crossing.any()
        if not at_minimum:
            step = _stopped_at_corners(point, step, side, descent, targets, hessian)
        point, total, moments = point + step, total + step, moments + hessian.times(step)
    return np.where(point == 0, -multipliers, total)


def most_violated(point: Floats, descent: Floats, targets: Targets, fewest: int, noise: float = 0) -> Mask:
    """Thousands of dependent intervals may be violated at once, and a few of them settle the rest."""
    violation = np.abs(descent) * (targets.is_interval & (point == 0))
    most = max(fewest, 2 * int(np.count_nonzero(point)))
    entering: Mask = violation > noise
    if entering.sum() > most:
        entering[np.argpartition(violation, -most)[:-most]] = False
    return entering


def _model(descent: Floats, targets: Targets, hessian: _Matrix, move: Floats) -> float:
    return float(move @ ((hessian.times(move) + targets.variance * move) / 2 - descent))


def _stopped_at_corners(
    point: Floats, step: Floats, side: Floats, descent: Floats, targets: Targets, hessian: _Matrix
) -> Floats:
    """The best of a few multiples of the step, in each of which a multiplier that would change sign stops at 0."""
    reaches_zero = np.where(step * side < 0, -point / step, np.inf)
    first = reaches_zero.min()

    def shortened(length: float) -> Floats:
        return np.where(reaches_zero <= length, -point, length * step)

    model = partial(_model, descent, targets, hessian)
    best = shortened(first)
    lowest = model(best)
    for length in 0.5 ** np.arange(CORNER_HALVINGS):
        if length <= first:
            break
        value = model(move := shortened(length))
        if value < lowest:
            return move
    return best
