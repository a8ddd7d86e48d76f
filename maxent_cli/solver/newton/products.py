"""A Hessian that is known only by its products with vectors, for more columns than a matrix could hold."""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.active_set import CORNER_HALVINGS, FEWEST_ENTERING, most_violated
from maxent_cli.solver.newton.conjugate_gradients import Operator, Stop
from maxent_cli.solver.newton.curvature import Curvature, Subsystem
from maxent_cli.solver.newton.damping import PRIMAL_DUAL_ROUNDS, Damping
from maxent_cli.solver.newton.hessian import LEAST_CURVATURE, Hessian
from maxent_cli.solver.targets import Targets

# For a step with intervals by conjugate gradients. More would be lost when the next corner is met.
ACTIVE_SET_ACCURACY: Final = 0.1
# Such a step ends after this many rounds, or once holding multipliers at 0 leaves it within this factor of that.
PRIMAL_DUAL_SLACK: Final = 2.0
# Making up for a corner need only cost little of what the step gains: the residual may be this times the gain's root.
CORRECTION_ACCURACY: Final = 3e-3
# Held multipliers are let go only in a round in which no more than this many cross, since sooner they would cycle.
FEW_CROSSING: Final = 3
# This share of the intervals may enter at once. More would fill the flat directions, and have to leave one by one.
ENTERING_SHARE: Final = 0.05
# For projecting on the null space in rounds, with a damping of the second times their squares.
PROJECTION_ACCURACIES: Final = (1e-8, 1e-4, 1e-2)
PROJECTION_DAMPING: Final = 1e-2
# The rounding of a product with the scaled Hessian, relative to the vector: about 20 ε.
PRODUCT_ROUNDING: Final = 4e-15


class ProductHessian(Hessian):
    def __init__(self, times: Operator, squares: Floats, targets: Targets, curvature: Curvature | None = None) -> None:
        """`squares` is about the covariance's diagonal."""
        self._times, self._targets, self._curvature = times, targets, curvature or Curvature()
        diagonal = squares + targets.variance
        self._diagonal = np.where(diagonal > LEAST_CURVATURE, diagonal, 1.0)
        self.scale, self._root_squares = np.sqrt(self._diagonal), np.sqrt(np.maximum(diagonal, 0))
        is_flat = self._curvature.has_flat_directions and not targets.is_noisy
        self.needs_raw_gradient = is_flat or not targets.are_points

    def times(self, vector: Floats) -> Floats:
        return self._times(vector)

    def solve(self, free: Mask, right: Floats, accuracy: float = 0.0) -> Floats:
        return self._curvature.solve(self._times, free, right, *self._damped(0.0), accuracy)

    def flat_part(self, free: Mask, vector: Floats) -> Floats:
        flat = vector * free
        for accuracy in PROJECTION_ACCURACIES:
            right = self.times(flat) * free
            # What is left comes ever closer to rounding, which conjugate gradients would chase without end.
            size = float(np.linalg.norm(right / self.scale))
            noise = PRODUCT_ROUNDING * float(np.linalg.norm(flat * self._root_squares))
            if not size > noise:
                break
            damping = PROJECTION_DAMPING * accuracy**2 * self._diagonal * self._targets.is_interval
            flat -= self._curvature.solve(self._times, free, right, *self._damped(damping), max(accuracy, noise / size))
        return flat

    def _damped(self, damping: Floats | float) -> tuple[Floats, Floats]:
        """The diagonal and the ridge."""
        return self._diagonal + damping, self._targets.variance + damping

    def newton_step(
        self, multipliers: Floats, moments: Floats, targets: Targets, accuracy: float, damping: Damping
    ) -> Floats:
        descent = targets.effective(multipliers, moments) - moments
        scaled = descent / self.scale
        share = damping.share(float(np.linalg.norm(scaled)))
        damped = self._damped(
            self._curvature.damping(descent, self._diagonal, np.where(targets.is_interval, share, 0.0))
        )
        if targets.are_points:
            return self._curvature.solve(self._times, ~targets.is_interval, descent, *damped, accuracy)
        fewest = max(FEWEST_ENTERING, int(ENTERING_SHARE * len(scaled)))
        entering = most_violated(multipliers, scaled, targets, fewest)
        working = ~targets.is_interval | (multipliers != 0) | entering
        if not working.any():
            return np.zeros(len(working))
        system = self._curvature.subsystem(self._times, working, *damped)
        start, descent = multipliers[working], descent[working]
        side = np.sign(np.where(start != 0, start, descent)) * targets.is_interval[working]
        accuracy = max(accuracy, ACTIVE_SET_ACCURACY)
        step, rounds = _step_within_sides(system, start, descent, side, accuracy, self._curvature.most_gain)
        damping.adapt(rounds)
        return system.widened(step)


def _step_within_sides(
    system: Subsystem, start: Floats, descent: Floats, side: Floats, accuracy: float, most_gain: float
) -> tuple[Floats, int | None]:
    """The primal-dual active set method (Hintermüller, Ito and Kunisch 2002), which meets many corners at once.

    Multipliers that would change sign are held at 0, and the others make up for it. With the step come the rounds
    that it took. The method may cycle, and then the step is the best at hand.
    """
    goal, free = accuracy * system.size(descent), np.ones(len(start), bool)
    step, residual = np.zeros(len(start)), descent
    best, best_gain, first_move = step, 0.0, None
    for rounds in range(1, 1 + PRIMAL_DUAL_ROUNDS):
        stop = Stop(goal / (system.size(residual * free) or 1), most_gain, norm=system.size)
        move = system.solve(free, residual, stop)
        if first_move is None:
            first_move, goal = move, max(goal, CORRECTION_ACCURACY * abs(float(move @ descent)) ** 0.5)
        reach, groups = np.where(move * side < 0, -(start + step) / move, np.inf), system.flat_groups(free)
        # Along a flat slope a whole group would cross. It stops at its first corner, as in a simplex pivot.
        lengths = np.ones(groups.max() + 1)
        np.minimum.at(lengths, groups, reach)
        crossing = reach <= lengths[groups]
        step = np.where(crossing, -start, step + lengths[groups] * move)
        residual = descent - system.times(step)
        if np.count_nonzero(crossing) <= FEW_CROSSING:
            free |= residual * side > 0
        free &= ~crossing
        if (gain := float((descent + residual) @ step) / 2) > best_gain:
            best, best_gain = step, gain
            if system.size(residual * free) < PRIMAL_DUAL_SLACK * goal:
                return step, rounds
    # A short enough projection of the scaled gradient always descends.
    for direction in (first_move, descent / system.diagonal):
        for length in 0.5 ** np.arange(CORNER_HALVINGS):
            step = np.where((start + length * direction) * side < 0, -start, length * direction)
            if step @ (descent - system.times(step) / 2) > best_gain:
                return step, None
    return best, None
