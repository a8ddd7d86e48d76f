"""The *law* of a long sum: its whole distribution, if its terms are multiples of a common step.

It comes from passing polynomials up the tree, whose coefficient n is the probability of n steps. Those are only added
and multiplied, so the far tails keep all their digits. A Fourier transform would bury whatever is below 1e-16.
"""

import math
from fractions import Fraction

import numpy as np

from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices
from maxent_cli.solver.grouping import totals

# Steps finer than a millionth of the largest would make too many values in any case.
_FINEST = 10**6
# The products that a law may take, which is a few seconds' worth, and the coefficients of one clique's polynomials.
_MOST_COST, _MOST_COEFFICIENTS = 4e9, 2**25


class _TooCostly(Exception):
    """The sum has too many values."""


def law_of_sum(beliefs: Beliefs, by_cell: Floats, weights: Floats) -> tuple[Floats, Floats] | None:
    """The values of the total over an outcome's cells, from least to greatest, and the probability of each.

    Each outcome counts with the product of its cells' weights, which may be negative. None if the values are too many.
    """
    tree = beliefs.tree
    falls, floor = tree.scopes.below_peaks(-by_cell, tree.possible)
    if (step := _common_step(-falls, float(np.abs(by_cell).max()))) is None:
        return None
    counts = np.rint(-falls / step)
    least, most = (round(sign * tree.highest(sign * counts)) for sign in (-1, 1))
    try:
        p = _Convolution().chances(beliefs, counts, weights)
    except _TooCostly:
        return None
    return step * np.arange(least, most + 1) - floor, p[least : most + 1]


class _Convolution:
    """Arithmetic on polynomials, each a row of coefficients, within a budget."""

    def __init__(self) -> None:
        self._spent = 0

    def chances(self, beliefs: Beliefs, counts: Floats, weights: Floats) -> Floats:
        """The polynomial of the total of these whole numbers by cell."""
        tree = beliefs.tree
        # What each state adds to the count, and its weight, from the model's own tables alone.
        counts, weights = tree.pool(counts), tree.pool(weights, 1.0)
        shifts = np.concatenate([stage.sums(counts).ravel() for stage in tree.stages]).astype(np.intp)
        factors = np.concatenate([stage.products(weights).ravel() for stage in tree.stages]) * beliefs.conditionals
        # By its place in the pool: a polynomial for each entry of a message that no clique has taken yet.
        messages: dict[int, Floats] = {}
        for (batch, own_shifts), (_, own_factors) in zip(tree.by_batch(shifts), tree.by_batch(factors), strict=True):
            for clique, inputs in enumerate(batch.inputs.tolist()):
                rows = own_factors[:, clique].reshape(-1, 1)
                for axes, start in zip(batch.axes, inputs, strict=True):
                    if (message := messages.pop(start, None)) is not None:
                        self._spend(len(rows) * message.shape[1])
                        rows = self._product(rows, message[np.broadcast_to(batch.cells_of(axes), batch.shape).ravel()])
                place = batch.messages.start + clique * own_shifts.shape[2]
                messages[place] = self._shifted_sum(rows, own_shifts[:, clique])
        parts = list(messages.values())
        while len(parts) > 1:  # in pairs, which keeps most of the products short
            parts = [*map(self._product, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
        return parts[0].ravel()

    def _product(self, some: Floats, others: Floats) -> Floats:
        """The products of two lists of polynomials, row by row."""
        short, long = sorted((some, others), key=lambda rows: rows.shape[1])
        powers = np.flatnonzero(short.any(axis=0)).tolist()
        self._spend(long.size, len(powers))
        product = np.zeros((len(long), short.shape[1] + long.shape[1] - 1))
        for power in powers:
            product[:, power : power + long.shape[1]] += short[:, power, None] * long
        return product

    def _shifted_sum(self, rows: Floats, shifts: Indices) -> Floats:
        """The sum over a clique's first variable, with each state's polynomial raised by its own number of steps."""
        entries, width = shifts.shape[1], rows.shape[1] + int(shifts.max())
        self._spend(entries * width)
        places = (shifts + width * np.arange(entries)).reshape(-1, 1) + np.arange(rows.shape[1])
        return totals(places.ravel(), rows.ravel(), entries * width).reshape(entries, width)

    def _spend(self, coefficients: int, passes: int = 1) -> None:
        self._spent += coefficients * passes
        if coefficients > _MOST_COEFFICIENTS or self._spent > _MOST_COST:
            raise _TooCostly


def _common_step(rises: Floats, size: float) -> float | None:
    """The largest step of which all these are multiples, to the rounding of numbers of this size."""
    if not len(distinct := np.unique(rises[rises > ROUNDING * size])):
        return 1.0
    parts = 1
    for share in (distinct / distinct[-1]).tolist():
        if (parts := math.lcm(parts, Fraction(share).limit_denominator(_FINEST).denominator)) > _FINEST:
            return None
    step = float(distinct[-1]) / parts
    return step if (np.abs(distinct - step * np.rint(distinct / step)) <= 4 * ROUNDING * size).all() else None
