"""Linear algebra on tables of values × classes, in which a product with the covariance is two sparse products."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.contexts import settings
from maxent_cli.solver.features.contexts.preconditioner import Preconditioner, row_sums
from maxent_cli.solver.features.contexts.values import ContextValues
from maxent_cli.solver.newton.conjugate_gradients import Curvature, Operator, conjugate_gradients
from maxent_cli.solver.settings import HESSIAN_CHUNK_CELLS, LEAST_VARIANCE_SHARE, MOST_GRAM_COLUMNS
from maxent_cli.solver.threads import map_in_threads, sum_over_blocks


class CrossedCurvature(Curvature):
    def __init__(self, values: ContextValues, cells: Indices, weights: Floats, shares: Floats) -> None:
        """`weights` and `shares` are contexts × classes, and the shares of a context sum to 1."""
        self._values, self._cells, self._weights, self._shares = values, cells, weights, shares
        self._shape = values.matrix.shape[1], weights.shape[1]
        self._everywhere = np.r_[values.intercept, values.numeric]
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
        """From the Gram matrix of whitened measurements, which is well conditioned however far from 0 they lie."""
        values, (count, classes) = self._values, self._shape
        work = len(self._weights) * (count * classes) ** 2
        if not len(values.numeric) or count * classes > MOST_GRAM_COLUMNS or work > settings.ROOT_WORK:
            return None
        basis, triangle = values.whitened
        whitened = self._everywhere
        counted = np.setdiff1d(np.arange(count), whitened)
        loadings = np.zeros((len(triangle) + len(counted), count))
        loadings[: len(triangle), whitened], loadings[len(triangle) :, counted] = triangle, np.eye(len(counted))
        gram = self._gram(basis, values.matrix[:, counted])
        scale = np.sqrt(np.diag(gram))
        scale[scale == 0] = 1
        eigenvalues, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
        clear = eigenvalues > settings.LEAST_EIGENVALUE
        root = (vectors[:, clear] * np.sqrt(eigenvalues[clear])).T * scale
        value, own_class = np.divmod(self._cells, classes)
        return np.asarray((root.reshape(len(root), classes, len(loadings)) @ loadings)[:, own_class, value])

    def _gram(self, basis: Floats, counts: Any) -> Floats:
        """The covariance of these columns crossed with the classes, a class at a time."""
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

        step = HESSIAN_CHUNK_CELLS // (settings.CONTEXT_RUNS * classes * width)
        return sum_over_blocks(of_block, len(basis), classes * width, step)

    def damping(self, gradient: Floats, diagonal: Floats) -> Floats:
        """A rare value that is sure of the wrong class has almost no curvature, and would dwarf the whole step."""
        excess = self._table(np.maximum(np.abs(gradient) / settings.LONGEST_OWN_STEP - diagonal, 0))
        excess[self._values.numeric] = 0
        return np.asarray(excess.ravel()[self._cells])

    def preconditioner(self, free: Mask, diagonal: Floats, ridge: Floats) -> Operator:
        apply = self._preconditioner(free, diagonal, ridge, self._everywhere, np.float64)
        return lambda residual: apply(self._table(residual / self._unit)).ravel()[self._cells]

    def _preconditioner(
        self, free: Mask, diagonal: Floats, ridge: Floats, level: Indices, kind: type
    ) -> Preconditioner:
        diagonals, ridges = (self._table(own * free / self._unit) for own in (diagonal, ridge))
        # Without a ridge contrasts are flat. Between an l1 penalty's corners, a step along one only runs into the next.
        is_ridged = bool(free.all() and 2 * np.count_nonzero(ridge) > len(ridge))
        return Preconditioner(self._values, self._variances, diagonals, ridges, level, kind, with_contrasts=is_ridged)

    def solve(
        self, times: Operator, free: Mask, right: Floats, diagonal: Floats, ridge: Floats, accuracy: float
    ) -> Floats:
        kind = np.float32 if self._allows_single(free, diagonal, ridge, accuracy) else np.float64
        size = float(np.abs(right * free).max()) or 1.0
        slopes, sizes = (self._table(own)[self._everywhere].sum(axis=1) for own in (right, diagonal))
        level = self._everywhere[np.abs(slopes) <= settings.LEVEL_SLOPE * np.sqrt(sizes)]
        precondition, covariance = self._preconditioner(free, diagonal, ridge, level, kind), self._product(kind)
        kept, ridges = self._table(free, kind), self._table(ridge / self._unit, kind)
        is_whole, has_ridge = kept.all(), ridge.any()

        def hessian(vector: Floats) -> Any:
            table = vector.reshape(self._shape)
            product = covariance(table)
            if has_ridge:
                product += ridges * table
            return (product if is_whole else np.multiply(product, kept, out=product)).ravel()

        solution = conjugate_gradients(
            hessian,
            self._table(right * free / size, kind).ravel(),
            self._table(diagonal * free / self._unit, kind).ravel(),
            accuracy,
            lambda residual: precondition(residual.reshape(self._shape)).ravel(),
        )
        return solution[self._cells].astype(np.float64) * (size / self._unit)

    def _allows_single(self, free: Mask, diagonal: Floats, ridge: Floats, accuracy: float) -> bool:
        """Where a ridge keeps the curvature off 0, single precision finds a step. The residuals stay exact."""
        if accuracy < settings.SINGLE_PRECISION_ACCURACY or len(self._values.numeric):
            return False
        is_bare = free & (ridge < settings.SINGLE_PRECISION_RIDGE * diagonal)
        is_faint = free & (diagonal < settings.LEAST_SINGLE_WEIGHT**0.5 * self._unit)
        return bool(np.count_nonzero(is_bare) <= self._shape[1] and not is_faint.any())

    def _product(self, kind: type) -> Callable[[Any], Any]:
        return self._single_product if kind is np.float32 else self._double_product

    @cached_property
    def _single_product(self) -> Callable[[Any], Any]:
        parts = (self._weights / self._unit, self._shares)
        weights, shares = (np.maximum(part, settings.LEAST_SINGLE_WEIGHT).astype(np.float32) for part in parts)
        return self._product_of(self._values.single_runs, weights, shares)

    @cached_property
    def _double_product(self) -> Callable[[Any], Any]:
        return self._product_of(self._values.double_runs, self._weights / self._unit, self._shares)

    def _product_of(self, matrices: list[sparse.csr_array], weights: Any, shares: Any) -> Callable[[Any], Any]:
        runs = [
            (own, own.T, weights[rows], shares[rows]) for rows, own in zip(self._values.runs, matrices, strict=True)
        ]

        def times(table: Any) -> Any:
            def of_run(run: tuple[Any, ...]) -> Any:
                matrix, transposed, own_weights, own_shares = run
                change = matrix @ table
                change -= row_sums(change * own_shares)
                change *= own_weights
                return transposed @ change

            first, *others = map_in_threads(of_run, runs, self._values.matrix.nnz * self._shape[1] * (len(runs) > 1))
            return sum(others, first)

        return times
