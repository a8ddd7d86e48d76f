"""Margins: one constraint a cell, kept as arrays."""

from dataclasses import replace

import numpy as np

from maxent_cli.diagnostics import Position
from maxent_cli.model.margins.cells import Cells
from maxent_cli.model.margins.drafts import Draft
from maxent_cli.model.margins.units import SHARES, Amounts
from maxent_cli.model.support.kinds import Support
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask


@entity
class Margin:
    cells: Cells
    # In the target's units, of which a cell of probability 1 would have `units`.
    amounts: Floats
    units: Floats
    position: Position
    within: float = 0.0
    sigma: float = 0.0
    # Whether every cell is `observed`, exactly.
    is_observed: bool = False
    # Whether its cells must cover the support, which for an endless one cannot be checked beforehand.
    is_complete: bool = False
    # How many leading keys make groups, and that number again if those keep their shares of the prior.
    grouping: int = 0
    by: int = 0
    # The cells whose amounts come from the data. The others of their group share what those leave.
    observed: Mask | None = None
    # What it was made from, and whether that was read as probabilities or percents.
    draft: Draft | None = None
    is_in_shares: bool = True

    def kept(self, chosen: Mask | Indices) -> "Margin":
        return replace(
            self,
            cells=replace(self.cells, codes=tuple(codes[chosen] for codes in self.cells.codes)),
            amounts=self.amounts[chosen],
            units=self.units[chosen],
            is_complete=False,
            observed=None if self.observed is None else self.observed[chosen],
        )


def prior_shares(groups: Cells, support: Support, position: Position) -> Margin:
    space = support.around(*(key.tree for key in groups.keys), with_prior=True)
    shares = groups.features(space.scope).moments(space.normalised_prior.p)
    return Margin(groups, shares, np.ones(len(groups)), position, grouping=len(groups.keys), by=len(groups.keys))


def margin_of(draft: Draft, found: Amounts, sizes: Floats, *, are_the_priors: bool) -> Margin:
    """Where each group's share of the whole is known, and so each cell's."""
    observed, size = draft.typed.observed, sizes[draft.group_of]
    margin = Margin(
        draft.cells,
        found.amounts,
        found.wholes / np.where(size > 0, size, 1),
        draft.position,
        draft.within,
        draft.sigma,
        is_observed=draft.is_observed and not (draft.within or draft.sigma),
        is_complete=not draft.cells.context_keys,
        grouping=draft.by,
        by=draft.by if are_the_priors else 0,
        observed=observed if observed.any() else None,
        draft=draft,
        is_in_shares=not draft.are_counts and bool(np.isin(found.wholes, SHARES).all()),
    )
    binding = (size > 0) & draft.is_binding(found.amounts)
    return margin if binding.all() else margin.kept(binding)
