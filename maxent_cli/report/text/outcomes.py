"""The distribution itself: bars for outcomes and for contexts, and a density drawn in characters."""

import itertools
import math

import numpy as np

from maxent_cli.backends.figures import Distribution
from maxent_cli.diagnostics import counted, listed
from maxent_cli.language.labels import Labels
from maxent_cli.report.highlights import (
    bulk,
    commonest_contexts,
    largest,
    marginal,
    outcome_texts,
    outcome_variables,
    reweights_a_sample,
)
from maxent_cli.report.text.page import ACCENT, HEADING, INDENT, QUIET, Page, Titled, styled, table_width
from maxent_cli.report.wording import decimals, distinct_numbers, number, percent, value_text
from maxent_cli.results.solution import Solution
from maxent_cli.solver.arrays import Floats, Indices

# Up to the first number of each pair, all are shown; past it, the second.
MOST_OUTCOMES, SOME_OUTCOMES = 24, 12
MOST_IN_A_CONTEXT, SOME_IN_A_CONTEXT = 6, 3
MOST_CONTEXT_LINES = 18
EXTREME_ROWS = 4
# The share of the probability that a chart may leave out at either end: of outcomes in order, and of a density.
TAIL, DENSITY_TAIL = 1e-4, 2e-4
# What a table's own columns must leave for the numbers and the bars.
RESERVED_WIDTH = 38
# A density's chart, in characters; that of one variable among several is half as high.
CHART_HEIGHT, CHART_WIDTH = 8, 64
MOST_CHARTS = 3
SEE_ALL = "-o FILE writes them all."


def write_distribution(page: Page, solution: Solution, distribution: Distribution) -> None:
    """As much of the distribution as fits a screen, chosen to suit its kind."""
    p, size, is_sample = distribution.masses, distribution.size, reweights_a_sample(solution)
    if distribution.given:
        _write_contexts(page, distribution)
    elif distribution.continuous:
        _write_densities(page, solution, distribution)
    elif size <= (SOME_OUTCOMES if is_sample else MOST_OUTCOMES):
        _write_rows(page, solution, distribution, np.arange(size), "")
    elif is_sample:
        heaviest, lightest = largest(p, EXTREME_ROWS), largest(-p, EXTREME_ROWS)[::-1]
        remark = f"The heaviest and the lightest of {np.count_nonzero(~np.isnan(p)):,} rows; {SEE_ALL}"
        _write_rows(page, solution, distribution, np.append(heaviest, lightest[~np.isin(lightest, heaviest)]), remark)
    elif (values := _rising_values(distribution)) is not None:
        _write_along(page, solution, distribution, values)
    else:
        rows = largest(p, SOME_OUTCOMES)
        share = percent(np.nansum(p[rows]))
        remark = f"The {SOME_OUTCOMES} likeliest of {size:,} outcomes, with {share} of the probability; {SEE_ALL}"
        _write_rows(page, solution, distribution, rows, remark)


def _rising_values(distribution: Distribution) -> Floats | None:
    """The values of a lone numeric variable, if they rise: then the shape says more than the likeliest few."""
    if distribution.table is not None or len(distribution.variables) != 1:
        return None
    column = distribution.column(distribution.variables[0], slice(None))
    return None if isinstance(column, Labels) or not (np.diff(column) > 0).all() else np.asarray(column, np.float64)


def _write_along(page: Page, solution: Solution, distribution: Distribution, values: Floats) -> None:
    """The bulk of the probability, in groups of 1, 2, 5, 10, 20… outcomes: the least that fit a screenful."""
    p = distribution.masses
    first, stop = bulk(p, TAIL)
    sizes = (lead * 10**power for power in itertools.count() for lead in (1, 2, 5))
    step = next(size for size in sizes if stop - first <= MOST_OUTCOMES * size)
    first, stop = first // step * step, min(math.ceil(stop / step) * step, len(p))
    remark = SEE_ALL
    if others := len(p) - (stop - first):
        remark = f"The other {counted(others, 'outcome')} hold {number(p[:first].sum() + p[stop:].sum(), 2)}; {SEE_ALL}"
    starts = np.arange(first, stop, step)
    if step == 1:
        _write_rows(page, solution, distribution, starts, remark)
        return
    ends, sums = np.minimum(starts + step, stop), np.add.reduceat(p[:stop], starts)
    spans = [
        "..".join(map(value_text, dict.fromkeys(span))) for span in zip(values[starts], values[ends - 1], strict=True)
    ]
    # The bars go by the mean, so that a shorter last group does not look like a dip.
    page.bar_chart([(distribution.variables[0], spans), ("p", [*map(decimals, sums)])], ">", sums / (ends - starts))
    page.aside(f"In groups of {step:,}. {remark}")


