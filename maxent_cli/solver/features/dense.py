"""Features stored in full: as one centred matrix, or as long columns that are used where they lie."""

from typing import Any, Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.threads import block_rows, map_in_threads, sum_over_blocks

# A matrix product makes about this many multiplications in the time that a pass takes to read one value.
_PRODUCTS_A_READ: Final = 32
# Rows of long columns that fit the cache: for work on one column at a time, and on all at once.
_LONG_BLOCK: Final = 2**17
_SHORT_BLOCK: Final = 2**13


class Dense(Features):
    """A matrix with every value stored."""

    is_dense = True

    def __init__(self, columns: Any, extremes: tuple[Floats, Floats] | None = None) -> None:
        """`columns` has one contiguous row a feature. `extremes` saves a pass if the caller knows them."""
        self._columns, self._extremes = columns, extremes
        self.count, self.size = columns.shape
        self._offsets, self._block_rows = np.zeros(self.count), block_rows(self.count)

    def scores(self, multipliers: Floats) -> Floats:
        return np.asarray(multipliers @ self._columns)

    def magnitudes(self, multipliers: Floats) -> Floats:
        total: Floats = np.full(self.size, np.abs(multipliers) @ np.abs(self._offsets))
        for number in np.flatnonzero(multipliers).tolist():
            total += np.abs(multipliers[number] * self._columns[number])
        return total

    def moments(self, weights: Floats) -> Floats:
        return np.asarray(self._columns @ weights)

    def _sums_of(self, function: np.ufunc, weights: Floats, centres: Floats) -> Floats:
        """Σ w × function(column − centre) for each column."""
        is_centred = not centres.any()  # the usual case, since the columns are centred on their targets

        def of_block(rows: slice) -> Floats:
            if is_centred:
                return np.asarray(function(self._columns[:, rows]) @ weights[rows])
            gaps = self._columns[:, rows] - centres[:, None]
            return np.asarray(function(gaps, out=gaps) @ weights[rows])

        return sum_over_blocks(of_block, self.size, self.count)

    def squares(self, weights: Floats) -> Floats:
        return self._sums_of(np.square, weights, self._offsets)

    def deviations(self, weights: Floats, centres: Floats) -> Floats:
        return self._sums_of(np.abs, weights, self._offsets + centres)

    def extremes(self, among: Mask) -> tuple[Floats, Floats]:
        if self._extremes and among.all():
            return self._extremes
        index = slice(None) if among.all() else np.flatnonzero(among)
        ends = [(values.min(), values.max()) for values in (column[index] for column in self._columns)]
        least, greatest = np.reshape(ends, (-1, 2)).T - self._offsets
        return least, greatest

    def rows(self, index: Indices) -> Floats:
        return np.asarray(self._columns.take(index, axis=1).T)

    def block(self, rows: slice) -> Floats:
        return np.asarray(self._columns[:, rows])

    def column(self, number: int) -> Floats:
        return np.asarray(self._columns[number] - self._offsets[number])

    def gram(self, weights: Floats) -> Floats:
        def of_block(rows: slice) -> Floats:
            scaled = self.block(rows) * np.sqrt(weights[rows])
            return scaled @ scaled.T

        # Many columns are worth threads on fewer rows, since each value meets all the others of its row.
        work_a_row = self.count * max(1, self.count // _PRODUCTS_A_READ)
        return sum_over_blocks(of_block, self.size, work_a_row, self._block_rows)


class Tall(Dense):
    """Long columns, each an array of its own. A centred copy would double the memory, and outlast the solve."""

    def __init__(self, columns: list[Floats], offsets: Floats, extremes: tuple[Floats, Floats] | None) -> None:
        """Each feature is its column less its offset, which must be small enough to cancel harmlessly."""
        self._columns, self._offsets, self._extremes = columns, offsets, extremes
        self.count, self.size, self._block_rows = len(columns), len(columns[0]), _SHORT_BLOCK

    def scores(self, multipliers: Floats) -> Floats:
        total, used = np.empty(self.size), np.flatnonzero(multipliers).tolist()

        def fill(start: int) -> None:
            own = total[start : start + _LONG_BLOCK]
            own[:] = -multipliers @ self._offsets
            term = np.empty(len(own))
            for number in used:
                own += np.multiply(self._columns[number][start : start + _LONG_BLOCK], multipliers[number], out=term)

        map_in_threads(fill, range(0, self.size, _LONG_BLOCK), self.size * len(used))
        return total

    def moments(self, weights: Floats) -> Floats:
        def of_block(rows: slice) -> Floats:
            own = weights[rows]
            return np.asarray([column[rows].dot(own) for column in self._columns] - self._offsets * own.sum())

        return sum_over_blocks(of_block, self.size, self.count, _LONG_BLOCK)

    def _sums_of(self, function: np.ufunc, weights: Floats, centres: Floats) -> Floats:
        def of_block(rows: slice) -> Floats:
            own = weights[rows]
            gaps, sums = np.empty(len(own)), []
            for column, centre in zip(self._columns, centres.tolist(), strict=True):
                np.subtract(column[rows], centre, out=gaps)
                sums.append(function(gaps, out=gaps).dot(own))
            return np.array(sums)

        return sum_over_blocks(of_block, self.size, self.count, _LONG_BLOCK)

    def rows(self, index: Indices) -> Floats:
        return self.block(index).T

    def block(self, rows: slice | Indices) -> Floats:
        values = np.stack([column[rows] for column in self._columns])
        values -= self._offsets[:, None]
        return values
