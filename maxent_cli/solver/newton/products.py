"""A Hessian that is known only by its products with vectors, for more columns than a matrix could hold."""

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.active_set import most_violated
from maxent_cli.solver.newton.conjugate_gradients import Operator, Stop
from maxent_cli.solver.newton.curvature import Curvature, Subsystem
from maxent_cli.solver.newton.damping import Damping
from maxent_cli.solver.newton.hessian import Hessian
from maxent_cli.solver.targets import Targets


class ProductHessian(Hessian):
    def __init__(self, times: Operator, squares: Floats, targets: Targets, curvature: Curvature | None = None) -> None:
        """`squares` is about the covariance's diagonal."""
        self._times, self._targets, self._curvature = times, targets, curvature or Curvature()
        diagonal = squares + targets.variance
        self._diagonal = np.where(diagonal > settings.LEAST_CURVATURE, diagonal, 1.0)
        self.scale, self._root_squares = np.sqrt(self._diagonal), np.sqrt(np.maximum(diagonal, 0))
        is_flat = self._curvature.has_flat_directions and not targets.is_noisy
        self.needs_raw_gradient = is_flat or not targets.are_points

    def times(self, vector: Floats) -> Floats:
        return self._times(vector)

    def solve(self, free: Mask, right: Floats, accuracy: float = 0.0) -> Floats:
        return self._curvature.solve(self._times, free, right, *self._damped(0.0), accuracy)

    def flat_part(self, free: Mask, vector: Floats) -> Floats:
        flat = vector * free
        for accuracy in settings.PROJECTION_ACCURACIES:
            right = self.times(flat) * free
            # What is left comes ever closer to rounding, which conjugate gradients would chase without end.
            size = float(np.linalg.norm(right / self.scale))
            noise = settings.PRODUCT_ROUNDING * float(np.linalg.norm(flat * self._root_squares))
            if not size > noise:
                break
            damping = settings.PROJECTION_DAMPING * accuracy**2 * self._diagonal * self._targets.is_interval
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
        fewest = max(settings.FEWEST_ENTERING, int(settings.ENTERING_SHARE * len(scaled)))
        entering = most_violated(multipliers, scaled, targets, fewest)
        working = ~targets.is_interval | (multipliers != 0) | entering
        if not working.any():
            return np.zeros(len(working))
        system = self._curvature.subsystem(self._times, working, *damped)
        start, descent = multipliers[working], descent[working]
        side = np.sign(np.where(start != 0, start, descent)) * targets.is_interval[working]
        accuracy = max(accuracy, settings.ACTIVE_SET_ACCURACY)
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
    for rounds in range(1, 1 + settings.PRIMAL_DUAL_ROUNDS):
        stop = Stop(goal / (system.size(residual * free) or 1), most_gain, norm=system.size)
        move = system.solve(free, residual, stop)
        if first_move is None:
            first_move, goal = move, max(goal, settings.CORRECTION_ACCURACY * abs(float(move @ descent)) ** 0.5)
        reach, groups = np.where(move * side < 0, -(start + step) / move, np.inf), system.flat_groups(free)
        # Along a flat slope a whole group would cross. It stops at its first corner, as in a simplex pivot.
        lengths = np.ones(groups.max() + 1)
        np.minimum.at(lengths, groups, reach)
        crossing = reach <= lengths[groups]
        step = np.where(crossing, -start, step + lengths[groups] * move)
        residual = descent - system.times(step)
        if np.count_nonzero(crossing) <= settings.FEW_CROSSING:
            free |= residual * side > 0
        free &= ~crossing
        if (gain := float((descent + residual) @ step) / 2) > best_gain:
            best, best_gain = step, gain
            if system.size(residual * free) < settings.PRIMAL_DUAL_SLACK * goal:
                return step, rounds
    # A short enough projection of the scaled gradient always descends.
    for direction in (first_move, descent / system.diagonal):
        for length in 0.5 ** np.arange(settings.CORNER_HALVINGS):
            step = np.where((start + length * direction) * side < 0, -start, length * direction)
            if step @ (descent - system.times(step) / 2) > best_gain:
                return step, None
    return best, None
