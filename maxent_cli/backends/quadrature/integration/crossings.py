"""Where along an axis a function of few states, such as a sign, changes."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.solver.arrays import EPSILON, Floats, Indices, Mask
from maxent_cli.solver.roots import increasing_root

State = Callable[[Floats], Floats]

# Eight to a decade where numbers usually are, and sparsely to the ends of float64.
_DISTANCES = 10.0 ** np.concatenate([np.arange(-300, -20, 4), np.arange(-20, 20, 0.125), np.arange(20, 301, 4)])
# The largest power of ten that float64 holds exactly.
_EXACT_POWER = 22


class Profile(Protocol):
    """A function along one axis. Each row of `points` is in order, and belongs to the outer node numbered `owner`."""

    @property
    def degree(self) -> float: ...

    def values(self, owner: Indices, points: Floats) -> Floats: ...

    def enclosure(self, owner: Indices, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The values, then the least and the greatest between each point and the next."""


def wide_scan(low: float, high: float) -> Floats:
    """Points at every scale around 0 and the ends."""
    around = np.array([0.0, *(end for end in (low, high) if np.isfinite(end))])[:, None]
    even = np.linspace(low, high, settings.EVEN_SCAN_CELLS + 1) if np.isfinite(high - low) else ()
    points = np.unique(
        np.concatenate([(around + _DISTANCES).ravel(), (around - _DISTANCES).ravel(), around[:, 0], even])
    )
    return np.asarray(points[(points >= low) & (points <= high)])


