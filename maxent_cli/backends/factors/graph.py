"""A model as tables: log p(x) = Σ over tables of (log_prior + tilt + features @ λ)[x's cell there] − log Z."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from maxent_cli.backends.backend import Request
from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.backends.factors.terms import Tabulator, Term
from maxent_cli.backends.formula import too_large
from maxent_cli.backends.rounding import target_rounding
from maxent_cli.diagnostics import Findings, invalid
from maxent_cli.language.rounding import difference, is_whole
from maxent_cli.model.evaluation.judging import fault_at
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Variables
from maxent_cli.model.support.large_grid import MAX_OUTCOMES
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask
from maxent_cli.solver.settings import LARGEST_FEATURE
from maxent_cli.solver.targets import Targets

# A table larger than this, and mostly 0, keeps its zeros rather than be centred.
_WORTH_KEEPING_SPARSE = 256

# The cells, columns and values of some entries of the feature matrix.
_Entries = tuple[Indices, Indices, Floats]


@entity
class FactorGraph:
    """Every vector here has an entry for each cell of `scopes`, or for each column."""

    tabulator: Tabulator
    scopes: Scopes
    # False where a part of `where` fails.
    allowed: Mask
    # −∞ where the prior is 0, or the cell is not allowed.
    log_prior: Floats
    # The scores from fixed multipliers.
    tilt: Floats
    # Cells × columns, in SciPy's CSC form. A feature's value is the sum over an outcome's cells, plus its centre.
    features: Any
    centres: Floats
    # With the centres taken off.
    targets: Targets
    # The terms that are undefined at some cells, where 0 stands in; with each, whether it may be −∞,
    # as a part of the prior or of `where` may.
    undefined: tuple[tuple[Term, bool], ...]

    def require_defined(self, possible: Mask) -> None:
        """`possible` marks the cells that some outcome has."""
        for term, is_prior in self.undefined:
            among, grid = possible[self.scopes.cells(term.scope)], self.tabulator.grid(term.scope, term.part)
            if (bad := among & _is_undefined(term.weight * term.table, is_prior)).any():
                if is_prior:
                    log_prior_at(term.part, grid, bad)
                cell = int(bad.argmax())
                raise fault_at(cell, "undefined" if np.isnan(term.table[cell]) else "infinite", term.part, grid)


# Costing a model and solving it, perhaps by one back end after another, all need the same tables.
_GRAPHS: WeakKeyDictionary[Model, FactorGraph] = WeakKeyDictionary()


def refuse_unless_plain(model: Model, request: Request) -> None:
    """These treat each outcome by itself, so they leave no product of small tables."""
    for applies, what, position in (
        (model.ratio_limits, "`weight_ratio`", model.ratio_limits and model.ratio_limits.position),
        (model.statistics != "boltzmann", f"`statistics: {model.statistics}`", model.total_position),
        (model.is_total_free, "`total: free`", model.total_position),
        (model.binding.file.problem.integer, "`integer`", None),
        (request.method == "scaling", "`--method scaling`", None),
    ):
        if applies:
            hint = f"that takes the `enumeration` back end, and at most {MAX_OUTCOMES:,} outcomes"
            raise invalid("unsupported", f"{what} needs every outcome listed", position or model.support.position, hint)


def factor_graph(model: Model) -> FactorGraph:
    """Raises `TooWide` for a constraint, prior or `where` that does not split into small terms."""
    if model not in _GRAPHS:
        _GRAPHS[model] = _built(model)
    return _GRAPHS[model]


def _built(model: Model) -> FactorGraph:
    support, constraints, findings = model.support, model.constraints, Findings()
    assert isinstance(support, Variables)
    tabulator = Tabulator(support)
    scopes, undefined = Scopes(tabulator.sizes), list[tuple[Term, bool]]()
    where = tabulator.log_of_condition(support.where) if support.where else []
    prior = tabulator.log_of(support.prior) if support.prior else []
    tilt, sums = list[Term](), dict[int, tuple[float, list[Term]]]()
    for claim, _, columns in constraints.claims():
        with findings.gathering():
            if claim.kind == "lambda":
                offset, terms = tabulator.sum_of(claim.subject)
                tilt += [term._replace(weight=term.weight * claim.low) for term in terms]
                tilt.append(Term(offset * claim.low, (0,), np.ones(scopes.sizes[0]), claim.subject))
            sums |= {column: tabulator.sum_of(constraints.formulas[column].tree) for column in columns}
    findings.raise_errors()

    for term in (*where, *prior, *tilt):
        scopes.number(term.scope)
    low, high, sigma = constraints.ends
    entries = list(_margin_entries(model, tabulator, scopes))
    centred, (centres, least, greatest, added_up) = _centred_entries(sums, _finite_end(low, high), scopes, undefined)
    entries += centred
    cells, columns_of, values = map(np.concatenate, zip((np.zeros(0, int),) * 3, *entries, strict=True))
    features = sparse.csc_array((values, (cells, columns_of)), (scopes.cell_count, len(low)), np.float64)
    features.eliminate_zeros()
    if np.abs(features.data).max(initial=0) > LARGEST_FEATURE:
        raise too_large(constraints.formulas[int(columns_of[np.abs(values).argmax()])].tree)

    allowed = summed(where, scopes, undefined, is_prior=True) == 0
    log_prior = np.where(allowed, summed(prior, scopes, undefined, is_prior=True), -np.inf)
    tilts = summed(tilt, scopes, undefined)
    rounding, is_worst_case = target_rounding(constraints, centres, np.array([least, greatest]))
    rounding += ROUNDING * added_up
    targets = Targets(difference(low, centres), difference(high, centres), sigma, rounding, is_worst_case)
    return FactorGraph(tabulator, scopes, allowed, log_prior, tilts, features, centres, targets, tuple(undefined))


def summed(
    terms: Sequence[Term], scopes: Scopes, undefined: list[tuple[Term, bool]], *, is_prior: bool = False
) -> Floats:
    """By cell. A term that is undefined somewhere counts as 0 there, and is added to `undefined`."""
    total = np.zeros(scopes.cell_count)
    for _, cells, values in _alike(terms, scopes, undefined, is_prior):
        np.add.at(total, cells, values)
    return total


def _is_undefined(values: Floats, is_prior: bool) -> Mask:
    return ~(values < np.inf) if is_prior else ~np.isfinite(values)


def _alike(
    terms: Sequence[Term], scopes: Scopes, undefined: list[tuple[Term, bool]], is_prior: bool = False
) -> Iterator[tuple[Indices, Indices, Floats]]:
    """For the terms that share a table: their places in the list, and a row of cells and of values for each."""
    numbers = np.array([scopes.number(term.scope) for term in terms], np.intp)
    weights, groups = np.array([term.weight for term in terms]), defaultdict[int, list[int]](list)
    for at, term in enumerate(terms):
        groups[id(term.table)].append(at)
    for places in map(np.array, groups.values()):
        table = terms[places[0]].table
        values = np.outer(weights[places], table)
        if (bad := _is_undefined(values, is_prior)).any():
            undefined += [(terms[at], is_prior) for at in places[bad.any(axis=1)]]
            values[bad] = 0
        yield places, scopes.starts[numbers[places], None] + np.arange(len(table)), values


def _finite_end(low: Floats, high: Floats) -> Floats:
    nearer = np.where(np.abs(low) <= np.abs(high), low, high)
    return np.where(np.isfinite(nearer), nearer, 0.0)


def _centred_entries(
    sums: dict[int, tuple[float, list[Term]]], goals: Floats, scopes: Scopes, undefined: list[tuple[Term, bool]]
) -> tuple[list[_Entries], Floats]:
    """Each term is centred on its share of the target, so that a long sum keeps its digits.

    With the entries come four rows: the columns' centres, their least and greatest values, and the size of the rounded
    numbers that were added up for a centre.
    """
    terms = [term for _, own in sums.values() for term in own]
    columns, counts = np.array(list(sums), np.intp), np.array([len(own) for _, own in sums.values()], np.intp)
    by_column, by_term, entries = np.zeros((4, len(goals))), np.zeros((4, len(terms))), []
    by_column[:3, columns] = [offset for offset, _ in sums.values()]
    column_of, shares = np.repeat(columns, counts), np.repeat((goals - by_column[0])[columns] / counts, counts)
    taken, least, greatest, rounded = by_term
    for places, cells, values in _alike(terms, scopes, undefined):
        least[places], greatest[places] = values.min(axis=1), values.max(axis=1)
        if values.shape[1] <= _WORTH_KEEPING_SPARSE or 2 * np.count_nonzero(values) > values.size:
            taken[places] = np.clip(shares[places], least[places], greatest[places])
        values = difference(values, taken[places, None])
        kept = values != 0
        entries.append((cells[kept], np.broadcast_to(column_of[places, None], kept.shape)[kept], values[kept]))
    rounded[:] = np.abs(taken) * (~is_whole(taken) & np.repeat(counts > 1, counts))
    if terms:
        by_column[:, columns[counts > 0]] += np.add.reduceat(by_term, (np.cumsum(counts) - counts)[counts > 0], axis=1)
    return entries, by_column


def _margin_entries(model: Model, tabulator: Tabulator, scopes: Scopes) -> Iterator[_Entries]:
    margins = [
        (margin, columns, [key.tree for key in margin.cells.keys]) for margin, columns in model.constraints.margins()
    ]
    own_scopes = [tabulator.scope_of(*trees) for *_, trees in margins]
    numbers = [scopes.number(scope) for scope in own_scopes]
    for (margin, columns, trees), scope, number in zip(margins, own_scopes, numbers, strict=True):
        grid = tabulator.grid(scope, *trees)
        cell_at = grid.points.flat(margin.cells.cell_at(grid))
        held = np.flatnonzero(cell_at < len(columns))
        yield scopes.starts[number] + held, columns[cell_at[held]], np.ones(len(held))
