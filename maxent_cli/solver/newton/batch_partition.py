"""The log-partitions of many problems that share one feature matrix. Every array's first axis is the problem."""

from collections.abc import Sequence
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


def exclusive_runs(features: Floats) -> list[slice]:
    """Runs of indicator columns that never overlap, and leave some rows out: a variable's levels but for one."""
    is_indicator = ((features == 0) | (features == 1)).all(axis=0)
    runs, first, covered = [], 0, np.zeros(len(features))
    for column in range(features.shape[1] + 1):
        is_last = column == features.shape[1]
        if is_last or not (is_indicator[column] and is_indicator[first]) or covered @ features[:, column]:
            runs += [slice(first, column)] if column - first > 1 and not covered.all() else []
            first, covered = column, np.zeros(len(features))
        covered += 0 if is_last else features[:, column]
    return runs


class BatchPartition:
    """Rows with equal features are one class. It works on (f − centre) / width, which spans at most 1."""

    def __init__(self, features: Floats, runs: Sequence[slice] = ()) -> None:
        self._classes, self.class_of_row = distinct_rows(features)
        self.size, self.count = self._classes.shape
        self._runs = runs
        bounded = self._with_sums(self._classes)
        self._least, self._greatest = bounded.min(axis=0), bounded.max(axis=0)
        self._above, self._below = bounded > self._least, bounded < self._greatest
        least, greatest = self._least[: self.count], self._greatest[: self.count]
        # An indicator keeps its zeros, so that its products with the other cells of a margin vanish.
        self.centres = np.where(
            (self._above & self._below).any(axis=0)[: self.count], self._classes.mean(axis=0), least
        )
        self.widths = np.where(greatest > least, greatest - least, 1.0)
        self._scaled = (self._classes - self.centres) / self.widths
        self._powers = np.column_stack([np.ones(len(self._classes)), self._scaled, self._scaled**2])

    def _with_sums(self, columns: Floats) -> Floats:
        return np.column_stack([columns, *(columns[:, run].sum(axis=1) for run in self._runs)])

    def log_prior(self, prior: Floats) -> Floats:
        """Of each class, from the weights of the rows."""
        return np.log([np.bincount(self.class_of_row, own, self.size) for own in np.atleast_2d(prior)])

    def forced(self, low: Floats, high: Floats, sigma: Floats) -> Floats:
        """−1 or 1 where a target is its feature's least or greatest value, so that λ is infinite; otherwise 0."""
        low, high, sigma = map(self._with_sums, (low, high, sigma))
        down = np.abs(high - self._least) <= ROUNDING * np.abs(self._least)
        up = np.abs(low - self._greatest) <= ROUNDING * np.abs(self._greatest)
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
