"""Bars against the prior, density curves and heat maps."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.columns import axis, bulk, largest, marginal, masses, outcome_texts
from maxent_cli.report.plot.canvas import ANSWER, COLOUR_MAP, PRIOR, label, legend_outside, name_ticks, panels
from maxent_cli.report.wording import number, value_text
from maxent_cli.solver.arrays import Floats

MOST_BARS = 60
MOST_NAMED_BARS = 30
MOST_POINTS = 4000
MOST_PANELS = 12
MOST_CELLS = 1 << 22
MOST_WRITTEN_CELLS = 8
TAIL = 1e-5


def draw_marginals(figure: Figure, distribution: Distribution) -> None:
    names = distribution.variables[:MOST_PANELS]
    for axes, name in zip(panels(figure, len(names)), names, strict=True):
        draw_marginal(axes, distribution, name)
        if distribution.prior is not None and name == names[0]:
            legend_outside(figure, axes)
    if len(names) < len(distribution.variables):
        figure.supxlabel(f"The first {len(names)} of {len(distribution.variables)} variables", fontsize="medium")


def draw_marginal(axes: Axes, distribution: Distribution, name: str) -> None:
    points, heights = marginal(distribution, name, masses(distribution))
    prior = None if distribution.prior is None else marginal(distribution, name, distribution.prior)[1]
    continuous = name in distribution.continuous
    if isinstance(points, list):
        _named_bars(axes, points, heights, prior)
    else:
        _along_numbers(axes, points, heights, prior, continuous=continuous)
    quantity = "density" if continuous else "p"
    axes.set(xlabel=label(name), ylabel=quantity if len(distribution.variables) == 1 else f"marginal {quantity}")


def draw_rows(figure: Figure, distribution: Distribution) -> None:
    """A bar for each outcome. A table's rows are named by its first column."""
    (axes,) = panels(figure, 1)
    variables = distribution.variables if distribution.table is None else distribution.variables[:1]
    names = [", ".join(texts) for texts in outcome_texts(distribution, variables, np.arange(distribution.size))]
    _named_bars(axes, names, masses(distribution), distribution.prior)
    axes.set(xlabel=label(", ".join(variables)), ylabel="p")
    if distribution.prior is not None:
        legend_outside(figure, axes)


def draw_heat_map(figure: Figure, distribution: Distribution) -> None:
    (across, columns), (up, rows) = (axis(distribution, name) for name in distribution.variables)
    # A few curves or rows of bars read better than a map with a side of one, or with too many cells to see.
    if min(len(across), len(up)) == 1 or len(across) * len(up) > MOST_CELLS:
        draw_marginals(figure, distribution)
        return
    cells = np.full((len(up), len(across)), np.nan)
    cells[rows, columns] = masses(distribution)
    (axes,) = panels(figure, 1)
    places = _places(axes.xaxis, across), _places(axes.yaxis, up)
    mesh = axes.pcolormesh(*places, np.ma.masked_invalid(cells), cmap=COLOUR_MAP, vmin=0, rasterized=True)
    figure.colorbar(mesh, label="density" if distribution.continuous else "p")
    axes.set(xlabel=label(distribution.variables[0]), ylabel=label(distribution.variables[1]))
    if max(cells.shape) <= MOST_WRITTEN_CELLS:
        write_cells(axes, cells, float(np.nanmax(cells)))


def write_cells(axes: Axes, cells: Floats, darkest: float) -> None:
    for (row, column), value in np.ndenumerate(cells):
        if math.isfinite(value):
            colour = "white" if value > 0.6 * darkest else "black"
            axes.text(column, row, number(value, 2), ha="center", va="center", color=colour, fontsize="small")


def _places(side: Axis, points: Floats | list[str]) -> Floats:
    if not isinstance(points, list) and len(points) > MOST_WRITTEN_CELLS:
        return points
    name_ticks(side, points if isinstance(points, list) else [value_text(point) for point in points.tolist()])
    return np.arange(len(points), dtype=np.float64)


def _named_bars(axes: Axes, names: Sequence[str], heights: Floats, prior: Floats | None) -> None:
    shown = np.arange(len(names))
    if len(names) > MOST_NAMED_BARS:
        shown = largest(heights, MOST_NAMED_BARS)
        axes.set_title(f"The {MOST_NAMED_BARS} likeliest of {len(names):,}")
    _bars(axes, np.arange(len(shown), dtype=np.float64), heights[shown], None if prior is None else prior[shown])
    name_ticks(axes.xaxis, [names[index] for index in shown.tolist()])


def _along_numbers(axes: Axes, points: Floats, heights: Floats, prior: Floats | None, *, continuous: bool) -> None:
    if len(points) > MOST_BARS:
        window = bulk(heights, TAIL)
        shown = slice(max(window.start - 1, 0), window.stop + 1)
        points, heights, prior = points[shown], heights[shown], None if prior is None else prior[shown]
    if continuous or len(points) > MOST_BARS:
        _curve(axes, points, heights, prior)
    elif len(points) > 2 and np.ptp(points) > 4 * MOST_BARS * np.diff(points).min():  # bars to scale would be hairs
        _named_bars(axes, [value_text(point) for point in points.tolist()], heights, prior)
    else:
        _bars(axes, points, heights, prior)
        if len(points) <= 12:
            axes.set_xticks(points)
        elif (points % 1 == 0).all():
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _bars(axes: Axes, places: Floats, heights: Floats, prior: Floats | None) -> None:
    width = 0.8 * (np.diff(places).min() if len(places) > 1 else 1.0)
    axes.bar(places, heights, width, color=ANSWER, label="answer")
    if prior is not None:
        axes.hlines(prior, places - width / 2, places + width / 2, color=PRIOR, linewidth=2.5, label="prior")


def _curve(axes: Axes, points: Floats, heights: Floats, prior: Floats | None) -> None:
    # Each drawn point is the highest of its run, so that thinning loses no peak.
    starts = np.arange(0, len(points), math.ceil(len(points) / MOST_POINTS))
    places, tops = points[starts], np.maximum.reduceat(heights, starts)
    axes.plot(places, tops, color=ANSWER, label="answer")
    axes.fill_between(places, tops, color=ANSWER, alpha=0.15, linewidth=0)
    if prior is not None:
        axes.plot(places, np.maximum.reduceat(prior, starts), color=PRIOR, linestyle="--", label="prior")
    axes.set_ylim(bottom=0)
