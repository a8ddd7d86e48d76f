"""A conditional model's Hessian with no ridge to speak of: under `l1`, with no penalty, or on a boundary.

Few cells are free then, or few contexts still have a choice, so only those are kept. The diagonal is mended along each
value's *shift*, one number added in all its free classes, within clusters of cells that nearly cancel, and among
measurements.
"""

from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.contexts import settings
from maxent_cli.solver.features.contexts.measurements import MeasuredBlocks
from maxent_cli.solver.features.contexts.product import covariance_product
from maxent_cli.solver.features.contexts.values import ContextValues
from maxent_cli.solver.newton.conjugate_gradients import Operator
from maxent_cli.solver.newton.curvature import Subsystem
from maxent_cli.solver.settings import MOST_CG_STEPS


class ActiveSubsystem(Subsystem):
    def __init__(self, values: ContextValues, cells: Indices, weights: Floats, shares: Floats, *arguments: Any) -> None:
        """`cells` are the chosen columns', and `weights` and `shares` are contexts × classes."""
        super().__init__(*arguments)
        classes = weights.shape[1]
        used, self._value = np.unique(cells // classes, return_inverse=True)
        self._class = cells % classes
        self._places, self._shape = self._value * classes + self._class, (len(used), classes)
        matrix = values.by_value[:, used].tocsr()

        self._measured = MeasuredBlocks(values, weights * (1 - shares), cells) if len(values.numeric) else None
        self._is_count = ~self._measured.among if self._measured else np.ones(len(cells), bool)
        # Rounding goes with these, however little is left of them once a sure class's mean is taken off.
        self._squares = (matrix.power(2).T @ weights).ravel()[self._places] * self._is_count
        self.ridge = np.maximum(self.ridge, settings.LEAST_COUNT_RIDGE * self._squares)
        is_damped = (self.ridge >= settings.SINGLE_PRECISION_DAMPING * self._squares).all()
        self._is_single, self._wants_clusters = bool(is_damped and not self._measured), False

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
        self, free: Mask, right: Floats, accuracy: float, most_gain: float = np.inf, most_steps: int = MOST_CG_STEPS
    ) -> Floats:
        """Clusters are found only once a solve has run long without them."""
        self._is_single &= accuracy >= settings.SINGLE_PRECISION_ACCURACY
        if self._wants_clusters:
            return super().solve(free, right, accuracy, most_gain, most_steps)
        first = super().solve(free, right, accuracy, most_gain, settings.STEPS_BEFORE_CLUSTERS)
        residual, goal = (right - self.times(first)) * free, accuracy * self.size(right * free)
        if not self.size(residual) > goal:
            return first
        self._wants_clusters = True
        return first + self.solve(free, residual, goal / self.size(residual), most_gain, most_steps)

    def flat_groups(self, free: Mask) -> Indices:
        values, classes = self._shape
        is_whole = np.bincount(self._value, free)[self._value] == classes
        return np.where(is_whole, self._value, values + np.arange(len(free)))

    def preconditioner(self, free: Mask) -> Operator:
        flat, value = settings.FLAT_COUNTS * self._squares, self._value
        along_shift = self._shift_inverse(free & self._is_count, flat)[value] * free
        clusters = self._clusters.inverse(free, self.diagonal, self.ridge, flat) if self._wants_clusters else None
        measured = self._measured.inverse(self.diagonal * free, self.ridge * free) if self._measured else None

        def apply(residual: Floats) -> Floats:
            step: Floats = residual / self.diagonal if clusters is None else clusters @ residual
            step += np.bincount(value, residual)[value] * along_shift
            return step if measured is None else measured(residual, step)

        return apply

    def _shift_inverse(self, free: Mask, flat: Floats) -> Floats:
        """Less what the diagonal gives. It takes the classes to trade weight in proportion to their variances."""
        diagonal, ridge, least = (np.bincount(self._value, own * free) for own in (self.diagonal, self.ridge, flat))
        held = np.maximum(1 - (diagonal - ridge) / self._variances, 0)
        curvature = (diagonal - ridge) * held + ridge
        gain = np.maximum(diagonal - curvature, 0)
        return np.asarray(np.divide(gain, diagonal * curvature, where=curvature > least, out=np.zeros(len(gain))))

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
