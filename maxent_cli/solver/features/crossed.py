"""A conditional model's features: every context feature crossed with every class of outcome."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Block, Features, deviation_of_zeros
from maxent_cli.solver.features.indicators import Indicators
from maxent_cli.solver.threads import map_in_threads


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

    @cached_property
    def _squared(self) -> Any:
        return self._counts.power(2)

    def scores(self, multipliers: Floats) -> Floats:
        table = self._table(multipliers)
        return np.asarray(self._counts @ (table if self._own_classes else table[:, self._classes])).ravel()

    def magnitudes(self, multipliers: Floats) -> Floats:
        return self.scores(np.abs(multipliers))

    def moments(self, weights: Floats) -> Floats:
        return self._sums(self._counts, weights)

    def squares(self, weights: Floats) -> Floats:
        return self._sums(self._squared, weights)

    def deviations(self, weights: Floats, centres: Floats) -> Floats:
        """Exact for centres up to 1. Above, it may be less, which only makes a test against it stricter."""
        inside = self._sums(self._occurs, weights)
        return np.abs(self.moments(weights) - centres * inside) + deviation_of_zeros(weights, inside, centres)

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

    @staticmethod
    def merged(blocks: list[Block]) -> list[Block]:
        """With those that cross the same classes as one block, and the intercepts as a value that every context has."""
        first = next(block for block, _ in blocks if isinstance(block, Crossed))
        classes, class_count = first._classes, first._table_shape[1]
        alike, others = [], []
        for block, columns in blocks:
            if isinstance(block, Indicators) and block.count == class_count and block.repeats(classes):
                ones = sparse.csr_array(np.ones((first._counts.shape[0], 1)))
                block = Crossed(ones, classes, class_count, np.arange(class_count))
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
        counts = sparse.hstack([block._counts for block, _ in alike], format="csr")
        return [(Crossed(counts, classes, class_count, cells), np.concatenate([own for _, own in alike])), *others]

    @cached_property
    def _runs(self) -> list[tuple[slice, Any]]:
        """The counts in single precision, a run of contexts at a time."""
        contexts = self._counts.shape[0]
        step = max(settings.LEAST_CONTEXT_RUN, -(-contexts // settings.CONTEXT_RUNS))
        runs = (slice(start, start + step) for start in range(0, contexts, step))
        return [(rows, self._counts[rows].astype(np.float32)) for rows in runs]

    def rough_covariance(self, weights: Floats, shares: Floats) -> Callable[[Floats], Floats] | None:
        if not self._own_classes:
            return None
        width, unit = len(self._classes), weights.max()
        # Subnormal numbers would make every product slow.
        scaled, own = (
            np.maximum(part, settings.LEAST_SINGLE_WEIGHT).astype(np.float32).reshape(-1, width)
            for part in (weights / unit, shares)
        )
        ones = np.ones((width, width), np.float32)

        def times(vector: Floats) -> Floats:
            size = np.abs(vector).max() or 1.0
            table = self._table(vector / size).astype(np.float32)

            def of_run(run: tuple[slice, Any]) -> Any:
                rows, counts = run
                change = counts @ table
                change -= (change * own[rows]) @ ones
                change *= scaled[rows]
                return counts.T @ change

            sums = sum(map_in_threads(of_run, self._runs, self._counts.nnz * width))
            return np.asarray(np.ravel(sums)[self._cells] * np.float64(size * unit))

        return times

    def preconditioner(self, diagonal: Floats, variance: Floats) -> Callable[[Floats], Floats]:
        """The diagonal, mended for the two directions that it misjudges most.

        One number added to a value's multipliers in every class changes no p(y | x), so there σ² is all the curvature.
        And common values stand in for the intercepts, unless they are centred.
        """
        contexts, classes = self._counts.shape[0], self._table_shape[1]
        present, inverse = self._table(np.ones(self.count)), self._table(1 / diagonal)
        averaging = present.all(axis=1, keepdims=True) / classes
        idle_inverse = self._table(1 / np.where(variance > 0, variance, diagonal))
        means, ones = np.asarray(self._counts.sum(axis=0)) / contexts, np.ones((classes, 1))
        intercept = np.flatnonzero((self._occurs.sum(axis=0) == contexts) & (means == 1) & present.all(axis=1))[:1]
        means[intercept] = 0
        centring = means[:, None] * present

        def apply(residual: Floats) -> Floats:
            table = self._table(residual)
            idle = table @ ones * averaging
            table -= idle
            for value in intercept:
                table -= centring * table[value]
            table *= inverse
            for value in intercept:
                table[value] -= means @ table
            table += idle * idle_inverse - table @ ones * averaging
            return table.ravel()[self._cells]

        return apply
