"""A cheap, symmetric guess at the inverse of a penalised conditional model's Hessian, on tables of values × classes.

It is the diagonal, mended along the directions that the diagonal misjudges most:

- One number added to a value's multipliers in every class changes no p(y | x). That *shift* is solved exactly and
  projected out.
- Common values stand in for the intercept, so they are centred.
- A value and those nested in it cancel. Each such contrast adds a term of its own.
- Measurements may be nearly collinear, so each class inverts their whole block.
"""

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.features.contexts.values import ContextValues, row_sums

# A contrast with less than this share of its terms' curvature is flat, and amplifying it would amplify rounding.
FLAT_CONTRAST: Final = 1e-9
# So is a shift with less than this share.
FLAT_SHIFT: Final = 1e-12
# A direction of a class's block of measurements with a smaller singular value is rounding.
LEAST_SINGULAR_VALUE: Final = 1e-12


def _inverse(values: Floats, least: Floats | float = 0.0) -> Floats:
    """1 / values, with 0 where they are not above `least`."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > least)


class Preconditioner:
    """Takes a residual to a step, both tables of values × classes in the precision `kind`."""

    def __init__(
        self,
        values: ContextValues,
        variances: Floats,
        diagonal: Floats,
        ridge: Floats,
        level: Indices,
        kind: type,
    ) -> None:
        """`variances` is contexts × classes. The Hessian's diagonal and ridge are 0 at cells that may not move.

        The shifts of the `level` values have no slope but rounding, and are projected out even without a ridge.
        """
        is_free = diagonal > 0
        self._free: Any = is_free.astype(kind)
        self._inverse: Any = _inverse(diagonal).astype(kind)

        self._shift: Any = _shifts(diagonal, ridge, level, kind)

        self._intercept = values.intercept
        if len(self._intercept):
            means = values.matrix.T @ variances * _inverse(variances.sum(axis=0)) * is_free * is_free[self._intercept]
            means[self._intercept] = means[values.numeric] = 0
            self._means: Any = means.astype(kind)

        self._contrasts = None
        if values.contrasts[0].shape[1]:
            directions, scored = values.contrasts
            self._contrasts = directions.astype(kind)
            terms, self._transposed = abs(directions).T, self._contrasts.T.tocsr()
            held = 0 if is_free.all() else (values.squared.T @ variances) * ~is_free
            curvatures = scored.T @ variances + terms @ (ridge + held)
            least = FLAT_CONTRAST * (terms @ diagonal)
            self._contrast_inverse: Any = _inverse(curvatures, least).astype(kind)

        self._measured = None
        if len(values.numeric):
            blocks = MeasuredBlocks(values, variances, np.arange(diagonal.size))
            self._measured = blocks.inverse(diagonal.ravel(), ridge.ravel())

    def __call__(self, residual: Any) -> Any:
        if self._shift is None:
            return self._within_classes(residual)
        rows, shares, inverse = self._shift
        sums, balanced = row_sums(residual[rows]), residual.copy()
        balanced[rows] -= shares * sums
        step = self._within_classes(balanced)
        step[rows] += sums * inverse - row_sums(shares * step[rows])
        return step

    def _within_classes(self, residual: Any) -> Any:
        """The step for a residual that has no part along any shift."""
        centred = residual - self._means * residual[self._intercept] if len(self._intercept) else residual
        step = centred * self._inverse
        if self._measured is not None:
            self._measured(centred.ravel(), step.ravel())
        if len(self._intercept):
            step[self._intercept] -= np.einsum("vc,vc->c", self._means, step)
        if self._contrasts is not None:
            step += self._contrasts @ (self._transposed @ residual * self._contrast_inverse) * self._free
        return step


def _shifts(diagonal: Floats, ridge: Floats, level: Indices, kind: type) -> tuple[Any, ...] | None:
    """The values whose shift is projected out, each class's share of it, and the inverse of its curvature.

    Where that is lost in rounding, no step is taken along it: conjugate gradients would chase the noise.
    """
    width = ridge.shape[1]
    weights = ridge * (row_sums(np.sign(ridge)) == width)
    bare = level[(diagonal[level] > 0).all(axis=1) & ~weights[level].any(axis=1)]
    weights[bare] = diagonal[bare]
    chosen = np.flatnonzero(weights[:, 0])
    if not len(chosen):
        return None
    rows = chosen if 2 * len(chosen) < len(weights) else slice(None)
    weights, ridge = weights[rows], ridge[rows]
    inverse = _inverse(row_sums(ridge * (weights == ridge)), FLAT_SHIFT * row_sums(diagonal[rows]))
    return rows, (weights * _inverse(row_sums(weights))).astype(kind), inverse.astype(kind)


class MeasuredBlocks:
    """For each class, the Hessian among the intercept and the measurements: Xᵀ diag(variances) X + diag(ridge).

    It is held as a square root, from the whitened measurements, since they may be nearly collinear.
    """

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
        """A function of a residual and a step that fills in the step's measured cells. `diagonal` is 0 at held ones."""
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
