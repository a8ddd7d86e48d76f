"""The cube method's flight phase (Deville and Tillé 2004): a random walk of fractions to 0 or 1.

Every step keeps the features' totals, and has mean 0, so each fraction is its own chance of ending at 1.
"""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices

# A weight this near a whole number is that number, and an entry this small beside the rest of its direction is 0.
WHOLE_WITHIN: Final = 1e-9
# The null spaces of the groups that walk side by side take this many cells at most.
ROUNDING_CELLS: Final = 2**21


def undecided(fractions: Floats) -> Indices:
    return np.flatnonzero((fractions > WHOLE_WITHIN) & (fractions < 1 - WHOLE_WITHIN))


def settle_within_classes(fractions: Floats, class_of_row: Indices, random: np.random.Generator) -> None:
    """Leaves one fraction to a class, by the pivotal method (Deville and Tillé 1998): rows meet in pairs."""
    rows = random.permutation(undecided(fractions))
    rows = rows[np.argsort(class_of_row[rows], kind="stable")]
    while True:
        classes = class_of_row[rows]
        is_even = (np.arange(len(rows)) - np.searchsorted(classes, classes)) % 2 == 0
        if not len(pairs := np.flatnonzero(is_even[:-1] & (classes[:-1] == classes[1:]))):
            return
        first, second = rows[pairs], rows[pairs + 1]
        both = fractions[first] + fractions[second]
        most, least = np.minimum(both, 1), np.maximum(both - 1, 0)
        wins = random.random(len(pairs)) * (most - least) < fractions[first] - least
        fractions[first], fractions[second] = np.where(wins, most, least), np.where(wins, least, most)
        rows = rows[undecided(fractions[rows])]


def fly(fractions: Floats, features: Floats, random: np.random.Generator) -> None:
    """Leaves no more fractions than there are columns. Groups of twice as many rows walk side by side."""
    width = features.shape[1]
    at_once = max(1, ROUNDING_CELLS // (2 * width) ** 2)
    while len(rows := undecided(fractions)) > 2 * width:
        groups = random.permutation(rows)[: len(rows) - len(rows) % (2 * width)].reshape(-1, 2 * width)
        for some in (groups[first : first + at_once] for first in range(0, len(groups), at_once)):
            null_spaces = np.linalg.qr(features[some], mode="complete")[0][:, :, width:]
            fractions[some] = _walked(fractions[some], null_spaces.transpose(0, 2, 1).copy(), random)
    while len(rows := undecided(fractions)):
        vectors, sizes, _ = np.linalg.svd(features[rows])
        rank = np.count_nonzero(sizes > WHOLE_WITHIN * sizes[0])
        if rank == len(rows):
            return
        fractions[rows] = _walked(fractions[None, rows], vectors.T[None, rank:].copy(), random)[0]


def _walked(fractions: Floats, directions: Floats, random: np.random.Generator) -> Floats:
    """One step along each direction, as far as a row's 0 or 1. The later directions then leave that row alone."""
    groups = np.arange(len(fractions))
    for turn, chance in enumerate(random.random((directions.shape[1], len(groups)))):
        direction, later = directions[:, turn], directions[:, turn + 1 :]
        sizes = np.abs(direction)
        moves = sizes > WHOLE_WITHIN * sizes.max(axis=1, keepdims=True)
        room = np.where(direction > 0, 1 - fractions, fractions)
        ahead, behind = np.where(moves, room / sizes, np.inf), np.where(moves, (1 - room) / sizes, np.inf)
        forth, back = ahead.min(axis=1), behind.min(axis=1)
        goes_forth = chance * (forth + back) < back
        stopped = np.where(goes_forth, ahead.argmin(axis=1), behind.argmin(axis=1))
        fractions += np.where(goes_forth, forth, -back)[:, None] * direction
        np.minimum(np.maximum(fractions, 0, out=fractions), 1, out=fractions)
        later -= later[groups, :, stopped, None] * (direction / direction[groups, stopped, None])[:, None]
    return fractions
