"""The general path of the sampler: tables of any shape, looked up cell by cell for many chains at once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cli.backends.factors.outcomes import BLOCK
from maxent_cli.backends.factors.scopes import Scopes, TableScope
from maxent_cli.solver.arrays import Floats, Indices

# The number of each variable's value, as variables × chains, in the smallest integer type that holds them.
ChainValues = NDArray[Any]
Singles = NDArray[np.float32]


class Lookups:
    """Some chosen tables. An outcome's cell in one is the table's start + Σ stride × value, over its variables."""

    def __init__(self, scopes: Scopes, chosen: Sequence[TableScope], moving: TableScope = ()) -> None:
        """The `moving` variables count as at their first value, and `conditional` runs through their others."""
        self._cell_count = scopes.cell_count
        self._starts = scopes.starts[[scopes.number(scope) for scope in chosen]].astype(np.int32)
        # Places × tables: the variables that stand still, padded with strides of 0.
        variables, strides = np.zeros((2, max(map(len, chosen), default=1), len(chosen)), np.int32)
        moving_strides = np.zeros((len(moving), len(chosen)), np.int32)
        for at, scope in enumerate(chosen):
            stride, place = 1, 0
            for variable in reversed(scope):
                if variable in moving:
                    moving_strides[moving.index(variable), at] = stride
                else:
                    variables[place, at], strides[place, at] = variable, stride
                    place += 1
                stride *= scopes.sizes[variable]
        self._places = [place for place in zip(variables, strides, strict=True) if place[1].any()]
        # The values of the moving variables, as those × their combinations.
        self.combinations = np.array([*np.ndindex(scopes.shape(moving))], np.int32).T
        self._offsets = self.combinations.T @ moving_strides
        # How many cells `conditional` looks up for each chain.
        self.size = self._offsets.size

    def _cells(self, values: ChainValues) -> Iterator[tuple[slice, Indices]]:
        """The chains' cells, as tables × chains, for a few tables at a time."""
        at_once = max(1, BLOCK // (values.shape[1] * len(self._offsets)))
        for first in range(0, len(self._starts), at_once):
            some = slice(first, first + at_once)
            cells = np.repeat(self._starts[some, None], values.shape[1], axis=1)
            for variables, strides in self._places:
                cells += values[variables[some]] * strides[some, None]
            yield some, cells.astype(np.intp)

    def conditional(self, scores: Singles, values: ChainValues) -> Singles:
        """Combinations × chains: these tables' total score, with the variables that stand still as they are."""
        totals = np.zeros((len(self._offsets), values.shape[1]), np.float32)
        for some, cells in self._cells(values):
            totals += scores.take(cells + self._offsets[:, some, None]).sum(axis=1)
        return totals

    def totals(self, scores: Floats, values: ChainValues) -> Floats:
        """For each chain, the sum of the scores over its cells."""
        return sum((scores.take(cells).sum(axis=0) for _, cells in self._cells(values)), np.zeros(values.shape[1]))

    def counts(self, values: ChainValues, weights: Floats | None) -> Floats:
        """For each cell, the number of chains that have it, or the sum of their weights."""
        counts = np.zeros(self._cell_count)
        for _, cells in self._cells(values):
            np.add.at(counts, cells.ravel(), 1.0 if weights is None else np.tile(weights, len(cells)))
        return counts
