"""Rows into groups: the rows that agree on some keys.

A *key* is an array with a value for each row: integer codes, booleans or floats. A missing value, which is the code −1
or NaN, is a value like any other. Keys broadcast together, so on a grid each may lie along an axis of its own.

    >>> groups = group_by(np.array([7, 5, 7]), np.array([True, True, True]))
    >>> groups.of_row, groups.first, groups.sums(np.array([1.0, 2.0, 3.0]))
    ([0, 1, 0], [0, 1], [4.0, 2.0])
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices

# Marking codes in a table is much quicker than sorting them, while the table is this small or no larger than the rows.
_SMALL_TABLE = 2**22
# Past this many entries a row, merely filling the table takes longer than the sort.
_MOST_ENTRIES_A_ROW = 32


@entity
class Groups:
    """A partition of some rows, numbered from 0 without gaps."""

    # Each row's group, in the shape to which the keys broadcast.
    of_row: Indices
    # Each group's first row, counted in that shape flattened.
    first: Indices

    def __len__(self) -> int:
        return len(self.first)

    def sums(self, values: Floats) -> Floats:
        """The sum, in each group, of a value for each row."""
        return totals(self.of_row.ravel(), values, len(self))

    def values(self, key: NDArray[Any]) -> NDArray[Any]:
        """Each group's value of one of the keys, or of anything else that is constant in a group."""
        return np.asarray(np.broadcast_to(key, self.of_row.shape).flat[self.first])

    @cached_property
    def rows(self) -> list[Indices]:
        """Each group's rows, in order. One sort finds them all."""
        of_row = self.of_row.ravel()
        return np.split(np.argsort(of_row, kind="stable"), np.cumsum(np.bincount(of_row)))[:-1]

    def first_repeat(self) -> tuple[int, int] | None:
        """The first row that is not alone in its group so far: that group's first row, then itself."""
        firsts = self.first[self.of_row]
        again = np.flatnonzero(firsts != np.arange(len(firsts)))
        return (int(firsts[again[0]]), int(again[0])) if len(again) else None


def group_by(*keys: NDArray[Any], sort: bool = False) -> Groups:
    """The rows that agree on every key. Groups are numbered as they are first met.

    With `sort` they are numbered in the order of their values instead, with the first key varying slowest.
    Floats are compared exactly. Each key costs a few passes over the rows, and a sort only if its values are sparse.
    """
    size = math.prod(np.broadcast_shapes(*(key.shape for key in keys)))
    most = np.clip(_SMALL_TABLE, size, _MOST_ENTRIES_A_ROW * size)
    number, span = _as_codes(keys[0], most)
    for key in keys[1:]:
        codes, count = _as_codes(key, most)
        if span * count > most:  # most combinations do not occur, and their numbers would soon overflow
            so_far = group_by(number, sort=True)
            number, span = so_far.of_row, len(so_far)
        number, span = number * count + codes, span * count
    if span > most:
        number, span = _ranks(number)
    first_of = np.full(span, size)
    np.minimum.at(first_of, number.ravel(), np.arange(size))
    used = np.flatnonzero(first_of < size)
    if not sort:
        used = used[np.argsort(first_of[used])]
    group_of = np.empty(span, np.intp)
    group_of[used] = np.arange(len(used))
    return Groups(group_of[number], first_of[used])


def _as_codes(key: NDArray[Any], most: int) -> tuple[Indices, int]:
    """Codes from 0 in the order of the key's values, perhaps with gaps; and a bound on them of at most `most`."""
    least, greatest = (float(key.min()), float(key.max())) if key.size else (0, math.inf)
    if greatest - least < most and abs(least) < 2**52:  # which NaN fails, and below which floats count exactly
        whole = key.astype(np.intp, copy=False)
        if whole is key or (whole == key).all():
            return (whole - int(least) if least else whole), int(greatest - least) + 1
    return _ranks(key)


def _ranks(key: NDArray[Any]) -> tuple[Indices, int]:
    """Each value's rank among the distinct values, and how many those are."""
    distinct, ranks = np.unique(key, return_inverse=True)
    return ranks.reshape(key.shape), len(distinct)


def match(known: Sequence[Indices], keys: Sequence[Indices]) -> Indices:
    """For each row of `keys`, the row of `known` that has the same codes, or the number of known rows if none has.

    Both have an array of integer codes for each key. The known rows are distinct, and have no missing code.
    """
    count = len(known[0])
    # One more than is needed, so that the code −1 finds an empty last entry.
    shape = [int(max(ours.max(initial=0), theirs.max(initial=0))) + 2 for ours, theirs in zip(known, keys, strict=True)]
    if math.prod(shape) <= max(_SMALL_TABLE, 2 * count):
        table = np.full(shape, count)
        table[*known] = np.arange(count)
        is_identity = shape == [count + 1] and (table == np.arange(count + 1)).all() and keys[0].min(initial=0) >= 0
        return keys[0] if is_identity else table[*keys]  # a copy of a long key would be kept for every margin
    rows = np.broadcast_arrays(*keys)
    both = group_by(*map(np.append, known, rows))
    return np.minimum(both.of_row[count:], count).reshape(rows[0].shape)


def occurring(codes: Indices, count: int) -> Indices:
    """Which of the codes from 0 to `count` − 1 some row has, in order."""
    if count > max(_SMALL_TABLE, codes.size):
        return np.unique(codes[codes >= 0])
    is_used = np.zeros(count + 1, bool)  # the code −1 marks the last
    is_used[codes] = True
    return np.flatnonzero(is_used[:-1])


def totals(codes: Indices, values: Floats, count: int) -> Floats:
    """The sum of the values for each code from 0 to `count` − 1. Rows with the code `count` are left out."""
    return np.bincount(codes, values, count + 1)[:count].astype(np.float64, copy=False)
