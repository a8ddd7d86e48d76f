"""The distributions that are allowed before any constraint: limits on each outcome, and a fixed sum for each group."""

from dataclasses import replace
from functools import cached_property, reduce
from typing import ClassVar, Final

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Mask

# Limits come from the prior's logarithm, and are good to about this share. Those that miss the total by less meet it.
TOTAL_ROUNDING: Final = 1e-13
# A log prior past the first would cost the scores three digits, so its peak comes off before they are added. Past the
# second it has no fraction left to keep.
_LARGE_LOG_PRIOR: Final = 1e3
_WHOLE_LOG_PRIOR: Final = 1e15
# NumPy reduces a last axis up to this long more slowly than a loop over it does.
_NARROW_GROUP: Final = 32


@frozen
class Region:
    """Groups are runs of equal length: the contexts of a conditional model, or else one group of all outcomes.

    Without `lower` and `upper`, any `movable` outcome may take its group's whole share and the others are 0.
    """

    shares: Floats
    movable: Mask
    lower: Floats | None = None
    upper: Floats | None = None
    # −1 or 1 for the outcomes that `pinned` has put on their lower or upper limit.
    held: Floats | float = 0.0
    has_sums: ClassVar[bool] = True

    @staticmethod
    def boxed(lower: Floats, upper: Floats) -> "Region":
        if lower.sum() >= 1 - TOTAL_ROUNDING:
            upper = lower
        elif upper.sum() <= 1 + TOTAL_ROUNDING:
            lower = upper
        return Region(np.ones(1), lower < upper, lower, upper)

    @property
    def size(self) -> int:
        return len(self.movable)

    @property
    def width(self) -> int:
        return self.size // len(self.shares)

    @property
    def has_one_sum(self) -> bool:
        return self.has_sums and len(self.shares) == 1

    @property
    def is_simplex(self) -> bool:
        return self.lower is None and self.has_one_sum

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        if self.lower is None or self.upper is None:
            # Read-only views, which take no memory.
            upper = np.inf if self.movable.all() else np.where(self.movable, np.inf, 0.0)
            return np.broadcast_to(0.0, self.size), np.broadcast_to(upper, self.size)
        return self.lower, self.upper

    def sums(self, values: Floats) -> Floats:
        """The values' sum over each group."""
        if len(self.shares) == 1:
            return np.asarray(values.sum(keepdims=True))
        return values.reshape(-1, self.width) @ np.ones(self.width)

    def peaks(self, values: Floats) -> Floats:
        if len(self.shares) == 1:
            return np.asarray(values.max(keepdims=True))
        table = values.reshape(-1, self.width)
        # NumPy reduces a short last axis slowly.
        is_narrow = self.width <= _NARROW_GROUP < len(table)
        return np.asarray(reduce(np.maximum, table.T) if is_narrow else table.max(axis=1))

    def each(self, by_group: Floats) -> Floats:
        """A value for each group, made ready to combine with one for each outcome."""
        return by_group if len(by_group) == 1 else np.repeat(by_group, self.width)

    def softmax(self, logs: Floats, small_part: Floats | None = None) -> tuple[Floats, Floats]:
        """exp(logs + small_part) scaled to each group's share, and the log of its sum. A lone `logs` is reused."""
        p = logs if small_part is None else logs + small_part
        peaks = self.peaks(p)
        if small_part is not None and len(peaks) == 1 and _LARGE_LOG_PRIOR < abs(peaks[0]) < _WHOLE_LOG_PRIOR:
            p = logs - peaks + small_part  # a prior such as 1/x! would round the scores away
        else:
            p -= self.each(peaks)
        np.exp(p, out=p)
        sums = self.sums(p)
        p *= self.each(self.shares / sums)
        return p, peaks + np.log(sums)

    def centred(self, values: Floats, weights: Floats) -> Floats:
        """The values less their weighted mean in each group."""
        if len(self.shares) == 1:
            return np.asarray(values - values @ weights / (weights.sum() or 1))
        mass = self.sums(weights)
        return values - self.each(self.sums(values * weights) / np.where(mass > 0, mass, 1))

    def best(self, scores: Floats) -> tuple[Floats, Floats]:
        """A distribution that maximises p · scores, and in each group the score at which outcomes break even."""
        if self.lower is None or self.upper is None:
            table = np.where(self.movable, scores, -np.inf).reshape(-1, self.width)
            winners = table.argmax(axis=1) + np.arange(len(table)) * self.width
            p = np.zeros(self.size)
            p[winners] = self.shares
            return p, scores[winners]
        order = np.flatnonzero(self.movable)
        p = self.lower.copy()
        if not len(order):
            return p, np.zeros(1)
        order = order[np.argsort(-scores[order])]
        room = np.minimum(self.upper[order] - p[order], 1)
        last = min(int(np.searchsorted(np.cumsum(room), 1 - p.sum())), len(order) - 1)
        p[order[:last]] = self.upper[order[:last]]
        p[order[last]] += np.clip(1 - p.sum(), 0, room[last])
        return p, scores[order[last : last + 1]]

    def highest(self, scores: Floats) -> float:
        """The highest p · scores."""
        return float(self.best(scores)[0] @ scores)

    def ceiling(self, scores: Floats) -> float:
        """The highest p · scores, plus as much as the rounding of the limits may have taken from it."""
        p, level = self.best(scores)
        return float(p @ scores + (0 if self.lower is None else TOTAL_ROUNDING * p @ np.abs(scores - level)))

    def choice(self) -> tuple[Mask, Floats, float]:
        """The outcomes whose p is open, each outcome's least p, and the probability that those leave to share out."""
        movable, lower = self.movable, self.limits[0]
        if self.lower is None:  # a context with one outcome left has no choice
            is_decided = self.each(self.sums(movable.astype(np.float64))) == 1
            movable, lower = movable & ~is_decided, (movable & is_decided) * self.each(self.shares)
        return movable, lower, float(1 - lower.sum())

    def inner_point(self) -> Floats:
        """A distribution that is strictly within the limits of every movable outcome."""
        if self.lower is None or self.upper is None:
            return self.movable * self.each(self.shares / self.sums(self.movable.astype(np.float64)))
        spare = max(1 - self.lower.sum(), 0)  # limits that leave nothing may sum to just over 1
        room = np.minimum(self.upper - self.lower, spare)
        return self.lower + room * (spare / room.sum()) if room.any() else self.lower

    def pinned(self, down: Mask, up: Mask) -> "Region":
        """The region with these outcomes held at their lower and upper limits.

        That may leave the rest no choice either.
        """
        if self.lower is None or self.upper is None:
            return replace(self, movable=self.movable & ~down, held=self.held - down.astype(np.float64))
        pinned = self.boxed(np.where(up, self.upper, self.lower), np.where(down, self.lower, self.upper))
        sides = np.where(pinned.lower == self.lower, -1.0, 1.0)
        return replace(pinned, held=self.held + sides * (self.movable & ~pinned.movable))


@frozen
class Box(Region):
    """The weights that are allowed when there is no sum to meet: each between its own limits, or from 0 upwards."""

    has_sums = False

    @staticmethod
    def boxed(lower: Floats, upper: Floats) -> "Region":
        return Box(np.ones(1), lower < upper, lower, upper)

    def centred(self, values: Floats, weights: Floats) -> Floats:
        """The values as they are, since no α takes up a change that they all share."""
        return values

    def best(self, scores: Floats) -> tuple[Floats, Floats]:
        return np.where(scores > 0, self.limits[1], self.limits[0]), np.zeros(1)

    def choice(self) -> tuple[Mask, Floats, float]:
        return self.movable, self.limits[0], np.inf

    def inner_point(self) -> Floats:
        lower, upper = self.limits
        return lower + np.minimum((upper - lower) / 2, 1 / self.size)
