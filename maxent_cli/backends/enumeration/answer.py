"""The answer on a finite support."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from maxent_cli.backends.answer import Answer, Bounds, Failure, batch_sizes
from maxent_cli.backends.driver.certificates import on_faces
from maxent_cli.backends.driver.ranges import range_of_form
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.weighted_answer import WeightedAnswer
from maxent_cli.backends.figures import Details, Distribution, Family, Weights
from maxent_cli.backends.sensitivity import Tangent
from maxent_cli.diagnostics import Diagnostic, counted, listed
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.points import Points, PointScope, rearranged
from maxent_cli.model.model import Model
from maxent_cli.model.support.building import grid_points_of
from maxent_cli.model.support.kinds import Contexts, Grid, Rows, Variables
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.grouping import match
from maxent_cli.tables.table import Table

_MOST_CELLS_NAMED = 10
# So few that a whole column costs less than picking its rows out.
_FEW_POINTS = 1000

ColumnReader = Callable[[str, Indices | slice], Column]

# Probabilities that agree to this, ten times the default tolerance, are named as uniform.
_UNIFORM_SPREAD = 1e-9


@entity
class FiniteAnswer(WeightedAnswer):
    """A probability for each outcome of some variables. A table's rows are a `RowsAnswer`."""

    @property
    def measure(self) -> Measure:
        return self.fitted_measure

    @property
    def prior(self) -> Measure:
        space = self.problem.space
        return Weighted(
            space.scope,
            space.normalised_prior.p,
            None if self.model.support.is_conditional else lambda: space.log_prior,
        )

    @cached_property
    def _on_its_faces(self) -> ListedProblem:
        return on_faces(self.problem, self.fit.directions)

    def range_of(self, form: LinearForm) -> Bounds | None:
        return range_of_form(self._on_its_faces, form)

    def tangent(self) -> Tangent[Any]:
        from maxent_cli.backends.enumeration.tangent import ListedTangent

        model = self.model
        problem = (
            ListedProblem.of(model, self.problem.space, is_total_free=True) if model.is_total_free else self.problem
        )
        return ListedTangent(model, problem, self.fit)

    def refitted(self, models: Iterator[Model], tolerance: float) -> Iterator[Answer | Failure | Model]:
        from maxent_cli.backends.enumeration.refits import ListedRefits

        return ListedRefits(self, tolerance).of(models)

    def _held(self) -> str:
        held = np.count_nonzero(self.problem.region.movable & ~self.fit.movable)
        return counted(int(held), self.model.support.noun)

    def _weights(self) -> Weights | None:
        model, space, p = self.model, self.problem.space, self.fit.p
        if model.support.is_conditional:
            return None
        possible, unit = space.region.movable, model.unit_ratio(space)
        ratios = (p / unit)[unit > 0]
        at_min, at_max = (
            int(np.count_nonzero(possible & (p == limit) & (limit > 0))) if model.ratio_limits else 0
            for limit in self.problem.region.limits
        )
        outcomes = space.size if space.present is None else int(space.present.sum())
        ends = ratios.min(initial=np.inf), ratios.max(initial=-np.inf)
        least, greatest = (float(end) if np.isfinite(end) else None for end in ends)
        return Weights(float(1 / (p @ p)), least, greatest, outcomes, at_min, at_max)

    def _notes(self) -> Iterator[Diagnostic]:
        if not self.model.support.is_conditional:
            space = self.problem.space
            yield from emptied_cell_notes(self.model, lambda _: (space.scope, space.region.movable.astype(np.float64)))

    @property
    def _given(self) -> tuple[str, ...]:
        return self.model.support.given if isinstance(self.model.support, Contexts) else ()

    @property
    def _variables(self) -> tuple[str, ...]:
        return (*self._given, *self.model.support.variables)

    def _arrays(self, with_prior: bool) -> dict[str, Any]:
        model, space, p = self.model, self.problem.space, self.fit.p
        within_context, unit = space.region.each(space.shares), model.unit_ratio(space)
        return {
            "p": p / within_context,
            "weight": p * model.total if model.total else None,
            "prior": space.normalised_prior.p / within_context if with_prior else None,
            "ratio": np.where(unit > 0, p / unit, np.nan),
        }

    def blocks(self) -> Iterator[Distribution]:
        yield self.distribution()

    def distribution(self) -> Distribution:
        space, arrays = self.problem.space, self._arrays(self.model.support.prior is not None)
        shown = None if space.present is None else np.flatnonzero(space.present)
        points = space.points if shown is None else space.points.take(shown)
        in_rows = {
            name: values if values is None or shown is None else values[shown] for name, values in arrays.items()
        }
        listing = Distribution(points.size, self._variables, point_reader(points), **in_rows)
        if not self._given:
            return listing
        context = (np.arange(space.size) if shown is None else shown) // space.region.width
        return replace(listing, given=self._given, context=context, context_share=space.shares[context])

    @cached_property
    def _cumulative(self) -> Floats:
        return np.cumsum(self.fit.p)

    def _drawn(self, count: int, random: "np.random.Generator") -> Indices:
        return np.asarray(np.searchsorted(self._cumulative, random.random(count) * self._cumulative[-1], side="right"))

    def samples(self, count: int, random: "np.random.Generator") -> Iterator[Distribution]:
        return (self._draw(size, random) for size in batch_sizes(count))

    def _draw(self, count: int, random: "np.random.Generator") -> Distribution:
        points = self.problem.space.points.take(self._drawn(count, random))
        return Distribution(count, self._variables, point_reader(points))

    def points_of_data(self) -> Indices:
        """The point that each row of the data is; the number of points for a row outside the support."""
        space, support, data = self.problem.space, self.model.support, self.model.data
        assert data is not None and isinstance(support, Variables)
        if isinstance(support, Contexts):
            return support.point_of_row
        points = grid_points_of(data, support)
        if space.rows is not None:
            points = match([space.rows], [points])
        return np.where(points == MISSING, space.size, points)

    def log_p_of_data(self) -> Floats:
        space = self.problem.space
        log_p = self.log_p - np.log(space.region.each(space.shares))
        return np.append(log_p, -np.inf).take(self.points_of_data())

    def _family(self) -> Family | None:
        p, support = self.fit.p, self.model.support
        if not isinstance(support, Grid) or len(support.variables) > 1 or np.ptp(p) > _UNIFORM_SPREAD * p[0]:
            return None
        values = self.problem.space.points.column(support.variables[0])
        if isinstance(values, Labels) or values.dtype == bool or values[0] % 1 or (np.diff(values) != 1).any():
            return None
        low, high = float(values[0]), float(values[-1])
        return Family("uniform", {"low": low, "high": high}, f"scipy.stats.randint({low:.0f}, {high + 1:.0f})")


