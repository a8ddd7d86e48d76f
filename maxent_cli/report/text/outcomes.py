"""p with bars, on a discrete support."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from maxent_cli.backends.figures import Distribution
from maxent_cli.diagnostics import counted, listed
from maxent_cli.language.labels import Labels
from maxent_cli.report.columns import bulk, largest, masses, value_texts
from maxent_cli.report.highlights import reweights_a_sample
from maxent_cli.report.text.layout import GAP, asides, bar_chart
from maxent_cli.report.wording import decimals, number, percent, value_text
from maxent_cli.results.solution import Solution
from maxent_cli.solver.arrays import Floats, Indices

# Up to the first number, all are shown; past it, the second.
MOST, SOME = 24, 12
EXTREME_ROWS = 4
TAIL = 1e-4
# What a table's own columns must leave for the numbers and the bars.
RESERVED_WIDTH = 38
SEE_ALL = "-o FILE writes them all."


def outcome_lines(solution: Solution, distribution: Distribution, width: int) -> list[Text]:
    p = masses(distribution)
    if distribution.size <= (SOME if reweights_a_sample(solution) else MOST):
        return _rows(solution, distribution, np.arange(distribution.size), "", width)
    if reweights_a_sample(solution):
        heaviest, lightest = largest(p, EXTREME_ROWS), largest(-p, EXTREME_ROWS)[::-1]
        rows = np.concatenate([heaviest, lightest[~np.isin(lightest, heaviest)]])
        remark = f"The heaviest and the lightest of {np.count_nonzero(~np.isnan(p)):,} rows; {SEE_ALL}"
        return _rows(solution, distribution, rows, remark, width)
    if (values := _ordered_values(distribution)) is not None:
        return _along(solution, distribution, values, width)
    rows = largest(p, SOME)
    share = percent(float(np.nansum(p[rows])))
    remark = f"The {SOME} likeliest of {distribution.size:,} outcomes, with {share} of the probability; {SEE_ALL}"
    return _rows(solution, distribution, rows, remark, width)


def _ordered_values(distribution: Distribution) -> Floats | None:
    """The values of a lone numeric variable, if they rise: then the shape says more than the likeliest few."""
    if distribution.table is not None or len(distribution.variables) != 1:
        return None
    column = distribution.column(distribution.variables[0], slice(None))
    if isinstance(column, Labels) or not (column[1:] > column[:-1]).all():
        return None
    return np.asarray(column, np.float64)


def _along(solution: Solution, distribution: Distribution, values: Floats, width: int) -> list[Text]:
    p = masses(distribution)
    window = bulk(p, TAIL)
    step = _group_size(window.stop - window.start)
    window = slice(window.start // step * step, min(math.ceil(window.stop / step) * step, len(p)))
    count = window.stop - window.start
    outside = float(p[: window.start].sum() + p[window.stop :].sum())
    remark = f"The other {counted(len(p) - count, 'outcome')} hold {number(outside, 2)}; " if count < len(p) else ""
    if step == 1:
        return _rows(solution, distribution, np.arange(window.start, window.stop), remark + SEE_ALL, width)
    starts = np.arange(window.start, window.stop, step)
    ends = np.minimum(starts + step, window.stop)
    sums = np.add.reduceat(p[: window.stop], starts)
    spans = zip(values[starts].tolist(), values[ends - 1].tolist(), strict=True)
    columns = [(distribution.variables[0], ["..".join(map(value_text, dict.fromkeys(span))) for span in spans])]
    columns.append(("p", [decimals(value) for value in sums]))
    # By the mean, so that a shorter last group does not look like a dip.
    chart = bar_chart(columns, ">>", sums / (ends - starts), width)
    return chart + asides(f"In groups of {step:,}. {remark}{SEE_ALL}", width)


def _group_size(count: int) -> int:
    """The least of 1, 2, 5, 10, 20… that brings `count` outcomes down to a screenful."""
    sizes: Iterator[int] = (lead * 10**power for power in itertools.count() for lead in (1, 2, 5))
    return next(size for size in sizes if count <= MOST * size)


def _rows(solution: Solution, distribution: Distribution, rows: Indices, remark: str, width: int) -> list[Text]:
    p = masses(distribution)[rows]
    names, hidden = _fitting_columns(distribution, rows, width)
    columns = [(name, value_texts(distribution, name, rows)) for name in names]
    align = "".join("<" if isinstance(distribution.column(name, rows[:1]), Labels) else ">" for name in names)
    if distribution.table is not None and (hidden or len(rows) < distribution.size):
        columns, align = [("row", [str(row + 1) for row in rows]), *columns], ">" + align
    quantum = solution.entropy is not None and solution.entropy.kind != "shannon"
    if distribution.prior is not None and not quantum and not reweights_a_sample(solution):
        columns.append(("prior", [decimals(value) for value in distribution.prior[rows]]))
    if distribution.ratio is not None and reweights_a_sample(solution):
        columns.append(("ratio", [decimals(value, 3) for value in distribution.ratio[rows]]))
    if distribution.weight is not None:
        columns.append(
            ("occupation" if quantum else "weight", [number(value, 5) for value in distribution.weight[rows]])
        )
    if distribution.count is not None:
        columns.append(("count", [number(value, 15) for value in distribution.count[rows]]))
    columns.append(("p", [decimals(value) for value in p]))
    if hidden:
        remark = f"{remark} Not shown: {listed(hidden, 4)}.".lstrip()
    return bar_chart(columns, align.ljust(len(columns), ">"), p, width) + (asides(remark, width) if remark else [])


def _fitting_columns(distribution: Distribution, rows: Indices, width: int) -> tuple[Sequence[str], Sequence[str]]:
    """The columns to show, and the rest. Variables are all shown: without one, two outcomes would look alike."""
    names = distribution.variables
    if distribution.table is None:
        return names, ()
    room = width - RESERVED_WIDTH
    for count, name in enumerate(names):
        room -= max(map(cell_len, (name, *value_texts(distribution, name, rows)))) + len(GAP)
        if room < 0 and count:
            return names[:count], names[count:]
    return names, ()
