"""Cells that must have probability 0, and targets that cannot be met, as far as single tables prove it.

No finite λ reaches such a target, and a sample cannot tell a cell that is rare from one that is impossible.
"""

import math

import numpy as np
from scipy import sparse

from maxent_cli.backends.answer import Failure
from maxent_cli.backends.factors.columns import Columns
from maxent_cli.backends.factors.graph import FactorGraph, factor_graph
from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.conflicts import LocalConflicts
from maxent_cli.language.tree import Node
from maxent_cli.model.model import Model
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask
from maxent_cli.solver.targets import Targets


@frozen
class Allowed:
    cells: Mask
    # Those that `where` and the prior allow, before any boundary.
    by_prior: Mask
    targets: Targets
    # As in `Optimum`.
    directions: tuple[Floats, ...]


def allowed_cells(model: Model) -> Allowed | Failure:
    graph, support = factor_graph(model), model.support
    possible = consistent(graph.scopes, graph.allowed)
    if support.where and not possible.any():
        raise support.where.span.error("empty-support", "no outcome meets this condition")
    graph.require_defined(possible)
    cells = by_prior = consistent(graph.scopes, graph.log_prior > -np.inf)
    if support.prior and not cells.any():
        raise support.prior.span.error("empty-support", "no outcome has a prior above 0")
    columns, targets, directions = Columns(graph), graph.targets, list[Floats]()
    conflicts = LocalConflicts(model, columns, by_prior)
    for _ in range(settings.MOST_PASSES):
        if (beyond := columns.beyond_reach(columns.bounds(cells), targets)).any():
            return conflicts.explained([*directions, beyond * (np.cumsum(beyond != 0) == 1)])
        direction, emptied = _at_an_end(columns, graph.scopes, cells, targets)
        if not emptied.any():
            direction, emptied = _implied(columns, graph.scopes, cells, targets)
        if not direction.any():
            break
        directions.append(direction)
        cells, targets = consistent(graph.scopes, cells & ~emptied), targets.tightened(direction)
        if not cells.any():
            return conflicts.explained(directions)
    claims = model.constraints.claims() if directions else ()
    if starved := [row for claim, row, _ in claims if claim.condition and _rules_out(graph, cells, claim.condition)]:
        return conflicts.explained(directions, np.array(starved))
    return Allowed(cells, by_prior, targets, tuple(directions))


def consistent(scopes: Scopes, cells: Mask) -> Mask:
    """Less the values that some table has no cell for, and their cells (arc consistency). An empty table ends all."""
    cells, count = cells.copy(), len(cells)
    groups = [(shape, numbers, variables) for shape, numbers, variables in scopes.by_shape() if not cells.all()]
    while count > (count := int(cells.sum())):
        for shape, numbers, variables in groups:
            own, levels = _cells_and_levels(scopes, shape, numbers, variables)
            cells[own] &= cells[levels].all(axis=0)
            for axis, size in enumerate(shape):
                by_value = np.moveaxis(cells[own].reshape(-1, *shape), axis + 1, 1).reshape(len(own), size, -1)
                cells[(scopes.starts[variables[:, axis], None] + np.arange(size))[~by_value.any(axis=2)]] = False
    return cells & bool(scopes.sums(cells.astype(np.float64)).all())


def _cells_and_levels(
    scopes: Scopes, shape: tuple[int, ...], numbers: Indices, variables: Indices
) -> tuple[Indices, Indices]:
    """Tables × cells; and for each axis before those, the matching cell of that variable's own table."""
    levels = scopes.starts[variables.T][:, :, None] + np.indices(shape).reshape(len(shape), 1, -1)
    return scopes.starts[numbers, None] + np.arange(math.prod(shape)), levels


def _at_an_end(columns: Columns, scopes: Scopes, cells: Mask, targets: Targets) -> tuple[Floats, Mask]:
    """Targets at the very end of their features' ranges, and the cells that fall short of it."""
    direction = columns.forcing(columns.bounds(cells), targets)
    emptied = np.zeros(len(cells), bool)
    for column in np.flatnonzero(direction).tolist():
        for table in columns.table_of_piece[slice(*np.searchsorted(columns.column_of_piece, [column, column + 1]))]:
            own = slice(*scopes.starts[table : table + 2])
            scores = direction[column] * columns.matrix[own, [column]].toarray()[:, 0]
            emptied[own] |= scores < scores[cells[own]].max() - ROUNDING
    return direction, emptied & cells


