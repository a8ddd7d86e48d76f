"""When a run of Newton's method is over, and why."""

from enum import Enum, auto

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.oracle import Point, dual_gradient
from maxent_cli.solver.targets import Targets, allowance


class Ending(Enum):
    # Met the tolerance with a step that changed no outcome by much, which shows that λ is finite.
    CONVERGED = auto()
    # The steps keep driving some outcomes to their limits, as they do on a boundary.
    DRIFTING = auto()
    # λ itself points along a boundary, so there is no need to wait for the drift.
    SEPARATED = auto()
    # The dual has fallen below what any distribution could give.
    UNBOUNDED = auto()
    STALLED = auto()


class StoppingRule:
    def __init__(
        self, targets: Targets, tolerance: float, *, is_interior: bool, is_large: bool, may_separate: bool
    ) -> None:
        self._may_separate = may_separate and is_large and not is_interior
        self._targets, self._tolerance, self._is_interior, self._is_large = targets, tolerance, is_interior, is_large
        # By what factor the worst residual still misses its allowance; infinite while that is unknown, or once met.
        self.shortfall = np.inf
        self._best_error, self._idle_steps, self._drifting_steps = np.inf, 0, 0
        self._deviations: Floats | None = None

    def ending(self, point: Point, scaled_gradient: float, decrement: float, largest_change: float) -> Ending | None:
        """After a step with this decrement and this largest change in log p."""
        if decrement > settings.UNBOUNDED_DECREMENT and (ending := self._at_the_edge(point)):
            return ending
        is_short, is_moving = decrement < settings.IDLE_DECREMENT, largest_change >= settings.DRIFTING_CHANGE
        is_near = is_short or scaled_gradient <= settings.NEAR_TOLERANCE * self._tolerance
        error = self._error(point, largest_change) if is_near else np.inf
        is_idle = is_short and error >= self._best_error * settings.IDLE_PROGRESS
        self._idle_steps = self._idle_steps + 1 if is_idle else 0
        self._drifting_steps = self._drifting_steps + 1 if is_moving and decrement < settings.DRIFTING_DECREMENT else 0
        self._best_error, self.shortfall = min(self._best_error, error), error if error > 1 else np.inf

        is_polished = decrement < settings.POLISHED_DECREMENT and (self._is_large or error < settings.POLISHED_ERROR)
        if error <= 1 and (is_idle or is_polished) and (self._is_interior or not is_moving):
            return Ending.CONVERGED
        if self._is_interior:
            most_idle: int = settings.TAIL_IDLE_STEPS if is_moving else settings.INTERIOR_IDLE_STEPS
        elif self._drifting_steps >= settings.DRIFTING_STEPS:
            return Ending.DRIFTING
        else:
            most_idle = settings.FIRST_RUN_IDLE_STEPS
        return Ending.STALLED if self._idle_steps > most_idle else None

    def means_without_noise(self, point: Point) -> Floats:
        """With those that are within rounding of their targets put on them, so that rarer columns get their turn."""
        if not (self._is_large or self._is_interior) or self._deviations is None:
            return point.means
        effective = self._targets.effective(point.multipliers, point.means)
        is_noise = np.abs(point.means - effective) < settings.NOISE_SHARE * self._tolerance * self._deviations
        return np.where(is_noise, effective, point.means)

    def _error(self, point: Point, largest_change: float) -> float:
        """The worst residual, as a multiple of what is allowed."""
        effective = self._targets.effective(point.multipliers, point.means)
        if self._deviations is None or largest_change > settings.STALE_DEVIATIONS_CHANGE or not self._is_large:
            self._deviations = point.deviations(effective)
        allowed = allowance(self._targets.sizes(point.multipliers, effective), self._deviations, self._tolerance)
        return float((np.abs(dual_gradient(point, self._targets)) / allowed).max()) / settings.TOLERANCE_SHARE

    def _at_the_edge(self, point: Point) -> Ending | None:
        """If λ asks for a higher mean score than any distribution has or, as on separable data, for the highest."""
        multipliers = point.multipliers
        demanded = multipliers @ self._targets.ends(multipliers)
        if multipliers[~self._targets.hard].any() or not demanded > multipliers @ point.means:
            return None
        excess = (demanded - point.highest_score()) / (1 + abs(demanded))
        if excess > settings.UNBOUNDED_MARGIN:
            return Ending.UNBOUNDED
        return Ending.SEPARATED if self._may_separate and abs(excess) < settings.SEPARATED_MARGIN else None