def _write_rows(page: Page, solution: Solution, distribution: Distribution, rows: Indices, remark: str) -> None:
    columns: list[Titled] = []
    align = ""
    for name in distribution.variables:
        column = name, outcome_texts(distribution, [name], rows)
        # Variables are all shown: without one, two outcomes would look alike.
        if distribution.table is not None and columns and table_width([*columns, column]) > page.width - RESERVED_WIDTH:
            break
        columns.append(column)
        align += "<" if isinstance(distribution.column(name, rows[:1]), Labels) else ">"
    if hidden := distribution.variables[len(columns) :]:
        remark = f"{remark} Not shown: {listed(hidden, 4)}.".lstrip()
    if distribution.table is not None and remark:
        columns, align = [("row", [str(row + 1) for row in rows]), *columns], ">" + align
    is_gas, is_sample = solution.entropy and solution.entropy.kind != "shannon", reweights_a_sample(solution)
    for title, values, write, digits in (
        ("prior", None if is_gas or is_sample else distribution.prior, decimals, 4),
        ("ratio", distribution.ratio if is_sample else None, decimals, 3),
        ("occupation" if is_gas else "weight", distribution.weight, number, 5),
        ("count", distribution.count, number, 15),
        ("p", distribution.masses, decimals, 4),
    ):
        if values is not None:
            columns.append((title, [write(value, digits) for value in values[rows]]))
    page.bar_chart(columns, align, distribution.masses[rows])
    if remark:
        page.aside(remark)


def _write_contexts(page: Page, distribution: Distribution) -> None:
    """p(y | x) in the commonest contexts."""
    p, names = distribution.masses, outcome_variables(distribution)
    contexts, known = commonest_contexts(distribution, MOST_CONTEXT_LINES // 2)
    if sum(len(rows) for _, rows in contexts) == distribution.size <= MOST_CONTEXT_LINES:
        contexts.sort(key=lambda context: context[1][0])  # all of them fit, so keep the data's order
    are_whole = all(len(rows) <= MOST_IN_A_CONTEXT for _, rows in contexts)
    labels: list[str] = []
    shares, chosen = [], []
    for share, rows in contexts:
        picked = rows if are_whole else rows[largest(p[rows], SOME_IN_A_CONTEXT)]
        if len(labels) + len(picked) > MOST_CONTEXT_LINES:
            break
        blanks = [""] * (len(picked) - 1)
        labels += outcome_texts(distribution, distribution.given, rows[:1]) + blanks
        shares += [percent(share), *blanks]
        chosen.append(picked)
    shown = np.concatenate(chosen)
    columns = [
        (", ".join(distribution.given), labels),
        ("of data", shares),
        (", ".join(names), outcome_texts(distribution, names, shown)),
        ("p", [*map(decimals, p[shown])]),
    ]
    page.bar_chart(columns, "<><", p[shown], full=1.0)
    if len(shown) < distribution.size:
        outcomes = "All" if are_whole else f"The {SOME_IN_A_CONTEXT} likeliest"
        which = f"the {len(chosen)} commonest of {known:,} contexts" if len(chosen) < known else "each context"
        page.aside(f"{outcomes} outcomes in {which}; -o FILE writes every row.")


def _write_densities(page: Page, solution: Solution, distribution: Distribution) -> None:
    """Each continuous variable's marginal density and quantiles, and each finite variable's shares."""
    is_alone = len(distribution.variables) == 1
    for name in distribution.continuous[:MOST_CHARTS]:
        points, density = marginal(distribution, name, distribution.masses)
        if len(points) > 1 and density.max() > 0:
            page.paragraph(INDENT + styled(f"{'' if is_alone else 'marginal '}density of {name}", HEADING))
            _write_chart(page, points, density, CHART_HEIGHT if is_alone else CHART_HEIGHT // 2)
    hidden = list(distribution.continuous[MOST_CHARTS:])
    for name, shares in distribution.shares.items():
        if len(shares) > SOME_OUTCOMES:
            hidden.append(name)
        else:
            page.bar_chart([(name, [*shares]), ("p", [*map(decimals, shares.values())])], "<", shares.values())
    if hidden:
        page.paragraph()
        page.aside(f"Not drawn: {listed(hidden)}.")
    rows = []
    for name, quantiles in solution.details.quantiles.items():
        rows.append([name, *distinct_numbers([*quantiles.values()])])
    if rows:
        page.table(["quantile", *map(percent, quantiles)], rows)


def _write_chart(page: Page, points: Floats, density: Floats, height: int) -> None:
    start, stop = bulk(density, DENSITY_TAIL)
    first, last = points[max(start - 1, 0)], points[min(stop, len(points) - 1)]
    width = min(page.width - 14, CHART_WIDTH)
    # The mean over each column of characters, so that a narrow peak between two of them is not lost.
    area = np.append(0, np.cumsum(np.diff(points) * (density[1:] + density[:-1]) / 2))
    means = np.diff(np.interp(np.linspace(first, last, width + 1), points, area)) / ((last - first) / width)
    eighths = np.rint(8 * height * means / means.max()).astype(int)
    top = number(means.max(), 3)
    margin = INDENT + " " * len(top)
    for level in reversed(range(height)):
        blocks = "".join(" ▁▂▃▄▅▆▇█"[filled] for filled in np.clip(eighths - 8 * level, 0, 8))
        scale = f"{INDENT}{top} ┤" if level == height - 1 else f"{margin} │"
        page.lines.append(styled(scale, QUIET) + styled(blocks.rstrip(), ACCENT))
    left, middle, right = distinct_numbers([first, (first + last) / 2, last], 3)
    half = width // 2
    ticks = f"{left} ".ljust(half - len(middle) // 2) + middle
    ticks += f" {right}".rjust(width - len(ticks))
    rule = f"{margin[1:]}0 └┬{'─' * (half - 1)}┬{'─' * (width - half - 2)}┬"
    page.lines += [styled(rule, QUIET), styled(f"{margin}  {ticks}", QUIET)]
