"""Constraints at a set of outcomes, as the solver's feature matrix and targets."""

import math
from typing import Any, Final, NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.thresholds import nested_blocks
from maxent_cli.backends.formula import LARGEST_FEATURE, too_large
from maxent_cli.backends.rounding import target_rounding
from maxent_cli.diagnostics import Findings, invalid
from maxent_cli.language.anchored import Anchored
from maxent_cli.language.rounding import Numbers, difference
from maxent_cli.language.uses import uses
from maxent_cli.language.values import as_numbers
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.evaluation.judging import finite_numbers, judged
from maxent_cli.model.margins.margin import Margin
from maxent_cli.model.support.space import Space
from maxent_cli.model.support.storage import FACTOR_SHARE, WORTH_SORTING_OUT, Storage
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Block, Features
from maxent_cli.solver.features.dense import Dense, Tall
from maxent_cli.solver.features.stacked import side_by_side
from maxent_cli.solver.targets import Targets
from maxent_cli.solver.threads import map_in_threads

# Outcomes × columns from which a statement's factors are stored apart. Below, a plain matrix is as fast.
WORTH_SEPARATING: Final = 250_000

# Columns this long are used where they lie, since a copy would double the memory.
_TALL_ROWS: Final = 2**16
# A centre up to this many times its distance from the nearer end costs no digits that matter.
_HARMLESS_OFFSET: Final = 10


class AssembledColumns(NamedTuple):
    """The features and their targets, and the centre that was taken off both in each column to keep its digits."""

    features: Features
    targets: Targets
    centres: Floats
    # For each column that is 0 outside a small group: the group's outcomes, and the tree's values there.
    in_groups: dict[int, tuple[Indices, Floats]]


def matrix_of(constraints: ConstraintSet, space: Space, *, may_centre: bool = True) -> AssembledColumns:
    """Evaluates the constraints at these outcomes. It raises if a feature is undefined at any."""
    return _Assembly(constraints, space, may_centre).matrix()


