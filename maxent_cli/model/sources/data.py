"""The observations: the source of `observed`, of contexts and of the likelihood."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node
from maxent_cli.language.uses import uses
from maxent_cli.language.values import on_shared_levels
from maxent_cli.model.evaluation.judging import fault_at, finite_numbers, holds
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.points import Part, Points, PointScope
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.model.support.row_source import RowSource
from maxent_cli.model.support.space import Space
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table, loose


class Data(RowSource):
    """Nothing is judged until it is used: by default this is the support's table, which few problems observe."""

    def __init__(self, table: Table, where: Node | None, weight: Node | None, position: Position) -> None:
        """`where` and `weight` are bound."""
        self.table, self._where, self.weight, self.position = table, where, weight, position
        # The support's table, or its variables by every name that finds them. The data is read to match.
        self.like: Table | Mapping[str, Column] = {}
        self.support: Support | None = None

    @property
    def was_used(self) -> bool:
        return "_rows" in self.__dict__

    @cached_property
    def _rows(self) -> tuple[PointScope, Floats]:
        return self._counted_rows()

    def _counted_rows(self) -> tuple[PointScope, Floats]:
        scope = self._scope_at(Points((self.table.size,), (Part(self.table, read=self._read),)))
        if self._where:
            scope = self._scope_at(scope.points.take(np.flatnonzero(holds(self._where, scope))))
        counts = np.ones(scope.points.size)
        if self.weight:
            counts = scope.points.flat(finite_numbers(self.weight, scope))
            if (counts < 0).any():
                raise fault_at(int(counts.argmin()), "negative", self.weight, scope, code="range")
        if not counts.any():
            position = self._where.span.position if self._where else self.position
            raise invalid("no-data", "no row of the data is left to count", position)
        if counts.all():
            return scope, counts
        return self._scope_at(scope.points.take(np.flatnonzero(counts))), counts[counts > 0]

    def _scope_at(self, rows: Points) -> PointScope:
        return PointScope(rows, is_data=True)

    def other_sample(self, table: Table) -> "Data":
        """Another table, read as this one is and weighted so if it has the columns, but with all its rows."""
        other = Data(
            table,
            None,
            self.weight if all(map(table.find, uses(self.weight).columns)) else None,
            Position(table.source),
        )
        other.like = self.like
        return other

    def _read(self, table: Table, name: str) -> Column:
        return read_like(table, name, counterpart(self.like, name))

    @property
    def scope(self) -> PointScope:
        return self._rows[0]

    @property
    def rows(self) -> Indices | None:
        """Which rows of the table count, if not all."""
        return self.scope.points.parts[0].rows

    @property
    def counts(self) -> Floats:
        return self._rows[1]

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def shares(self) -> Floats:
        return self.counts / self.total

    @cached_property
    def measure(self) -> Measure:
        return Weighted(self.scope, self.shares)

    @cached_property
    def space(self) -> Space:  # type: ignore[override]
        return Space(self.scope, np.log(self.counts), np.ones(1))

    def is_of(self, table: Table) -> bool:
        return self.table is table

    def is_prior_of(self, support: Support) -> bool:
        """The same rows of the same table, in the same proportions."""
        if not isinstance(support, Rows) or self.table is not support.table:
            return False

        def by_row(scope: PointScope, shares: Floats) -> Floats:
            rows, everywhere = scope.points.parts[0].rows, np.zeros(self.table.size)
            everywhere[slice(None) if rows is None else rows] = shares
            return everywhere

        space = support.space
        return np.allclose(by_row(space.scope, space.normalised_prior.p), by_row(self.scope, self.shares), 1e-12, 0)


def read_like(table: Table, name: str, model: Column | None) -> Column:
    """A column in the terms of a variable: as text if that holds labels, and knowing the variable's labels too."""
    if not isinstance(model, Labels):
        return table.column(name)
    if model.readings is not None:
        return table.spelt(name)
    return on_shared_levels(model, table.labels(name))[1]


def counterpart(like: Table | Mapping[str, Column], name: str) -> Column | None:
    """The column or variable that a column of another table stands for, if any."""
    if isinstance(like, Table):
        return like.column(found) if (found := like.find(name)) else None
    return like.get(name, like.get(loose(name)))
