"""The rows that stand for a continuum in the output: a grid of densities, or an endless range that is cut short."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.quadrature.density import NEGLIGIBLE_MASS
from maxent_cli.backends.quadrature.domain.continuum import Continuum, values_at
from maxent_cli.backends.quadrature.integration.nodes import Axis
from maxent_cli.model.evaluation.points import Points, PointScope
from maxent_cli.model.support.kinds import Endless
from maxent_cli.solver.arrays import Floats

# An endless range is listed until a negligible mass is left, or for this many rows.
MOST_ROWS = 10**6
# A density is drawn without this much in each tail, unless the domain ends within this many times what is drawn.
_TAIL_NOT_DRAWN = 5e-4
_NEAR_AN_END = 1.5
# Along each continuous axis, by their number: enough for a smooth plot, and few enough to print.
_GRID_POINTS = {0: 1, 1: 201, 2: 61, 3: 21}
_MOST_GRID_POINTS = 20_000
_MOST_COUNTS_DRAWN = 200


class Extent(NamedTuple):
    """The first and the last coordinate that is shown on each axis."""

    ends: list[tuple[float, float]]
    is_cut_short: bool = False


def extent_of(continuum: Continuum, coordinates: Floats, p: Floats) -> Extent:
    """The extent of the mass of a rule, whose coordinates are axes × nodes."""
    is_discrete, count = all(axis.is_whole for axis in continuum.axes), len(coordinates)
    tail = NEGLIGIBLE_MASS / 2 / count if is_discrete else _TAIL_NOT_DRAWN
    most = (MOST_ROWS / continuum.grid.size) ** (1 / count) if is_discrete else _MOST_COUNTS_DRAWN
    ends, is_cut_short = [], False
    for axis, values in zip(continuum.axes, coordinates, strict=True):
        order = np.argsort(values)
        below, above = np.cumsum(p[order]), np.cumsum(p[order[::-1]])
        places = [np.searchsorted(below, tail) - 1, np.searchsorted(below, 0.5), len(p) - np.searchsorted(above, tail)]
        first, median, last = values[order.take(places, mode="clip")].tolist()
        low, high = axis.low + axis.is_whole / 2, axis.high - axis.is_whole / 2
        near = most if axis.is_whole else _NEAR_AN_END * (last - first)
        first, last = (low if last - low < near else first), (high if high - first < near else last)
        if axis.is_whole and last - first >= most:
            first = min(max(first, median - most // 2), last - math.floor(most) + 1)
            last, is_cut_short = first + max(math.floor(most), 1) - 1, is_discrete
        ends.append((first, last))
    return Extent(ends, is_cut_short)


def listing(
    support: Endless, continuum: Continuum, extent: Extent, log_density: Callable[[PointScope], Floats]
) -> tuple[PointScope, Floats]:
    """The points, in support order, and the density or the mass at each."""
    real = sum(not axis.is_whole for axis in continuum.axes)
    count = _GRID_POINTS.get(real) or max(1, int(_MOST_GRID_POINTS ** (1 / real)) - 1 | 1)
    columns = dict(support.finite)
    for name, axis, (first, last) in zip(continuum.intervals, continuum.axes, extent.ends, strict=True):
        coordinates = np.arange(first, last + 1) if axis.is_whole else _round_grid(axis, first, last, count)
        columns[name] = continuum.value_of(name, coordinates)
    points = Points.grid({name: columns[name] for name in support.variables})
    scope = PointScope(points.take(np.arange(points.size)))
    values = np.exp(log_density(scope))
    shown = np.isfinite(values) & (values_at(continuum.where, scope) == 1 if continuum.where else True)
    if not (real or support.variables[1:] or extent.is_cut_short) and math.isinf(continuum.axes[0].high):
        shown &= np.cumsum(np.where(shown, values, 0)[::-1])[::-1] >= NEGLIGIBLE_MASS / 2
    return PointScope(points.take(np.flatnonzero(shown))), values[shown]


def _round_grid(axis: Axis, first: float, last: float, count: int) -> Floats:
    """Evenly spaced points, which are short decimals wherever the ends are free to move."""
    if count == 1:
        return np.array([first / 2 + last / 2])
    step, values = (last - first) / (count - 1), np.linspace(first, last, count).tolist()
    if step > 0 and (first, last) != (axis.low, axis.high):
        digits = 1 - math.floor(math.log10(step))
        step = round(step, digits)
        start = first if first == axis.low else last - step * (count - 1) if last == axis.high else round(first, digits)
        values = [round(start + step * at, digits + 9) for at in range(count)]
    return np.unique(np.clip([float(f"{value:.15g}") for value in values], axis.low, axis.high))
