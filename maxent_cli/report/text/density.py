"""A density, drawn in characters, and its quantiles."""

import numpy as np
from rich.text import Text

from maxent_cli.backends.figures import Distribution
from maxent_cli.diagnostics import listed
from maxent_cli.report.columns import bulk, marginal, masses
from maxent_cli.report.text.layout import (
    ACCENT,
    HEADING,
    INDENT,
    QUIET,
    asides,
    bar_chart,
    grid,
    line,
    paragraphs,
    styled,
)
from maxent_cli.report.wording import decimals, distinct_numbers, number, percent
from maxent_cli.results.solution import Solution
from maxent_cli.solver.arrays import Floats

EIGHTHS = " ▁▂▃▄▅▆▇█"
HEIGHT, MARGINAL_HEIGHT = 8, 4
MOST_COLUMNS = 64
MOST_VARIABLES = 3
MOST_VALUES = 12
TAIL = 2e-4


def density_lines(distribution: Distribution, width: int) -> list[Text]:
    alone = len(distribution.variables) == 1
    charts = []
    for name in distribution.continuous[:MOST_VARIABLES]:
        points, density = marginal(distribution, name, masses(distribution))
        if len(points) > 1 and density.max() > 0:
            heading = line(INDENT, styled(f"{'density' if alone else 'marginal density'} of {name}", HEADING))
            height = HEIGHT if alone else MARGINAL_HEIGHT
            charts.append([heading, *_chart(np.asarray(points), density, height, width)])
    hidden = list(distribution.continuous[MOST_VARIABLES:])
    for name, shares in distribution.shares.items():
        if len(shares) > MOST_VALUES:
            hidden.append(name)
        else:
            columns = [(name, list(shares)), ("p", [decimals(share) for share in shares.values()])]
            charts.append(bar_chart(columns, "<>", np.array(list(shares.values())), width))
    return paragraphs(*charts, asides(f"Not drawn: {listed(hidden)}.", width) if hidden else [])


def quantile_lines(solution: Solution, width: int) -> list[Text]:
    by_variable = solution.details.quantiles
    if not by_variable:
        return []
    levels = list(next(iter(by_variable.values())))
    rows = [(name, *distinct_numbers([found[level] for level in levels])) for name, found in by_variable.items()]
    return grid(["quantile", *map(percent, levels)], rows, "<" + ">" * len(levels), width)


def _chart(points: Floats, density: Floats, height: int, width: int) -> list[Text]:
    window = bulk(density, TAIL)
    first, last = points[max(window.start - 1, 0)], points[min(window.stop, len(points) - 1)]
    columns = min(width - 14, MOST_COLUMNS)
    edges = np.linspace(first, last, columns + 1)
    # The mean over each column, so that a narrow peak between two of them is not lost.
    area = np.concatenate([[0], np.cumsum(np.diff(points) * (density[1:] + density[:-1]) / 2)])
    means = np.diff(np.interp(edges, points, area)) / ((last - first) / columns)
    eighths = np.rint(8 * height * means / means.max()).astype(int)
    top = number(means.max(), 3)
    lines = []
    for level in reversed(range(height)):
        scale = f"{top} ┤" if level == height - 1 else f"{'':{len(top)}} │"
        blocks = "".join(EIGHTHS[each] for each in np.clip(eighths - 8 * level, 0, 8))
        lines.append(line(INDENT, styled(scale, QUIET), styled(blocks, ACCENT)))
    left, middle, right = distinct_numbers([first, (first + last) / 2, last], 3)
    half = columns // 2
    rule = f"{'0':>{len(top)}} └┬{'─' * (half - 1)}┬{'─' * (columns - half - 2)}┬"
    ticks = (left + " ").ljust(half - len(middle) // 2) + middle
    ticks += (" " + right).rjust(columns - len(ticks))
    return [*lines, styled(INDENT + rule, QUIET), styled(f"{INDENT}{'':{len(top) + 2}}{ticks}", QUIET)]
