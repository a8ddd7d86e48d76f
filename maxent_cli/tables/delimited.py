"""CSV and its kin. pyarrow reads the cells; Python's csv module, which counts lines, finds the header and faults."""

import csv
import re
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from threading import Lock

import pyarrow as pa
import pyarrow.csv

from maxent_cli.diagnostics import Position, ProblemError, invalid
from maxent_cli.limits import require_memory
from maxent_cli.tables.annotations import ROWS_COMPARED, note_rows
from maxent_cli.tables.arrow import Arrow, from_texts
from maxent_cli.tables.grid import TextGrid, is_empty
from maxent_cli.tables.header import GivenHeader, Record, is_blank, span
from maxent_cli.tables.layout import NO_SEPARATOR, Delimited, find_layout, headings_of
from maxent_cli.tables.quotes import with_regular_quotes
from maxent_cli.tables.table import HEADER_ROW, no_rows
from maxent_cli.tables.text_cells import QUOTED_NA

_LARGEST = 2**31 - 1
# Where rows differ in length, each cell is a Python string.
_MEMORY_PER_UNEVEN_BYTE = 20
_BLOCK_BYTES = 2**22
# As a whole cell. The pattern starts with the text itself, which makes the search many times faster.
_NA_IN_QUOTES = re.compile(rb'"NA"(?<![^,;|\s]"NA")(?!")')
# A thread has at most a block left to parse. The limit is only so that no release of pyarrow can make this hang.
_WAIT_SECONDS, _MOST_WAITS = 0.001, 5000


class _Lines:
    """Where records stand. They are read only as far as is asked, and only once, since every zone asks for its own."""

    def __init__(self, unread: Iterator[Record]) -> None:
        self._unread, self._lines, self._lock = unread, array("q"), Lock()
        self._of_several_lines: dict[int, Record] = {}

    def record(self, row: int) -> Record | None:
        """A row's lines, with its cells only if they hold line ends. None past the last row."""
        with self._lock:
            for record in islice(self._unread, max(row + 1 - len(self._lines), 0)):
                if record.last_line > record.line:
                    self._of_several_lines[len(self._lines)] = record
                self._lines.append(record.line)
        if row >= len(self._lines):
            return None
        return self._of_several_lines.get(row) or Record(self._lines[row], self._lines[row], [])


def read_delimited(data: bytes, wanted: frozenset[str], given: GivenHeader, source: str) -> TextGrid:
    """UTF-8 text as a grid. `wanted` holds the `loose` names of the columns that the problem speaks of."""
    csv.field_size_limit(_LARGEST)
    text, header, notes = find_layout(data, wanted, given, source)
    text = replace(text, first_line=header.line or 1)
    text = replace(text, data=with_regular_quotes(text.data, text.start, text.separator, len(header.cells), source))
    if header.line:
        header = next(text.records())
    top = list(islice(text.below(header).rows(len(header.cells)), ROWS_COMPARED))
    if not top:
        raise no_rows(source)
    body, width = replace(text, first_line=top[0].line), len(top[0].cells)
    if header.line:
        header = header._replace(cells=headings_of(header.cells, top, body, wanted))
    if has_quoted_na := b'"' in body.data and b'"NA"' in body.data:
        body = replace(body, data=_NA_IN_QUOTES.sub(f'"{QUOTED_NA}"'.encode(), body.data))
    # pyarrow takes only rows of one length, which nearly all files have.
    columns = _even_columns(body, header, width) or _evened_columns(body, header, given is None, source)
    lines = _Lines(body.rows(width))

    def locate(row: int, field: int | None) -> Position:
        record = header if row == HEADER_ROW else lines.record(row) or header
        line_ends_before = sum(len(re.findall("\r\n?|\n", cell)) for cell in record.cells[: field or 0])
        return Position(source, record.line + line_ends_before or None, None if field is None else field + 1)

    separator = None if text.separator == NO_SEPARATOR else text.separator
    return TextGrid(source, header.cells, columns, locate, given is None, notes, separator, has_quoted_na)


def _even_columns(body: Delimited, header: Record, width: int) -> list[Arrow] | None:
    """The columns, if every row has `width` cells and the header has room for all that they hold."""
    if width < span(header.cells):
        return None
    lent = memoryview(body.data)[body.start :]
    names = [str(at) for at in range(width)]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(lent),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=body.separator, newlines_in_values=b'"' in body.data, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    finally:
        _take_back(lent)
    return list(columns) if all(is_empty(column).all() for column in columns[len(header.cells) :]) else None


def _take_back(lent: memoryview) -> None:
    """Waits until pyarrow has let go of some bytes.

    Its threads may outlive a call, and abort the process if they let go of a Python object as it exits.
    """
    for _ in range(_MOST_WAITS):
        with suppress(BufferError):
            lent.release()
            break
        time.sleep(_WAIT_SECONDS)


def _evened_columns(body: Delimited, header: Record, may_have_notes: bool, source: str) -> list[Arrow]:
    """The columns of rows that differ in length only by separators at the end, and of the notes under them."""
    require_memory(_MEMORY_PER_UNEVEN_BYTE * len(body.data), f"reading {source}, whose rows differ in length,")
    records, width = list(body.rows(len(header.cells))), span(header.cells)
    rows: list[Sequence[str]] = []
    for above, record in zip([records[0], *records], records, strict=False):
        rows += [[""] * width, record.cells] if record.line > above.last_line + 1 else [record.cells]
    first_note = len(rows)
    if may_have_notes:
        first_note -= note_rows(rows[-ROWS_COMPARED:], len(rows[0]) if width > 1 else 1)
    notes = [[body.separator.join(row[: span(row)]), *[""] * width] for row in rows[first_note:]]
    _refuse_ragged(records[: len(records) - sum(not is_blank(note) for note in notes)], width, source)
    return [from_texts(cells) for cells in islice(zip(*rows[:first_note], *notes, strict=False), width)]


def _refuse_ragged(records: Sequence[Record], width: int, source: str) -> None:
    first_of_length: dict[int, Record] = {}
    last_may_be_empty = False
    for record in records:
        length, filled = len(record.cells), span(record.cells)
        if length < width or filled > width:
            raise _ragged(record, length if length < width else filled, width, source)
        first_of_length.setdefault(length, record)
        last_may_be_empty |= filled < width
    # Under `id,x,note` the row `b,4,000,` may be a stray separator at the end, or one that has pushed cells along.
    if last_may_be_empty and len(first_of_length) > 1:
        longest = max(first_of_length)
        raise _ragged(first_of_length[longest], longest, min(first_of_length), source)


def _ragged(record: Record, found: int, expected: int, source: str) -> ProblemError:
    hint = (
        'a cell that holds the separator goes in quotes, as in "4,000"'
        if found > expected
        else "give the row all its cells, empty or not; if it is a note, start it with #"
    )
    message = f"a row of {source} has {found} {'cell' if found == 1 else 'cells'} where {expected} are expected"
    return invalid("table-ragged", message, Position(source, record.line), hint)
