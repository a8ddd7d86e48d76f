"""Features that are 0 at most outcomes."""

from typing import Any

import numpy as np
from scipy import sparse

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Features, deviation_of_zeros

# The cells at which a column is not 0, and its values there.
SparseColumn = tuple[Indices, Floats]


class Sparse(Features):
    """Values are stored by cell. Here a cell is one outcome; a subclass may gather many outcomes into one."""

    def __init__(self, columns: list[SparseColumn], cells: int) -> None:
        starts = np.cumsum([0, *(len(where) for where, _ in columns)])
        where, values = (np.concatenate(part) for part in zip(*columns, strict=True))
        self._matrix = sparse.csc_array((values, where, starts), shape=(cells, len(columns)))
        self._column_of_entry = np.repeat(np.arange(len(columns)), np.diff(starts))
        self.size, self.count = cells, len(columns)

    def _collect(self, weights: Floats) -> Floats:
        """Each cell's weight."""
        return weights

    def _spread(self, by_cell: Floats) -> Floats:
        """For each outcome, the sum over the cells that hold it."""
        return by_cell

    def _by_column(self, by_entry: Any) -> Floats:
        return np.bincount(self._column_of_entry, by_entry, self.count).astype(np.float64, copy=False)

    def scores(self, multipliers: Floats) -> Floats:
        return self._spread(self._matrix @ multipliers)

    def magnitudes(self, multipliers: Floats) -> Floats:
        return self._spread(abs(self._matrix) @ np.abs(multipliers))

    def moments(self, weights: Floats) -> Floats:
        return np.asarray(self._matrix.T @ self._collect(weights))

    def squares(self, weights: Floats) -> Floats:
        return self._by_column(self._collect(weights)[self._matrix.indices] * self._matrix.data**2)

    def deviations(self, weights: Floats, centres: Floats) -> Floats:
        mass = self._collect(weights)[self._matrix.indices]
        stored = self._by_column(mass * np.abs(self._matrix.data - centres[self._column_of_entry]))
        return stored + deviation_of_zeros(weights, self._by_column(mass), centres)

    def extremes(self, among: Mask) -> tuple[Floats, Floats]:
        members = self._collect(among.astype(np.float64))[self._matrix.indices]
        has_zero = self._by_column(members) < among.sum()
        least, greatest = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
        columns, values = self._column_of_entry[members > 0], self._matrix.data[members > 0]
        np.minimum.at(least, columns, values)
        np.maximum.at(greatest, columns, values)
        return least, greatest

    def rows(self, index: Indices) -> Floats:
        return np.asarray(self._matrix[index].toarray())

    def gram(self, weights: Floats) -> Floats:
        return np.asarray((self._matrix.T @ self._matrix.multiply(weights[:, None])).toarray())
