"""The features as the verifier sees them: as their trees give them, and summed plainly.

Nothing here may use `solver/features/`. Writing these sums a second time is the point: a fault in one of the solver's
stored matrices or kernels then shows as a residual, and cannot pass as `solved`.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from maxent_cli.language.anchored import Anchored
from maxent_cli.language.rounding import Numbers, difference
from maxent_cli.language.tree import Node
from maxent_cli.language.values import as_numbers
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.margins.cells import Crossing
from maxent_cli.model.support.space import Space
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.threads import COUNTED_RUN, sum_over_blocks

# A grid's axes are taken in this many runs, so that hundreds of small features share a few passes.
_RUNS_OF_AXES = 4
# The rows at a time, so many that threads seldom wait for the interpreter, and about how many operations a value takes.
_VERIFIED_BLOCK = 2**17
_VERIFIED_OPERATIONS = 8
# Up to 8 MB of values are kept for later audits, as in a search over θ. On few outcomes, a long tree is slow to walk.
_MOST_VALUES_KEPT = 2**20


class Sums(NamedTuple):
    """Each column's mean and mean distance from its target, and each outcome's score λ·f."""

    means: Floats
    deviations: Floats
    scores: Floats


@frozen
class Witness:
    """Each callable evaluates its tree on the tree's own axes of `shape`."""

    shape: tuple[int, ...]
    # A column, and its values with what is still to be taken off them.
    formulas: Sequence[tuple[int, Callable[[], tuple[Numbers, float]]]]
    # A margin's columns, and each point's cell or the contexts' values crossed with the outcomes.
    margins: Sequence[tuple[Indices, Callable[[], Indices | Crossing]]] = ()

    # A column that is 0 outside one group of rows, with those rows and its values there.
    groups: Sequence[tuple[int, Indices, Floats]] = ()

    @staticmethod
    def of(
        constraints: ConstraintSet, space: Space, centres: Floats, in_groups: Mapping[int, tuple[Indices, Floats]]
    ) -> "Witness":
        """`in_groups` has the values of trees that were evaluated on one group of rows. The solver has a copy."""
        formulas, groups = [], []
        for at, own in constraints.formulas.items():
            if len(space.points.shape) == 1 and at in in_groups:
                groups.append((at, *in_groups[at]))
            else:
                formulas.append((at, partial(_values, own.tree, space, centres[at])))
        margins = [(columns, partial(margin.cells.members, space.scope)) for margin, columns in constraints.margins()]
        return Witness(space.points.shape, formulas, margins, groups)

    @cached_property
    def _formulas(self) -> Sequence[tuple[int, Callable[[], tuple[Numbers, float]]]]:
        """The formulas, each of which keeps its values if all are few."""
        is_small = math.prod(self.shape) * len(self.formulas) <= _MOST_VALUES_KEPT
        return [(column, cache(values_of)) for column, values_of in self.formulas] if is_small else self.formulas

    def sums(self, p: Floats, multipliers: Floats, about: Floats) -> Sums:
        """Each column's mean and its mean distance from `about`, and each point's score."""
        means, deviations = np.zeros((2, len(multipliers)))
        grid = _Grid(self.shape, p / (p.sum() or 1))
        for column, values_of in self._formulas:
            means[column], deviations[column] = _of_formula(grid, *values_of(), multipliers[column], about[column])
        for column, rows, values in self.groups:
            own = grid.marginal(self.shape)[rows]
            outside = max(1 - own.sum(), 0) * abs(about[column])
            means[column], deviations[column] = values @ own, np.abs(values - about[column]) @ own + outside
            grid.score_table(self.shape)[rows] += multipliers[column] * values
        for columns, members_of in self.margins:
            means[columns], held = _of_margin(grid, members_of(), multipliers[columns])
            own = about[columns]
            # Exact where a cell counts each point once, and otherwise too small, which is on the safe side.
            deviations[columns] = np.abs(means[columns] - own * held) + np.maximum(1 - held, 0) * np.abs(own)
        return Sums(means, deviations, grid.scores())

    def scores(self, multipliers: Floats) -> Floats:
        return self._total(multipliers, np.positive)

    def magnitudes(self, multipliers: Floats) -> Floats:
        return self._total(multipliers, np.abs)

    def _total(self, multipliers: Floats, of_term: np.ufunc) -> Floats:
        grid = _Grid(self.shape, None)
        for term in self._terms(multipliers, of_term):
            table = grid.score_table(term.shape)
            table += term
        for column, rows, values in self.groups:
            grid.score_table(self.shape)[rows] += of_term(multipliers[column] * values)
        return grid.scores()

    def _terms(self, multipliers: Floats, of_term: np.ufunc) -> Iterator[Floats]:
        for column, values_of in self._formulas:
            if multipliers[column]:
                values, centre = values_of()
                yield of_term(multipliers[column] * difference(values, np.array(centre)))
        for columns, members_of in self.margins:
            if (own := multipliers[columns]).any():
                yield _margin_scores(members_of(), of_term(own))


