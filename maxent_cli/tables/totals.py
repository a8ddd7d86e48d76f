"""Telling a row of totals from an honest row.

A sum alone proves little, since 1 + 2 = 3: the less a row's label says, the more addends must agree.
"""

import re

import numpy as np

from maxent_cli.language.labels import Labels
from maxent_cli.solver.arrays import Floats
from maxent_cli.tables.header import looks_like_number
from maxent_cli.tables.levels import MISSING_MARKERS, per_row
from maxent_cli.tables.table import Table

_TOTAL = (
    r"(?:grand |sub-?)?(?:totals?|sum|totale|totaal|totalt|summe|summa|somme|suma|gesamt|insgesamt|итого|合計|合计)"
)
_SAYS_TOTAL = re.compile(rf"{_TOTAL}\s*[:.]?", re.IGNORECASE)
_HINTS_AT_TOTAL = re.compile(rf"\b{_TOTAL}\b|^(?:all|overall)\b", re.IGNORECASE)
_ADDENDS_IF_HINTED, _ADDENDS_IF_UNLABELLED, _ADDENDS_OTHERWISE = 2, 3, 8
_ROUNDED, _EXACT = 2e-3, 1e-9


def totals_row(table: Table) -> int | None:
    """The last row, or the first, if it is a row of totals."""
    last = table.size - 1
    if last < 1:
        return None
    if _is_labelled_total(table, _cells(table, last)) or _is_sum(table, last):
        return last
    first_is_hinted = any(map(_HINTS_AT_TOTAL.search, _cells(table, 0).values()))
    return 0 if first_is_hinted and _is_sum(table, 0) else None


def _cells(table: Table, row: int) -> dict[str, str]:
    return {name: table.typed(name)[row].as_py().strip() for name in table.names}


def _words(cells: dict[str, str]) -> dict[str, str]:
    return {
        name: cell
        for name, cell in cells.items()
        if not looks_like_number(cell) and cell.lower() not in MISSING_MARKERS and cell not in ("-", "–", "—")
    }


def _is_labelled_total(table: Table, cells: dict[str, str]) -> bool:
    words = _words(cells)
    if len(cells) < 2 or not words or not all(map(_SAYS_TOTAL.fullmatch, words.values())):
        return False
    # Where other rows say "total" too, it is a category, like a total loss.
    codes = table.labels(next(iter(words))).codes
    return len(words) > 1 or np.count_nonzero(codes == codes[-1]) == 1


def _is_sum(table: Table, row: int) -> bool:
    cells = _cells(table, row)
    words = _words(cells)
    names = [name for name, cell in cells.items() if looks_like_number(cell)]
    hinted = any(map(_HINTS_AT_TOTAL.search, words.values()))
    if hinted or not (words or cells[table.names[0]]):
        needed = _ADDENDS_IF_HINTED if hinted else _ADDENDS_IF_UNLABELLED
        return any(len(_addends(table, row, name, _ROUNDED)) >= needed for name in names)
    # One level may well hold half of a margin, so under an ordinary label one column is no evidence.
    if len(names) < (2 if words else 1):
        return False
    agreeing = 0
    for name in names:
        addends = _addends(table, row, name, _EXACT)
        # Each of 1, 1, 2, 4, 8 is the sum of those before it; a total is usually more than twice any addend.
        if not len(addends) or 2 * addends.max() >= addends.sum():
            return False
        agreeing += len(addends)
    return agreeing >= _ADDENDS_OTHERWISE


def _addends(table: Table, row: int, name: str, tolerance: float) -> Floats:
    """The column's other numbers, less the zeros, if `row` holds their sum; otherwise none."""
    values = _numbers(table, name)
    others: Floats = np.delete(values, row)
    others = others[np.isfinite(others) & (others != 0)]
    with np.errstate(all="ignore"):
        agrees = abs(others.sum() - values[row]) < tolerance * abs(values[row])
    return others if agrees else np.empty(0)


def _numbers(table: Table, name: str) -> Floats:
    column = table.unjudged(name)
    if not isinstance(column, Labels):
        return np.asarray(column, dtype=np.float64)
    return np.full(table.size, np.nan) if column.readings is None else per_row(column.readings, column.codes)
