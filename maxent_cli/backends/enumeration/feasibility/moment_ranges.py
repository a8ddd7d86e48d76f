"""How far each moment can go on its own, and the boundaries and impossibilities that follow without any solve."""

import numpy as np

from maxent_cli.backends.enumeration.feasibility import settings
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.settings import TOTAL_ROUNDING


@frozen
class MomentRanges:
    """Bounds on each moment: exact for a simplex or a small problem, otherwise possibly too wide."""

    least: Floats
    greatest: Floats
    # How far rounding may have moved them, beyond their own last digits.
    rounding: Floats | float = 0.0

    @staticmethod
    def of(program: Program) -> "MomentRanges":
        features, region = program.features, program.region
        if region.is_simplex:
            return MomentRanges(*features.extremes(region.movable))
        rounding = TOTAL_ROUNDING * program.column_sizes() + program.targets.rounding
        if features.size * features.count <= settings.EXACT_RANGES_UP_TO:
            columns = (features.column(number) for number in range(features.count))
            ends = np.array([(-region.highest(-values), region.highest(values)) for values in columns]).reshape(-1, 2)
            return MomentRanges(ends[:, 0], ends[:, 1], rounding)
        movable, lower = region.movable, region.limits[0]
        if region.lower is None:  # a context with one outcome left has no choice
            is_decided = region.each(region.sums(movable.astype(np.float64))) == 1
            movable, lower = movable & ~is_decided, (movable & is_decided) * region.each(region.shares)
        held = features.moments(lower)
        if not movable.any():
            return MomentRanges(held, held, rounding)
        least, greatest = features.extremes(movable)
        spare = 1 - lower.sum()
        return MomentRanges(held + spare * least, held + spare * greatest, rounding)

    def _noise(self, end: Floats) -> Floats:
        return ROUNDING * np.abs(end) + self.rounding

    def beyond(self, program: Program) -> Floats:
        """+1 where a target is above its range, −1 where it is below, else 0."""
        targets = program.targets
        above = targets.low > self.greatest + self._noise(self.greatest)
        below = targets.high < self.least - self._noise(self.least)
        return (above.astype(np.float64) - below) * targets.hard

    def first_beyond(self, program: Program) -> Floats:
        """A direction that has only the first target that is out of range."""
        beyond = self.beyond(program)
        return np.asarray(beyond * (np.cumsum(beyond != 0) == 1))

    def is_near_an_end(self, program: Program) -> Mask:
        """The targets that only a rare event keeps from an end of their range."""
        room = np.minimum(program.targets.high - self.least, self.greatest - program.targets.low)
        return np.asarray(room < settings.RARE_EVENT * (self.greatest - self.least))

    def against_rare_events(self, program: Program, direction: Floats) -> Floats:
        """The direction, tilted to lower the scores within rare events by more than their rounding.

        That costs next to nothing, and lets it show a clash as small as those events: P(a and b) above P(a) = 1e-20.
        """
        targets = program.targets
        towards_end = np.where(targets.high - self.least < self.greatest - targets.low, -1, 1)
        return direction + settings.LEVEL_SCORES * np.abs(direction) * towards_end * self.is_near_an_end(program)

    def is_exactly_at_an_end(self, program: Program) -> Mask:
        return np.asarray((program.targets.low >= self.greatest) | (program.targets.high <= self.least))

    def forcing(self, program: Program) -> Floats:
        """A direction that has every target that is at the very end of its range."""
        targets, width = program.targets, self.greatest - self.least
        varies: Mask = width > 2 * self._noise(self.greatest)
        at_top = targets.low >= self.greatest - self._noise(self.greatest)
        at_bottom = targets.high <= self.least + self._noise(self.least)
        return np.where(varies & targets.hard, (at_top.astype(np.float64) - at_bottom) / width, 0.0)
