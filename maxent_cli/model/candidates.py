"""Constraints as `select` needs them: any subset of a set, and each column's values where they are not 0."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maxent_cli.language.rounding import difference
from maxent_cli.limits import require_memory
from maxent_cli.model.cells import Cells, occurrences
from maxent_cli.model.claims import Claim
from maxent_cli.model.constraints import ConstraintSet, Group
from maxent_cli.model.judging import finite_numbers
from maxent_cli.model.space import Space
from maxent_cli.solver.arrays import Floats, Indices, Mask

_BYTES_AN_ENTRY = 120


@dataclass(frozen=True)
class Entries:
    """A sparse matrix of points × columns, sorted by column and then by point. `centres` have been taken off."""

    columns: Indices
    points: Indices
    values: Floats
    centres: Floats


def both(constraints: ConstraintSet, candidates: ConstraintSet) -> ConstraintSet:
    return replace(
        constraints, groups=constraints.groups + candidates.groups, covered=constraints.covered + candidates.covered
    )


def subset(constraints: ConstraintSet, rows: Mask) -> ConstraintSet:
    """`rows` must hold the rows that they need."""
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


def entries_of(constraints: ConstraintSet, space: Space) -> Entries:
    centres = np.zeros(len(constraints.row_of_column))
    # An entry's number is column × points + point.
    numbers, values, stored = [np.zeros(0, np.intp)], [np.zeros(0)], 0
    for own_numbers, own_values in _pieces(constraints, space, centres):
        numbers.append(own_numbers)
        values.append(own_values)
        stored += len(own_numbers)
        require_memory(_BYTES_AN_ENTRY * stored, "weighing the candidates", constraints.position(0))
    every = np.concatenate(numbers)
    order = np.argsort(every, kind="stable")
    columns, points = np.divmod(every[order], space.size)
    return Entries(columns, points, np.concatenate(values)[order], centres)


def _pieces(constraints: ConstraintSet, space: Space, centres: Floats) -> Iterator[tuple[Indices, Floats]]:
    for column, formula in constraints.formulas.items():
        values = space.points.flat(finite_numbers(formula.tree, space.scope, space.present))
        # One of the values, so that a shift of 1e9 costs no digits; it is 0 for a feature that mostly is.
        centres[column] = np.quantile(values[space.region.movable], 0.5, method="lower")
        values = difference(values, centres[column])
        points = np.flatnonzero(values)
        yield column * space.size + points, values[points]
    for margin, columns in constraints.margins():
        cells, points = _members(margin.cells, space)
        inside = cells < len(columns)
        numbers, counts = np.unique(columns[cells[inside]] * space.size + points[inside], return_counts=True)
        yield numbers, counts.astype(np.float64)


def _members(cells: Cells, space: Space) -> tuple[Indices, Indices]:
    """Cells and the points that they hold: once for each time that a word occurs."""
    if not cells.context_keys:
        return space.points.flat(cells.cell_at(space.scope)), np.arange(space.size)
    width = space.region.width
    contexts, found = occurrences([cells.keys[at] for at in cells.context_keys], space.scope, learn=False)
    require_memory(_BYTES_AN_ENTRY * len(contexts) * width, "weighing the candidates")
    of_context = dict(zip(cells.context_keys, found, strict=True))
    codes = [
        of_context[at][:, None] if at in of_context else key.codes(space.scope) for at, key in enumerate(cells.keys)
    ]
    points = contexts[:, None] * width + np.arange(width)
    return np.broadcast_to(cells.cell_of(codes), points.shape).ravel(), points.ravel()
