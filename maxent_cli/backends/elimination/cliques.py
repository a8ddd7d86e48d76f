"""The cliques of a junction tree, one for each variable summed out (bucket elimination, Dechter 1999).

A *clique* adds up some tables, sums its first variable out, and passes the result on as a table: its *message*. Its
*level* is one more than that of any message that it takes. The *pool* is one long vector of the model's own cells,
followed by those of every message.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.factors.scopes import Scopes, TableScope
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Indices

# In place of the first variable, for a clique that only adds tables up. It has one value.
_NO_VARIABLE = -1
# In a clique of at least this size, small tables are first added to each other, in tables this many times smaller.
_WORTH_GROUPING, _GROUP_SHRINKAGE = 256, 8


@entity
class CliqueBatch:
    """Cliques of one level and one form, which are worked on together."""

    level: int
    shape: tuple[int, ...]
    # For each table that a clique takes: the clique's axes that it runs along.
    axes: tuple[tuple[int, ...], ...]
    # A row for each clique: its variables, and where in the pool each of its tables starts.
    variables: Indices
    inputs: Indices
    # Where in the pool their messages lie, one after another.
    messages: slice

    def cells_of(self, axes: tuple[int, ...]) -> Indices:
        """For a table along these axes, the cell that goes with each cell of a clique, in a shape that broadcasts."""
        shape = [size if axis in axes else 1 for axis, size in enumerate(self.shape)]
        cells = np.arange(math.prod(shape)).reshape([self.shape[axis] for axis in axes])
        return cells.transpose(np.argsort(axes)).reshape(shape)

    def entries(self, outcomes: Indices) -> tuple[Indices, Indices]:
        """Each clique's number, and each outcome's entry of its message. They broadcast to cliques × outcomes."""
        entries = np.zeros((len(self.variables), outcomes.shape[1]), np.intp)
        for size, variables in zip(self.shape[1:], self.variables.T[1:], strict=True):
            entries = entries * size + outcomes[variables]
        return np.arange(len(entries))[:, None], entries


class _Input(NamedTuple):
    """A table that waits for a clique to take it. The model's own have the first numbers, and the level 0."""

    scope: TableScope
    number: int
    level: int


def clique_batches(scopes: Scopes, joint: Iterable[TableScope], order: list[int]) -> list[CliqueBatch]:
    """The cliques for these joint tables and this order of their variables, by level and then by their first axis."""
    rank, cliques = {variable: at for at, variable in enumerate(order)}, _Cliques(scopes)
    buckets = {variable: [_Input((variable,), variable, 0)] for variable in order}
    for scope in joint:
        buckets[min(scope, key=rank.__getitem__)].append(_Input(scope, scopes.joint[scope], 0))
    for variable in order:
        if (message := cliques.add(variable, buckets.pop(variable))).scope:
            buckets[min(message.scope, key=rank.__getitem__)].append(message)
    # A variable that is in no joint table is a clique by itself, whose message nothing takes.
    for variable, size in enumerate(scopes.sizes):
        if variable not in rank:
            cliques.rows[1, (size,), ((0,),)].append([-1, variable, variable])

    # Where each table and message starts in the pool, with a spare place for the number −1.
    starts = np.pad(scopes.starts, (0, cliques.count + 1 - len(scopes)))
    batches, used = [], scopes.cell_count
    for (level, shape, axes), rows in sorted(cliques.rows.items(), key=lambda item: item[0][:2]):
        numbers, variables, inputs = np.split(np.array(rows), [1, 1 + len(shape)], axis=1)
        size = math.prod(shape[1:])
        messages = slice(used, used + size * len(rows))
        batches.append(CliqueBatch(level, shape, axes, variables, starts[inputs], messages))
        starts[numbers[:, 0]], used = np.arange(used, messages.stop, size), messages.stop
    return batches


class _Cliques:
    """The cliques so far, gathered by their level, their shape and their tables' axes."""

    def __init__(self, scopes: Scopes) -> None:
        self._scopes, self.count = scopes, len(scopes)
        # A row for each clique: its message's number, its variables, and its tables' numbers.
        self.rows: dict[tuple[int, tuple[int, ...], tuple[tuple[int, ...], ...]], list[list[int]]] = defaultdict(list)

    def add(self, summed: int, tables: list[_Input]) -> _Input:
        """Adds the clique that takes these tables and sums this variable out, and gives its message."""
        kept = tuple(sorted({variable for table in tables for variable in table.scope} - {summed}))
        shape = (1 if summed == _NO_VARIABLE else self._scopes.sizes[summed], *self._scopes.shape(kept))
        if len(tables) > 2 and math.prod(shape) >= _WORTH_GROUPING:
            tables = self._grouped(tables, math.prod(shape) // _GROUP_SHRINKAGE)
        variables = (summed, *kept)
        placed = sorted([(tuple(map(variables.index, table.scope)), table.number) for table in tables])
        axes, numbers = zip(*placed, strict=True)
        level = 1 + max([table.level for table in tables])
        self.rows[level, shape, axes].append([self.count, *variables, *numbers])
        self.count += 1
        return _Input(kept, self.count - 1, level)

    def _grouped(self, tables: list[_Input], most: int) -> list[_Input]:
        """Fewer tables with the same sum: small ones are added up first, in cliques of at most `most` cells."""
        groups: list[tuple[set[int], list[_Input]]] = []
        for table in sorted(tables, key=lambda table: (table.level > 0, len(table.scope))):
            # A message would make the model's own tables wait for it, and the tree deeper.
            may_join = groups and (table.level > 0) == (groups[-1][1][0].level > 0)
            if not (may_join and math.prod(self._scopes.shape((*groups[-1][0].union(table.scope),))) <= most):
                groups.append((set(), []))
            groups[-1][0].update(table.scope)
            groups[-1][1].append(table)
        return [self.add(_NO_VARIABLE, members) if members[1:] else members[0] for _, members in groups]
