"""A conditional model's features: every context feature crossed with every class of outcome."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Block, Features, deviation_of_zeros
from maxent_cli.solver.features.contexts.curvature import CrossedCurvature
from maxent_cli.solver.features.contexts.values import ContextValues
from maxent_cli.solver.features.indicators import Indicators
from maxent_cli.solver.newton.curvature import Curvature


class Crossed(Features):
    """F[(x, y), (v, c)] is context x's amount of value v if outcome y is in class c, and otherwise 0."""

    def __init__(self, values: Any, classes: Indices, class_count: int, cells: Indices) -> None:
        """`values` are `ContextValues`, or one margin's counts as a CSR array; `classes` gives each outcome's class.

        Rows are context × outcome. The columns are `cells`, numbered value × `class_count` + class.
        """
        if not isinstance(values, ContextValues):
            values = ContextValues(values, [range(values.shape[1])], np.zeros(0, np.intp))
        if np.array_equal(np.sort(classes), np.arange(class_count)):  # in the outcomes' order, so that blocks agree
            classes, cells = (
                np.arange(class_count),
                cells - cells % class_count + classes.argsort()[cells % class_count],
            )
        self._values: ContextValues = values
        self._matrix, self._classes, self._cells = values.matrix, classes, cells
        self._table_shape = self._matrix.shape[1], class_count
        self._own_classes = np.array_equal(classes, np.arange(class_count))
        self.size, self.count = self._matrix.shape[0] * len(classes), len(cells)

    @staticmethod
    def of_columns(columns: Iterable[Floats], width: int, cells: Indices) -> "Crossed":
        """Features from columns of any numbers, one a context, where each of `width` outcomes is a class of its own."""
        rows = [sparse.csr_array(column[None]) for column in columns]
        numeric = np.flatnonzero([(row.data != 1).any() for row in rows])
        return Crossed(ContextValues(sparse.vstack(rows).T.tocsr(), [], numeric), np.arange(width), width, cells)

    def _table(self, multipliers: Floats) -> Floats:
        """The multipliers as a table of values × classes, with 0 in the cells that are no column."""
        table = np.zeros(self._table_shape)
        table.ravel()[self._cells] = multipliers
        return table

    def _by_class(self, weights: Floats) -> Floats:
        """The weights as a table of contexts × classes."""
        table = weights.reshape(-1, len(self._classes))
        return table if self._own_classes else table @ (self._classes[:, None] == np.arange(self._table_shape[1]))

    def _sums(self, matrix: Any, weights: Floats) -> Floats:
        return np.asarray((matrix.T @ self._by_class(weights)).ravel()[self._cells], np.float64)

    def _scores(self, matrix: Any, multipliers: Floats) -> Floats:
        table = self._table(multipliers)
        return np.asarray(matrix @ (table if self._own_classes else table[:, self._classes])).ravel()

    def scores(self, multipliers: Floats) -> Floats:
        return self._scores(self._matrix, multipliers)

    def magnitudes(self, multipliers: Floats) -> Floats:
        return self._scores(abs(self._matrix) if len(self._values.numeric) else self._matrix, np.abs(multipliers))

    def moments(self, weights: Floats) -> Floats:
        return self._sums(self._matrix, weights)

    def squares(self, weights: Floats) -> Floats:
        return self._sums(self._values.squared, weights)

    def deviations(self, weights: Floats, centres: Floats) -> Floats:
        """Σ w |f − centre|. For a count whose centre is above 1 it may be less, which makes a test stricter."""
        inside = self._sums(self._values.occurs, weights)
        stored = self._table(np.abs(self.moments(weights) - centres * inside))
        if len(numeric := self._values.numeric):
            by_class, about = self._by_class(weights).T.copy(), self._table(centres)
            for value, column in zip(numeric, self._values.measurements, strict=True):
                stored[value] = np.einsum("cn,cn->c", np.abs(column - about[value, :, None]) * (column != 0), by_class)
        return np.asarray(stored.ravel()[self._cells] + deviation_of_zeros(weights, inside, centres))

    def extremes(self, among: Mask) -> tuple[Floats, Floats]:
        """Bounds on each column's values. Where they pass 1, the range may be wider than the true one."""
        members, value = self._sums(self._values.occurs, among.astype(np.float64)), self._cells // self._table_shape[1]
        most, least, has_zero = np.zeros(self._table_shape[0]), np.ones(self._table_shape[0]), members < among.sum()
        np.maximum.at(most, self._matrix.indices, self._matrix.data)
        if len(self._values.numeric):
            least[self._values.numeric] = self._values.measurements.min(axis=1)
        lowest = np.where(has_zero, np.minimum(least[value], 0), least[value])
        return np.where(members > 0, lowest, 0.0), np.where(members > 0, most[value], 0.0)

    def rows(self, index: Indices) -> Floats:
        contexts, outcomes = np.divmod(index, len(self._classes))
        values, classes = np.divmod(self._cells, self._table_shape[1])
        return np.asarray(self._matrix[contexts][:, values].toarray() * (self._classes[outcomes, None] == classes))

    def curvature(self, weights: Floats, shares: Floats, is_noisy: Mask) -> Curvature:
        return CrossedCurvature(self._values, self._cells, self._by_class(weights), self._by_class(shares), is_noisy)

    @staticmethod
    def merged(blocks: list[Block]) -> list[Block]:
        """These blocks, with those that cross the same classes as one. Intercepts become a value of every context."""
        first = next(block for block, _ in blocks if isinstance(block, Crossed))
        classes, class_count = first._classes, first._table_shape[1]
        alike, others = [], []
        for block, columns in blocks:
            if isinstance(block, Indicators) and (codes := block.repeated(len(classes))) is not None:
                ones = sparse.csr_array(np.ones((first._matrix.shape[0], 1)))
                block = Crossed(ones, codes, max(block.count, codes.max() + 1), np.arange(block.count))
            if (
                isinstance(block, Crossed)
                and block._table_shape[1] == class_count
                and np.array_equal(block._classes, classes)
            ):
                alike.append((block, columns))
            else:
                others.append((block, columns))
        starts = class_count * np.cumsum([0, *(block._table_shape[0] for block, _ in alike)])
        cells = np.concatenate([block._cells + start for (block, _), start in zip(alike, starts, strict=False)])
        values = ContextValues.side_by_side([block._values for block, _ in alike])
        order = np.argsort(columns := np.concatenate([own for _, own in alike]), kind="stable")
        return [(Crossed(values, classes, class_count, cells[order]), columns[order]), *others]
