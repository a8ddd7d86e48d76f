"""The constraints' features as a sparse matrix F, cells × columns. A *piece* is one column within one table.

A feature's value at an outcome is the sum of its pieces' there. So scores are Fλ, by cell, and the features' means are
Fᵀm, where the *marginals* m give each cell's probability.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import sparse

from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.solver.arrays import Floats, Indices, Mask

# Some values of a matrix, with their rows and columns. The three broadcast together.
SparseEntries = tuple[Floats | float, Indices, Indices | int]


def sparse_from(blocks: Iterable[SparseEntries], height: int, width: int) -> sparse.csc_array:
    """The matrix that has these entries. Any in the same place are added up."""
    flat = ([part.ravel() for part in np.broadcast_arrays(*block)] for block in blocks)
    values, rows, columns = map(np.concatenate, zip([np.zeros(0, int)] * 3, *flat, strict=True))
    return sparse.csc_array((values, (rows, columns)), (height, width), np.float64)


class TableFeatures:
    """F, with the moments and ranges that can be had from its pieces one at a time."""

    def __init__(self, matrix: sparse.csc_array, scopes: Scopes) -> None:
        """The matrix's *entries* are its values that are not 0."""
        self.matrix, self._scopes, self._transposed = matrix, scopes, matrix.T
        self.count = int(matrix.shape[1])
        self._values: Floats = matrix.data
        self._cells: Indices = matrix.indices.astype(np.intp)
        column_of, table_of = np.repeat(np.arange(self.count), np.diff(matrix.indptr)), scopes.table_of(self._cells)
        is_first = np.diff(column_of * len(scopes) + table_of, prepend=-1) != 0
        self._firsts, self._piece_of = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        self.column_of_piece, self.table_of_piece = column_of[is_first], table_of[is_first]
        self.table_counts = np.bincount(self.column_of_piece, minlength=self.count)

    def _by_piece(self, by_entry: Floats | Mask, combine: np.ufunc = np.add) -> Floats:
        return combine.reduceat(by_entry, self._firsts)

    def _by_column(self, by_piece: Floats) -> Floats:
        """The sum over each column's pieces. It is pairwise, which keeps the last digits of ten thousand like terms."""
        sums, counts = np.zeros(self.count), self.table_counts
        sums[counts > 0] = np.add.reduceat(by_piece, (np.cumsum(counts) - counts)[counts > 0])
        return sums

    def _mean_of(self, by_entry: Floats, marginals: Floats) -> Floats:
        return self._by_column(self._by_piece(by_entry * marginals[self._cells]))

    def scores(self, multipliers: Floats) -> Floats:
        """Fλ."""
        return np.asarray(self.matrix @ multipliers)

    def column(self, at: int) -> Floats:
        """One feature, by cell."""
        return np.asarray(self.matrix[:, [at]].toarray()[:, 0])

    def score_sizes(self, multipliers: Floats) -> Floats:
        """|F| |λ|: each cell's score, if nothing in it cancelled."""
        return np.asarray(abs(self.matrix) @ np.abs(multipliers))

    def rough_means(self, by_cell: Floats) -> Floats:
        """Fᵀm by a sparse product, which is quicker than `means` but may lose a few digits. m may be a matrix."""
        return np.asarray(self._transposed @ by_cell)

    def means(self, marginals: Floats) -> Floats:
        """Fᵀm."""
        return self._mean_of(self._values, marginals)

    def magnitudes(self, marginals: Floats) -> Floats:
        """Σ E|piece| for each column: the scale of the rounding in its mean."""
        return self._mean_of(np.abs(self._values), marginals)

    def squares(self, marginals: Floats) -> Floats:
        """Σ E[piece²] for each column, which is about its variance, since the pieces are centred."""
        return self._mean_of(self._values**2, marginals)

    def deviations(self, marginals: Floats) -> Floats:
        """E|f − E f| for each column. Those of several pieces combine as if the pieces were independent."""
        p = marginals[self._cells]
        means = self._by_piece(self._values * p)[self._piece_of]
        # Half of it lies on each side of the mean. The side away from 0 has all its cells stored.
        halves = self._by_piece(np.maximum(np.where(means > 0, self._values - means, means - self._values), 0) * p)
        deviations = np.zeros(self.count)
        np.hypot.at(deviations, self.column_of_piece, 2 * halves)
        return deviations

    @cached_property
    def sizes(self) -> Floats:
        """A bound on each feature's absolute value."""
        return self._by_column(self._by_piece(np.abs(self._values), np.maximum))

    @cached_property
    def finest_steps(self) -> Floats:
        """For each column, the least difference between two entries of one piece; failing that, its whole range."""
        steps = np.where(self.sizes > 0, 2 * self.sizes, 1.0)
        gaps = np.diff(self._values[np.lexsort((self._values, self._piece_of))])
        counted = (np.diff(self._piece_of) == 0) & (gaps > 0)
        np.minimum.at(steps, self.column_of_piece[self._piece_of[1:][counted]], gaps[counted])
        return steps

    def bounds(self, possible: Mask) -> tuple[Floats, Floats]:
        """Bounds on each feature: the sums of its pieces' least and greatest values among these cells."""
        held = possible[self._cells]
        has_zero = self._by_piece(held) < self._scopes.by_table(possible)[self.table_of_piece]
        values, zeros = np.where(held, self._values, np.nan), np.where(has_zero, 0.0, np.nan)
        least, greatest = (self._by_column(end(self._by_piece(values, end), zeros)) for end in (np.fmin, np.fmax))
        return least, greatest
