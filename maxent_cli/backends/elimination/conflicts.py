"""The linear programs that explain a conflict, each on a junction tree of just the suspects' tables."""

from dataclasses import replace
from functools import partial

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.conflicts import ClashTest, ConflictSearch, Undecidable
from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.linear import Polytope
from maxent_cli.backends.elimination.program import Program
from maxent_cli.backends.elimination.ranges import range_of_mean
from maxent_cli.backends.elimination.stages import Stages
from maxent_cli.backends.elimination.tree import junction_tree
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Indices, Mask


class Explainer(ConflictSearch):
    def __init__(self, model: Model, program: Program) -> None:
        super().__init__(model)
        self._program, self._spent = program, 0
        self._lacks_a_range = False

    @property
    def has_said_all(self) -> bool:
        return self._is_minimal and not self._lacks_a_range

    def unreachable_rows(self) -> Indices:
        return np.unique(self._constraints.row_of_column[self._program.beyond_reach() != 0])

    def _spreads(self) -> Floats:
        return self._program.columns.sizes

    def _has_budget(self) -> bool:
        return self._spent <= settings.REDUCTION_BUDGET

    def _narrowed(self, columns: Mask) -> tuple[Program, Polytope]:
        """With only the tables that these columns use, and those that rule outcomes out."""
        program, graph = self._program, self._program.graph
        used = graph.scopes.by_table(~graph.has_prior) > 0
        used[program.columns.table_of_piece[columns[program.columns.column_of_piece]]] = True
        tree = junction_tree(graph.scopes, [scope for scope, number in graph.scopes.joint.items() if used[number]])
        if tree is None or not Polytope.is_affordable(narrowed := Program.of(graph, program.columns, Stages(tree))):
            raise Undecidable
        return narrowed, Polytope(narrowed)

    def _clash_test(self, rows: Mask) -> ClashTest:
        return partial(self._clashing, *self._narrowed(self._columns(rows)))

    def _clashing(self, program: Program, polytope: Polytope, rows: Mask) -> Floats | None:
        self._spent += max(polytope.size, settings.LEAST_LINEAR_CELLS)
        if (found := polytope.widening(program.targets.only(self._columns(rows)))) is None:
            raise Undecidable
        if not isinstance(program.finding(found[1]), np.ndarray):
            return None
        return self._weights([found[1]])

    def range_of(self, rows: Mask, row: int) -> Span | None:
        constraints, group = self._constraints, self._constraints.locate(row)[0]
        own = constraints.row_of_column == row
        program, columns = self._program, self._columns(rows)
        if isinstance(group, Claim) and group.condition:
            found = range_of_mean(group.subject, group.condition, program, program.targets.only(columns & ~own))
        elif found := self._mean_range(columns, own):
            centre = float(program.graph.centres[own][0])
            found = found[0] + centre, found[1] + centre
        if found is None:
            self._lacks_a_range = True
            return None
        low, high = (end if abs(end) > settings.LEVEL * program.columns.sizes[own].max() else 0.0 for end in found)
        if isinstance(group, Claim):
            return group.as_stated(low), group.as_stated(high)
        return low * constraints.units[row], high * constraints.units[row]

    def _mean_range(self, columns: Mask, own: Mask) -> Span | None:
        program = self._program
        if not (others := columns & ~own).any():
            return program.exact_reach(int(own.argmax()))
        try:
            polytope = self._narrowed(columns)[1]
        except Undecidable:
            return None
        return polytope.range_of(program.columns.scores(own.astype(np.float64)), program.targets.only(others))

    def _widening(self, columns: Mask, goals: Floats, units: Floats) -> float:
        program, found = self._program, None
        low, high = (np.where(columns, goals, ends) for ends in (program.targets.low, program.targets.high))
        if program.stages.state_count <= settings.MOST_CELLS_FOR_A_HINT:
            found = Polytope(program).widening(replace(program.targets, low=low, high=high), units)
        self._lacks_a_range |= found is None
        return found[0] if found else 0.0
