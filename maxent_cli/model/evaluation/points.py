"""Places at which expressions are evaluated: a grid, the rows of a table, contexts × outcomes, quadrature nodes."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from maxent_cli.diagnostics import Position, listed, suggestion
from maxent_cli.language.anchored import Anchored
from maxent_cli.language.evaluate import condition, numbers
from maxent_cli.language.labels import Column, Labels, length_of, rows_of
from maxent_cli.language.rounding import Numbers
from maxent_cli.language.tree import Node
from maxent_cli.language.uses import uses
from maxent_cli.language.values import Scope, Value
from maxent_cli.language.writing import write_name, write_value
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Indices
from maxent_cli.solver.grouping import group_by, totals
from maxent_cli.tables.gathered import GatheredTable
from maxent_cli.tables.joined import JoinedTable
from maxent_cli.tables.members import Members
from maxent_cli.tables.table import Table

if TYPE_CHECKING:
    from maxent_cli.model.evaluation.subgroups import Subgroups

Values = Column | Anchored
Level = bool | float | str

# A column of a larger join is gathered anew for each use. That costs one pass, and keeping each would multiply memory.
_MOST_ROWS_KEPT = 2**20


def rearranged(values: Values, arrange: Callable[[Numbers], Numbers]) -> Values:
    if isinstance(values, Labels):
        return values.with_codes(arrange(values.codes))
    if isinstance(values, Anchored):
        return Anchored(arrange(values.base), arrange(values.offset))
    return arrange(values)


def levels_of(values: Column) -> list[Level | None]:
    return list((values.texts() if isinstance(values, Labels) else values).ravel().tolist())


@entity
class Part:
    """Columns that run along one axis: all their rows, or `rows`."""

    columns: Mapping[str, Values] | Table
    axis: int = 0
    rows: Indices | None = None
    # For a table: the only columns that may be used, and how to read one.
    only: tuple[str, ...] | None = None
    read: Callable[[Table, str], Column] = Table.column
    # The whole columns that have been read, shared with every part that is made from this one.
    _whole: dict[str, Column] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.only or self.columns.names) if isinstance(self.columns, Table) else tuple(self.columns)

    def find(self, name: str) -> str | None:
        if not isinstance(self.columns, Table):
            return name if name in self.columns else None
        found = self.columns.find(name)
        return found if self.only is None or found in self.only else None

    def origin(self, name: str) -> tuple[Column, Indices | slice] | None:
        """For a column of a join or a matrix: its values where they come from, and which of those each row has."""
        if not isinstance(self.columns, GatheredTable) or self.read is not Table.column:
            return None
        table, name, rows = self.columns.origin(name)
        if self.rows is not None:
            rows = self.rows if isinstance(rows, slice) else rows[self.rows]
        return table.column(name), rows

    def values(self, name: str) -> Values:
        if origin := self.origin(name):
            return rows_of(*origin)
        if isinstance(self.columns, Table) and name not in self._whole:
            self._whole[name] = self.read(self.columns, name)
        whole = self._whole[name] if isinstance(self.columns, Table) else self.columns[name]
        return whole if self.rows is None else rearranged(whole, lambda array: array[self.rows])


@entity
class Points:
    """The product of its axes, the last varying fastest. Values keep their own axis, and so combine by broadcasting."""

    shape: tuple[int, ...]
    parts: tuple[Part, ...]
    _found: dict[str, Values | None] = field(default_factory=dict, init=False)

    @staticmethod
    def grid(columns: Mapping[str, Column]) -> "Points":
        shape: list[int] = []
        parts = []
        for name, values in columns.items():
            length = length_of(values)
            shape += [length] * (length > 1)
            # A variable with one value takes no axis: NumPy allows only so many.
            parts.append(Part({name: values}, len(shape) - 1 if length > 1 else -1))
        return Points(tuple(shape) or (1,), tuple(parts))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.names)

    @property
    def members(self) -> Members | None:
        """If these are rows of a table that has members."""
        table = self.parts[0].columns if self.parts else None
        return table.members if isinstance(table, Table) else None

    def locate(self, name: str) -> tuple[Part, str] | None:
        return next(((part, found) for part in self.parts if (found := part.find(name)) is not None), None)

    def get(self, name: str) -> Values | None:
        if name not in self._found:
            values = None
            if located := self.locate(name):
                part, column = located
                shape = [-1 if axis == part.axis else 1 for axis in range(len(self.shape))]
                values = rearranged(part.values(column), lambda array: array.reshape(shape))
                if self.size > _MOST_ROWS_KEPT and isinstance(part.columns, GatheredTable):
                    return values
            self._found[name] = values
        return self._found[name]

    def flat(self, values: Numbers) -> Numbers:
        """One value a point. It may be a read-only view."""
        return (values if values.shape == self.shape else np.broadcast_to(values, self.shape)).reshape(-1)

    def column(self, name: str) -> Column:
        values = self.get(name)
        assert values is not None
        flat = rearranged(values, self.flat)
        return flat.collapsed() if isinstance(flat, Anchored) else flat

    def take(self, index: Indices) -> "Points":
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]

        def narrowed(part: Part) -> Part:
            if part.axis < 0:
                return part
            rows = index if len(self.shape) == 1 else index // strides[part.axis] % self.shape[part.axis]
            rows = rows if part.rows is None else part.rows[rows]
            return Part(part.columns, 0, rows, part.only, part.read, part._whole)  # `replace` is slow for many groups

        return Points((len(index),), tuple(map(narrowed, self.parts)))

    def some(self, most: int) -> "Points":
        if self.size <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).integers(self.size, size=most)))

    def crossed(self, other: "Points") -> "Points":
        """Each of these points with each of the other's, on two axes."""
        sides = [side if len(side.shape) == 1 else side.take(np.arange(side.size)) for side in (self, other)]
        parts = [
            replace(part, axis=axis) if part.axis >= 0 else part
            for axis, side in enumerate(sides)
            for part in side.parts
        ]
        return Points((self.size, other.size), tuple(parts))

    def cell(self, point: int, name: str | None = None) -> Position | None:
        """Where this point's row, or its cell in the named column, stands in a table."""
        for part in self.take(np.array([point])).parts:
            if isinstance(part.columns, Table) and part.rows is not None and (name is None or part.find(name)):
                return part.columns.position(int(part.rows[0]), name and part.find(name))
        return None

    def describe(self, point: int, names: Iterable[str]) -> str:
        one = self.take(np.array([point]))
        return ", ".join(f"{name} = {write_value(levels_of(one.column(name))[0])}" for name in names)


