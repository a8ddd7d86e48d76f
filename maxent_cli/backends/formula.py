"""The parts of log p = log prior + tilt + λ·f − log Z at any list of points, straight from the expressions."""

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, minus
from maxent_cli.language.writing import write_number
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.settings import LARGEST_FEATURE


def columns_at(model: Model, centres: Floats, scope: PointScope, wanted: Mask | None = None) -> Floats:
    """Columns × points, less their centres, and unjudged. Those that are not wanted are 0."""
    values = np.zeros((len(centres), scope.points.size))
    for column, formula in model.constraints.formulas.items():
        if wanted is None or wanted[column]:
            values[column] = numbers(minus(formula.tree, centres[column]) if centres[column] else formula.tree, scope)
    for margin, columns in model.constraints.margins():
        cells = scope.points.flat(margin.cells.cell_at(scope))
        values[columns] = (cells == np.arange(len(columns))[:, None]) - centres[columns, None]
    return values


def tilt_at(model: Model, scope: PointScope) -> Floats:
    """The scores from fixed multipliers."""
    terms = (claim.low * numbers(claim.subject, scope) for claim in model.constraints.fixed if claim.low)
    return sum(terms, np.zeros(scope.points.size))


def too_large(feature: Node) -> ProblemError:
    message = f"`{feature.span.text}` passes {write_number(LARGEST_FEATURE)}, and its square would overflow"
    return feature.span.error("range", message, "rescale it")
