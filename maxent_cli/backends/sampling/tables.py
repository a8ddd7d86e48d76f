"""The general path: tables of any shape, looked up cell by cell for many chains at once."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cli.backends.factors.scopes import Scope, Scopes
from maxent_cli.backends.sampling import settings
from maxent_cli.solver.arrays import Floats, Indices

# The number of each variable's value, as variables × chains, in the smallest integer type that holds them.
Values = NDArray[Any]
Singles = NDArray[np.float32]


class Tables:
    def __init__(self, scopes: Scopes, chosen: Sequence[Scope], moving: Scope = ()) -> None:
        """The variables that are `moving` count as at their first value, and `conditional` runs through the others."""
        width, self._cell_count = max(map(len, chosen), default=1), scopes.cell_count
        self._starts = scopes.starts[[scopes.number(scope) for scope in chosen]].astype(np.int32)
        self._variables, self._strides = np.zeros((2, width, len(chosen)), np.int32)
        own_strides = np.zeros((len(moving), len(chosen)), np.int32)
        for at, scope in enumerate(chosen):
            stride, place = 1, 0
            for variable in reversed(scope):
                if variable in moving:
                    own_strides[moving.index(variable), at] = stride
                else:
                    self._variables[place, at], self._strides[place, at], place = variable, stride, place + 1
                stride *= scopes.sizes[variable]
        used = self._strides.any(axis=1)
        self._variables, self._strides = self._variables[used], self._strides[used]
        shape = scopes.shape(moving)
        # The values of the moving variables, as those × their combinations.
        self.combinations = np.indices(shape, np.int32).reshape(len(moving), math.prod(shape))
        self._offsets = self.combinations.T @ own_strides

    def __len__(self) -> int:
        return len(self._starts)

    def _cells(self, values: Values) -> Iterator[tuple[slice, Indices]]:
        """Tables × chains, for a few tables at a time."""
        at_once = max(1, settings.BLOCK // (values.shape[1] * len(self._offsets)))
        for some in (slice(first, first + at_once) for first in range(0, len(self), at_once)):
            cells = np.repeat(self._starts[some, None], values.shape[1], axis=1)
            for variables, strides in zip(self._variables, self._strides, strict=True):
                cells += values[variables[some]] * strides[some, None]
            yield some, cells.astype(np.intp)

    def conditional(self, scores: Singles, values: Values) -> Singles:
        """Combinations × chains: these tables' total, with the other variables as they are."""
        totals = np.zeros((len(self._offsets), values.shape[1]), np.float32)
        for some, cells in self._cells(values):
            totals += scores.take(cells + self._offsets[:, some, None]).sum(axis=1)
        return totals

    def totals(self, scores: Floats, values: Values) -> Floats:
        return sum((scores.take(cells).sum(axis=0) for _, cells in self._cells(values)), np.zeros(values.shape[1]))

    def add_counts(self, values: Values, counts: Floats) -> None:
        """To cells × batches."""
        batch_of = np.arange(values.shape[1]) * settings.BATCHES // values.shape[1]
        for _, cells in self._cells(values):
            np.add.at(counts.reshape(-1), (cells * settings.BATCHES + batch_of).ravel(), 1.0)

    def weighted_counts(self, values: Values, weights: Floats) -> Floats:
        counts = np.zeros(self._cell_count)
        for _, cells in self._cells(values):
            counts += np.bincount(cells.ravel(), np.tile(weights, len(cells)), self._cell_count)
        return counts
