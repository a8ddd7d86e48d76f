"""The cells of a margin, as one integer code an outcome."""

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.features.base import Features, deviation_of_zeros


class Indicators(Features):
    def __init__(self, codes: Indices, count: int) -> None:
        """An outcome in none of the cells has the code `count`."""
        self._codes = codes
        self.size, self.count = len(codes), count

    def scores(self, multipliers: Floats) -> Floats:
        return np.append(multipliers, 0.0).take(self._codes)

    def magnitudes(self, multipliers: Floats) -> Floats:
        return self.scores(np.abs(multipliers))

    def moments(self, weights: Floats) -> Floats:
        sums = np.bincount(self._codes, weights, self.count + 1).astype(np.float64, copy=False)
        # `bincount` adds in sequence. For a cell that holds nearly everything, its error would dwarf what is left.
        if sums[largest := sums.argmax()] > 0.99 * np.abs(sums).sum():
            sums[largest] = 0
            sums[largest] = weights.sum() - sums.sum()
        return sums[:-1]

    def squares(self, weights: Floats) -> Floats:
        return self.moments(weights)

    def deviations(self, weights: Floats, aims: Floats) -> Floats:
        inside = self.moments(weights)
        return inside * np.abs(1 - aims) + deviation_of_zeros(weights, inside, aims)

    def extremes(self, among: Mask) -> tuple[Floats, Floats]:
        codes = self._codes if among.all() else self._codes[among]
        members = np.bincount(codes, minlength=self.count + 1)[:-1]
        return (members == len(codes)).astype(np.float64), (members > 0).astype(np.float64)

    def rows(self, index: Indices) -> Floats:
        rows: Floats = (self._codes[index, None] == np.arange(self.count)).astype(np.float64)
        return rows

    def gram(self, weights: Floats) -> Floats:
        return np.diag(self.moments(weights))

    def cross(self, other: Features, weights: Floats) -> Floats:
        if not isinstance(other, Indicators):
            return super().cross(other, weights)
        shape = self.count + 1, other.count + 1
        joint = np.bincount(self._codes * shape[1] + other._codes, weights, shape[0] * shape[1])
        return joint.astype(np.float64, copy=False).reshape(shape)[:-1, :-1]
