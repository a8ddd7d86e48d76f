"""A margin as the solver takes it: one constraint a cell, kept in arrays, since there may be millions."""

from dataclasses import replace

from maxent_cli.diagnostics import Position
from maxent_cli.model.margins.cells import Cells
from maxent_cli.model.margins.targets import MarginTarget
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask


@entity
class Margin:
    """P(cell) × `units` = `amounts` for each cell, give or take `within`, or with the noise `sigma`."""

    cells: Cells
    # By cell, in the target's units, of which a cell of probability 1 would have `units`.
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
    # What it was stated from. None for one that only keeps the prior's sizes of some groups.
    target: MarginTarget | None = None

    def kept(self, chosen: Mask | Indices) -> "Margin":
        """The margin with only some of its cells."""
        return replace(
            self,
            cells=self.cells.taken(chosen),
            amounts=self.amounts[chosen],
            units=self.units[chosen],
            is_complete=False,
            observed=None if self.observed is None else self.observed[chosen],
        )