class PointScope(Scope):
    """The columns at some points, on which bound trees are evaluated."""

    def __init__(self, points: Points, *, knows_all_labels: bool = True, is_data: bool = False) -> None:
        """`is_data` tells an error which `where` to suggest."""
        self.points, self.knows_all_labels, self.is_data = points, knows_all_labels, is_data

    def at(self, points: Points) -> "PointScope":
        """A scope like this one, for some of its own points."""
        return PointScope(points, knows_all_labels=self.knows_all_labels, is_data=self.is_data)

    @cached_property
    def subgroups(self) -> "Subgroups":
        from maxent_cli.model.evaluation.subgroups import Subgroups

        return Subgroups(self)

    @cached_property
    def of_members(self) -> "tuple[PointScope, Indices]":
        """A point for each member of these households, with its own columns and theirs; and which each is of."""
        [part], members = self.points.parts, self.points.members
        assert members is not None and isinstance(part.columns, Table)
        households, rows = members.of(part.columns, part.rows)
        parts = *self.points.take(households).parts, Part(members.columns, rows=rows)
        return self.at(Points((len(rows),), parts)), households

    @cached_property
    def _without_copies(self) -> "tuple[PointScope, Indices] | None":
        """Among the rows of a join: one copy of each row of its first table, and each point's place among those."""
        [part] = self.points.parts
        assert isinstance(part.columns, JoinedTable)
        copies = group_by(part.columns.first_rows if part.rows is None else part.columns.first_rows[part.rows])
        return (self.at(self.points.take(copies.first)), copies.of_row) if len(copies) < self.points.size else None

    def _summed_over_members(self, leaf: Node) -> Numbers:
        part = self.points.parts[0]
        if len(self.points.parts) > 1:  # these points are members themselves, and each gets its household's sum
            rows, of_point = np.unique(np.asarray(part.rows), return_inverse=True)
            return self.at(Points((len(rows),), (replace(part, rows=rows),)))._summed_over_members(leaf)[of_point]
        is_of_first = isinstance(part.columns, JoinedTable) and not any(map(part.columns.is_joined, uses(leaf).columns))
        if is_of_first and (found := self._without_copies):
            return found[0]._summed_over_members(leaf)[found[1]]
        scope, household = self.of_members
        values = (condition if leaf.kind == "among" else numbers)(leaf.args[0], scope)
        return totals(household, scope.points.flat(values), self.points.size)

    def value_of(self, leaf: Node) -> Value:
        if leaf.kind != "name" and (leaf.kind == "among" or leaf.is_call("members")):
            return self._summed_over_members(leaf)
        if (values := self.points.get(leaf.word)) is not None:
            return values
        if (members := self.points.members) and members.columns.find(leaf.word):
            mend = f"for a figure of the household, sum over them, as in `members({write_name(leaf.word)})`"
            raise leaf.span.error("type", f"`{leaf.word}` is a column of the members, and this is of households", mend)
        source = next((part.columns.source for part in self.points.parts if isinstance(part.columns, Table)), None)
        hint = hint_among(leaf.word, self.points.names, source) if self.hints.allows(leaf.word) else None
        raise leaf.span.error("unknown-name", f"unknown name `{leaf.word}`", hint)

    def event_for(self, label: str) -> str | None:
        """`x = "label"`, if a declared variable x can take that label."""
        declared = (part.columns for part in self.points.parts if not isinstance(part.columns, Table))
        for name, values in (item for columns in declared for item in columns.items()):
            if isinstance(values, Labels) and label in values.levels:
                return f'{write_name(name)} = "{label}"'
        return None


def hint_among(word: str, columns: Sequence[str], source: str | None, others: Iterable[str] = ()) -> str:
    """A hint for a word that is none of these columns.

    `source` is their table, and `others` are further names to suggest.
    """
    known = f"the columns here, from {source}," if source else "the variables"
    return suggestion(word, [*columns, *others]) or f"{known} are {listed(columns)}; a label goes in quotes"


def constant_of(tree: Node) -> float:
    """The value of a bound tree that uses no column. It may be infinite or NaN."""
    return tree.number if tree.kind == "number" else float(numbers(tree, PointScope(Points((1,), ()))))
