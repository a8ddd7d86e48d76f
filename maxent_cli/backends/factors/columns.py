"""The features' scores and moments, from the probabilities of the cells. A *piece* is one column within one table."""

from functools import cached_property

import numpy as np

from maxent_cli.backends.factors.graph import FactorGraph
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask
from maxent_cli.solver.targets import Targets

# Of a feature's size: the rounding that summing its tables can gather. A target must be further out to be refuted.
_REACH_ROUNDING = 8e-15


class Columns:
    def __init__(self, graph: FactorGraph) -> None:
        self.matrix, self._scopes, self._transposed = graph.features, graph.scopes, graph.features.T
        self.count = int(self.matrix.shape[1])
        self._values: Floats = self.matrix.data
        self._cells: Indices = self.matrix.indices.astype(np.intp)
        column_of = np.repeat(np.arange(self.count), np.diff(self.matrix.indptr))
        table_of = np.searchsorted(graph.scopes.starts, self._cells, side="right") - 1
        # Each piece's first entry.
        self._firsts = np.flatnonzero(np.diff(column_of * len(graph.scopes) + table_of, prepend=-1))
        self.column_of_piece, self.table_of_piece = column_of[self._firsts], table_of[self._firsts]
        self.table_counts = np.bincount(self.column_of_piece, minlength=self.count)

    def _by_piece(self, by_entry: Floats, combine: np.ufunc = np.add) -> Floats:
        return combine.reduceat(by_entry, self._firsts) if len(by_entry) else by_entry

    def _by_column(self, by_piece: Floats) -> Floats:
        """Pairwise sums: a sparse product would lose the last digits of ten thousand like terms."""
        sums, counts = np.zeros(self.count), self.table_counts
        if len(by_piece):
            sums[counts > 0] = np.add.reduceat(by_piece, (np.cumsum(counts) - counts)[counts > 0])
        return sums

    def scores(self, multipliers: Floats) -> Floats:
        return np.asarray(self.matrix @ multipliers)

    def largest_score(self, multipliers: Floats) -> float:
        """Of a cell, if nothing in it cancelled."""
        return float((abs(self.matrix) @ np.abs(multipliers)).max())

    def rough_means(self, by_cell: Floats) -> Floats:
        return np.asarray(self._transposed @ by_cell)

    def means(self, marginals: Floats) -> Floats:
        return self._by_column(self._by_piece(self._values * marginals[self._cells]))

    def magnitudes(self, marginals: Floats) -> Floats:
        return self._by_column(self._by_piece(np.abs(self._values) * marginals[self._cells]))

    def squares(self, marginals: Floats) -> Floats:
        """Σ E[piece²], which is about the variance, since the pieces are centred."""
        return self._by_column(self._by_piece(self._values**2 * marginals[self._cells]))

    def deviations(self, marginals: Floats) -> Floats:
        """E|f − E f| for a feature in one table. Several pieces combine as if they were independent."""
        p = marginals[self._cells]
        means = self._by_piece(self._values * p)
        gaps = self._values - np.repeat(means, np.diff(self._firsts, append=len(p)))
        # The cells where a piece is 0 are not stored. The gaps on the side of the mean that lacks them are half of all.
        halves = np.where(means > 0, self._by_piece(np.maximum(gaps, 0) * p), self._by_piece(np.maximum(-gaps, 0) * p))
        scale = np.maximum(self._by_column(halves), np.finfo(np.float64).tiny)
        return np.asarray(2 * scale * np.sqrt(self._by_column((halves / scale[self.column_of_piece]) ** 2)))

    @cached_property
    def sizes(self) -> Floats:
        """A bound on each feature's absolute value."""
        return self._by_column(self._by_piece(np.abs(self._values), np.maximum))

    def bounds(self, possible: Mask) -> tuple[Floats, Floats]:
        """The sums of the pieces' least and greatest values, among these cells."""
        held, in_table = possible[self._cells], self._scopes.sums(possible.astype(np.float64))[self.table_of_piece]
        unstored = np.where(self._by_piece(held.astype(np.float64)) < in_table, 0.0, np.nan)
        values = np.where(held, self._values, np.nan)
        least, greatest = (self._by_column(end(self._by_piece(values, end), unstored)) for end in (np.fmin, np.fmax))
        return least, greatest

    def _slack(self, targets: Targets) -> Floats:
        return targets.rounding + 2 * ROUNDING * self.sizes

    def beyond_reach(self, reach: tuple[Floats, Floats], targets: Targets) -> Floats:
        """+1 where a target is above its own feature's range, −1 where it is below, else 0."""
        (least, greatest), slack = reach, self._slack(targets) + _REACH_ROUNDING * self.sizes
        return ((targets.low > greatest + slack).astype(np.float64) - (targets.high < least - slack)) * targets.hard

    def forcing(self, reach: tuple[Floats, Floats], targets: Targets) -> Floats:
        """A direction that presses on every target at the very end of its feature's range."""
        least, greatest = reach
        at_top = targets.low >= greatest - targets.rounding - ROUNDING * np.abs(greatest)
        at_bottom = targets.high <= least + targets.rounding + ROUNDING * np.abs(least)
        varies = greatest - least > 2 * self._slack(targets)
        return np.where(varies & targets.hard, (at_top.astype(np.float64) - at_bottom) / (greatest - least), 0.0)
