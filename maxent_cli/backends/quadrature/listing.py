"""The rows that stand for an endless support in the output: a grid of densities, or an endless range cut short."""

import math
from collections.abc import Callable

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.language.evaluate import condition
from maxent_cli.language.labels import Column
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import Points
from maxent_cli.model.support.kinds import Endless
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats


@frozen
class Extent:
    """From the first to the last coordinate shown on each axis."""

    firsts: list[float]
    lasts: list[float]
    is_cut_short: bool = False


def extent_of(continuum: Continuum, coordinates: Floats, p: Floats) -> Extent:
    is_discrete = all(axis.is_whole for axis in continuum.axes)
    tail = settings.TAIL_LEFT_OUT / 2 / len(coordinates) if is_discrete else settings.TAIL_NOT_DRAWN
    most = (
        (settings.MOST_ROWS / continuum.grid.size) ** (1 / len(coordinates))
        if is_discrete
        else settings.MOST_COUNTS_DRAWN
    )
    firsts, lasts, is_cut_short = [], [], False
    for axis, values in zip(continuum.axes, coordinates, strict=True):
        order = np.argsort(values)
        values, masses = values[order], p[order]
        below, above = np.searchsorted(np.cumsum(masses), tail), np.searchsorted(np.cumsum(masses[::-1]), tail)
        first, last = values[max(below - 1, 0)], values[min(len(values) - above, len(values) - 1)]
        low, high = (axis.low + 0.5, axis.high - 0.5) if axis.is_whole else (axis.low, axis.high)
        near = most if axis.is_whole else settings.NEAR_AN_END * (last - first)
        first, last = (low if last - low < near else first), (high if high - first < near else last)
        if axis.is_whole and last - first >= most:
            mode = values[np.searchsorted(np.cumsum(masses), 0.5)]
            first = min(max(first, mode - most // 2), last - math.floor(most) + 1)
            last, is_cut_short = first + max(math.floor(most), 1) - 1, is_discrete
        firsts.append(float(first))
        lasts.append(float(last))
    return Extent(firsts, lasts, is_cut_short)


def listing(
    support: Endless, continuum: Continuum, extent: Extent, log_density: Callable[[PointScope], Floats]
) -> tuple[Points, Floats]:
    """The points, in support order, and the density or mass at each."""
    real = sum(not axis.is_whole for axis in continuum.axes)
    count = (
        settings.GRID_POINTS.get(real) or max(1, int(settings.MOST_GRID_POINTS ** (1 / real)) - 1 | 1) if real else 0
    )
    columns: dict[str, Column] = dict(support.finite)
    for name, axis, first, last in zip(continuum.intervals, continuum.axes, extent.firsts, extent.lasts, strict=True):
        columns[name] = (
            continuum.value_of(name, np.arange(first, last + 1))
            if axis.is_whole
            else _round_grid(first, last, count, axis.low, axis.high)
        )
    points = Points.grid({name: columns[name] for name in support.variables})
    scope = PointScope(continuum.names, points.take(np.arange(points.size)))
    values = np.exp(log_density(scope))
    shown = np.isfinite(values) & (condition(continuum.where, scope) == 1 if continuum.where else True)
    if not real and len(support.variables) == 1 and math.isinf(continuum.axes[0].high) and not extent.is_cut_short:
        left = np.cumsum(np.where(shown, values, 0)[::-1])[::-1]
        shown &= left >= settings.TAIL_LEFT_OUT / 2
    return scope.points.take(np.flatnonzero(shown)), values[shown]


def _round_grid(first: float, last: float, count: int, low: float, high: float) -> Floats:
    """With short decimals for points, wherever the ends are free to move."""
    if count == 1:
        return np.array([first / 2 + last / 2])
    step = (last - first) / (count - 1)
    if not step > 0 or (first == low and last == high):
        return np.array([float(f"{value:.15g}") for value in np.linspace(first, last, count).tolist()]).clip(low, high)
    digits = 1 - math.floor(math.log10(step))
    step = round(step, digits)
    start = first if first == low else last - step * (count - 1) if last == high else round(first, digits)
    values = start + step * np.arange(count)
    values = np.array([float(f"{round(value, digits + 9):.15g}") for value in values.tolist()])
    return np.asarray(np.unique(values[(values >= low) & (values <= high)]))
