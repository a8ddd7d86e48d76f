"""Axes to integrate along, and points on them."""

from collections.abc import Sequence

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask


@frozen
class Axis:
    """An axis of whole numbers is the real line with its ends, and every cut, halfway between two of them."""

    low: float
    high: float
    is_whole: bool = False
    # Panels grow outward from the ends, the break points and these, and are cut at each distance in `grading`.
    centres: tuple[float, ...] = ()
    grading: tuple[float, ...] = ()
    # How far to go beyond the outermost of them, down and up, where the axis has no end.
    reach: tuple[float, float] = (1.0, 1.0)
    # On whole numbers, remainders make a sample of the terms say nothing of those between.
    is_jagged: bool = False
    # Poles that move with the earlier axes, as in log(1 − x − y), are placed only to within rounding.
    has_moving_poles: bool = False


@frozen
class Nodes:
    """A coordinate is base + offset, which keeps the digits of a point very near an end. Shapes are axes × nodes."""

    # Which combination of the finite variables each belongs to.
    row: Indices
    base: Floats
    offset: Floats
    log_weight: Floats

    @staticmethod
    def at(coordinates: Floats, row: Indices | int = 0) -> "Nodes":
        count = coordinates.shape[1]
        return Nodes(np.broadcast_to(row, count), np.zeros(coordinates.shape), coordinates, np.zeros(count))

    @staticmethod
    def of_rows(count: int) -> "Nodes":
        return Nodes.at(np.empty((0, count)), np.arange(count))

    @staticmethod
    def joined(parts: Sequence["Nodes"]) -> "Nodes":
        if len(parts) == 1:
            return parts[0]
        row, base, offset, weight = zip(*((n.row, n.base, n.offset, n.log_weight) for n in parts), strict=True)
        return Nodes(np.concatenate(row), np.hstack(base), np.hstack(offset), np.concatenate(weight))

    def __len__(self) -> int:
        return len(self.row)

    @property
    def coordinates(self) -> Floats:
        return self.base + self.offset

    def take(self, chosen: Indices | Mask | slice) -> "Nodes":
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool and chosen.all():
            return self
        index = np.arange(len(self))[chosen]  # `take` is several times faster than indexing along a second axis
        return Nodes(self.row[index], self.base.take(index, 1), self.offset.take(index, 1), self.log_weight[index])

    def repeated(self, times: int) -> "Nodes":
        base, offset = self.base.repeat(times, 1), self.offset.repeat(times, 1)
        return Nodes(self.row.repeat(times), base, offset, self.log_weight.repeat(times))

    def extended(self, owner: Indices, base: Floats, offset: Floats, log_weight: Floats | float = 0.0) -> "Nodes":
        """With one more axis: each new node starts from the one numbered `owner`."""
        outer = self.take(owner)
        stacked = np.concatenate([outer.base, base[None]]), np.concatenate([outer.offset, offset[None]])
        return Nodes(outer.row, *stacked, outer.log_weight + log_weight)


def clearance(axes: Sequence[Axis], nodes: Nodes) -> Floats:
    """Each node's distance from what may be a moving pole, over the doubt in that pole's place."""
    least = np.full(len(nodes), np.inf)
    for at, axis in enumerate(axes):
        if axis.has_moving_poles:
            doubt = settings.POLE_ROUNDINGS * ROUNDING * np.abs(nodes.coordinates[: at + 1]).sum(axis=0)
            is_exact = np.isin(nodes.base[at], (axis.low, axis.high, 0))
            least = np.where(is_exact, least, np.minimum(least, np.abs(nodes.offset[at]) / doubt))
    return least
