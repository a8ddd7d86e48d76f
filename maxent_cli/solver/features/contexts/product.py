"""A conditional model's covariance times a table of values × classes, which is two sparse products."""

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.features.contexts.preconditioner import row_sums
from maxent_cli.solver.features.contexts.values import ContextValues
from maxent_cli.solver.threads import map_in_threads

# Single precision can give a step to this relative residual, if the ridge is at least this share of the diagonal.
SINGLE_PRECISION_ACCURACY: Final = 1e-4
# The product of two is still a normal number in single precision. Subnormal ones would make every product slow.
LEAST_SINGLE_WEIGHT: Final = 1e-15


def covariance_product(values: ContextValues, weights: Floats, shares: Floats, kind: type) -> Callable[[Any], Any]:
    """In single precision, the weights should be about 1 at most."""
    matrices = values.double_runs
    if kind is np.float32:
        matrices = values.single_runs
        weights, shares = (np.maximum(own.astype(kind), LEAST_SINGLE_WEIGHT) for own in (weights, shares))
    runs = [(own, own.T, weights[rows], shares[rows]) for rows, own in zip(values.runs, matrices, strict=True)]

    def times(table: Any) -> Any:
        def of_run(run: tuple[Any, ...]) -> Any:
            matrix, transposed, own_weights, own_shares = run
            change = matrix @ table
            change -= row_sums(change * own_shares)
            change *= own_weights
            return transposed @ change

        first, *others = map_in_threads(of_run, runs, values.matrix.nnz * weights.shape[1] * (len(runs) > 1))
        return sum(others, first)

    return times
