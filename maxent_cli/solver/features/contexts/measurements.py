"""Measurements may be nearly collinear, with each other or the intercept, so each class inverts their whole block."""

from collections.abc import Callable
from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.features.contexts.values import ContextValues

# The same for a class's square root, whose rounding is not squared.
LEAST_SINGULAR_VALUE: Final = 1e-12


class MeasuredBlocks:
    def __init__(self, values: ContextValues, variances: Floats, cells: Indices) -> None:
        """`variances` is contexts × classes. Vectors have an entry for each of `cells`."""
        basis, triangle = values.whitened
        eigenvalues, vectors = np.linalg.eigh(np.array([basis.T * own @ basis for own in variances.T]))
        self._roots = (vectors * np.sqrt(np.maximum(eigenvalues, 0))[:, None]).transpose(0, 2, 1) @ triangle
        place = np.full(values.matrix.shape[1], -1)
        place[values.everywhere] = np.arange(len(values.everywhere))
        value, own_class = np.divmod(cells, variances.shape[1])
        self.among = place[value] >= 0
        self._index = np.flatnonzero(self.among)
        self._places = own_class[self._index], place[value[self._index]]

    def _table(self, vector: Floats) -> Floats:
        table = np.zeros((len(self._roots), self._roots.shape[2]))
        table[self._places] = vector[self._index]
        return table

    def inverse(self, diagonal: Floats, ridge: Floats) -> Callable[[Floats, Floats], Floats]:
        """Given a residual and a step, it fills in the step's measured cells. The diagonal is 0 at held ones."""
        diagonal, ridge = self._table(diagonal), self._table(ridge)
        scale = np.divide(1, np.sqrt(diagonal), out=np.zeros(diagonal.shape), where=diagonal > 0)[:, None]
        stacked = np.concatenate([self._roots, np.sqrt(ridge)[:, None] * np.eye(ridge.shape[1])], axis=1)
        _, singular, directions = np.linalg.svd(stacked * scale, full_matrices=False)
        # A flat direction is left as the diagonal would have it.
        roots = directions / np.where(singular > LEAST_SINGULAR_VALUE, singular, 1)[:, :, None] * scale

        def fill(residual: Floats, step: Floats) -> Floats:
            along = np.einsum("cij,cj->ci", roots, self._table(residual))
            step[self._index] = np.einsum("cij,ci->cj", roots, along)[self._places]
            return step

        return fill
