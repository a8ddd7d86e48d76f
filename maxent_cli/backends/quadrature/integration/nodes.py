"""Axes to integrate along, and *nodes*: weighted points on them. Nodes that stand for a domain are a *rule*."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask

# The ends of float64, with room for a few more operations.
LARGEST = 1e300
SMALLEST = 1e-300
# The doubt in a moving pole's place, as a share of the coordinates that set it.
POLE_ROUNDING = 4 * ROUNDING


@frozen
class Axis:
    """The range of one variable, and how it is first cut into panels.

    An axis of whole numbers is the real line with its ends, and every cut, halfway between two of them.
    """

    low: float
    high: float
    is_whole: bool = False
    # Panels grow outward from the ends, the break points and these, and are cut at each distance in `grading`.
    centres: tuple[float, ...] = ()
    grading: tuple[float, ...] = ()
    # How far to go beyond the outermost of them, down and up, where the axis has no end.
    reach: tuple[float, ...] = (1.0, 1.0)
    # On whole numbers, the common period of the remainders that are taken, or 0 if none is.
    period: int = 0
    # Poles that move with the earlier axes, as in log(1 − x − y), are placed only to within rounding.
    has_moving_poles: bool = False

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def is_jagged(self) -> bool:
        """Whether remainders make a sample of the terms say nothing of those between."""
        return self.period > 0

    @property
    def ends(self) -> list[float]:
        """The ends that are finite."""
        return [end for end in (self.low, self.high) if math.isfinite(end)]

    @property
    def anchors(self) -> list[float]:
        """The places that panels grow from, apart from break points."""
        return [*self.ends, *self.centres] or [0.0]


class Parallel:
    """A record of parallel arrays: the last axis of every field counts the same things."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __len__(self) -> int:
        return int(next(iter(vars(self).values())).shape[-1])

    def take(self, chosen: Indices | Mask | slice) -> Self:
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool and chosen.all():
            return self
        index = np.arange(len(self))[chosen]  # `take` is several times faster than indexing along a later axis
        return type(self)(*(field.take(index, -1) for field in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([vars(part)[name] for part in parts], -1) for name in cls.__dataclass_fields__))


@entity
class Nodes(Parallel):
    """Weighted points. A coordinate is base + offset, which keeps the digits of a point very near an end or a pole."""

    # Which combination of the finite variables each belongs to.
    row: Indices
    # Axes × nodes.
    base: Floats
    offset: Floats
    log_weight: Floats

    @staticmethod
    def at(coordinates: Floats, row: Indices | int = 0) -> "Nodes":
        """Nodes of weight 1 at these coordinates, which are axes × nodes."""
        count = coordinates.shape[1]
        return Nodes(np.full(count, row), np.zeros(coordinates.shape), coordinates, np.zeros(count))

    @staticmethod
    def of_rows(count: int) -> "Nodes":
        """One node for each combination of the finite variables, with no axis yet."""
        return Nodes.at(np.empty((0, count)), np.arange(count))

    @property
    def coordinates(self) -> Floats:
        return self.base + self.offset

    def extended(self, owner: Indices, base: Floats, offset: Floats, log_weight: Floats | float = 0.0) -> "Nodes":
        """Nodes with one more axis, each of which starts from the one here that is numbered `owner`."""
        outer = self.take(owner)
        return Nodes(
            outer.row, np.vstack([outer.base, base]), np.vstack([outer.offset, offset]), outer.log_weight + log_weight
        )


def clearance(axes: Sequence[Axis], nodes: Nodes) -> Floats:
    """Each node's distance from what may be a moving pole, over the doubt in that pole's place."""
    least = np.full(len(nodes), np.inf)
    for at, axis in enumerate(axes):
        if axis.has_moving_poles:
            doubt = POLE_ROUNDING * np.abs(nodes.coordinates[: at + 1]).sum(axis=0)
            is_exact = np.isin(nodes.base[at], (axis.low, axis.high, 0))
            least = np.where(is_exact, least, np.minimum(least, np.abs(nodes.offset[at]) / doubt))
    return least