class _Assembly:
    """Evaluates each column, centres it, and stores it with others of its kind: dense, sparse or a small table."""

    def __init__(self, constraints: ConstraintSet, space: Space, may_centre: bool) -> None:
        self._constraints, self._space, self._scope, self._may_centre = constraints, space, space.scope, may_centre
        self._low, self._high, self._sigma = constraints.ends
        self._centres = np.zeros(len(self._low))
        # For each centred column, its range.
        self._ranges = np.zeros((2, len(self._low)))
        # False on the nodes of a continuum.
        self._is_finite = not np.ndim(space.log_volume)
        self._storage = Storage(space)
        self._factors: dict[int, Any] = {}
        self._in_groups: dict[int, tuple[Indices, Floats]] = {}
        self._findings = Findings()

    def matrix(self) -> AssembledColumns:
        structured = self._structured()
        dense, sparse = self._sort_out_formulas({at for _, columns in structured for at in columns.tolist()})
        blocks = [block for margin, columns in self._constraints.margins() for block in self._margin(margin, columns)]
        blocks += structured + self._dense(dense) + self._sparse(sparse) + self._factored()
        self._findings.raise_errors()
        low, high = difference(self._low, self._centres), difference(self._high, self._centres)
        rounding = target_rounding(self._constraints, self._centres, self._ranges, is_finite=self._is_finite)
        targets = Targets(low, high, self._sigma, *rounding, self._loose_intervals())
        return AssembledColumns(side_by_side(blocks, self._space.size), targets, self._centres, self._in_groups)

    def _loose_intervals(self) -> Mask | bool:
        """Where a conditional model has only targets that the data meets, it does so in the middle of `l1`."""
        met = (own.is_observed if isinstance(own, Margin) else own.is_met_by_data for own in self._constraints.groups)
        is_met = len(self._space.shares) > 1 and all(met)
        return self._low < self._high if is_met and self._space.region.movable.all() else False

    def _structured(self) -> list[Block]:
        """The columns that are stored together: nested events, or a conditional model's products."""
        space, trees = self._space, {column: own.tree for column, own in self._constraints.formulas.items()}
        if space.size * len(self._low) < WORTH_SEPARATING:
            return []
        if len(space.shares) == 1:
            return [*nested_blocks(trees, space)] if self._is_finite and space.ties is None else []
        from maxent_cli.backends.enumeration.separable import separable_blocks

        return separable_blocks(trees, space)

    def _sort_out_formulas(self, stored: set[int]) -> tuple[list[int], list[int]]:
        """Keeps the factors, and returns the columns to store in full and those that are mostly 0."""
        formulas = {column: own for column, own in self._constraints.formulas.items() if column not in stored}
        if not self._storage.is_grid and self._space.size * len(formulas) < WORTH_SORTING_OUT:
            return list(formulas), []
        dense, sparse = list[int](), list[int]()
        for column, formula in formulas.items():
            with self._findings.gathering():
                if (kind := self._storage.kind_of(formula.tree)) == "factor":
                    values = finite_numbers(formula.tree, self._scope, self._space.present)
                    centre = np.array(self._centre(column, values.min(), values.max()))
                    self._factors[column] = _as_factor(difference(values, centre))
                elif kind == "dense":
                    dense.append(column)
                else:
                    if in_group := self._space.nonzeros(formula.tree, self._space.present):
                        self._in_groups[column] = in_group
                    sparse.append(column)
        return dense, sparse

    def _centre(self, column: int, least: float, greatest: float) -> float:
        """The target or, for one out of reach, the nearest value. Of two ends, the smaller has digits to lose."""
        middle, both = least / 2 + greatest / 2, (self._low[column], self._high[column])
        nearest = min(max(min(both, key=lambda end: abs(end - middle)), least), greatest)
        ends = [end for end in both if least <= end <= greatest]
        self._centres[column] = centre = min(ends, key=abs, default=nearest) if self._may_centre else 0.0
        self._ranges[:, column] = least, greatest
        return float(centre)

    def _dense(self, columns: list[int]) -> list[Block]:
        if not columns:
            return []
        cells = len(columns) * self._space.size
        if cells > WORTH_SORTING_OUT:
            self._storage.require_room(len(columns), self._constraints.formulas[columns[0]].tree)
        is_tall = self._space.size >= _TALL_ROWS and cells > WORTH_SORTING_OUT
        stored = np.empty((len(columns), 0 if is_tall else self._space.size))

        def evaluated(at: int) -> tuple[Floats, float] | None:
            with self._findings.gathering():
                values, offset = self._column(columns[at], may_offset=is_tall)
                if is_tall:
                    return np.ascontiguousarray(values), offset
                stored[at] = values
            return None

        found = map_in_threads(evaluated, range(len(columns)), cells)
        least, greatest = difference(self._ranges[:, columns], self._centres[columns])
        # A node of a continuum may have more digits than its range shows.
        extremes = (least, greatest) if self._is_finite else None
        if not is_tall:
            return [(Dense(stored, extremes), np.array(columns))]
        if not all(found):  # the errors are among the findings
            return []
        values, offsets = zip(*filter(None, found), strict=True)
        return [(Tall(list(values), np.array(offsets), extremes), np.array(columns))]

    def _column(self, column: int, *, may_offset: bool) -> tuple[Floats, float]:
        """A column's values, and what is still to be taken off them to centre it."""
        tree, space = self._constraints.formulas[column].tree, self._space
        value = space.feature(tree)
        values = as_numbers(value, tree)
        least, greatest = float(values.min()), float(values.max())
        if not math.isfinite(least + greatest):
            values = value = judged(values, tree, self._scope, space.present)
            least, greatest = values.min(), values.max()
        if max(-least, greatest) > LARGEST_FEATURE and self._is_finite:
            raise too_large(tree)
        centre = self._centre(column, least, greatest)
        if isinstance(value, Anchored):
            return value.plus(Anchored.of(np.array(-centre))).collapsed(), 0.0
        is_harmless = abs(centre) <= _HARMLESS_OFFSET * min(abs(least - centre), abs(greatest - centre))
        if may_offset and self._is_finite and is_harmless:
            return space.points.flat(values), centre
        return difference(space.points.flat(values), np.array(centre)), 0.0

    def _sparse(self, columns: list[int]) -> list[Block]:
        stored = []
        for column in columns:
            with self._findings.gathering():
                tree = self._constraints.formulas[column].tree
                in_group = self._in_groups.get(column)
                rows, values = in_group or (None, self._space.finite_feature(tree, self._space.present))
                where = np.flatnonzero(values != 0)
                stored.append((where if rows is None else rows[where], values[where]))
        if not stored:
            return []
        from maxent_cli.solver.features.sparse import Sparse

        return [(Sparse(stored, self._space.size), np.array(columns))]

    def _margin(self, margin: Margin, columns: Indices) -> list[Block]:
        cells, space = margin.cells, self._space
        must_cover = margin.is_complete and not (self._is_finite or margin.is_observed)
        if must_cover and (outside := space.points.flat(cells.cell_at(self._scope)) == len(cells)).any():
            place = space.points.describe(int(outside.argmax()), uses(*(key.tree for key in cells.keys)).columns)
            raise invalid("level-left-out", f"the target leaves out the level at {place}", margin.position)
        if self._storage.is_grid and 1 < (cell_at := cells.cell_at(self._scope)).size <= FACTOR_SHARE * space.size:
            order = np.argsort(cell_at, axis=None, kind="stable")
            members = np.split(order, np.searchsorted(cell_at.ravel()[order], np.arange(1, len(cells) + 1)))
            for column, own in zip(columns.tolist(), members, strict=False):
                self._factors[column] = _axes(cell_at), [(own, np.ones(len(own)))]
            return []
        return [(cells.features(self._scope), columns)]

    def _factored(self) -> list[Block]:
        if not self._factors:
            return []
        from maxent_cli.solver.features.factored import Factored

        columns = sorted(self._factors)
        return [(Factored(self._space.points.shape, [self._factors[column] for column in columns]), np.array(columns))]


def _axes(values: Numbers) -> tuple[int, ...]:
    return tuple(axis for axis, length in enumerate(values.shape) if length > 1)


def _as_factor(values: Numbers) -> Any:
    return _axes(values), [(np.arange(values.size), values.ravel())]
