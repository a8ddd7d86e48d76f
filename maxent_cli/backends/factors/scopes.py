"""Where each small table lies in one long vector of cells."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices

# The numbers of a table's variables, rising. Its last variable varies fastest.
Scope = tuple[int, ...]


class Scopes:
    """Table v is variable v's own. The tables over several variables follow, in the order of `joint`."""

    def __init__(self, sizes: list[int]) -> None:
        self.sizes = sizes
        # Each with its table's number.
        self.joint: dict[Scope, int] = {}
        self._starts = np.cumsum([0, *sizes])

    def __len__(self) -> int:
        return len(self.sizes) + len(self.joint)

    def __contains__(self, scope: Scope) -> bool:
        return len(scope) == 1 or scope in self.joint

    def number(self, scope: Scope) -> int:
        """Of the table over these variables, which is added if it is new."""
        return scope[0] if len(scope) == 1 else self.joint.setdefault(scope, len(self))

    def copy(self) -> "Scopes":
        other = Scopes(self.sizes)
        other.joint = dict(self.joint)
        return other

    @property
    def starts(self) -> Indices:
        """Each table's first cell, and then the number of cells."""
        if len(self._starts) <= len(self):
            self._starts = np.cumsum([0, *self.sizes, *(math.prod(self.shape(scope)) for scope in self.joint)])
        return self._starts

    @property
    def cell_count(self) -> int:
        return int(self.starts[-1])

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return tuple([self.sizes[variable] for variable in scope])

    def cells(self, scope: Scope) -> slice:
        number = self.number(scope)
        return slice(*self.starts[number : number + 2].tolist())

    def sums(self, by_cell: Floats) -> Floats:
        """For each table."""
        return np.add.reduceat(by_cell, self.starts[:-1])

    def by_shape(self) -> Iterator[tuple[tuple[int, ...], Indices, Indices]]:
        """The joint tables of each shape: that shape, their numbers, and a row of variables for each."""
        groups: dict[tuple[int, ...], list[Scope]] = defaultdict(list)
        for scope in self.joint:
            groups[self.shape(scope)].append(scope)
        for shape, members in groups.items():
            yield shape, np.array([self.joint[scope] for scope in members]), np.array(members)

    def cells_at(self, states: Indices) -> Indices:
        """Tables × outcomes, from the number of each variable's value as variables × outcomes."""
        cells = np.empty((len(self), states.shape[1]), np.intp)
        cells[: len(self.sizes)] = states
        for shape, numbers, variables in self.by_shape():
            cells[numbers] = np.ravel_multi_index(tuple(states[variables.T]), shape)
        return cells + self.starts[:-1, None]
