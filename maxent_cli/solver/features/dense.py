"""Features stored in full."""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.threads import block_rows, sum_over_blocks

# A matrix product makes about this many multiplications in the time that a pass takes to read one value.
PRODUCTS_A_READ: Final = 32


class Dense(Features):
    is_dense = True

    def __init__(self, columns: Floats, extremes: tuple[Floats, Floats] | None = None) -> None:
        """`columns` has one contiguous row a feature. `extremes` saves a pass if the caller knows them."""
        self._columns = columns
        self._extremes = extremes
        self.count, self.size = columns.shape

    def scores(self, multipliers: Floats) -> Floats:
        return multipliers @ self._columns

    def magnitudes(self, multipliers: Floats) -> Floats:
        total = np.zeros(self.size)
        for number in np.flatnonzero(multipliers):
            total += np.abs(multipliers[number] * self._columns[number])
        return total

    def moments(self, weights: Floats) -> Floats:
        return self._columns @ weights

    def squares(self, weights: Floats) -> Floats:
        return sum_over_blocks(lambda rows: np.square(self._columns[:, rows]) @ weights[rows], self.size, self.count)

    def deviations(self, weights: Floats, centres: Floats) -> Floats:
        def of_block(rows: slice) -> Floats:
            gaps = self._columns[:, rows] - centres[:, None]
            return np.abs(gaps, out=gaps) @ weights[rows]

        return sum_over_blocks(of_block, self.size, self.count)

    def extremes(self, among: Mask) -> tuple[Floats, Floats]:
        if among.all():
            return self._extremes or (self._columns.min(axis=1), self._columns.max(axis=1))
        index = np.flatnonzero(among)
        ends = np.array([(values.min(), values.max()) for values in (column[index] for column in self._columns)])
        return ends.reshape(-1, 2)[:, 0], ends.reshape(-1, 2)[:, 1]

    def rows(self, index: Indices) -> Floats:
        return self._columns.take(index, axis=1).T

    def block(self, rows: slice) -> Floats:
        return self._columns[:, rows]

    def column(self, number: int) -> Floats:
        values: Floats = self._columns[number]
        return values

    def gram(self, weights: Floats) -> Floats:
        def of_block(rows: slice) -> Floats:
            scaled = self._columns[:, rows] * np.sqrt(weights[rows])
            return scaled @ scaled.T

        # Many columns are worth threads on fewer rows, since each value meets all the others of its row.
        work_a_row = self.count * max(1, self.count // PRODUCTS_A_READ)
        step = block_rows(self.count)
        return sum_over_blocks(of_block, self.size, work_a_row, step)