def _implied(columns: Columns, scopes: Scopes, cells: Mask, targets: Targets) -> tuple[Floats, Mask]:
    """Cells whose probability the exact targets fix at 0, as those on s, t and s·t do for spins never up together.

    Where they fix one below 0, that alone is given, with every cell emptied.
    """
    direction, emptied = np.zeros(columns.count), np.zeros(len(cells), bool)
    is_exact = (columns.table_counts == 1) & targets.hard & ~targets.is_interval
    pieces = np.flatnonzero(is_exact[columns.column_of_piece])
    if not len(pieces):
        return direction, emptied
    owned = sparse.csr_array(
        (np.ones(len(pieces)), (columns.table_of_piece[pieces], columns.column_of_piece[pieces])),
        (len(scopes), columns.count),
    )
    sizes = np.array(scopes.sizes)
    alone = [((size,), own := np.flatnonzero(sizes == size), own[:, None]) for size in set(scopes.sizes)]
    for shape, numbers, variables in (*alone, *scopes.by_shape()):
        if math.prod(shape) > settings.MOST_LOCAL_CELLS:
            continue
        own, levels = _cells_and_levels(scopes, shape, numbers, variables)
        parts: list[tuple[Indices, Indices]] = [
            (numbers, own),
            *(zip(variables.T, levels, strict=True) if len(shape) > 1 else ()),
        ]
        found = [_equations(columns, owned[tables], places) for tables, places in parts]
        which, values = np.hstack([each for each, _ in found]), np.hstack([each for _, each in found])
        scale = np.where((which >= 0) & (columns.sizes[which] > 0), columns.sizes[which], np.inf)
        system = np.concatenate([values / scale[:, :, None], np.ones((len(own), 1, math.prod(shape)))], axis=1)
        system *= cells[own][:, None, :]
        inverse = np.linalg.pinv(system, settings.NEGLIGIBLE)
        is_fixed = cells[own] & (np.einsum("tce,tec->tc", inverse, system) > 1 - settings.NEGLIGIBLE)
        # For each cell, its indicator as a constant plus a combination of the features.
        weights = np.where(np.abs(inverse) > settings.NEGLIGIBLE, inverse, 0.0)[:, :, :-1] / scale[:, None, :]
        goals, rounding = (np.where(which >= 0, each[which], 0.0) for each in (targets.low, targets.rounding))
        p = inverse[:, :, -1] + np.einsum("tce,te->tc", weights, goals)
        doubt = np.einsum("tce,te->tc", np.abs(weights), rounding) + settings.IMPLIED_ZERO
        if (negative := np.argwhere(is_fixed & (p < -doubt - settings.NEGLIGIBLE))).size:
            table, cell = negative[0]
            refutation = np.zeros(columns.count)
            np.subtract.at(refutation, which[table], weights[table, cell])
            return refutation, cells
        tables, places = np.nonzero(is_fixed & (np.abs(p) <= doubt))
        emptied[own[tables, places]] = True
        np.subtract.at(direction, which[tables], weights[tables, places])
    return direction, emptied


def _equations(columns: Columns, owned: sparse.csr_array, places: Indices) -> tuple[Indices, Floats]:
    """For each table, its own columns, padded with −1, and their values at these cells."""
    counts = np.diff(owned.indptr)
    is_used = np.arange(min(counts.max(), settings.MOST_LOCAL_CELLS)) < counts[:, None]
    which = np.full(is_used.shape, -1)
    which[is_used] = owned.indices[(owned.indptr[:-1, None] + np.arange(is_used.shape[1]))[is_used]]
    rows, own = np.broadcast_arrays(places[:, None, :], np.maximum(which, 0)[:, :, None])
    values = columns.matrix[rows.ravel(), own.ravel()].reshape(rows.shape) if rows.size else np.zeros(rows.shape)
    return which, values


def _rules_out(graph: FactorGraph, cells: Mask, condition: Node) -> bool:
    scope = graph.tabulator.scope_of(condition)
    return scope in graph.scopes and not graph.tabulator.term(condition).table[cells[graph.scopes.cells(scope)]].any()
