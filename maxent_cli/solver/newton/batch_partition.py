"""The log-partitions of many problems that share one feature matrix. Every array's first axis is the problem."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask


class Moments(NamedTuple):
    log_z: Floats
    means: Floats
    squares: Floats
    # In proportion to p, and their sum.
    weights: Floats
    mass: Floats


def distinct_rows(matrix: Floats) -> tuple[Floats, Indices]:
    """And which of them each row is."""
    rows = np.ascontiguousarray(matrix + 0.0)
    if not rows.shape[1]:
        return rows[:1], np.zeros(len(rows), np.intp)
    as_bytes = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, class_of_row = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], class_of_row


class BatchPartition:
    """Rows with equal features are one class. It works on (f − centre) / width, which spans at most 1."""

    def __init__(self, features: Floats) -> None:
        self._classes, self.class_of_row = distinct_rows(features)
        self.least, self.greatest = self._classes.min(axis=0), self._classes.max(axis=0)
        self._above, self._below = self._classes > self.least, self._classes < self.greatest
        # An indicator keeps its zeros, so that its products with the other cells of a margin vanish.
        self.centres = np.where((self._above & self._below).any(axis=0), self._classes.mean(axis=0), self.least)
        self.widths = np.where(self.greatest > self.least, self.greatest - self.least, 1.0)
        self._scaled = (self._classes - self.centres) / self.widths
        self._powers = np.column_stack([np.ones(len(self._classes)), self._scaled, self._scaled**2])
        self.size, self.count = self._classes.shape

    def log_prior(self, prior: Floats) -> Floats:
        """Of each class, from the weights of the rows."""
        return np.log([np.bincount(self.class_of_row, own, self.size) for own in np.atleast_2d(prior)])

    def forced(self, low: Floats, high: Floats, sigma: Floats) -> Floats:
        """−1 or 1 where a target is its feature's least or greatest value, so that λ is infinite; otherwise 0."""
        down = np.abs(high - self.least) <= ROUNDING * np.abs(self.least)
        up = np.abs(low - self.greatest) <= ROUNDING * np.abs(self.greatest)
        return np.asarray((1.0 * up - down) * (sigma == 0))

    def removed(self, forced: Floats) -> Mask:
        """The classes that these targets hold at probability 0."""
        sides = np.hstack([forced < 0, forced > 0]).astype(np.float32)
        return np.asarray(sides @ np.hstack([self._above, self._below]).T.astype(np.float32) > 0)

    def at(self, multipliers: Floats, log_prior: Floats) -> Moments:
        weights = multipliers @ self._scaled.T
        weights += log_prior
        peaks = weights.max(axis=1)
        weights -= peaks[:, None]
        sums = np.exp(weights, out=weights) @ self._powers
        mass, moments = sums[:, 0], sums[:, 1:] / sums[:, :1]
        return Moments(peaks + np.log(mass), moments[:, : self.count], moments[:, self.count :], weights, mass)

    def covariances(self, point: Moments) -> Floats:
        problems = len(point.mass)
        if problems < settings.BATCH_FEWEST_FOR_PRODUCTS or self.size * self.count**2 > settings.BATCH_PRODUCT_CELLS:
            second = np.array([(self._scaled.T * own) @ self._scaled for own in point.weights])
            second /= point.mass[:, None, None]
        else:
            products, place = self._products
            sums = np.hstack([point.weights @ products / point.mass[:, None], point.squares, np.zeros((problems, 1))])
            second = sums.take(place, axis=1)
        second -= point.means[:, :, None] * point.means[:, None, :]
        return second

    @cached_property
    def _products(self) -> tuple[Floats, Indices]:
        """Of the pairs of columns that overlap, which make all the Hessians one matrix product; and their places."""
        sizes = np.abs(self._scaled)
        left, right = np.nonzero(np.triu(sizes.T @ sizes, 1))
        place = np.full((self.count, self.count), -1)
        place[left, right] = place[right, left] = np.arange(len(left))
        np.fill_diagonal(place, len(left) + np.arange(self.count))
        return self._scaled[:, left] * self._scaled[:, right], place
