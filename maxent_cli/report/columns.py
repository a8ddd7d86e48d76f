"""Ways into a distribution's columns that stay cheap at a million rows."""

from collections.abc import Iterator

import numpy as np

from maxent_cli.analysis.solution import Distribution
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


def largest(values: Floats, count: int) -> Indices:
    """Where the `count` largest values are, largest first. Of equal values the earliest wins, and NaN comes last."""
    keys = np.where(np.isnan(values), np.inf, -values)
    if len(keys) <= count:
        return np.argsort(keys, kind="stable")
    cut = np.partition(keys, count - 1)[count - 1]
    rows = np.concatenate([np.flatnonzero(keys < cut), np.flatnonzero(keys == cut)[:count]])[:count]
    return rows[np.argsort(keys[rows], kind="stable")]
