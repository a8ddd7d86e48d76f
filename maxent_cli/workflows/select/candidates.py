"""Constraints as `select` needs them: any subset of a set, and each column's values where they are not 0."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cli.language.rounding import difference
from maxent_cli.limits import require_memory
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet, Group
from maxent_cli.model.evaluation.judging import finite_numbers
from maxent_cli.model.margins.cells import Cells, occurrences
from maxent_cli.model.support.space import Space
from maxent_cli.solver.arrays import Floats, Indices, Mask

_BYTES_AN_ENTRY = 50
_POINTS_AT_A_TIME = 2**21


def both(constraints: ConstraintSet, candidates: ConstraintSet) -> ConstraintSet:
    """The constraints and then the candidates, as one set."""
    return replace(
        constraints, groups=constraints.groups + candidates.groups, covered=constraints.covered + candidates.covered
    )


def subset(constraints: ConstraintSet, rows: Mask) -> ConstraintSet:
    """A set of constraints with only these rows. They must include the rows that fix their means."""
    new_row = np.cumsum(rows) - 1
    groups: dict[int, Group] = {}
    first = 0
    for at, group in enumerate(constraints.groups):
        own = rows[first : first + (1 if isinstance(group, Claim) else len(group.cells))]
        first += len(own)
        if own.any() and isinstance(group, Claim):
            groups[at] = replace(group, needs=tuple(new_row[list(group.needs)].tolist()))
        elif own.any() and not isinstance(group, Claim):
            groups[at] = group if own.all() else group.kept(own)
    covered = tuple(constraints.covered[at] for at in groups) if constraints.covered else ()
    return replace(constraints, groups=tuple(groups.values()), covered=covered)


def sparse_columns(constraints: ConstraintSet, space: Space) -> tuple[Any, Floats]:
    """The columns × points as a CSR array, and the centre that was taken off each column."""
    centres = np.zeros(len(constraints.row_of_column))
    # The limits on outcomes and constraints keep both numbers within 32 bits.
    pieces, stored = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))], 0
    for columns, points, values in _pieces(constraints, space, centres):
        pieces.append((columns.astype(np.int32), points.astype(np.int32), values))
        stored += len(values)
        require_memory(_BYTES_AN_ENTRY * stored, "weighing the candidates", constraints.position(0))
    columns, points, values = map(np.concatenate, zip(*pieces, strict=True))
    pieces.clear()
    # A word's repeats in one text add up here.
    return sparse.csr_array((values, (columns, points)), (len(centres), space.size)), centres


def _pieces(constraints: ConstraintSet, space: Space, centres: Floats) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Runs of the entries that are not 0, as columns, points and values. It fills in `centres` as it goes."""
    for column, formula in constraints.formulas.items():
        values = space.points.flat(finite_numbers(formula.tree, space.scope, space.present))
        # One of the values, so that a shift of 1e9 costs no digits; it is 0 for a feature that mostly is.
        centres[column] = np.quantile(values[space.region.movable], 0.5, method="lower")
        values = difference(values, centres[column])
        points = np.flatnonzero(values)
        yield np.full(len(points), column), points, values[points]
    for margin, columns in constraints.margins():
        for cells, points in _members(margin.cells, space):
            points = points[inside := cells < len(columns)]
            yield columns[cells[inside]], points, np.broadcast_to(1.0, len(points))


def _members(cells: Cells, space: Space) -> Iterator[tuple[Indices, Indices]]:
    """Cells and the points that they hold: once for each time that a word occurs."""
    if not cells.context_keys:
        yield space.points.flat(cells.cell_at(space.scope)), np.arange(space.size)
        return
    width = space.region.width
    contexts, found = occurrences([cells.keys[at] for at in cells.context_keys], space.scope, learn=False)
    of_context = dict(zip(cells.context_keys, found, strict=True))
    step = max(1, _POINTS_AT_A_TIME // width)
    for run in (slice(start, start + step) for start in range(0, len(contexts), step)):
        codes = [
            of_context[at][run, None] if at in of_context else key.codes(space.scope)
            for at, key in enumerate(cells.keys)
        ]
        points = contexts[run, None] * width + np.arange(width)
        yield np.broadcast_to(cells.cell_of(codes), points.shape).ravel(), points.ravel()
