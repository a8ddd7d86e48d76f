"""Rows in batches, and labels without the levels that they do not use."""

from collections.abc import Iterator

import numpy as np

from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.solver.arrays import Indices

BATCH_ROWS = 1 << 15


def batches(size: int, rows: int = BATCH_ROWS) -> Iterator[slice]:
    """The slices that cover `size` rows, so many at a time."""
    return (slice(start, min(start + rows, size)) for start in range(0, size, rows))


def used_levels(labels: Labels) -> tuple[list[str | None], Indices]:
    """The texts that occur, and codes into them. A column of identifiers has as many levels as the table has rows."""
    used, codes = np.unique(labels.codes, return_inverse=True)
    return [None if code == MISSING else labels.levels[code] for code in used.tolist()], codes
