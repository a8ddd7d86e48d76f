"""Where along an axis a function of few states, such as a sign, changes."""

from collections.abc import Callable

import numpy as np

from maxent_cli.solver.arrays import EPSILON, Floats, Indices

# From each point's row and its coordinate to the function's value there.
Function = Callable[[Indices, Floats], Floats]

_MOST_BRACKETS = 2000
_UNDERFLOW = 1e-290
_DISTANCES = 10.0 ** np.concatenate([np.arange(-300, -20, 4), np.arange(-20, 20, 0.125), np.arange(20, 301, 4)])


def wide_scan(low: float, high: float, anchors: list[float]) -> Floats:
    """Points at every scale around 0, the ends and the anchors."""
    around = np.array([0.0, *anchors, *(end for end in (low, high) if np.isfinite(end))])[:, None]
    even = np.linspace(low, high, 129) if np.isfinite(high - low) else ()
    points = np.unique(
        np.concatenate([(around + _DISTANCES).ravel(), (around - _DISTANCES).ravel(), around[:, 0], even])
    )
    return np.asarray(points[(points >= low) & (points <= high)])


def crossings(function: Function, state: Callable[[Floats], Floats], scan: Floats, rows: int) -> tuple[Indices, Floats]:
    """Each change of state that shows between two neighbours on the scan: its row and its place.

    The scan is one for all rows, or one for each.
    """
    owner, points = np.arange(rows), np.broadcast_to(scan, (rows, scan.shape[-1]))
    owners, places = [], []
    while len(owner):
        values = function(owner.repeat(points.shape[1]), points.ravel()).reshape(points.shape)
        jumps = np.abs(np.diff(state(values), axis=1))
        which, at = np.nonzero((jumps > 0) & (jumps < _MOST_BRACKETS))
        nearest = np.argsort(np.abs(points[which, at]), kind="stable")[: _MOST_BRACKETS + 4 * rows]
        which, at = which[nearest], at[nearest]
        owner, left, right = owner[which], points[which, at], points[which, at + 1]
        sizes = np.abs(values[which, at]), np.abs(values[which, at + 1])
        # What merely underflows, such as a power near 0, has not crossed anything there.
        has_underflowed = np.maximum(*sizes) <= _UNDERFLOW
        at_zero = np.minimum(np.abs(left), np.abs(right)) <= np.where(has_underflowed, 1e-8, _UNDERFLOW)
        at_zero &= has_underflowed | (np.minimum(*sizes) == 0) | (right - left <= _UNDERFLOW)
        is_pinned = ~has_underflowed & (right - left <= 2 * EPSILON * np.abs(left))
        owners.append(owner[at_zero | is_pinned])
        places.append(np.where(at_zero, 0.0, left / 2 + right / 2)[at_zero | is_pinned])
        goes_on = ~(at_zero | is_pinned | has_underflowed)
        owner, left, right = owner[goes_on], left[goes_on], right[goes_on]
        sections = int(np.clip(3000 // max(len(owner), 1), 2, 256))
        points = left[:, None] + (right - left)[:, None] * np.linspace(0, 1, sections + 1)
        points[:, -1] = right
    return np.concatenate(owners), _shortest(np.concatenate(places))


def near_misses(function: Function, scan: Floats) -> Floats:
    """Where the function turns back just short of 0. Two crossings may hide there."""
    sizes = np.abs(function(np.zeros(len(scan), np.intp), scan))
    dips = np.flatnonzero(
        (sizes[1:-1] < 0.9 * np.maximum(sizes[:-2], sizes[2:]))
        & (sizes[1:-1] <= np.minimum(sizes[:-2], sizes[2:]))
        & (sizes[1:-1] > 0)
    )[:20]
    left, right = scan[dips], scan[dips + 2]
    for _ in range(9 if len(dips) else 0):
        points = np.linspace(left, right, 129, axis=1)
        best = (
            np.nan_to_num(np.abs(function(np.zeros(points.size, np.intp), points.ravel())), nan=np.inf)
            .reshape(points.shape)
            .argmin(axis=1)
        )
        left, right = (points[np.arange(len(dips)), np.clip(best + step, 0, 128)] for step in (-1, 1))
    return _shortest(left / 2 + right / 2)


def _shortest(places: Floats) -> Floats:
    """Comparisons allow for rounding, so a crossing comes out a few units off the number that was typed."""
    unit = 10.0 ** np.clip(12 - np.floor(np.log10(np.abs(places))), -22, 22)
    typed = np.rint(places * unit) / unit
    return np.where(
        np.abs(typed - places) <= 12 * EPSILON * np.abs(places),
        typed,
        np.where(np.abs(places) < _UNDERFLOW, 0.0, places),
    )


def padded(owner: Indices, places: Floats, rows: int) -> Floats:
    """A row of places for each owner, with near copies merged."""
    order = np.lexsort((places, owner))
    owner, places = owner[order], places[order]
    fresh = np.ones(len(owner), bool)
    fresh[1:] = (owner[1:] != owner[:-1]) | (np.diff(places) > 24 * EPSILON * np.abs(places[1:]))
    owner, places = owner[fresh], places[fresh]
    column = np.arange(len(owner)) - np.searchsorted(owner, owner)
    table = np.full((rows, column.max(initial=-1) + 1), np.nan)
    table[owner, column] = places
    return table
