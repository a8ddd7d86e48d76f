"""A conditional model's features: every context feature crossed with every class of outcome."""

from functools import cached_property
from typing import Any

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Features, deviation_of_zeros


class Crossed(Features):
    def __init__(self, counts: Any, classes: Indices, class_count: int, cells: Indices) -> None:
        """`counts` is a CSR array, contexts × values, of whole numbers; `classes` gives each outcome's class.

        Rows are context × outcome. The columns are `cells`, numbered value × `class_count` + class.
        """
        self._counts, self._classes, self._cells = counts, classes, cells
        self._table_shape = counts.shape[1], class_count
        self._own_classes = np.array_equal(classes, np.arange(class_count))
        self.size, self.count = counts.shape[0] * len(classes), len(cells)

    def _table(self, multipliers: Floats) -> Floats:
        table = np.zeros(self._table_shape)
        table.ravel()[self._cells] = multipliers
        return table

    def _sums(self, counts: Any, weights: Floats) -> Floats:
        sums = counts.T @ weights.reshape(-1, len(self._classes))
        if not self._own_classes:
            sums = sums @ (self._classes[:, None] == np.arange(self._table_shape[1]))
        return np.asarray(sums.ravel()[self._cells], np.float64)

    @cached_property
    def _occurs(self) -> Any:
        return self._counts.sign()

    def scores(self, multipliers: Floats) -> Floats:
        table = self._table(multipliers)
        return np.asarray(self._counts @ (table if self._own_classes else table[:, self._classes])).ravel()

    def magnitudes(self, multipliers: Floats) -> Floats:
        return self.scores(np.abs(multipliers))

    def moments(self, weights: Floats) -> Floats:
        return self._sums(self._counts, weights)

    def squares(self, weights: Floats) -> Floats:
        return self._sums(self._counts.power(2), weights)

    def deviations(self, weights: Floats, aims: Floats) -> Floats:
        """Exact for aims up to 1. Above, it may be less, which only makes a test against it stricter."""
        inside = self._sums(self._occurs, weights)
        return np.abs(self.moments(weights) - aims * inside) + deviation_of_zeros(weights, inside, aims)

    def extremes(self, among: Mask) -> tuple[Floats, Floats]:
        """Where counts pass 1, the range may be wider than the true one."""
        members = self._sums(self._occurs, among.astype(np.float64))
        most = np.zeros(self._table_shape[0])
        np.maximum.at(most, self._counts.indices, self._counts.data)
        greatest = np.where(members > 0, most[self._cells // self._table_shape[1]], 0.0)
        return (members == among.sum()).astype(np.float64), greatest

    def rows(self, index: Indices) -> Floats:
        contexts, outcomes = np.divmod(index, len(self._classes))
        values, classes = np.divmod(self._cells, self._table_shape[1])
        return np.asarray(self._counts[contexts][:, values].toarray() * (self._classes[outcomes, None] == classes))

    @cached_property
    def _complete_values(self) -> Floats:
        """1 / classes for the values that have a column for every class, and 0 for the rest."""
        return np.asarray(self._table(np.ones(self.count)).all(axis=1) / self._table_shape[1])

    def idle_part(self, multipliers: Floats) -> Floats:
        """Adding one number to a value's multipliers in every class changes no p(y | x)."""
        means = (self._table(multipliers) @ np.ones(self._table_shape[1])) * self._complete_values
        return np.repeat(means, self._table_shape[1])[self._cells]
