"""Margins whose targets come from the base weights: `observed` cells, and groups that keep the prior's shares."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.model.margins.cells import Cells, occupied_cells
from maxent_cli.model.margins.margin import Margin
from maxent_cli.model.sources.data import Data
from maxent_cli.model.support.kinds import Contexts, Support
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.grouping import totals


@entity
class MovingMargin:
    """A cell's target is its group's share of the prior, times its own part of that group."""

    margin: Margin
    columns: Indices
    support: Support
    # None if no cell is `observed`, or if the data is not the sample.
    data: Data | None
    # Whether its groups keep the shares of a prior that moves.
    follows_prior: bool

    @cached_property
    def _groups(self) -> Cells | None:
        cells, count = self.margin.cells, self.margin.grouping
        if not count:
            return None
        return occupied_cells(cells.keys[:count], cells.codes[:count])

    @cached_property
    def _group_of_cell(self) -> Indices:
        cells, groups = self.margin.cells, self._groups
        return groups.cell_of(list(cells.codes[: len(groups.keys)])) if groups else np.zeros(len(cells), np.intp)

    def _by_group(self, values: Floats) -> Floats:
        return np.bincount(self._group_of_cell, values).astype(np.float64)

    def _group_shares(self, prior: Floats) -> Floats:
        assert self._groups is not None
        return self._groups.features(self.support.space.scope).moments(prior)

    @cached_property
    def _own_shares(self) -> Floats:
        return self._group_shares(self.support.space.normalised_prior.p)

    @cached_property
    def _cell_of_row(self) -> Indices:
        assert self.data is not None
        return self.data.scope.points.flat(self.margin.cells.cell_at(self.data.scope))

    @cached_property
    def _group_of_row(self) -> Indices:
        """The group among whose rows each row of the data counts; one past the last for none."""
        assert self.data is not None
        if self.margin.is_complete:
            return np.append(self._group_of_cell, self._group_of_cell.max() + 1)[self._cell_of_row]
        scope = self.data.scope
        return scope.points.flat(self._groups.cell_at(scope) if self._groups else np.zeros(1, np.intp))

    def _group_sizes(self, shares: Floats) -> Floats:
        return totals(self._group_of_row, shares, int(self._group_of_cell.max()) + 1)

    def _parts(self, shares: Floats) -> Floats:
        """Each observed cell's part of its group, if the data's rows have these shares; 0 for the typed cells."""
        cells, space = self.margin.cells, self.support.space
        if cells.context_keys:
            assert isinstance(self.support, Contexts)
            seen = cells.features(space.scope).moments(totals(self.support.point_of_row, shares, space.size))
        else:
            seen = totals(self._cell_of_row, shares, len(cells))
        return np.where(np.asarray(self.margin.observed), seen / self._group_sizes(shares)[self._group_of_cell], 0.0)

    @cached_property
    def _own_parts(self) -> Floats:
        assert self.data is not None
        return self._parts(self.data.shares)

    def under(self, support: Support, data: Data | None) -> Margin:
        """The same cells, for other base weights. NaN marks a group that those leave empty."""
        margin, group = self.margin, self._group_of_cell
        if self.follows_prior:
            growth = self._group_shares(support.space.normalised_prior.p) / self._own_shares
            margin = replace(margin, units=margin.units / growth[group])
        if self.data and data:
            parts, before = self._parts(data.shares), self._own_parts
            left = ((1 - self._by_group(parts)) / (1 - self._by_group(before)))[group]
            growth = np.where(np.asarray(margin.observed), parts / before, left)
            margin = replace(margin, amounts=np.where(margin.amounts > 0, margin.amounts * growth, 0.0))
        return margin

    def through_prior(self, slopes: Floats, multipliers: Floats) -> Floats:
        """From a derivative with respect to each cell's target, that with respect to the prior's p at each outcome."""
        assert self._groups is not None
        margin = self.margin
        ends = (margin.amounts - np.sign(multipliers) * margin.within) / margin.units
        sums = self._by_group(slopes * (ends - 2 * (margin.sigma / margin.units) ** 2 * multipliers))
        return self._groups.features(self.support.space.scope).scores(sums / self._own_shares)

    def through_data(self, slopes: Floats) -> Floats:
        """Likewise, with respect to the share of each row of the data."""
        assert self.data is not None
        margin, parts, group = self.margin, self._own_parts, self._group_of_cell
        observed, in_proportion = np.asarray(margin.observed), slopes * margin.amounts / margin.units
        typed = self._by_group(in_proportion * ~observed)
        of_the_rest = np.where(typed != 0, typed / (1 - self._by_group(parts)), 0.0)
        of_parts = np.where(parts > 0, in_proportion / parts - of_the_rest[group], 0.0)
        if margin.cells.context_keys:
            assert isinstance(self.support, Contexts)
            by_row = margin.cells.features(self.support.space.scope).scores(of_parts)[self.support.point_of_row]
        else:
            by_row = np.append(of_parts, 0.0)[self._cell_of_row]
        means, sizes = (
            np.append(self._by_group(of_parts * parts), 0.0),
            np.append(self._group_sizes(self.data.shares), 1.0),
        )
        return np.asarray((by_row - means[self._group_of_row]) / sizes[self._group_of_row])
