"""A conditional model's linear algebra, on whole tables of values × classes where nearly every cell takes part."""

from functools import cached_property
from typing import Any, Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import HESSIAN_CHUNK_CELLS, LEAST_VARIANCE_SHARE, MOST_GRAM_COLUMNS
from maxent_cli.solver.features.contexts.active import ActiveSubsystem
from maxent_cli.solver.features.contexts.preconditioner import Preconditioner
from maxent_cli.solver.features.contexts.values import (
    CONTEXT_RUNS,
    LEAST_SINGLE_WEIGHT,
    SINGLE_PRECISION_ACCURACY,
    ContextValues,
    covariance_product,
)
from maxent_cli.solver.newton.conjugate_gradients import Operator, conjugate_gradients
from maxent_cli.solver.newton.curvature import Curvature, Subsystem
from maxent_cli.solver.threads import sum_over_blocks

# Contexts × columns² of an exact Hessian: about 50 ms, or as much as the products of one inexact step.
ROOT_WORK: Final = 2e9
# A direction of the whitened Gram matrix with less than this is rounding.
LEAST_EIGENVALUE: Final = 1e-13
# The preconditioner on whole tables relies on a ridge, so it takes over once this share of the cells have a σ.
RIDGED_SHARE: Final = 0.5
# Single precision serves only if the ridge is at least this share of the diagonal.
SINGLE_PRECISION_RIDGE: Final = 1e-7
# The most that a count's own gradient and curvature may ask of its multiplier in one step: a factor of e³ in the odds.
LONGEST_OWN_STEP: Final = 3.0
# A smaller scaled gradient along such a shift is noise. A larger one says that the targets do not add up.
LEVEL_SLOPE: Final = 1e-9


