"""A model's columns and its formula for p, in a form that any worker can evaluate on a block of rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.limits import limits_on_p
from maxent_cli.backends.enumeration.witness import Witness
from maxent_cli.backends.formula import Formula
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.judging import finite_numbers, judged
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.margins.cells import Cells
from maxent_cli.model.model import Model
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weigher, Weighting
from maxent_cli.model.stream.passes import R, Reduction
from maxent_cli.model.stream.support import StreamedRows
from maxent_cli.model.support.space import Space
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.features.base import Block, Features
from maxent_cli.solver.features.dense import Dense
from maxent_cli.solver.features.indicators import Indicators
from maxent_cli.solver.features.stacked import side_by_side


class RowWeights(NamedTuple):
    """A formula on the rows of one block that count. Each array has an entry a row."""

    counted: Weighed
    witness: Witness
    p: Floats
    # What p would be without the limits of `weight_ratio`.
    unclipped: Floats


@entity
class RowFormula(Weigher):
    """p = prior × exp(λ·f + tilt + α) for the rows of a stream, within the limits and on the faces."""

    prior: Weighting
    # The k columns f, each less its centre: the statements' trees by column, and the margins' cells with their columns.
    statements: dict[int, Node]
    margins: Sequence[tuple[Indices, Cells]]
    centres: Floats
    formula: Formula

    @staticmethod
    def of(model: Model, support: StreamedRows) -> "RowFormula":
        """A model's formula with λ, α and the centres all at 0."""
        constraints, zeros = model.constraints, np.zeros(len(model.constraints.row_of_column))
        statements = {column: own.tree for column, own in constraints.formulas.items()}
        # Copies, without the members that the originals have cached.
        margins = [(columns, replace(margin.cells)) for margin, columns in constraints.margins()]
        formula = Formula.of(model, zeros, 0.0, (), support.census.log_total)
        return RowFormula(support.weighting, statements, margins, zeros, formula)

    def with_formula(self, **fields: Any) -> "RowFormula":
        """The same columns with other multipliers, α or cuts."""
        return replace(self, formula=replace(self.formula, **fields))

    @property
    def keys(self) -> tuple[Node, ...]:
        """The trees that a row's ratio depends on."""
        of_margins = (key.tree for _, cells in self.margins for key in cells.keys)
        others = self.formula.tilt, *(self.formula.limits or ())[:2]
        return *self.statements.values(), *of_margins, *filter(None, others)

    @property
    def trees(self) -> tuple[Node | None, ...]:
        return *self.prior.trees, *self.keys

    def features(self, scope: PointScope) -> Features:
        """The columns at some rows, for the solver."""
        points, stored = scope.points, np.empty((len(self.statements), scope.points.size))
        for values, (column, tree) in zip(stored, self.statements.items(), strict=True):
            np.subtract(numbers(tree, scope), self.centres[column], out=values)
            if not math.isfinite(values @ values):  # a dot product is the quickest pass that shows a NaN or an infinity
                judged(values, tree, scope)
        blocks: list[Block] = [
            (Indicators(points.flat(cells.cell_at(scope)), len(cells)), columns) for columns, cells in self.margins
        ]
        if self.statements:
            blocks.append((Dense(stored), np.array([*self.statements])))
        return side_by_side(blocks, points.size)

    def witness(self, scope: PointScope) -> Witness:
        """The columns at some rows, for the verifier."""
        statements = [
            (column, partial(_pair, scope.points.flat(finite_numbers(tree, scope)), self.centres[column]))
            for column, tree in self.statements.items()
        ]
        margins = [(columns, partial(np.asarray, cells.cell_at(scope))) for columns, cells in self.margins]
        return Witness(scope.points.shape, statements, margins)

    def limits(self, counted: Weighed, sides: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """The least and greatest p of each row, under `weight_ratio`. One that is off the faces has only its side's."""
        assert self.formula.limits
        space, unit = Space(counted.scope, counted.logs, np.ones(1)), np.exp(counted.logs + self.formula.log_unit)
        lower, upper = limits_on_p(self.formula.limits, space, unit)
        upper = np.minimum(upper, np.maximum(lower, 1))
        return np.where(sides > 0, upper, lower), np.where(sides < 0, lower, upper)

    def weights(self, block: RowBlock) -> RowWeights | None:
        """p on a block, by the verifier's sums, so that what was verified is what is written."""
        counted = self.prior.on(block)
        return block.once((self, RowWeights), lambda: self.weights_of(counted)) if counted else None

    def weights_of(self, counted: Weighed) -> RowWeights:
        witness, formula = self.witness(counted.scope), self.formula
        scores, sides = witness.scores(formula.multipliers), formula.sides(witness)
        unclipped = np.exp(formula.unclipped(counted.scope, counted.logs, scores, sides))
        p = np.clip(unclipped, *self.limits(counted)) if self.formula.limits else unclipped
        return RowWeights(counted, witness, p, unclipped)

    def _weigh(self, block: RowBlock) -> Weighed | None:
        found = self.weights(block)
        return found and Weighed(found.counted.scope, found.counted.rows, np.log(found.p))


@entity
class FormulaReduction(Reduction[R]):
    """A reduction over the support's rows under the prior, which evaluates a formula on them."""

    rows: RowFormula

    @property
    def weigher(self) -> Weigher:  # type: ignore[override]
        return self.rows.prior

    @property
    def trees(self) -> Sequence[Node | None]:
        return self.rows.keys

    @property
    def width(self) -> int:
        return len(self.rows.keys)


def _pair(values: Floats, centre: float) -> tuple[Floats, float]:
    return values, centre
