"""Pictures of p itself: bars against the prior, curves of a density, and heat maps."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from maxent_cli.backends.figures import Distribution
from maxent_cli.language.labels import Labels
from maxent_cli.report.highlights import (
    bulk,
    commonest_contexts,
    distinct_values,
    largest,
    marginal,
    outcome_texts,
    outcome_variables,
)
from maxent_cli.report.plot.canvas import ANSWER, COLOUR_MAP, MOST_TICKS, PRIOR, label, name_ticks, panels, write_cells
from maxent_cli.solver.arrays import Floats

# Past this many bars they become a curve, of at most so many points.
MOST_BARS, MOST_POINTS = 60, 4000
MOST_PANELS = 12
# A heat map's cells in all; and along a side, if each is to have its name and its value written.
MOST_CELLS, MOST_WRITTEN = 1 << 22, 8
MOST_CONTEXTS, MOST_OUTCOMES = 16, 10
# The share of the probability that a curve may leave out at either end.
TAIL = 1e-5


def draw_distribution(figure: Figure, distribution: Distribution) -> None:
    """Draws a bar for each row of a table, a heat map of two variables, or each variable's marginal."""
    names = distribution.variables
    # With so few outcomes, marginals would needlessly hide how the variables go together.
    if distribution.table is not None or (len(names) > 2 and distribution.size <= MOST_TICKS):
        names = names if distribution.table is None else names[:1]  # a table's rows go by its first column
        texts = np.array(outcome_texts(distribution, names, np.arange(distribution.size)))
        axes = figure.add_subplot(xlabel=label(", ".join(names)), ylabel="p")
        _named_bars(axes, texts, _heights(distribution))
    elif len(names) != 2 or not _drew_heat_map(figure, distribution):
        for axes, name in zip(panels(figure, len(names[:MOST_PANELS])), names, strict=False):
            draw_marginal(axes, distribution, name)
        if len(names) > MOST_PANELS:
            figure.supxlabel(f"The first {MOST_PANELS} of {len(names)} variables", fontsize="medium")


def _heights(distribution: Distribution) -> Floats:
    """A row of the answer's masses or densities, and a second of the prior's if there is one."""
    return np.array([values for values in (distribution.masses, distribution.prior) if values is not None])


def draw_marginal(axes: Axes, distribution: Distribution, name: str) -> None:
    """One variable: as bars along its values, as a curve if it has many, or as named bars if they are no numbers."""
    marginals = [marginal(distribution, name, masses) for masses in _heights(distribution)]
    points, heights = marginals[0][0], np.array([sums for _, sums in marginals])
    is_continuous = name in distribution.continuous
    quantity = "density" if is_continuous else "p"
    axes.set(xlabel=label(name), ylabel=quantity if len(distribution.variables) == 1 else f"marginal {quantity}")
    if points.dtype == object:
        _named_bars(axes, points, heights)
        return
    if len(points) > MOST_BARS:
        start, stop = bulk(heights[0], TAIL)
        shown = slice(max(start - 1, 0), stop + 1)
        points, heights = points[shown], heights[:, shown]
    if is_continuous or len(points) > MOST_BARS:
        _curve(axes, points, heights)
    elif len(points) > 2 and np.ptp(points) > 4 * MOST_BARS * np.diff(points).min():  # bars to scale would be hairs
        _named_bars(axes, points, heights)
    else:
        _bars(axes, points, heights)
        axes.locator_params("x", integer=(points % 1 == 0).all())
        if len(points) <= 12:
            axes.set_xticks(points)


def _named_bars(axes: Axes, names: Floats, heights: Floats) -> None:
    shown = np.arange(len(names))
    if len(names) > MOST_TICKS:
        shown = largest(heights[0], MOST_TICKS)
        axes.set_title(f"The {MOST_TICKS} likeliest of {len(names):,}")
    _bars(axes, np.arange(float(len(shown))), heights[:, shown])
    name_ticks(axes.xaxis, names[shown])


