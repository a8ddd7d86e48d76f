"""Numbers held as a landmark plus a small offset.

float64 cannot tell 1 - 1e-20 from 1, yet a density with a pole at 1 has real mass in between. Keeping the offset apart
through sums, products, powers and logarithms lets `log(1 - x)` see it, and `(x - 1e6)^2` keep its digits.
"""

import numpy as np

from maxent_cli.language.rounding import Numbers, snapped
from maxent_cli.records import entity

# An offset counts as small below this share of its base. Then the two cannot cancel, and `log1p` is far from its pole.
_SMALL = 0.25


@entity
class Anchored:
    """The number `base` + `offset`, where the offset may be too small to survive that addition."""

    base: Numbers
    offset: Numbers

    @staticmethod
    def of(value: "Numbers | Anchored") -> "Anchored":
        return value if isinstance(value, Anchored) else Anchored(value, np.zeros(()))

    def collapsed(self) -> Numbers:
        """The sum as plain floats, which loses what the offset held."""
        total: Numbers = self.base + self.offset
        return total

    def plus(self, other: "Anchored") -> "Anchored":
        return Anchored(snapped(self.base + other.base, self.base, other.base), self.offset + other.offset)

    def scaled(self, factor: Numbers | float) -> "Anchored":
        return self._or_plain(self.base * factor, self.offset * factor, self.collapsed() * factor)

    def times(self, other: "Anchored") -> "Anchored":
        plain = self.collapsed() * other.collapsed()
        return self._or_plain(self.base * other.base, self.base * other.offset + self.offset * other.collapsed(), plain)

    def power(self, exponent: Numbers) -> "Anchored":
        base = self.base**exponent
        growth = np.expm1(exponent * np.log1p(self.offset / self.base))
        return self._or_plain(base, base * growth, self.collapsed() ** exponent)

    def log(self) -> "Anchored":
        ratio = self.offset / self.base
        near = np.abs(ratio) < _SMALL
        return Anchored(
            np.where(near, np.log(self.base), 0.0), np.where(near, np.log1p(ratio), np.log(self.collapsed()))
        )

    @staticmethod
    def _or_plain(base: Numbers, offset: Numbers, plain: Numbers) -> "Anchored":
        """The two parts, or `plain` where the offset is no longer small, since the parts could then cancel."""
        near = (np.abs(offset) < _SMALL * np.abs(base)) & np.isfinite(base)
        return Anchored(np.where(near, base, 0.0), np.where(near, offset, plain))
