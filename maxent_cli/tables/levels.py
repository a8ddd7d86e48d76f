"""The distinct texts of a column."""

import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table

# Among numbers, in any letter case. Stata and SAS write a full stop, and databases NULL or \N.
MISSING_MARKERS = (
    *("", "na", "n/a", "nan", "#n/a", "<na>", "null", "#null!", "\\n", "."),
    *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"),
)
# Among labels, only what programs write: a person's "n/a" is an answer.
LABEL_MARKERS = frozenset(("NA", "<NA>", "#N/A", "NaN", "#NULL!", "\\N"))
TRUTHS = {"true": 1.0, "false": 0.0}


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def labels_from(codes: Indices, texts: Sequence[str], readings: Floats | None = None) -> Labels:
    """Labels for cells coded into `texts`, which may be empty, or equal once tidied. `readings` go with `texts`."""
    known: dict[str, int] = {}
    merged = np.array([*(known.setdefault(level, len(known)) if level else MISSING for level in map(tidy, texts))])
    levels = tuple(known)
    if len(levels) < len(texts):
        codes = np.append(merged, MISSING).astype(np.intp)[codes]
    if readings is None or np.isnan(readings).all():
        return Labels(codes, levels, _truth_readings(levels))
    by_level = np.empty(len(levels))
    by_level[merged[merged != MISSING]] = readings[merged != MISSING]
    return Labels(codes, levels, by_level)


def without_levels(labels: Labels, dropped: Collection[str]) -> Labels:
    """The cells that hold one of these become missing."""
    return labels_from(labels.codes, ["" if level in dropped else level for level in labels.levels], labels.readings)


def labels_with_readings(table: Table, name: str) -> Labels:
    """A column as it is spelt, whatever it holds, and with the numbers that it reads as."""
    column = table.unjudged(name)
    labels = column if isinstance(column, Labels) else table.labels(name)
    if labels.readings is not None:
        return labels
    readings = np.full(len(labels.levels) + 1, np.nan)
    if not isinstance(column, Labels):
        readings[labels.codes] = column
    return Labels(labels.codes, labels.levels, readings[:-1])


def _truth_readings(levels: Sequence[str]) -> Floats | None:
    """1 and 0 for a column of TRUE and FALSE."""
    if not all(level.lower() in TRUTHS or level.lower() in MISSING_MARKERS for level in levels):
        return None
    readings = np.array([TRUTHS.get(level.lower(), np.nan) for level in levels], dtype=np.float64)
    return None if np.isnan(readings).all() else readings


def per_row(by_level: Floats, codes: Indices) -> Floats:
    return np.append(by_level, np.nan)[codes]


def likeness(level: str) -> str:
    """What is left of a level once letter case, letter width and a stray full stop are ignored."""
    # A full stop inside, or before a digit, means something: 1.5 is not 15, and .5 is not 5.
    return unicodedata.normalize("NFKC", level).casefold().rstrip(". ") or level


def look_alike_levels(levels: Sequence[str]) -> tuple[str, str] | None:
    """Two levels of one likeness, which were probably meant as one."""
    first_seen: dict[str, str] = {}
    for level in levels:
        if (first := first_seen.setdefault(likeness(level), level)) != level:
            return first, level
    return None
