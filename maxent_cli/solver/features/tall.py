"""Long columns used where they lie. A centred copy would double the memory, and take longer than the solve."""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.threads import map_in_threads, sum_over_blocks

# Rows that fit the cache: for work on one column at a time, and on all at once.
LONG_BLOCK: Final = 2**17
SHORT_BLOCK: Final = 2**13


class Tall(Features):
    is_dense = True

    def __init__(self, columns: list[Floats], offsets: Floats, extremes: tuple[Floats, Floats]) -> None:
        """Each feature is its column less its offset, which must be small enough to cancel harmlessly."""
        self._list, self._offsets, self._extremes = columns, offsets, extremes
        self.count, self.size = len(columns), len(columns[0])

    def scores(self, multipliers: Floats) -> Floats:
        total, used = np.empty(self.size), np.flatnonzero(multipliers).tolist()

        def fill(start: int) -> None:
            own = total[start : start + LONG_BLOCK]
            own[:] = -multipliers @ self._offsets
            term = np.empty(len(own))
            for number in used:
                own += np.multiply(self._list[number][start : start + LONG_BLOCK], multipliers[number], out=term)

        map_in_threads(fill, range(0, self.size, LONG_BLOCK), self.size * len(used))
        return total

    def magnitudes(self, multipliers: Floats) -> Floats:
        total: Floats = np.full(self.size, np.abs(multipliers) @ np.abs(self._offsets))
        for number in np.flatnonzero(multipliers).tolist():
            total += np.abs(multipliers[number] * self._list[number])
        return total

    def moments(self, weights: Floats) -> Floats:
        def of_block(rows: slice) -> Floats:
            own = weights[rows]
            return np.asarray([column[rows].dot(own) for column in self._list] - self._offsets * own.sum())

        return sum_over_blocks(of_block, self.size, self.count, LONG_BLOCK)

    def _mean_of(self, function: np.ufunc, weights: Floats, centres: Floats) -> Floats:
        """Σ w × function(column − centre) for each column."""

        def of_block(rows: slice) -> Floats:
            own = weights[rows]
            gaps = np.empty(len(own))
            pairs = zip(self._list, centres.tolist(), strict=True)
            return np.array(
                [function(np.subtract(column[rows], at, out=gaps), out=gaps).dot(own) for column, at in pairs]
            )

        return sum_over_blocks(of_block, self.size, self.count, LONG_BLOCK)

    def squares(self, weights: Floats) -> Floats:
        return self._mean_of(np.square, weights, self._offsets)

    def deviations(self, weights: Floats, centres: Floats) -> Floats:
        return self._mean_of(np.abs, weights, self._offsets + centres)

    def extremes(self, among: Mask) -> tuple[Floats, Floats]:
        if among.all():
            return self._extremes
        index = np.flatnonzero(among)
        ends = np.array([(values.min(), values.max()) for values in (column[index] for column in self._list)])
        return ends[:, 0] - self._offsets, ends[:, 1] - self._offsets

    def rows(self, index: Indices) -> Floats:
        return np.array([column[index] for column in self._list]).T - self._offsets

    def block(self, rows: slice) -> Floats:
        values = np.stack([column[rows] for column in self._list])
        values -= self._offsets[:, None]
        return values

    def column(self, number: int) -> Floats:
        return np.asarray(self._list[number] - self._offsets[number])

    def gram(self, weights: Floats) -> Floats:
        def of_block(rows: slice) -> Floats:
            scaled = self.block(rows)
            scaled *= np.sqrt(weights[rows])
            return np.asarray(scaled @ scaled.T)

        return sum_over_blocks(of_block, self.size, self.count, SHORT_BLOCK)
