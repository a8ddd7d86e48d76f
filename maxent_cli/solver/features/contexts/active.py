"""A conditional model's Hessian with no ridge to speak of: under `l1`, with no penalty, or on a boundary.

Few cells are free then, or few contexts still have a choice, so only those are kept. With D the diagonal, and uᵥ the
shift of value v over its free cells, the preconditioner is

    D⁻¹ + Σᵥ uᵥ uᵥᵀ / (the curvature along uᵥ),

but for the measurements, whose block is inverted for each class. A value that is free in every class is *whole*: its
shift is flat, so that is solved exactly and projected out.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.contexts.preconditioner import MeasuredBlocks
from maxent_cli.solver.features.contexts.values import SINGLE_PRECISION_ACCURACY, ContextValues, covariance_product
from maxent_cli.solver.newton.conjugate_gradients import Operator
from maxent_cli.solver.newton.curvature import Subsystem

# Each cell gets this share of Σ w f², or conjugate gradients would follow rounding along flat directions without end.
LEAST_COUNT_RIDGE: Final = 1e-12
# Undamped, a direction with less than this share moves only outcomes that have all but left. Amplifying it would
# bring them back by surprise, and cut every step short.
FLAT_COUNTS: Final = 1e-6
# A step along a flat slope is the slope over the damping. With more than this, its product survives single precision.
SINGLE_PRECISION_DAMPING: Final = 1e-6


class ActiveSubsystem(Subsystem):
    """The system among the chosen cells. Its vectors have an entry for each of them."""

    def __init__(
        self,
        values: ContextValues,
        cells: Indices,
        weights: Floats,
        shares: Floats,
        times: Operator,
        columns: Mask,
        diagonal: Floats,
        ridge: Floats,
    ) -> None:
        """`cells` gives each column's place in the table, as value × classes + class."""
        super().__init__(times, columns, diagonal, ridge)
        cells = cells[columns]
        classes = weights.shape[1]
        used, self._value = np.unique(cells // classes, return_inverse=True)
        self._class = cells % classes
        self._places, self._shape = self._value * classes + self._class, (len(used), classes)
        matrix = values.by_value[:, used].tocsr()

        self._measured = MeasuredBlocks(values, weights * (1 - shares), cells) if len(values.numeric) else None
        self._is_count = ~self._measured.among if self._measured else np.ones(len(cells), bool)
        # Rounding goes with these, however little is left of them once a sure class's mean is taken off.
        self._squares = (matrix.power(2).T @ weights).ravel()[self._places] * values.centred_shares[used][self._value]
        self._flat = FLAT_COUNTS * self._squares * (self.ridge == 0)
        self.ridge = np.maximum(self.ridge, LEAST_COUNT_RIDGE * self._squares)
        # The intercepts need no damping, since their shift is projected out.
        bare = np.count_nonzero(self.ridge < SINGLE_PRECISION_DAMPING * self._squares)
        self._is_single = bare <= classes and not self._measured

        if not (has_choice := np.sign(weights) @ np.ones(classes) > 1).all():
            matrix, weights, shares = matrix[has_choice], weights[has_choice], shares[has_choice]
        self._values, self._weights, self._shares = ContextValues(matrix, [], np.zeros(0, np.intp)), weights, shares
        self._unit = float(weights.max(initial=0)) or 1.0
        self._product = cache(partial(covariance_product, self._values, weights / self._unit, shares))

    def times(self, vector: Floats) -> Floats:
        if not len(self._weights):
            return self.ridge * vector
        kind, size = np.float32 if self._is_single else np.float64, float(np.abs(vector).max(initial=0)) or 1.0
        table = np.zeros(self._shape, kind)
        table.ravel()[self._places] = vector / size
        product = self._product(kind)(table).ravel()[self._places].astype(np.float64)
        return np.asarray(product * (size * self._unit) + self.ridge * vector)

    def solve(
        self,
        free: Mask,
        right: Floats,
        accuracy: float,
        most_gain: float,
        norm: Callable[[Floats], float] | None = None,
    ) -> Floats:
        self._is_single &= accuracy >= SINGLE_PRECISION_ACCURACY
        return super().solve(free, right, accuracy, most_gain, norm)

    def _is_whole(self, free: Mask) -> Mask:
        """The cells of values that are free in every class."""
        return np.asarray(np.bincount(self._value, free)[self._value] == self._shape[1])

    def flat_groups(self, free: Mask) -> Indices:
        return np.where(self._is_whole(free), self._value, self._shape[0] + np.arange(len(free)))

    def _sums(self, vector: Any) -> Floats:
        """For each cell, the vector's sum over all the cells of its value."""
        return np.asarray(np.bincount(self._value, vector)[self._value], np.float64)

    def preconditioner(self, free: Mask) -> Operator:
        is_whole = self._is_whole(free)
        along_shift = self._shift_inverse(free & (is_whole | self._is_count), is_whole)
        # A whole value's shift has only the ridge for its curvature, so it is solved exactly and projected out.
        ridges = self._sums(self.ridge)
        shares = np.divide(self.ridge, ridges, out=is_whole / self._shape[1], where=is_whole & (ridges > 0))
        measured = self._measured.inverse(self.diagonal * free, self.ridge * free) if self._measured else None

        def apply(residual: Floats) -> Floats:
            sums = self._sums(residual)
            balanced = residual - shares * sums
            step: Floats = balanced / self.diagonal
            step = step if measured is None else measured(balanced, step)
            return step + sums * along_shift - self._sums(shares * step)

        return apply

    def _shift_inverse(self, free: Mask, is_whole: Mask) -> Floats:
        """For each cell, 1 / the curvature along its value's shift, less what the diagonal already gives.

        If the free classes have the variance V, of the value's T in all classes, the curvature is about V (1 − V / T).
        """
        diagonal, ridge, least = (self._sums(own * free) for own in (self.diagonal, self.ridge, self._flat))
        held = np.maximum(1 - (diagonal - ridge) / self._variances[self._value], 0) * ~is_whole
        curvature = (diagonal - ridge) * held + ridge
        # A flat direction is left as the diagonal would have it.
        inverse = 1 / np.where(free, np.where(curvature > least, curvature, diagonal), np.inf)
        return np.asarray(np.maximum(inverse - 1 / np.where(free & ~is_whole, diagonal, np.inf), 0))

    @cached_property
    def _variances(self) -> Floats:
        """Each value's variance, summed over all classes. It is taken as infinite if there is none."""
        variances = self._values.squared.T @ np.einsum("nc,nc->n", self._weights, 1 - self._shares)
        return np.where(variances > 0, variances, np.inf)
