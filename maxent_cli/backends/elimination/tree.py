"""The junction tree, with one clique for each variable summed out (bucket elimination, Dechter 1999).

A clique adds up some tables, sums its first variable out, and passes the result on as a table: its *message*.
The *pool* is one long vector of the model's own cells, followed by those of every message.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.ordering import elimination_order
from maxent_cli.backends.factors.scopes import Scope, Scopes
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Indices

# In place of the first variable, for a clique that only adds tables up. It has one value.
NO_VARIABLE = -1


@entity
class Batch:
    """Cliques of one level and one form, which are worked on together."""

    level: int
    shape: tuple[int, ...]
    # For each table that a clique takes: the clique's axes that it runs along.
    axes: tuple[tuple[int, ...], ...]
    # A row for each clique: its variables, and where in the pool each of its tables starts.
    variables: Indices
    inputs: Indices
    # Where in the pool their messages start, one after another.
    first_message: int

    @property
    def message_size(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def messages(self) -> slice:
        return slice(self.first_message, self.first_message + len(self.variables) * self.message_size)


@entity
class JunctionTree:
    scopes: Scopes
    # Children before parents; within a level, by the size of the first axis.
    batches: tuple[Batch, ...]
    work: float

    @property
    def pool_size(self) -> int:
        return int(self.batches[-1].messages.stop)


class _Table(NamedTuple):
    scope: Scope
    # The model's own tables come first.
    number: int
    level: int


_Form = tuple[int, tuple[int, ...], tuple[tuple[int, ...], ...]]


def junction_tree(scopes: Scopes, joint: Collection[Scope] | None = None) -> JunctionTree | None:
    """For all the joint tables, or only these. None if it would be too large."""
    joint = scopes.joint if joint is None else joint
    if (found := elimination_order(scopes.sizes, joint)) is None:
        return None
    order, work = found
    rank, cliques = {variable: at for at, variable in enumerate(order)}, _Cliques(scopes)
    buckets = {variable: [_Table((variable,), variable, 0)] for variable in order}
    for scope in joint:
        buckets[min(scope, key=rank.__getitem__)].append(_Table(scope, scopes.joint[scope], 0))
    for variable in order:
        if (message := cliques.add(variable, buckets.pop(variable))).scope:
            buckets[min(message.scope, key=rank.__getitem__)].append(message)
    alone = np.ones(len(scopes.sizes), bool)
    alone[order] = False
    work += float(np.array(scopes.sizes)[alone].sum())
    return JunctionTree(scopes, cliques.batches(np.flatnonzero(alone)), work)


class _Cliques:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes, self._count = scopes, len(scopes)
        # A row for each clique: its message's number, its variables, and its tables' numbers.
        self._rows: dict[_Form, list[list[int]]] = defaultdict(list)

    def add(self, summed: int, tables: list[_Table]) -> _Table:
        kept = tuple(sorted({variable for table in tables for variable in table.scope} - {summed}))
        shape = (1 if summed == NO_VARIABLE else self._scopes.sizes[summed], *self._scopes.shape(kept))
        if len(tables) > 2 and math.prod(shape) >= settings.WORTH_GROUPING:
            tables = self._grouped(tables, math.prod(shape) // settings.GROUP_SHRINKAGE)
        axis_of = {variable: axis for axis, variable in enumerate((summed, *kept))}
        placed = sorted([(tuple([axis_of[variable] for variable in table.scope]), table.number) for table in tables])
        level = 1 + max([table.level for table in tables])
        form = level, shape, tuple([axes for axes, _ in placed])
        self._rows[form].append([self._count, summed, *kept, *[number for _, number in placed]])
        self._count += 1
        return _Table(kept, self._count - 1, level)

    def _grouped(self, tables: list[_Table], most: int) -> list[_Table]:
        groups: list[tuple[set[int], list[_Table]]] = []
        for table in sorted(tables, key=lambda table: (table.level > 0, len(table.scope))):
            # A message would make the model's own tables wait for it, and the tree deeper.
            joins = groups and (table.level > 0) == (groups[-1][1][0].level > 0)
            if joins and math.prod(self._scopes.shape(tuple(groups[-1][0].union(table.scope)))) <= most:
                groups[-1][0].update(table.scope)
                groups[-1][1].append(table)
            else:
                groups.append((set(table.scope), [table]))
        return [self.add(NO_VARIABLE, members) if members[1:] else members[0] for _, members in groups]

    def batches(self, alone: Indices) -> tuple[Batch, ...]:
        """`alone` holds the variables that are in no joint table: each is a clique by itself."""
        rows_of = {form: np.array(rows) for form, rows in self._rows.items()}
        sizes = np.array(self._scopes.sizes)[alone]
        for size in set(sizes.tolist()):
            own = alone[sizes == size]
            rows_of[1, (size,), ((0,),)] = np.column_stack([np.full(len(own), self._count), own, own])
        starts = np.zeros(self._count + 1, np.intp)
        starts[: len(self._scopes)] = self._scopes.starts
        batches, used = [], self._scopes.cell_count
        for (level, shape, axes), rows in sorted(rows_of.items(), key=lambda item: item[0][:2]):
            variables, inputs = np.split(rows[:, 1:], [len(shape)], axis=1)
            batches.append(batch := Batch(level, shape, axes, variables, starts[inputs], used))
            starts[rows[:, 0]], used = used + batch.message_size * np.arange(len(rows)), batch.messages.stop
        return tuple(batches)
