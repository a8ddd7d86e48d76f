"""A model as tables: log p(x) = Σ over tables of (log_prior + tilt + Fλ)[x's cell there] − log Z."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from weakref import WeakKeyDictionary

import numpy as np

from maxent_cli.backends.factors.columns import SparseEntries, TableFeatures, sparse_from
from maxent_cli.backends.factors.scopes import Scopes, TableScope
from maxent_cli.backends.factors.terms import Tabulator, Term, TermSum
from maxent_cli.backends.formula import LARGEST_FEATURE, too_large
from maxent_cli.backends.rounding import target_rounding
from maxent_cli.diagnostics import Findings
from maxent_cli.language.rounding import difference, is_whole
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Variables
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.targets import Targets

# A table larger than this, and mostly 0, keeps its zeros rather than be centred.
_WORTH_KEEPING_SPARSE = 256
# A table of whole numbers is centred on a multiple of 1 over this, so that sums of its entries stay exact.
_GRAIN = 16


@entity
class FactorGraph:
    """A model's tables. Every vector here has an entry for each cell of `scopes`, or for each column."""

    tabulator: Tabulator
    scopes: Scopes
    # The cells that no part of `where` rules out; and those of them that have a prior above 0 too.
    allowed: Mask
    has_prior: Mask
    # With 0 for −∞, for which `has_prior` stands.
    log_prior: Floats
    # The scores from fixed multipliers.
    tilt: Floats
    # A feature as the user wrote it is its column plus its centre. The targets are the columns'.
    columns: TableFeatures
    centres: Floats
    targets: Targets
    # The terms that are undefined at some cells, where 0 stands in. That is an error only if an outcome has one.
    undefined: Sequence[Term]

    def scores(self, multipliers: Floats) -> Floats:
        """log_prior + tilt + Fλ."""
        return self.log_prior + self.tilt + self.columns.scores(multipliers)

    def check_outcomes(self, allowed: Mask, has_prior: Mask) -> None:
        """Raises if there is no outcome, or if a term is undefined at one.

        The arguments are the fields of those names, less the cells that no such outcome has.
        """
        support = self.tabulator.support
        if support.where and not allowed.any():
            raise support.where.span.error("empty-support", "no outcome meets this condition")
        for term in self.undefined:
            self.tabulator.require_defined(term, allowed[self.scopes.cells(term.scope)])
        if support.prior and not has_prior.any():
            raise support.prior.span.error("empty-support", "no outcome has a prior above 0")


# Costing a model and solving it, perhaps by one back end after another, all need the same tables.
_GRAPHS: WeakKeyDictionary[Model, FactorGraph] = WeakKeyDictionary()


def factor_graph(model: Model) -> FactorGraph:
    """The model's tables. Raises `TooWide` for a constraint, prior or `where` that does not split into small terms."""
    if model not in _GRAPHS:
        _GRAPHS[model] = _built(model)
    return _GRAPHS[model]


def _built(model: Model) -> FactorGraph:
    support, constraints, findings = model.support, model.constraints, Findings()
    assert isinstance(support, Variables)
    tabulator = Tabulator(support)
    where = tabulator.log_of_condition(support.where) if support.where else []
    prior = tabulator.log_of(support.prior) if support.prior else []
    tilt, sums = list[Term](), dict[int, TermSum]()
    for claim, _, columns in constraints.claims():
        with findings.gathering():
            if claim.kind == "lambda":
                tilt += [term._replace(weight=term.weight * claim.low) for term in tabulator.terms_of(claim.subject)]
            for column in columns:
                sums[column] = tabulator.sum_of(constraints.formulas[column].tree)
    findings.raise_errors()

    indicators = list(_margin_indicators(model, tabulator))
    terms = chain(where, prior, tilt, *(own.terms for own in sums.values()))
    scopes = Scopes(tabulator.sizes, [*(scope for scope, _, _ in indicators), *(term.scope for term in terms)])
    layout = CellLayout(scopes)
    low, high, sigma = constraints.ends
    entries, centres = layout.centred(sums, _finite_end(low, high))
    entries += [(1.0, scopes.cells(scope).start + cells, own) for scope, cells, own in indicators]
    matrix = sparse_from(entries, scopes.cell_count, len(low))
    matrix.eliminate_zeros()
    features = TableFeatures(matrix, scopes)
    if (features.sizes > LARGEST_FEATURE).any():
        raise too_large(constraints.formulas[int(features.sizes.argmax())].tree)

    ranges = np.array(features.bounds(np.ones(scopes.cell_count, bool))) + centres
    rounding, is_worst_case = target_rounding(constraints, centres, ranges)
    targets = Targets(difference(low, centres), difference(high, centres), sigma, rounding, is_worst_case)
    allowed, log_prior = layout.summed(where) == 0, layout.summed(prior)
    has_prior = allowed & (log_prior > -np.inf)
    return FactorGraph(
        tabulator,
        scopes,
        allowed,
        has_prior,
        np.where(has_prior, log_prior, 0.0),
        layout.summed(tilt),
        features,
        centres,
        targets,
        layout.undefined,
    )


