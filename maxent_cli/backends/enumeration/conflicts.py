"""The linear programs that explain a conflict, over listed outcomes."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.conflicts import ClashTest, ConflictSearch
from maxent_cli.backends.enumeration.feasibility import settings
from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure, LinearProgram
from maxent_cli.backends.enumeration.feasibility.moment_ranges import MomentRanges
from maxent_cli.backends.enumeration.fitting import Infeasible, fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.ranges import Extremes
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Indices, Mask


def unreachable_rows(model: Model, layout: Layout) -> Indices:
    """The constraints that are impossible on their own."""
    rows = model.constraints.row_of_column[MomentRanges.of(layout.program).beyond(layout.program) != 0]
    return np.unique(rows)


def starved_rows(model: Model, layout: Layout, possible: Mask) -> Indices:
    """The conditional constraints whose condition holds at none of these outcomes."""
    values = Extremes(layout).values
    claims = model.constraints.claims()
    return np.array(
        [row for claim, row, _ in claims if claim.condition and not values(claim.condition)[possible].any()], np.intp
    )


class Explainer(ConflictSearch):
    failure = LinearFailure

    def __init__(self, model: Model, layout: Layout) -> None:
        super().__init__(model)
        self._layout = layout
        self._linear: LinearProgram | None = None

    def unreachable_rows(self) -> Indices:
        return unreachable_rows(self._model, self._layout)

    def _spreads(self) -> Floats:
        program = self._layout.program
        return program.column_sizes()

    def _clash_test(self, rows: Mask) -> ClashTest:
        spent = self._linear.work if self._linear else 0.0
        self._linear = LinearProgram(self._narrowed(rows).program)
        self._linear.work = spent
        return partial(self._clashing, self._linear)

    def _has_budget(self) -> bool:
        return not self._linear or self._linear.work <= settings.CONFLICT_WORK

    def _widening(self, columns: Mask, goals: Floats, units: Floats) -> float:
        program = self._layout.program
        low, high = (np.where(columns, goals, ends) for ends in (program.targets.low, program.targets.high))
        return LinearProgram(program.with_targets(replace(program.targets, low=low, high=high))).least_widening(units)

    def _narrowed(self, rows: Mask) -> Layout:
        program = self._layout.program
        return replace(self._layout, program=program.with_targets(program.targets.only(self._columns(rows))))

    def _clashing(self, linear: LinearProgram, rows: Mask) -> Floats | None:
        row_of, among = self._constraints.row_of_column, self._columns(rows)
        if (certificate := linear.clash(among)) is not None:
            return self._weights([certificate])
        for claim, row, _ in self._constraints.claims():
            if claim.condition and rows[row]:
                chance = Extremes(self._layout).values(claim.condition) * (self._layout.program.region.limits[1] > 0)
                if (direction := _starving(linear, chance, among, row_of == row)) is not None:
                    return self._weights([direction], [row])
        if linear.program.region.size * among.sum() <= settings.LP_AT_ONCE:
            # Newton's method sees clashes that are within the linear program's tolerance.
            outcome = fit(self._narrowed(rows).program, settings.CLASH_TOLERANCE)
            if isinstance(outcome, Infeasible):
                return self._weights(outcome.directions)
            linear.work += outcome.iterations * settings.PASSES_A_STEP * linear.program.pass_work
        return None

    def range_of(self, rows: Mask, row: int) -> Span | None:
        others = rows.copy()
        others[row] = False
        extremes, among = Extremes(self._narrowed(others)), self._columns(others)
        group, _ = self._constraints.locate(row)
        with suppress(LinearFailure):
            if isinstance(group, Claim):
                extremes = extremes.on_its_face() if group.condition and among.any() else extremes
                found = extremes.of_moment(group.subject, group.condition, among)
                return found and (group.as_stated(found[0]), group.as_stated(found[1]))
            [column] = np.flatnonzero(self._constraints.row_of_column == row)
            found = extremes.of_values(self._layout.program.features.column(int(column)), among)
            return found and (found[0] * self._constraints.units[row], found[1] * self._constraints.units[row])
        return None


def _starving(linear: LinearProgram, chance: Floats, among: Mask, own: Mask) -> Floats | None:
    """A direction that leaves a condition no probability. Its own columns may, by less than the LP resolves."""
    program = linear.program

    def starves(direction: Floats) -> bool:
        face = exposed_face(program, direction)
        return not chance.any() or (face is not None and not program.on(face).region.limits[1][chance > 0].any())

    if starves(direction := MomentRanges.of(program).forcing(program) * own):
        return direction
    return direction if starves(direction := linear.maximise(chance, among).direction) else None
