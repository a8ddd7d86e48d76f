"""Conflicts that single tables prove. There is no linear program here to make them smaller."""

from collections.abc import Sequence

import numpy as np

from maxent_cli.backends.answer import Failure, Span
from maxent_cli.backends.conflicts import ClashTest, ConflictSearch, Undecidable
from maxent_cli.backends.factors.columns import TableFeatures
from maxent_cli.backends.factors.graph import factor_graph
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Indices, Mask


class LocalConflicts(ConflictSearch):
    def __init__(self, model: Model, columns: TableFeatures, cells: Mask) -> None:
        super().__init__(model)
        self._graph, self._features, self._reach = factor_graph(model), columns, columns.bounds(cells)

    def explained(self, directions: Sequence[Floats], also: Indices | None = None) -> Failure:
        conflict, diagnostics = self.explain(tuple(directions), also)
        return Failure("infeasible", tuple(diagnostics), conflict)

    def unreachable_rows(self) -> Indices:
        beyond = self._features.beyond_reach(self._reach, self._graph.targets)
        return np.unique(self._constraints.row_of_column[beyond != 0])

    def range_of(self, rows: Mask, row: int) -> Span | None:
        """Only of a constraint by itself. For a feature in several tables, the range may be too wide."""
        constraints, group = self._constraints, self._constraints.locate(row)[0]
        if rows.sum() > 1 or (isinstance(group, Claim) and group.condition):
            return None
        column = int((constraints.row_of_column == row).argmax())
        means = (float(end[column] + self._graph.centres[column]) for end in self._reach)
        low, high = (
            group.as_stated(mean) if isinstance(group, Claim) else constraints.units[row] * mean for mean in means
        )
        return float(low), float(high)

    def _spreads(self) -> Floats:
        return self._features.sizes

    def _clash_test(self, rows: Mask) -> ClashTest:
        raise Undecidable

    def _has_budget(self) -> bool:
        return False

    def _widening(self, columns: Mask, goals: Floats, units: Floats) -> float:
        raise Undecidable
