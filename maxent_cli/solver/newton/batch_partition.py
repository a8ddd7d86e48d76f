"""The log-partitions of many problems that share one feature matrix. Every array's first axis is the problem."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cli.solver import batch_settings
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices


class Moments(NamedTuple):
    log_z: Floats
    means: Floats
    # Under the weights below.
    squares: Floats
    variances: Floats
    # Each class's part in the curvature, which is in proportion to p unless it is capped; and their scale.
    weights: Floats
    mass: Floats


class Measures(NamedTuple):
    """What each problem tilts. One row of `log_prior` may serve them all."""

    log_prior: Floats
    # Of the least and greatest p ÷ prior.
    log_limits: Floats | None = None

    def taken(self, problems: Indices) -> "Measures":
        log_prior = self.log_prior[problems] if len(self.log_prior) > 1 else self.log_prior
        return Measures(log_prior, None if self.log_limits is None else self.log_limits[problems])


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

    @cached_property
    def scaled(self) -> Floats:
        return np.asarray((self._classes - self.centres) / self.widths)

    @cached_property
    def powers(self) -> Floats:
        return np.column_stack([np.ones(self.size), self.scaled, self.scaled**2])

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

    def on_faces(self, measures: Measures, forced: Floats) -> Measures:
        """Without the classes that these targets hold at probability 0."""
        if not forced.any():
            return measures
        sides = np.hstack([forced < 0, forced > 0]).astype(np.float32)
        removed = sides @ np.hstack([self._above, self._below]).T.astype(np.float32) > 0
        return measures._replace(log_prior=np.where(removed, -np.inf, measures.log_prior))

    def at(self, multipliers: Floats, measures: Measures) -> Moments:
        weights = multipliers @ self.scaled.T
        weights += measures.log_prior
        peaks = weights.max(axis=1)
        weights -= peaks[:, None]
        sums = np.exp(weights, out=weights) @ self.powers
        mass, (means, squares) = sums[:, 0], np.hsplit(sums[:, 1:] / sums[:, :1], 2)
        return Moments(peaks + np.log(mass), means, squares, squares - means**2, weights, mass)

    def covariances(self, point: Moments) -> Floats:
        second = self.second_moments(point)
        second -= point.means[:, :, None] * point.means[:, None, :]
        return second

    def second_moments(self, point: Moments) -> Floats:
        problems = len(point.mass)
        if problems < batch_settings.FEWEST_FOR_PRODUCTS or self.size * self.count**2 > batch_settings.PRODUCT_CELLS:
            return np.array([(self.scaled.T * own) @ self.scaled for own in point.weights / point.mass[:, None]])
        products, place = self._products
        sums = np.hstack([point.weights @ products / point.mass[:, None], point.squares, np.zeros((problems, 1))])
        return np.asarray(sums.take(place, axis=1))

    @cached_property
    def _products(self) -> tuple[Floats, Indices]:
        """Of the pairs of columns that overlap, which make all the Hessians one matrix product; and their places."""
        sizes = np.abs(self.scaled)
        left, right = np.nonzero(np.triu(sizes.T @ sizes, 1))
        place = np.full((self.count, self.count), -1)
        place[left, right] = place[right, left] = np.arange(len(left))
        np.fill_diagonal(place, len(left) + np.arange(self.count))
        return self.scaled[:, left] * self.scaled[:, right], place
