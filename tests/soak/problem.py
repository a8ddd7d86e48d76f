"""A problem twice over: as the mapping that the product reads, and as exact fractions."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

End = Fraction | float  # a float only if infinite


@dataclass
class Constraint:
    """low ≤ E[values | condition] ≤ high. The file has scale × (values + shift) in place of the values."""

    values: np.ndarray
    low: End
    high: End
    sigma: float = 0.0
    condition: np.ndarray | None = None
    multiplier: float | None = None  # fixed, in place of the ends
    scale: float = 1.0
    shift: float = 0.0
    # How far the rounding of the file's numbers may have moved the values.
    blur: float = 0.0
    # The constraints that fix its means, and how a mean square becomes what the file states.
    needs: tuple[int, ...] = ()
    as_stated: Callable[[float], float] = float

    @property
    def is_hard(self) -> bool:
        return not self.sigma and self.multiplier is None

    def stated(self, mean: End) -> float:
        return self.as_stated(self.scale * (float(mean) + self.shift))

    def less(self, end: End) -> np.ndarray:
        """The feature whose plain mean is 0 when the moment is at this end."""
        return (self.values - end) * (1 if self.condition is None else self.condition)

    def sides(self) -> list[np.ndarray]:
        """Features whose means must be at least 0."""
        ends = ((1, self.low), (-1, self.high)) if self.is_hard else ()
        return [sign * self.less(end) for sign, end in ends if math.isfinite(end)]


@dataclass
class Problem:
    kind: str
    prior: np.ndarray
    # Limits on each p. No upper limit is infinity.
    lower: np.ndarray
    upper: np.ndarray
    mapping: dict[str, Any]
    constraints: list[Constraint] = field(default_factory=list)
    # Those that `--bounds` is asked about, in order.
    queries: list[Constraint] = field(default_factory=list)
    # The rare events, with their chances, that show in other targets' last digits. Then also the p that gave those.
    entangled: list[tuple[np.ndarray, Fraction]] = field(default_factory=list)
    planted: np.ndarray | None = None

    @property
    def size(self) -> int:
        return len(self.prior)

    @property
    def statistics(self) -> str:
        return self.mapping.get("statistics", "boltzmann")
