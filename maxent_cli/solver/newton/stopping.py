"""When a run of Newton's method is over, and why.

A step is judged by its *decrement*, the root mean square of its change in log p, and by its largest such change. A
point is judged by its *error*: the largest |mean − target|, as a multiple of what the tolerance allows.
"""

from enum import Enum, auto
from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.oracle import Point, dual_gradient
from maxent_cli.solver.targets import Targets, allowance

# Steps in a row without progress before a run has stalled: at first, in the interior, and while far tails still move.
FIRST_RUN_IDLE_STEPS: Final = 5
INTERIOR_IDLE_STEPS: Final = 15
TAIL_IDLE_STEPS: Final = 800
# One step that moves only outcomes with no weight may be chance. This many in a row suggest a boundary.
DRIFTING_STEPS: Final = 2
# Residuals are aimed at this share of the tolerance, so that the verifier's own rounding cannot fail them.
TOLERANCE_SHARE: Final = 0.5
# The exact error costs a pass, so it is measured only once the scaled gradient is within this factor of the tolerance.
NEAR_TOLERANCE: Final = 1e3
# Convergence is quadratic: after a step with this decrement, the next would be about 1e-10.
POLISHED_DECREMENT: Final = 1e-5
# A small problem goes on until its error is this share of the allowance, since one more step is almost free.
POLISHED_ERROR: Final = 1e-4
# A step with a smaller decrement is idle, unless it cuts the best error so far to this share.
IDLE_DECREMENT: Final = 1e-7
IDLE_PROGRESS: Final = 0.7
# On a boundary each step lowers the leaving outcomes' log p by about 1, while the decrement vanishes with their weight.
DRIFTING_CHANGE: Final = 0.5
DRIFTING_DECREMENT: Final = 1e-4
# A dual that falls without limit keeps taking long steps, so shorter ones are spared the test.
UNBOUNDED_DECREMENT: Final = 1e-3
# The relative margin by which λ must ask more than any distribution gives. A certificate is checked afterwards.
UNBOUNDED_MARGIN: Final = 1e-9
# Within this, it asks for just the highest. The face is checked afterwards too.
SEPARATED_MARGIN: Final = 1e-13
# In a large sum, a residual below this share of the tolerance is rounding. Chasing it would keep upsetting rare cells.
NOISE_SHARE: Final = 0.01
# The mean deviations that scale the tolerance stay good enough while no log p changes by more than this.
STALE_DEVIATIONS_CHANGE: Final = 0.01


class Ending(Enum):
    """Why a run ended."""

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
    """Watches one run. `is_large` says that a pass is dear, so that the run should not polish its last digits."""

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
        """Why the run ends at this point, after a step with this decrement and largest change. None if it goes on."""
        if decrement > UNBOUNDED_DECREMENT and (ending := self._at_the_edge(point)):
            return ending
        is_short, is_moving = decrement < IDLE_DECREMENT, largest_change >= DRIFTING_CHANGE
        is_near = is_short or scaled_gradient <= NEAR_TOLERANCE * self._tolerance
        error = self._error(point, largest_change) if is_near else np.inf
        is_idle = is_short and error >= self._best_error * IDLE_PROGRESS
        self._idle_steps = self._idle_steps + 1 if is_idle else 0
        self._drifting_steps = self._drifting_steps + 1 if is_moving and decrement < DRIFTING_DECREMENT else 0
        self._best_error, self.shortfall = min(self._best_error, error), error if error > 1 else np.inf

        is_polished = decrement < POLISHED_DECREMENT and (self._is_large or error < POLISHED_ERROR)
        if error <= 1 and (is_idle or is_polished) and (self._is_interior or not is_moving):
            return Ending.CONVERGED
        if self._is_interior:
            most_idle: int = TAIL_IDLE_STEPS if is_moving else INTERIOR_IDLE_STEPS
        elif self._drifting_steps >= DRIFTING_STEPS:
            return Ending.DRIFTING
        else:
            most_idle = FIRST_RUN_IDLE_STEPS
        return Ending.STALLED if self._idle_steps > most_idle else None

    def means_without_noise(self, point: Point) -> Floats:
        """The means, with those within rounding of their targets put on them, so that rarer columns get their turn."""
        if not (self._is_large or self._is_interior) or self._deviations is None:
            return point.means
        effective = self._targets.effective(point.multipliers, point.means)
        is_noise = np.abs(point.means - effective) < NOISE_SHARE * self._tolerance * self._deviations
        return np.where(is_noise, effective, point.means)

    def _error(self, point: Point, largest_change: float) -> float:
        """The worst residual, as a multiple of what is allowed."""
        effective = self._targets.effective(point.multipliers, point.means)
        if self._deviations is None or largest_change > STALE_DEVIATIONS_CHANGE or not self._is_large:
            self._deviations = point.deviations(effective)
        allowed = allowance(self._targets.sizes(point.multipliers, effective), self._deviations, self._tolerance)
        return float((np.abs(dual_gradient(point, self._targets)) / allowed).max()) / TOLERANCE_SHARE

    def _at_the_edge(self, point: Point) -> Ending | None:
        """The ending, if λ asks for a higher mean score than any distribution has, or for just the highest."""
        multipliers = point.multipliers
        demanded = multipliers @ self._targets.ends(multipliers)
        if multipliers[~self._targets.hard].any() or not demanded > multipliers @ point.means:
            return None
        excess = (demanded - point.highest_score()) / (1 + abs(demanded))
        if excess > UNBOUNDED_MARGIN:
            return Ending.UNBOUNDED
        return Ending.SEPARATED if self._may_separate and abs(excess) < SEPARATED_MARGIN else None
