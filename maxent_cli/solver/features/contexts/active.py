"""A conditional model's Hessian with no ridge to speak of: under `l1`, with no penalty, or on a boundary.

Few cells are free then, or few contexts still have a choice, so only those are kept. The diagonal is mended along each
value's *shift*, one number added in all its free classes, within clusters of cells that nearly cancel, and among
measurements.
"""

from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.contexts.measurements import MeasuredBlocks
from maxent_cli.solver.features.contexts.product import SINGLE_PRECISION_ACCURACY, covariance_product
from maxent_cli.solver.features.contexts.values import ContextValues
from maxent_cli.solver.newton.conjugate_gradients import Operator, Stop
from maxent_cli.solver.newton.curvature import Subsystem

# Each cell gets this share of Σ w f², or conjugate gradients would follow rounding along flat directions without end.
LEAST_COUNT_RIDGE: Final = 1e-12
# Undamped, a direction with less than this share moves only outcomes that have all but left. Amplifying it would
# bring them back by surprise, and cut every step short.
FLAT_COUNTS: Final = 1e-6
# A step along a flat slope is the slope over the damping. With more than this, its product survives single precision.
SINGLE_PRECISION_DAMPING: Final = 1e-6
# Finding clusters takes about as long as this many steps of conjugate gradients.
STEPS_BEFORE_CLUSTERS: Final = 40


class ActiveSubsystem(Subsystem):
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
        """`weights` and `shares` are contexts × classes."""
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
        # Each of these changes at most once, when a solve shows the need.
        self._is_single, self._wants_clusters = bare <= classes and not self._measured, False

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

    def solve(self, free: Mask, right: Floats, stop: Stop) -> Floats:
        """Clusters are found only once a solve has run long without them."""
        self._is_single &= stop.accuracy >= SINGLE_PRECISION_ACCURACY
        if self._wants_clusters:
            return super().solve(free, right, stop)
        first = super().solve(free, right, replace(stop, most_steps=STEPS_BEFORE_CLUSTERS))
        residual, goal = (right - self.times(first)) * free, stop.accuracy * self.size(right * free)
        if not self.size(residual) > goal:
            return first
        self._wants_clusters = True
        return first + self.solve(free, residual, replace(stop, accuracy=goal / self.size(residual)))

    def _is_whole(self, free: Mask) -> Mask:
        """The cells of values that are free in every class."""
        return np.asarray(np.bincount(self._value, free)[self._value] == self._shape[1])

    def flat_groups(self, free: Mask) -> Indices:
        return np.where(self._is_whole(free), self._value, self._shape[0] + np.arange(len(free)))

    def _sums(self, vector: Any) -> Floats:
        """Over each cell's value."""
        return np.asarray(np.bincount(self._value, vector)[self._value], np.float64)

    def preconditioner(self, free: Mask) -> Operator:
        is_whole = self._is_whole(free)
        along_shift = self._shift_inverse(free & (is_whole | self._is_count), is_whole)
        # A whole value's shift has only the ridge for its curvature, so it is solved exactly and projected out.
        ridges = self._sums(self.ridge)
        shares = np.divide(self.ridge, ridges, out=is_whole / self._shape[1], where=is_whole & (ridges > 0))
        clusters = self._clusters.inverse(free, self.diagonal, self.ridge, self._flat) if self._wants_clusters else None
        measured = self._measured.inverse(self.diagonal * free, self.ridge * free) if self._measured else None

        def apply(residual: Floats) -> Floats:
            sums = self._sums(residual)
            balanced = residual - shares * sums
            step: Floats = balanced / self.diagonal if clusters is None else clusters @ balanced
            step = step if measured is None else measured(balanced, step)
            return step + sums * along_shift - self._sums(shares * step)

        return apply

    def _shift_inverse(self, free: Mask, is_whole: Mask) -> Floats:
        """Less what the diagonal gives. It takes the classes to trade weight in proportion to their variances."""
        diagonal, ridge, least = (self._sums(own * free) for own in (self.diagonal, self.ridge, self._flat))
        held = np.maximum(1 - (diagonal - ridge) / self._variances[self._value], 0) * ~is_whole
        curvature = (diagonal - ridge) * held + ridge
        # A flat direction is left as the diagonal would have it.
        inverse = 1 / np.where(free, np.where(curvature > least, curvature, diagonal), np.inf)
        return np.asarray(np.maximum(inverse - 1 / np.where(free & ~is_whole, diagonal, np.inf), 0))

    @cached_property
    def _variances(self) -> Floats:
        """Each value's, summed over all classes. It is infinite for one with none."""
        variances = self._values.squared.T @ np.einsum("nc,nc->n", self._weights, 1 - self._shares)
        return np.where(variances > 0, variances, np.inf)

    @cached_property
    def _clusters(self) -> Any:
        from maxent_cli.solver.features.contexts.clusters import Clusters

        counts = self._values.by_value[:, self._value]
        counts.data *= np.repeat(self._is_count, np.diff(counts.indptr))
        return Clusters(counts, self._class, self._weights, self._shares)
