"""Margins whose targets come from the base weights: `observed` cells, and groups that keep the prior's shares.

A cell's target is its group's share of the prior, times its own *part* of that group. An observed cell's part is its
share of the data over its group's, and the typed cells of a group divide what the observed ones leave.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from maxent_cli.diagnostics import invalid
from maxent_cli.model.evaluation.measures import Weighted
from maxent_cli.model.margins.cells import Cells, occupied_cells
from maxent_cli.model.margins.margin import Margin
from maxent_cli.model.sources.data import Data
from maxent_cli.model.support.kinds import Contexts, Support
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.grouping import totals


class CellSlopes(NamedTuple):
    """A number's derivatives with respect to some cells' shares of the data or of the prior, and those shares."""

    under: Literal["data", "prior"]
    cells: Cells
    slopes: Floats
    shares: Floats


@entity
class MovingMargin:
    """One such margin, with the columns of its cells."""

    margin: Margin
    columns: Indices
    support: Support
    # None if no cell is `observed`, or if the data is not the sample.
    data: Data | None
    # Whether its groups keep the shares of a prior that moves.
    follows_prior: bool

    @cached_property
    def _groups(self) -> Cells:
        """The groups of a margin that has `by`."""
        cells, count = self.margin.cells, self.margin.grouping
        return occupied_cells(cells.keys[:count], cells.codes[:count])

    @cached_property
    def _group_of_cell(self) -> Indices:
        cells, count = self.margin.cells, self.margin.grouping
        return self._groups.cell_of(list(cells.codes[:count])) if count else np.zeros(len(cells), np.intp)

    def _by_group(self, values: Floats) -> Floats:
        return np.bincount(self._group_of_cell, values).astype(np.float64)

    @cached_property
    def _prior_shares(self) -> Floats:
        return self._groups.prior_shares(self.support)

    def _shares_of_data(self, data: Weighted) -> tuple[Floats, Floats]:
        """Each cell's and each group's. If the cells cover the support, a row that is in none counts in no group."""
        margin, rows = self.margin, data
        if margin.cells.context_keys:  # such cells are made only at the support's points
            assert isinstance(self.support, Contexts)
            space = self.support.space
            rows = Weighted(space.scope, totals(self.support.point_of_row, data.p, space.size))
        seen = margin.cells.features(rows.scope).moments(rows.p)
        if margin.is_complete:
            return seen, self._by_group(seen)
        return seen, self._groups.features(data.scope).moments(data.p) if margin.grouping else np.ones(1)

    @cached_property
    def _data_shares(self) -> tuple[Floats, Floats]:
        assert self.data is not None
        space = self.data.marginal(*(key.tree for key in self.margin.cells.keys), with_prior=True)
        return self._shares_of_data(Weighted(space.scope, space.normalised_prior.p))

    def _parts(self, seen: Floats, sizes: Floats) -> Floats:
        """The observed cells' parts of their groups, with 0 for the typed ones."""
        return np.where(np.asarray(self.margin.observed), seen / sizes[self._group_of_cell], 0.0)

    def under(self, prior: Weighted | None, data: Weighted | None) -> Margin:
        """The same cells, with the targets that other base weights give."""
        margin, group = self.margin, self._group_of_cell
        if self.follows_prior and prior:
            growth = self._groups.features(prior.scope).moments(prior.p) / self._prior_shares
            margin = replace(margin, units=margin.units / growth[group])
        if self.data and data:
            parts, before = self._parts(*self._shares_of_data(data)), self._parts(*self._data_shares)
            left = (1 - self._by_group(parts)) / (1 - self._by_group(before))
            growth = np.where(np.asarray(margin.observed), parts / before, left[group])
            margin = replace(margin, amounts=np.where(margin.amounts > 0, margin.amounts * growth, 0.0))
        if not np.isfinite(margin.amounts * margin.units).all():
            raise invalid("no-data", "no row is left in one of this margin's groups", margin.position)
        return margin

    def slopes(self, of_targets: Floats, sides: Floats, multipliers: Floats) -> Iterator[CellSlopes]:
        """The derivative of `under`: from a number's slopes in the cells' targets, its slopes in the sample's shares.

        `sides` is 1 where a cell's low end binds and −1 where its high end does.
        """
        margin, group = self.margin, self._group_of_cell
        if self.follows_prior:
            # A cell's ends and σ are in proportion to its group's share, and it is held at an end less σ²λ.
            ends, sigma = (margin.amounts - sides * margin.within) / margin.units, margin.sigma / margin.units
            of_logs = self._by_group(of_targets * (ends - 2 * sigma**2 * multipliers))
            yield CellSlopes("prior", self._groups, of_logs / self._prior_shares, self._prior_shares)
        if not self.data:
            return
        seen, sizes = self._data_shares
        parts, of_logs = self._parts(seen, sizes), of_targets * margin.amounts / margin.units
        typed = self._by_group(of_logs * ~np.asarray(margin.observed))
        of_the_rest = np.where(typed != 0, typed / (1 - self._by_group(parts)), 0.0)
        of_parts = np.where(parts > 0, of_logs / parts - of_the_rest[group], 0.0)
        of_sizes = -self._by_group(of_parts * parts) / sizes
        yield CellSlopes("data", margin.cells, of_parts / sizes[group] + margin.is_complete * of_sizes[group], seen)
        if margin.grouping and not margin.is_complete:
            yield CellSlopes("data", self._groups, of_sizes, sizes)
