"""Ways into a distribution's columns that stay cheap at a million rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from maxent_cli.backends.figures import Distribution
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.report.wording import value_text
from maxent_cli.solver.arrays import Floats, Indices

BATCH_ROWS = 1 << 15


def batches(size: int, rows: int = BATCH_ROWS) -> Iterator[slice]:
    return (slice(start, min(start + rows, size)) for start in range(0, size, rows))


def used_levels(labels: Labels) -> tuple[list[str | None], Indices]:
    """The texts that occur, and codes into them. A column of identifiers has as many levels as the table has rows."""
    used, codes = np.unique(labels.codes, return_inverse=True)
    return [None if code == MISSING else labels.levels[code] for code in used.tolist()], codes


def value_texts(distribution: Distribution, name: str, rows: Indices) -> list[str]:
    column = distribution.column(name, rows)
    if not isinstance(column, Labels):
        return [value_text(value) for value in column.tolist()]
    texts, codes = used_levels(column)
    return [value_text(texts[code]) for code in codes]


def masses(distribution: Distribution) -> Floats:
    """`p`, or on a continuous support the density."""
    values = distribution.p if distribution.p is not None else distribution.density
    assert values is not None
    return values


def axis(distribution: Distribution, name: str) -> tuple[Floats | list[str], Indices]:
    """A variable's distinct values, numbers in order and the rest as text, and each row's place among them."""
    column = distribution.column(name, slice(None))
    if isinstance(column, Labels):
        texts, places = used_levels(column)
        return [value_text(text) for text in texts], places
    values, places = np.unique(column, return_inverse=True)
    if column.dtype == np.bool_:
        return [value_text(value) for value in values.tolist()], places
    return values.astype(np.float64), places


def marginal(distribution: Distribution, name: str, values: Floats) -> tuple[Floats | list[str], Floats]:
    """`values`, which are masses or densities by row, summed over every other variable."""
    points, places = axis(distribution, name)
    # A pole at the edge of the grid has no height to draw.
    finite = np.where(np.isfinite(values), values, 0.0)
    sums = np.bincount(places, finite, len(points)).astype(np.float64)
    if distribution.continuous and len(distribution.variables) > 1:
        total = np.trapezoid(sums, np.asarray(points)) if name in distribution.continuous else sums.sum()
        sums /= total or 1.0
    return points, sums


def bulk(values: Floats, tail: float) -> slice:
    """The run of rows that leaves out no more than the share `tail` at either end."""
    running = np.cumsum(values)
    first, last = np.searchsorted(running, [tail * running[-1], (1 - tail) * running[-1]])
    return slice(int(first), min(int(last) + 1, len(values)))


def largest(values: Floats, count: int) -> Indices:
    """Where the `count` largest values are, largest first. Of equal values the earliest wins, and NaN comes last."""
    keys = np.where(np.isnan(values), np.inf, -values)
    if len(keys) <= count:
        return np.argsort(keys, kind="stable")
    cut = np.partition(keys, count - 1)[count - 1]
    rows = np.concatenate([np.flatnonzero(keys < cut), np.flatnonzero(keys == cut)[:count]])[:count]
    return rows[np.argsort(keys[rows], kind="stable")]


def outcome_texts(distribution: Distribution, names: Sequence[str], rows: Indices) -> list[tuple[str, ...]]:
    return list(zip(*(value_texts(distribution, name, rows) for name in names), strict=True))
