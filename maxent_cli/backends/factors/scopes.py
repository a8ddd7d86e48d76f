"""Where each small table lies in one long vector of cells. A table's *scope* is the variables that it runs over."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask

# The numbers of a table's variables, rising. The last varies fastest.
TableScope = tuple[int, ...]


@entity
class TableGroup:
    """The tables of one shape, to be worked on together."""

    shape: tuple[int, ...]
    numbers: Indices
    # Axes × tables.
    variables: Indices
    # `Scopes.starts`.
    starts: Indices

    @cached_property
    def cells(self) -> Indices:
        """Each table's cells, as tables × cells."""
        return self.starts[self.numbers, None] + np.arange(math.prod(self.shape))

    @cached_property
    def levels(self) -> Indices:
        """Axes × tables × cells: the cell of that axis' variable's own table that each cell agrees with."""
        return self.starts[self.variables, None] + np.indices(self.shape).reshape(len(self.shape), 1, -1)


class Scopes:
    """A factor graph's tables. Table v is variable v's own, whose cells are its *levels*. The joint ones follow."""

    def __init__(self, sizes: list[int], scopes: Iterable[TableScope]) -> None:
        """`sizes` counts each variable's values. `scopes` may repeat, and may have single variables."""
        self.sizes = sizes
        distinct = dict.fromkeys(scope for scope in scopes if len(scope) > 1)
        # Each scope of several variables, with its table's number.
        self.joint = {scope: number for number, scope in enumerate(distinct, len(sizes))}
        self.lengths = np.array([*sizes, *(math.prod(self.shape(scope)) for scope in distinct)])
        self.starts: Indices = np.cumsum(self.lengths) - self.lengths
        self.cell_count = int(self.lengths.sum())
        self.levels = slice(sum(sizes))

    def __len__(self) -> int:
        return len(self.starts)

    def __contains__(self, scope: TableScope) -> bool:
        return len(scope) == 1 or scope in self.joint

    def extended(self, scopes: Iterable[TableScope]) -> "Scopes":
        """These tables in their places, and then one for each of those scopes that has none."""
        return Scopes(self.sizes, [*self.joint, *scopes])

    def number(self, scope: TableScope) -> int:
        return scope[0] if len(scope) == 1 else self.joint[scope]

    def shape(self, scope: TableScope) -> tuple[int, ...]:
        return tuple([self.sizes[variable] for variable in scope])

    def cells(self, scope: TableScope) -> slice:
        number = self.number(scope)
        return slice(self.starts[number], self.starts[number] + self.lengths[number])

    def table_of(self, cells: Indices) -> Indices:
        return np.searchsorted(self.starts, cells, side="right") - 1

    def by_table(self, by_cell: Floats | Mask, combine: np.ufunc = np.add) -> Floats:
        """The sum over each table's cells, or their maximum or whatever `combine` makes of them."""
        return combine.reduceat(by_cell, self.starts)

    def padded(self, by_cell: NDArray[Any]) -> NDArray[Any]:
        """A vector that lacks the last tables, with 0 for their cells."""
        return np.pad(by_cell, (0, self.cell_count - len(by_cell)))

    def normalised(self, by_cell: Floats) -> Floats:
        """The same numbers, scaled to sum to 1 in each table."""
        return by_cell / np.repeat(self.by_table(by_cell), self.lengths)

    def below_peaks(self, scores: Floats, among: Mask) -> tuple[Floats, float]:
        """Each score less the highest of its table, with 0 outside `among`; and the sum of what was taken off."""
        peaks = self.by_table(np.where(among, scores, -np.inf), np.maximum)
        return np.where(among, scores - np.repeat(peaks, self.lengths), 0.0), math.fsum(peaks.tolist())

    def by_variable(self, by_cell: Floats) -> list[Floats]:
        """Each variable's own table."""
        return np.split(by_cell[self.levels], self.starts[1 : len(self.sizes)])

    @cached_property
    def groups(self) -> list[TableGroup]:
        """The joint tables, by shape."""
        return self.grouped(self.joint)

    def grouped(self, scopes: Iterable[TableScope]) -> list[TableGroup]:
        """The tables over these scopes, by shape."""
        by_shape = defaultdict[tuple[int, ...], list[TableScope]](list)
        for scope in scopes:
            by_shape[self.shape(scope)].append(scope)
        return [
            TableGroup(shape, np.array([*map(self.number, members)]), np.array(members).T, self.starts)
            for shape, members in by_shape.items()
        ]

    def cells_at(self, outcomes: Indices) -> Indices:
        """Each outcome's cell of each table, as tables × outcomes, from its values as variables × outcomes."""
        cells = np.empty((len(self), outcomes.shape[1]), np.intp)
        cells[: len(self.sizes)] = outcomes
        for group in self.groups:
            cells[group.numbers] = np.ravel_multi_index(tuple(outcomes[group.variables]), group.shape)
        return cells + self.starts[:, None]
