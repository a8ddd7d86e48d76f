"""The constraints' features at every outcome as one plain matrix, for work that goes over it many times."""

import numpy as np

from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.evaluation.judging import finite_numbers
from maxent_cli.model.support.space import Space
from maxent_cli.solver.arrays import Floats


def dense_features(constraints: ConstraintSet, space: Space) -> Floats:
    """Every column's value at every outcome, as outcomes × columns."""
    matrix = np.zeros((space.size, len(constraints.row_of_column)))
    for column, formula in constraints.formulas.items():
        matrix[:, column] = space.points.flat(finite_numbers(formula.tree, space.scope, space.present))
    for margin, columns in constraints.margins():
        cells = space.points.flat(margin.cells.cell_at(space.scope))
        rows = np.flatnonzero(cells < len(columns))
        matrix[rows, columns[cells[rows]]] = 1
    return matrix