class CrossedCurvature(Curvature):
    """Solves on whole tables if most cells have a σ and all are free, and otherwise by an `ActiveSubsystem`."""

    has_flat_directions = True

    def __init__(self, values: ContextValues, cells: Indices, weights: Floats, shares: Floats, is_noisy: Mask) -> None:
        """`weights` and `shares` are contexts × classes, and the shares of a context sum to 1."""
        self._values, self._cells, self._weights, self._shares = values, cells, weights, shares
        self._shape = values.matrix.shape[1], weights.shape[1]
        self._is_ridged = is_noisy.mean() > RIDGED_SHARE
        # The covariance is divided by this, to keep it in the middle of single precision's range.
        self._unit = float(weights.max()) or 1.0

    def _table(self, vector: Any, kind: type = np.float64) -> Any:
        table: Any = np.zeros(self._shape, kind)
        table.ravel()[self._cells] = vector
        return table

    @cached_property
    def _variances(self) -> Floats:
        return self._weights * np.maximum(1 - self._shares, LEAST_VARIANCE_SHARE) / self._unit

    def root(self) -> Floats | None:
        """R with covariance RᵀR, if there are measurements and few columns.

        It is a root of the Gram matrix of the whitened measurements, which is well conditioned however far from 0 they
        lie, times the triangle that whitened them.
        """
        values, (count, classes) = self._values, self._shape
        work = len(self._weights) * (count * classes) ** 2
        if not len(values.numeric) or count * classes > MOST_GRAM_COLUMNS or work > ROOT_WORK:
            return None
        basis, triangle = values.whitened
        whitened = self._values.everywhere
        counted = np.setdiff1d(np.arange(count), whitened)
        loadings = np.zeros((len(triangle) + len(counted), count))
        loadings[: len(triangle), whitened], loadings[len(triangle) :, counted] = triangle, np.eye(len(counted))
        gram = self._gram(basis, values.matrix[:, counted])
        scale = np.sqrt(np.diag(gram))
        scale[scale == 0] = 1
        eigenvalues, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
        clear = eigenvalues > LEAST_EIGENVALUE
        root = (vectors[:, clear] * np.sqrt(eigenvalues[clear])).T * scale
        value, own_class = np.divmod(self._cells, classes)
        return np.asarray((root.reshape(len(root), classes, len(loadings)) @ loadings)[:, own_class, value])

    def _gram(self, basis: Floats, counts: Any) -> Floats:
        """The covariance of Z = [basis, counts] crossed with the classes, a class at a time.

        The block of classes c and d is Zᵀ diag(W[:, c] × ([c = d] − P[:, d])) Z.
        """
        classes, width = self._shape[1], basis.shape[1] + counts.shape[1]
        mixed = np.sqrt(self._weights * self._shares).T
        # The other classes' shares are added up, since 1 − share has no digits left where a class is almost sure.
        own = np.sqrt(self._weights * (self._shares @ (1 - np.eye(classes)))).T

        def of_block(rows: slice) -> Floats:
            columns = np.vstack([basis[rows].T, counts[rows].T.toarray()])
            crossed = (mixed[:, None, rows] * columns).reshape(classes * width, -1)
            gram: Floats = -(crossed @ crossed.T)
            for at, weights in enumerate(own):
                scaled, place = columns * weights[rows], slice(at * width, (at + 1) * width)
                gram[place, place] = scaled @ scaled.T
            return gram

        step = HESSIAN_CHUNK_CELLS // (CONTEXT_RUNS * classes * width)
        return sum_over_blocks(of_block, len(basis), classes * width, step)

    def damping(self, gradient: Floats, diagonal: Floats, share: Floats) -> Floats:
        """share × diagonal, and as much more as keeps each cell's own step, gradient / diagonal, in bounds.

        A rare value that is sure of the wrong class has almost no curvature, and would dwarf the whole step.
        """
        excess = np.maximum(np.abs(gradient) / LONGEST_OWN_STEP - diagonal, 0)
        return np.asarray((excess + share * diagonal) * self._values.centred_shares[self._cells // self._shape[1]])

    def subsystem(self, times: Operator, columns: Mask, diagonal: Floats, ridge: Floats) -> Subsystem:
        if not self._suits_tables(columns):
            contexts = self._values, self._cells, self._weights, self._shares
            return ActiveSubsystem(*contexts, times, columns, diagonal, ridge)
        apply = self._preconditioner(diagonal, ridge, self._values.everywhere, np.float64)

        def inverse(residual: Floats) -> Floats:
            return np.asarray(apply(self._table(residual / self._unit)).ravel()[self._cells])

        return Subsystem(times, columns, diagonal, ridge, inverse)

    def _suits_tables(self, free: Mask) -> bool:
        return bool(self._is_ridged and free.all())

    def _preconditioner(self, diagonal: Floats, ridge: Floats, level: Indices, kind: type) -> Preconditioner:
        diagonals, ridges = (self._table(own / self._unit) for own in (diagonal, ridge))
        return Preconditioner(self._values, self._variances, diagonals, ridges, level, kind)

    def solve(
        self, times: Operator, free: Mask, right: Floats, diagonal: Floats, ridge: Floats, accuracy: float
    ) -> Floats:
        if not self._suits_tables(free):
            has_weight = (self._values.occurs.T @ self._weights).ravel()[self._cells] > 0
            free = free & (has_weight | (right != 0))
            return super().solve(times, free, right, diagonal, ridge, accuracy) if free.any() else np.zeros(len(free))
        kind = np.float32 if self._allows_single(diagonal, ridge, accuracy) else np.float64
        size = float(np.abs(right).max()) or 1.0
        slopes, sizes = (self._table(own)[self._values.everywhere].sum(axis=1) for own in (right, diagonal))
        level = self._values.everywhere[np.abs(slopes) <= LEVEL_SLOPE * np.sqrt(sizes)]
        precondition = self._preconditioner(diagonal, ridge, level, kind)
        covariance = covariance_product(self._values, self._weights / self._unit, self._shares, kind)
        # A table's other cells are no constraints, and stay at 0.
        kept, ridges = self._table(1, kind), self._table(ridge / self._unit, kind)
        is_whole = kept.all()

        def hessian(vector: Floats) -> Any:
            table = vector.reshape(self._shape)
            product = covariance(table)
            product += ridges * table
            return (product if is_whole else np.multiply(product, kept, out=product)).ravel()

        solution = conjugate_gradients(
            hessian,
            self._table(right / size, kind).ravel(),
            lambda residual: precondition(residual.reshape(self._shape)).ravel(),
            accuracy,
            diagonal=self._table(diagonal / self._unit, kind).ravel(),
        )
        return solution[self._cells].astype(np.float64) * (size / self._unit)

    def _allows_single(self, diagonal: Floats, ridge: Floats, accuracy: float) -> bool:
        """Whether single precision can find the step, as it can where a ridge keeps the curvature off 0."""
        if accuracy < SINGLE_PRECISION_ACCURACY or len(self._values.numeric):
            return False
        is_bare = ridge < SINGLE_PRECISION_RIDGE * diagonal
        is_faint = diagonal < LEAST_SINGLE_WEIGHT**0.5 * self._unit
        return bool(np.count_nonzero(is_bare) <= self._shape[1] and not is_faint.any())
