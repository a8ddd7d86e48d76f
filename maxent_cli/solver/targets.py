"""What the moments must be. As a term of the dual, this is ψ(λ) = −λ · (the end that λ's sign picks) + σ²λ²/2."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask

_LEAST_FLOAT = float(np.finfo(np.float64).smallest_subnormal)

# A radius that is only a worst case counts for at most this share of its feature's spread.
_MOST_WORST_CASE = 1e-6


@frozen
class Targets:
    """low ≤ mean ≤ high for each of the k columns, or within noise of that."""

    low: Floats
    high: Floats
    # The noise, which is 0 for a hard constraint.
    sigma: Floats
    # How far the rounding of the typed numbers may have moved each mean against its ends. It is the one allowance for
    # that: an answer may miss by so much, and a certificate must refute every target that is so near.
    radius: Floats
    # Where the radius is only a worst case: that of (x − t) × c, for a conditional mean, shrinks with the chance of c.
    is_worst_case: Mask | bool = False
    # Intervals that some feasible distribution is known to be strictly inside. They can force no boundary.
    is_loose: Mask | bool = False

    @cached_property
    def is_interval(self) -> Mask:
        """Intervals: ψ has a corner at λ = 0, where the constraint is slack."""
        return self.low < self.high

    @cached_property
    def are_points(self) -> bool:
        return not self.is_interval.any()

    @cached_property
    def is_bounded(self) -> Mask:
        """The columns that have a target at all."""
        return np.asarray(np.isfinite(self.low) | np.isfinite(self.high))

    @cached_property
    def hard(self) -> Mask:
        return np.asarray(self.sigma == 0)

    @cached_property
    def is_noisy(self) -> bool:
        return bool(self.sigma.any())

    @cached_property
    def variance(self) -> Floats:
        return self.sigma**2

    def ends(self, multipliers: Floats) -> Floats:
        """The end that each multiplier's sign makes active. Where it is 0, any finite number."""
        if self.are_points:
            return self.low
        return np.where(multipliers > 0, self.low, np.where(multipliers < 0, self.high, 0.0))

    def active(self, multipliers: Floats) -> Mask:
        """All the columns but the slack intervals, whose multipliers are 0."""
        return np.asarray(~self.is_interval | (multipliers != 0))

    def binding(self, multipliers: Floats, directions: Sequence[Floats] = ()) -> Mask:
        """The active hard columns, but for those whose multipliers go to infinity along these directions."""
        return np.asarray(self.hard & self.active(multipliers) & ~np.any(directions, axis=0))

    def penalty(self, multipliers: Floats) -> float:
        return float(multipliers @ (self.variance * multipliers / 2 - self.ends(multipliers)))

    def effective(self, multipliers: Floats, moments: Floats) -> Floats:
        """What the moments would be if these multipliers were optimal."""
        if self.are_points:
            return self.low - self.variance * multipliers
        nearest = np.minimum(np.maximum(moments, self.low), self.high)
        return np.where(multipliers == 0, nearest, self.ends(multipliers)) - self.variance * multipliers

    def sizes(self, multipliers: Floats, effective: Floats) -> Floats:
        """The size of the terms in `effective`, which cancel where a noisy cell is left empty. σ is a floor at 0."""
        return (
            np.abs(effective) + self.variance * np.abs(multipliers) + self.sigma if self.is_noisy else np.abs(effective)
        )

    def admissible(self, multipliers: Floats) -> Floats:
        """The multipliers, with 0 for any whose active end is open."""
        return np.where(np.isfinite(self.ends(multipliers)), multipliers, 0.0)

    def only(self, kept: Mask) -> "Targets":
        return replace(self, low=np.where(kept, self.low, -np.inf), high=np.where(kept, self.high, np.inf))

    def tightened(self, direction: Floats) -> "Targets":
        """The targets with each interval that is active in the direction narrowed to that end."""
        return replace(
            self, low=np.where(direction < 0, self.high, self.low), high=np.where(direction > 0, self.low, self.high)
        )

    def radius_for(self, spreads: Floats | float) -> Floats:
        """The radii of features with these spreads. With spreads of 0, only those that hold under any distribution."""
        return np.where(self.is_worst_case, np.fmin(self.radius, _MOST_WORST_CASE * spreads), self.radius)

    def widened(self, columns: Mask) -> "Targets":
        """The targets with these columns' ends moved out by their radii. What meets those passes for these."""
        room = self.radius * columns
        return replace(self, low=self.low - room, high=self.high + room, radius=self.radius * ~columns)

    def moved(self, shift: Floats) -> "Targets":
        """The targets with both ends of each column moved by its entry."""
        return replace(self, low=self.low + shift, high=self.high + shift)


def allowance(sizes: Floats, deviations: Floats, tolerance: float) -> Floats:
    """The largest residual that meets the tolerance, or that float64 cannot tell from 0 in targets of these sizes."""
    return tolerance * deviations + ROUNDING * np.abs(sizes) + _LEAST_FLOAT
