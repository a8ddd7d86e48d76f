"""The answer on a finite support."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxent_cli.analysis.answer import Answer
from maxent_cli.analysis.solution import Distribution, Family
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.model.levels import places_in
from maxent_cli.model.measures import Measure, Weighted
from maxent_cli.model.points import Points
from maxent_cli.model.support import grid_points_of
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table

ColumnReader = Callable[[str, Indices | slice], Column]


@dataclass(frozen=True, eq=False)
class FiniteAnswer(Answer):
    @cached_property
    def measure(self) -> Measure:
        return Weighted(self.layout.space.scope, self.fit.p)

    @cached_property
    def _variables(self) -> tuple[str, ...]:
        return (*self.model.support.given, *self.model.support.variables)

    def distribution(self) -> Distribution:
        model, space, support, p = self.model, self.layout.space, self.model.support, self.fit.p
        within_context = space.region.each(space.shares)
        unit = model.unit_ratio(space)
        arrays = {
            "p": p / within_context,
            "weight": p * model.total if model.total else None,
            "prior": space.normalised_prior.p / within_context if support.prior or support.table else None,
            "ratio": np.where(unit > 0, p / unit, np.nan),
        }
        if support.table:
            table, rows = support.table, space.rows
            in_rows = {
                name: values if values is None or rows is None else _scattered(values, rows, table.size)
                for name, values in arrays.items()
            }
            return replace(Distribution(table.size, table.names, _table_reader(table), table=table), **in_rows)  # type: ignore[arg-type]
        shown = None if space.present is None else np.flatnonzero(space.present)
        points = space.points if shown is None else space.points.take(shown)
        in_rows = {
            name: values if values is None or shown is None else values[shown] for name, values in arrays.items()
        }
        listing = replace(Distribution(points.size, self._variables, point_reader(points)), **in_rows)  # type: ignore[arg-type]
        if not support.given:
            return listing
        context = (np.arange(space.size) if shown is None else shown) // space.region.width
        return replace(listing, given=support.given, context=context, context_share=space.shares[context])

    @cached_property
    def _cumulative(self) -> Floats:
        return np.cumsum(self.fit.p)

    def draw(self, count: int, random: np.random.Generator) -> Distribution:
        space, table = self.layout.space, self.model.support.table
        drawn = np.searchsorted(self._cumulative, random.random(count) * self._cumulative[-1], side="right")
        if table is None:
            return Distribution(count, self._variables, point_reader(space.points.take(drawn)))
        rows, read = drawn if space.rows is None else space.rows[drawn], _table_reader(table)
        return Distribution(
            count, table.names, lambda name, chosen: read(name, rows[chosen]), table=table, table_rows=rows
        )

    def points_of_data(self) -> Indices:
        """The point that each row of the data is; the number of points for a row outside the support."""
        space, support, data = self.layout.space, self.model.support, self.model.data
        assert data is not None
        if support.point_of_row is not None:
            return support.point_of_row
        points = grid_points_of(data, support)
        if space.rows is not None:
            points = places_in(space.rows, points, max(int(points.max()), int(space.rows[-1])) + 1)
        return np.where(points == MISSING, space.size, points)

    def log_p_of_data(self) -> Floats:
        space = self.layout.space
        p: Floats = np.append(self.fit.p / space.region.each(space.shares), 0.0).take(self.points_of_data())
        return np.log(p)

    def family(self) -> Family | None:
        p, support = self.fit.p, self.model.support
        if support.table or support.given or len(support.variables) > 1 or np.ptp(p) > 1e-9 * p[0]:
            return None
        values = self.layout.space.points.column(support.variables[0])
        if isinstance(values, Labels) or values.dtype == bool or values[0] % 1 or (np.diff(values) != 1).any():
            return None
        low, high = float(values[0]), float(values[-1])
        return Family("uniform", {"low": low, "high": high}, f"scipy.stats.randint({low:.0f}, {high + 1:.0f})")


def point_reader(points: Points) -> ColumnReader:
    def read(name: str, rows: Indices | slice) -> Column:
        index = np.arange(*rows.indices(points.size)) if isinstance(rows, slice) else rows
        only = Points(points.shape, tuple(part for part in points.parts if part.find(name)))
        return only.take(index).column(name)

    return read


def _table_reader(table: Table) -> ColumnReader:
    def read(name: str, rows: Indices | slice) -> Column:
        column = table.unjudged(name)
        return column.with_codes(column.codes[rows]) if isinstance(column, Labels) else column[rows]

    return read


def _scattered(values: Floats, rows: Indices, size: int) -> Floats:
    everywhere = np.full(size, np.nan)
    everywhere[rows] = values
    return everywhere
