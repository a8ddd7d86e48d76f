"""Which row is the header: the one that yields the columns that the problem names."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from maxent_cli.records import frozen
from maxent_cli.tables.levels import MISSING_MARKERS
from maxent_cli.tables.table import loose

_ROWS_SEARCHED = 100
_ROWS_COMPARED = 20
_CELLS_COMPARED = 50
_NUMBER_LIKE = re.compile(r"[+−-]?[.,]?\d[\d.,'’\s]*(?:[eE][+-]?\d+)?\s?%?")


class Record(NamedTuple):
    """A row that is not blank, and the lines that it starts and ends on."""

    line: int
    last_line: int
    cells: Sequence[str]


class Merit(NamedTuple):
    """How much a row looks like the header. Earlier fields outrank later ones."""

    names_matched: int
    fits_rows_below: bool
    reads_as_names: bool
    several_columns: bool
    starts_numbers: bool
    earliness: int
    width: int


@frozen
class Header:
    record: Record
    merit: Merit


def is_blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def span(cells: Sequence[str]) -> int:
    """How many cells there are, less the empty ones at the end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def looks_like_number(cell: str) -> bool:
    return _NUMBER_LIKE.fullmatch(cell.strip()) is not None


def find_header(records: Iterable[Record], wanted: frozenset[str]) -> Header | None:
    """The likeliest header among the first rows. `wanted` holds names in their `loose` form."""
    rows = [_Row(record) for record in islice(records, _ROWS_SEARCHED + _ROWS_COMPARED)]
    best: Header | None = None
    seen: set[tuple[str, ...]] = set()
    for at, row in enumerate(rows[:_ROWS_SEARCHED]):
        if row.names in seen:  # a header met again is an error to report, not a better header
            continue
        seen.add(row.names)
        merit = _merit(row, rows[at - 1] if at else None, rows[at + 1 : at + 1 + _ROWS_COMPARED], wanted)
        if best is None or merit > best.merit:
            best = Header(row.record, merit)
    return best


class _Row:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.cells = tuple(cell.strip() for cell in record.cells)
        self.span = span(self.cells)
        self.names = tuple(loose(cell.strip('\ufeff"')) for cell in self.cells[: self.span])
        filled = {at: cell for at, cell in enumerate(self.cells[:_CELLS_COMPARED]) if cell}
        self.filled = set(filled)
        self.numbers = {at for at, cell in filled.items() if looks_like_number(cell) or cell.lower() in MISSING_MARKERS}

    def could_head(self, row: "_Row") -> bool:
        # The one column that often has no name is an index on the left.
        return row.span <= self.span <= len(row.cells) and len(row.filled - self.filled) <= 1


def _merit(row: _Row, above: _Row | None, below: Sequence[_Row], wanted: frozenset[str]) -> Merit:
    opens_block = above is None or row.record.line > above.record.last_line + 1
    # `wanted` holds more than column names, so a label in the data may be among them by chance.
    is_data = above is not None and not opens_block and bool(row.numbers) and above.span >= row.span > 1
    # R leaves out the heading of its row names.
    heads_names = (
        above is None and not row.numbers and row.span > 1 and {len(each.cells) for each in below} == {row.span + 1}
    )
    names = frozenset() if is_data else wanted.intersection((*row.names, row.names[0].lstrip("# ")))
    return Merit(
        names_matched=len(names),
        fits_rows_below=(heads_names and bool(below[0].numbers))
        or (bool(below) and not is_data and 2 * sum(map(row.could_head, below)) >= len(below)),
        reads_as_names=2 * len(row.numbers) < len(row.filled) or _tops_the_rows(row, above, below),
        several_columns=row.span > 1,
        starts_numbers=(opens_block or bool(names)) and _starts_numbers(row, below),
        earliness=-row.record.line,
        width=row.span,
    )


def _starts_numbers(row: _Row, below: Sequence[_Row]) -> bool:
    return not row.numbers and bool(below) and all(next_row.numbers for next_row in below[:2])


def _tops_the_rows(row: _Row, above: _Row | None, below: Sequence[_Row]) -> bool:
    """Headings may be numbers, as in `region,2020`, if nothing else can be the header.

    Under a lone cell, which may be a title or a heading, `1,5` is a decimal.
    """
    is_first = above is None or (above.span == 1 and 0 not in row.numbers)
    is_close = bool(below) and below[0].record.line == row.record.last_line + 1
    return is_first and is_close and row.span > 1 and not _starts_numbers(below[0], below[1:])
