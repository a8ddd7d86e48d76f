"""How far each moment can go on its own, and the boundaries and impossibilities that follow without any solve."""

from dataclasses import dataclass

import numpy as np

from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.program import Program

_EXACT_UP_TO = 2_000_000


@dataclass(frozen=True)
class Reach:
    """Bounds on each moment: exact for a simplex or a small problem, otherwise possibly too wide."""

    least: Floats
    greatest: Floats

    @staticmethod
    def of(program: Program) -> "Reach":
        features, region = program.features, program.region
        if not region.is_simplex and features.size * features.count <= _EXACT_UP_TO:
            ends = np.array([exact_reach(program, features.column(number)) for number in range(features.count)])
            return Reach(*ends.reshape(-1, 2).T)
        if region.lower is None:
            return Reach(*features.extremes(region.movable))
        held = features.moments(region.lower)
        if not region.movable.any():
            return Reach(held, held)
        return Reach(*(held + (1 - region.lower.sum()) * end for end in features.extremes(region.movable)))

    def _noise(self, program: Program, end: Floats) -> Floats:
        sums_involved = 1 if program.region.is_simplex else 100
        size = np.abs(end) if program.region.is_simplex else np.maximum(np.abs(self.least), np.abs(self.greatest))
        return sums_involved * ROUNDING * size + program.targets.rounding * (not program.region.is_simplex)

    def beyond(self, program: Program) -> Floats:
        """+1 where a target is above reach, −1 where it is below, else 0."""
        targets = program.targets
        above = targets.low > self.greatest + self._noise(program, self.greatest)
        below = targets.high < self.least - self._noise(program, self.least)
        return (above.astype(np.float64) - below) * targets.hard

    def forcing(self, program: Program) -> Floats:
        """A direction that presses on every target at the very end of its reach."""
        targets, width = program.targets, self.greatest - self.least
        varies: Mask = width > 2 * self._noise(program, self.greatest)
        at_top = targets.low >= self.greatest - self._noise(program, self.greatest)
        at_bottom = targets.high <= self.least + self._noise(program, self.least)
        return np.where(varies & targets.hard, (at_top.astype(np.float64) - at_bottom) / width, 0.0)


def exact_reach(program: Program, values: Floats) -> tuple[float, float]:
    return -program.region.highest(-values), program.region.highest(values)