def _bars(axes: Axes, places: Floats, heights: Floats) -> None:
    width = 0.8 * (np.diff(places).min() if len(places) > 1 else 1.0)
    axes.bar(places, heights[0], width, color=ANSWER, label="answer")
    for prior in heights[1:]:
        axes.hlines(prior, places - width / 2, places + width / 2, color=PRIOR, linewidth=2.5, label="prior")


def _curve(axes: Axes, points: Floats, heights: Floats) -> None:
    # Each drawn point is the highest of its run, so that thinning loses no peak.
    starts = np.arange(0, len(points), math.ceil(len(points) / MOST_POINTS))
    places, tops = points[starts], np.maximum.reduceat(heights, starts, axis=1)
    axes.plot(places, tops[0], color=ANSWER, label="answer")
    axes.fill_between(places, tops[0], color=ANSWER, alpha=0.15, linewidth=0)
    for prior in tops[1:]:
        axes.plot(places, prior, color=PRIOR, linestyle="--", label="prior")
    axes.set_ylim(bottom=0)


def _drew_heat_map(figure: Figure, distribution: Distribution) -> bool:
    """Two variables' joint distribution, unless the map would have a side of one, or too many cells to see."""
    first, second = distribution.variables
    (across, columns), (up, rows) = (
        distinct_values(distribution.column(name, slice(None))) for name in (first, second)
    )
    if min(len(across), len(up)) == 1 or len(across) * len(up) > MOST_CELLS:
        return False
    cells = np.full((len(up), len(across)), np.nan)
    cells[rows, columns] = distribution.masses
    axes = figure.add_subplot(xlabel=label(first), ylabel=label(second))
    places = _places(axes.xaxis, across), _places(axes.yaxis, up)
    mesh = axes.pcolormesh(*places, cells, cmap=COLOUR_MAP, vmin=0, rasterized=True)
    figure.colorbar(mesh, label="density" if distribution.continuous else "p")
    if max(cells.shape) <= MOST_WRITTEN:
        write_cells(axes, cells, np.nanmax(cells))
    return True


def _places(side: Axis, points: Floats) -> Floats:
    """Where a heat map's cells go along one side: many numbers to scale, and any other values evenly, by name."""
    if points.dtype != object and len(points) > MOST_WRITTEN:
        return points
    name_ticks(side, points)
    return np.arange(float(len(points)))


def draw_contexts(figure: Figure, distribution: Distribution) -> None:
    """p(y | x) in the commonest contexts, as a heat map. Those of one numeric column are in its order."""
    p, names, given = distribution.masses, outcome_variables(distribution), distribution.given
    contexts, known = commonest_contexts(distribution, MOST_CONTEXTS)
    if len(given) == 1 and not isinstance(distribution.column(given[0], slice(1)), Labels):
        contexts.sort(key=lambda context: np.asarray(distribution.column(given[0], context[1][:1])).item())
    by_context = [dict(zip(outcome_texts(distribution, names, rows), p[rows], strict=True)) for _, rows in contexts]
    outcomes = np.array([*dict.fromkeys(outcome for found in by_context for outcome in found)])
    cells = np.array([[found.get(outcome, np.nan) for outcome in outcomes] for found in by_context])
    shown = np.sort(largest(np.nansum(cells, axis=0), MOST_OUTCOMES))
    cuts = [f"the {len(contexts)} commonest of {known:,} contexts"] if len(contexts) < known else []
    cuts += [f"the {len(shown)} likeliest of {len(outcomes):,} outcomes"] if len(shown) < len(outcomes) else []
    axes = figure.add_subplot(xlabel=label(", ".join(names)), ylabel=label(", ".join(given)))
    axes.set_title("; ".join(cuts).capitalize())
    image = axes.imshow(cells[:, shown], cmap=COLOUR_MAP, vmin=0, vmax=1, aspect="auto")
    figure.colorbar(image, label="p, given the context")
    write_cells(axes, cells[:, shown], 1.0)
    name_ticks(axes.yaxis, outcome_texts(distribution, given, np.array([rows[0] for _, rows in contexts])))
    name_ticks(axes.xaxis, outcomes[shown])
