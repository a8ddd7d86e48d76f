"""The whole distribution of a long sum whose terms lie on a lattice, by passing polynomials up the tree.

Their coefficients are probabilities, which are only added and multiplied, so the far tails keep all their digits.
A Fourier transform would bury whatever is below 1e-16.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.stages import cell_of_state
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask

# Steps finer than a millionth of the largest would make too many values in any case.
_FINEST = 10**6


class Law(NamedTuple):
    """From the least value that an outcome has to the greatest."""

    values: Floats
    p: Floats


class _TooCostly(Exception):
    pass


def law_of_sum(beliefs: Beliefs, possible: Mask, by_cell: Floats) -> Law | None:
    """Of the total over an outcome's cells. None if it has too many values."""
    stages, scopes = beliefs.stages, beliefs.stages.tree.scopes
    floors = np.minimum.reduceat(np.where(possible, by_cell, np.inf), scopes.starts)
    rises = np.where(possible, by_cell - np.repeat(floors, scopes.lengths), 0.0)
    if (step := _common_step(rises, float(np.abs(by_cell).max()))) is None:
        return None
    counts = np.rint(rises / step)
    least, most = (round(sign * stages.highest(sign * counts, beliefs.live)[0]) for sign in (-1, 1))
    try:
        p = _Convolution().chances(beliefs, counts)[least : most + 1]
    except _TooCostly:
        return None
    return Law(math.fsum(floors.tolist()) + step * np.arange(least, most + 1), p)


class _Convolution:
    """A polynomial is a row whose entry n is the probability of the count n."""

    def __init__(self) -> None:
        self._spent = 0

    def chances(self, beliefs: Beliefs, counts: Floats) -> Floats:
        stages, pool = beliefs.stages, beliefs.stages.pool(counts)
        # By its place in the pool: a polynomial for each entry of a message that no clique has taken yet.
        messages: dict[int, Floats] = {}
        for stage in stages.upward:
            own_counts, conditionals = stage.sums(pool).astype(np.intp), stage.of(beliefs.conditionals)
            for batch in stage.batches:
                firsts = range(batch.messages.start, batch.messages.stop, batch.message_size)
                for first, inputs in zip(firsts, batch.inputs.tolist(), strict=True):
                    own = slice(first - stage.messages.start, first - stage.messages.start + batch.message_size)
                    rows = conditionals[:, own].reshape(-1, 1)
                    for axes, start in zip(batch.axes, inputs, strict=True):
                        if (message := messages.pop(start, None)) is not None:
                            self._spend(len(rows) * message.shape[1])
                            rows = self._product(rows, message[cell_of_state(batch.shape, axes)])
                    messages[first] = self._shifted_sum(rows, own_counts[:, own])
        parts = list(messages.values())
        while len(parts) > 1:  # in pairs, which keeps most of the products short
            parts = [*map(self._product, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
        return np.asarray(parts[0][0])

    def _product(self, some: Floats, others: Floats) -> Floats:
        """Row by row."""
        short, long = sorted((some, others), key=lambda rows: rows.shape[1])
        powers = np.flatnonzero(short.any(axis=0)).tolist()
        self._spend(long.size, len(powers))
        product = np.zeros((len(long), short.shape[1] + long.shape[1] - 1))
        for power in powers:
            product[:, power : power + long.shape[1]] += short[:, power, None] * long
        return product

    def _shifted_sum(self, rows: Floats, shifts: Indices) -> Floats:
        """Over a clique's first variable. `shifts` has a row for each of its values."""
        entries, width = shifts.shape[1], rows.shape[1] + int(shifts.max())
        self._spend(entries * width)
        places = (shifts + width * np.arange(entries)).reshape(-1, 1) + np.arange(rows.shape[1])
        return np.bincount(places.ravel(), rows.ravel(), entries * width).reshape(entries, width).astype(np.float64)

    def _spend(self, cells: int, passes: int = 1) -> None:
        self._spent += cells * passes
        if cells > settings.MOST_LAW_CELLS or self._spent > settings.MOST_LAW_COST:
            raise _TooCostly


def _common_step(rises: Floats, size: float) -> float | None:
    if not len(distinct := np.unique(rises[rises > ROUNDING * size])):
        return 1.0
    parts = 1
    for share in (distinct / distinct[-1]).tolist():
        if (parts := math.lcm(parts, Fraction(share).limit_denominator(_FINEST).denominator)) > _FINEST:
            return None
    step = float(distinct[-1]) / parts
    return step if (np.abs(distinct - step * np.rint(distinct / step)) <= 4 * ROUNDING * size).all() else None