class RowsAnswer(FiniteAnswer):
    """Weights for a table's rows."""

    @property
    def _table(self) -> Table:
        assert isinstance(self.model.support, Rows)
        return self.model.support.table

    def details(self) -> Details:
        return replace(super().details(), before=self._before())

    def _before(self) -> Floats:
        problem = self.problem
        return self._as_typed(problem.features.moments(problem.space.normalised_prior.p) + problem.centres, self.prior)

    def distribution(self) -> Distribution:
        table, rows = self._table, self.problem.space.rows
        in_rows: dict[str, Any] = {
            name: values if values is None or rows is None else _scattered(values, rows, table.size)
            for name, values in self._arrays(with_prior=True).items()
        }
        return Distribution(table.size, table.names, table.shown, table=table, **in_rows)

    def _draw(self, count: int, random: "np.random.Generator") -> Distribution:
        table, kept, drawn = self._table, self.problem.space.rows, self._drawn(count, random)
        rows, read = drawn if kept is None else kept[drawn], table.shown
        return Distribution(
            count, table.names, lambda name, chosen: read(name, rows[chosen]), table=table, table_rows=rows
        )


def emptied_cell_notes(model: Model, around: Callable[[list[Node]], tuple[PointScope, Floats]]) -> Iterator[Diagnostic]:
    """`around` gives points for a margin's keys, and how many possible outcomes each stands for."""
    for margin, _ in model.constraints.margins():
        if margin.within or margin.sigma or margin.amounts.all():
            continue
        if margin.is_observed and (model.constraints.l1 or model.constraints.l2):
            continue
        scope, counts = around([key.tree for key in margin.cells.keys])
        members = margin.cells.features(scope).moments(counts)
        emptied = np.flatnonzero((margin.amounts == 0) & (members > 0))
        if len(emptied):
            cells = listed(
                (f"`{margin.cells.name(cell)}` ({members[cell]:,.0f})" for cell in emptied[:_MOST_CELLS_NAMED]), 4
            )
            yield Diagnostic(
                "note",
                "zero-target",
                f"a target of 0 removes {counted(int(members[emptied].sum()), model.support.noun)}: {cells}",
                margin.position,
            )


def point_reader(points: Points) -> ColumnReader:
    """A function that gives one variable's values at some of these points, without listing the others."""

    def read(name: str, rows: Indices | slice) -> Column:
        if len(points.shape) == 1 and points.size <= _FEW_POINTS:
            return cast(Column, rearranged(points.column(name), lambda values: values[rows]))
        index = np.arange(*rows.indices(points.size)) if isinstance(rows, slice) else rows
        only = Points(points.shape, tuple(part for part in points.parts if part.find(name)))
        return only.take(index).column(name)

    return read


def _scattered(values: Floats, rows: Indices, size: int) -> Floats:
    everywhere = np.full(size, np.nan)
    everywhere[rows] = values
    return everywhere