def crossings(
    profile: Profile, state: State, scan: Floats, rows: int, *, needs_all: bool = True
) -> tuple[Indices, Floats]:
    """The row and the place of each change of state, by cutting up the cells of the scan that may hold one.

    Unless it `needs_all`, it does not look for further roots in a cell whose ends differ in sign.
    """
    owner, points = np.arange(rows), np.broadcast_to(scan, (rows, len(scan)))
    owners, places = [], []
    is_line = state is np.sign and profile.degree <= 1
    may_hide = state is np.sign and not is_line
    while len(owner):
        if may_hide:
            values, low, high = profile.enclosure(owner, points)
            hides_roots = _may_hide_roots(values, low, high)
        else:
            values, hides_roots = profile.values(owner, points), np.zeros(1, bool)
        states = state(values)
        jumps = np.abs(states[:, 1:] - states[:, :-1])
        which, at = np.nonzero(hides_roots | ((jumps > 0) & (jumps < settings.MOST_BRACKETS)))
        nearest = np.argsort(np.abs(points[which, at]), kind="stable")[: settings.MOST_BRACKETS + 4 * rows]
        which, at = which[nearest], at[nearest]
        owner, left, right = owner[which], points[which, at], points[which, at + 1]
        sizes = np.abs(values[which, at]), np.abs(values[which, at + 1])
        has_underflowed = np.maximum(*sizes) <= settings.UNDERFLOW
        near_zero = np.where(has_underflowed, settings.UNDERFLOW_NEAR_ZERO, settings.UNDERFLOW)
        at_zero = np.minimum(np.abs(left), np.abs(right)) <= near_zero
        at_zero &= has_underflowed | (np.minimum(*sizes) == 0) | (right - left <= settings.UNDERFLOW)
        is_pinned = ~has_underflowed & (right - left <= 2 * EPSILON * np.abs(left))
        place = left / 2 + right / 2
        if state is np.sign and profile.degree <= 2:
            has_one_root = (jumps[which, at] > 0) & (
                is_line | (np.minimum(*sizes) > settings.CLEAR_OF_A_ROOT * np.maximum(*sizes))
            )
            has_one_root &= ~(at_zero | has_underflowed) & np.isfinite(sizes[0] + sizes[1])
            if len(own := np.flatnonzero(has_one_root)):
                ends = (left, right, values[which, at], values[which, at + 1])
                place[own], is_pinned[own] = _only_root(profile, owner[own], *(part[own] for part in ends)), True
        is_found = at_zero | is_pinned
        owners.append(owner[is_found])
        places.append(np.where(at_zero, 0.0, place)[is_found])
        goes_on = ~(is_found | has_underflowed)
        may_hide = may_hide and (needs_all or bool(hides_roots[which, at][goes_on].any()))
        owner = owner[goes_on]
        cells = min(max(settings.CELLS_A_ROUND // max(len(owner), 1), 2), settings.MOST_CELLS_A_BRACKET)
        points = divided(left[goes_on], right[goes_on], cells)
    return np.concatenate(owners), _shortest(np.concatenate(places))


def _only_root(profile: Profile, owner: Indices, left: Floats, right: Floats, first: Floats, last: Floats) -> Floats:
    """Of a line or a parabola, which goes from `first` to `last` across each cell."""
    rise, width = last - first, right - left
    if profile.degree <= 1:
        return np.asarray(left * (last / rise) - right * (first / rise))

    # In units of the rise and the width, the parabola is start + (1 − bend) t + bend t².
    start = first / rise
    bend = 2 - 4 * (profile.values(owner, (left + width / 2)[:, None])[:, 0] / rise - start)

    latest = np.full(len(owner), np.nan)

    def miss(points: Floats, sought: Mask) -> tuple[Floats, Floats]:
        values = np.zeros(len(points))
        values[sought] = profile.values(owner[sought], points[sought, None])[:, 0]
        # A value that a step leaves as it was is all rounding.
        values[values == latest], latest[:] = 0, values.copy()
        return values / rise, (1 - bend + 2 * bend * (points - left) / width) / width

    # The formula loses digits where the cell is much wider than the gap between the roots, so it is only a guess.
    share = np.nan_to_num(-2 * start / (1 - bend + np.sqrt((1 - bend) ** 2 - 4 * bend * start)))
    return increasing_root(miss, left + width * np.clip(share, 0, 1), left, right, unit=0.0)


def divided(left: Floats, right: Floats, cells: int) -> Floats:
    points = left[:, None] + (right - left)[:, None] * (np.arange(cells + 1) / cells)
    points[:, -1] = right
    return points


def _may_hide_roots(values: Floats, low: Floats, high: Floats) -> Mask:
    """Cells whose ends have one sign, and whose enclosure reaches 0.

    A loose enclosure does so in a long run of cells. Of those, only the ones where the values dip are worth a look.
    """
    reaches = (low <= 0) & (high >= 0) & (np.sign(values[:, :-1]) * np.sign(values[:, 1:]) > 0)
    if not reaches.any():
        return np.asarray(reaches)
    around, sizes = np.pad(reaches, ((0, 0), (1, 1))), np.pad(np.abs(values), ((0, 0), (1, 1)), constant_values=np.inf)
    dips = sizes[:, 1:-1] < (1 - settings.LEAST_VARIATION) * np.minimum(sizes[:, :-2], sizes[:, 2:])
    return np.asarray(reaches & (~(around[:, :-2] | around[:, 2:]) | dips[:, :-1] | dips[:, 1:]))


def _shortest(places: Floats) -> Floats:
    """The short decimal that was probably typed, for a place within rounding of one."""
    unit = 10.0 ** np.clip(settings.TYPED_DECIMALS - np.floor(np.log10(np.abs(places))), -_EXACT_POWER, _EXACT_POWER)
    typed = np.rint(places * unit) / unit
    return np.where(
        np.abs(typed - places) <= settings.CROSSING_ULPS * EPSILON * np.abs(places),
        typed,
        np.where(np.abs(places) < settings.UNDERFLOW, 0.0, places),
    )


def padded(owner: Indices, places: Floats, rows: int) -> Floats:
    """A row of places for each owner, with near copies merged."""
    order = np.lexsort((places, owner))
    owner, places = owner[order], places[order]
    fresh = np.ones(len(owner), bool)
    fresh[1:] = (owner[1:] != owner[:-1]) | (
        np.diff(places) > 2 * settings.CROSSING_ULPS * EPSILON * np.abs(places[1:])
    )
    owner, places = owner[fresh], places[fresh]
    column = np.arange(len(owner)) - np.searchsorted(owner, owner)
    table = np.full((rows, column.max(initial=-1) + 1), np.nan)
    table[owner, column] = places
    return table