class CellLayout:
    """Lays terms out by cell. One that is undefined somewhere counts as 0 there, and is noted in `undefined`."""

    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self.undefined: list[Term] = []

    def summed(self, terms: Sequence[Term]) -> Floats:
        total = np.zeros(self._scopes.cell_count)
        for _, cells, values in self._alike(terms):
            np.add.at(total, cells, values)
        return total

    def centred(self, sums: dict[int, TermSum], goals: Floats) -> tuple[list[SparseEntries], Floats]:
        """The entries of these columns, and every column's centre.

        Each term is centred on its share of the column's goal, so that a long sum keeps its digits.
        """
        terms, counts = [term for own in sums.values() for term in own.terms], [len(own.terms) for own in sums.values()]
        column_of = np.repeat(np.array([*sums], np.intp), counts)
        shares = np.repeat([(goals[at] - own.constant) / max(len(own.terms), 1) for at, own in sums.items()], counts)
        taken, entries, centres = np.zeros(len(terms)), list[SparseEntries](), np.zeros(len(goals))
        for places, cells, values in self._alike(terms):
            if values.shape[1] <= _WORTH_KEEPING_SPARSE or 2 * np.count_nonzero(values) > values.size:
                share = np.where(
                    is_whole(values).all(axis=1), np.rint(shares[places] * _GRAIN) / _GRAIN, shares[places]
                )
                taken[places] = np.clip(share, values.min(axis=1), values.max(axis=1))
            values = difference(values, taken[places, None])
            rows, own = np.nonzero(values)
            entries.append((values[rows, own], cells[rows, own], column_of[places[rows]]))
        parts = iter(taken.tolist())
        for at, (offset, own_terms) in sums.items():
            centres[at] = math.fsum([offset, *islice(parts, len(own_terms))])
        return entries, centres

    def _alike(self, terms: Sequence[Term]) -> Iterator[tuple[Indices, Indices, Floats]]:
        """For the terms that share a table: their places in the list, and a row of cells and of values for each."""
        starts = self._scopes.starts[[self._scopes.number(term.scope) for term in terms]]
        weights, groups = np.array([term.weight for term in terms]), defaultdict[int, list[int]](list)
        for at, term in enumerate(terms):
            groups[id(term.table)].append(at)
        for places in map(np.array, groups.values()):
            first = terms[places[0]]
            values = np.outer(weights[places], first.table)
            bad = first.is_undefined(values)
            self.undefined += [terms[at] for at in places[bad.any(axis=1)]]
            yield places, starts[places, None] + np.arange(len(first.table)), np.where(bad, 0.0, values)


def _finite_end(low: Floats, high: Floats) -> Floats:
    """The end of each interval that is nearer to 0, or 0 if it has none."""
    nearer = np.where(np.abs(low) <= np.abs(high), low, high)
    return np.where(np.isfinite(nearer), nearer, 0.0)


def _margin_indicators(model: Model, tabulator: Tabulator) -> Iterator[tuple[TableScope, Indices, Indices]]:
    """For each margin: its scope, the places in that table which have a target, and the column of each."""
    for margin, columns in model.constraints.margins():
        trees = [key.tree for key in margin.cells.keys]
        scope = tabulator.scope_of(*trees)
        grid = tabulator.grid(scope, *trees)
        cell_at = grid.points.flat(margin.cells.cell_at(grid))
        held = np.flatnonzero(cell_at < len(columns))
        yield scope, held, columns[cell_at[held]]