class _Grid:
    """p and the scores, each through tables over some of the runs of axes."""

    def __init__(self, shape: tuple[int, ...], p: Floats | None) -> None:
        self._shape, self._run = shape, -(-len(shape) // _RUNS_OF_AXES)
        self._marginals = {} if p is None else {shape: p.reshape(shape)}
        self._scores: dict[tuple[int, ...], Floats] = {}

    def _widened(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if shape == self._shape:
            return shape
        runs = {axis // self._run for axis, length in enumerate(shape) if length > 1}
        return tuple(length if axis // self._run in runs else 1 for axis, length in enumerate(self._shape))

    def marginal(self, shape: tuple[int, ...]) -> Floats:
        if (wider := self._widened(shape)) not in self._marginals:
            self._marginals[wider] = _summed_to(self._marginals[self._shape], wider)
        return _summed_to(self._marginals[wider], shape)

    def score_table(self, shape: tuple[int, ...]) -> Floats:
        if (wider := self._widened(shape)) not in self._scores:
            self._scores[wider] = np.zeros(wider)
        return self._scores[wider]

    def scores(self) -> Floats:
        total = self.score_table(self._shape)
        for table in self._scores.values():
            if table is not total:
                total += table
        return total.ravel()


def _summed_to(table: Floats, shape: tuple[int, ...]) -> Floats:
    """An axis at a time, from the front: that is NumPy's fast direction, and keeps each sum short."""
    for axis, length in enumerate(shape):
        if length < table.shape[axis]:
            table = table.sum(axis=axis, keepdims=True)
    return table


def _values(tree: Node, space: Space, centre: float) -> tuple[Numbers, float]:
    value = space.feature(tree)
    if isinstance(value, Anchored):
        value, centre = value.plus(Anchored.of(np.array(-centre))), 0.0
    values = as_numbers(value, tree)
    if space.present is not None:  # it need not be defined outside the support
        values = np.where(np.isfinite(values), values, 0.0)
    return values if np.ndim(values) else np.full([1] * len(space.points.shape), values), centre


def _of_formula(grid: _Grid, values: Numbers, centre: float, multiplier: float, about: float) -> Floats:
    p, table = grid.marginal(values.shape).ravel(), grid.score_table(values.shape)
    is_whole_table = table.shape == values.shape
    scores = table.ravel() if is_whole_table else np.zeros(values.size)
    flat, offset = values.ravel(), np.array(centre)

    def of_block(rows: slice) -> Floats:
        own = difference(flat[rows], offset) if centre else flat[rows]
        scores[rows] += multiplier * own
        return np.array([own @ p[rows], np.abs(own - about if about else own) @ p[rows]])

    sums = sum_over_blocks(of_block, len(flat), _VERIFIED_OPERATIONS, _VERIFIED_BLOCK)
    if not is_whole_table:
        table += scores.reshape(values.shape)
    return sums


def _of_margin(grid: _Grid, members: Indices | Crossing, multipliers: Floats) -> tuple[Floats, Floats]:
    """Each cell's mean, and the probability that it is not 0."""
    term = _margin_scores(members, multipliers)
    p, table = grid.marginal(term.shape), grid.score_table(term.shape)
    table += term
    if isinstance(members, Crossing):
        by_class = np.zeros((len(p), members.class_count))
        np.add.at(by_class.T, members.class_of_outcome, p.T)
        means, held = (np.ravel(own.T @ by_class)[members.cells] for own in (members.counts, members.counts.sign()))
        return means, held
    cells, p, count = members.ravel(), p.ravel(), len(multipliers) + 1
    block = max(COUNTED_RUN, _VERIFIED_OPERATIONS * count)
    sums = sum_over_blocks(lambda rows: np.bincount(cells[rows], p[rows], count).astype(float), len(p), 1, block)
    # Over their own sum, so that its rounding cancels in a cell that holds nearly everything.
    return sums[:-1] / sums.sum(), sums[:-1] / sums.sum()


def _margin_scores(members: Indices | Crossing, multipliers: Floats) -> Floats:
    if not isinstance(members, Crossing):
        return np.append(multipliers, 0.0)[members]
    table = np.bincount(members.cells, multipliers, members.counts.shape[1] * members.class_count)
    return np.asarray(members.counts @ table.reshape(-1, members.class_count)[:, members.class_of_outcome])
