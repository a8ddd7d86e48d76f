"""CSV and its kin. pyarrow reads the cells; Python's csv module, which counts lines, finds the header and faults."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from maxent_cli.diagnostics import Position, ProblemError, invalid
from maxent_cli.tables.arrow import Arrow
from maxent_cli.tables.columns import HEADER_ROW, no_rows
from maxent_cli.tables.grid import table_from_grid, without_blank_rows
from maxent_cli.tables.header import Record, find_header, is_blank, span
from maxent_cli.tables.quotes import with_regular_quotes
from maxent_cli.tables.table import Table

# A file of one column has no separator, and its commas are decimal: it is read with one that no text holds.
_NO_SEPARATOR = "\x1f"
_SEPARATORS = (_NO_SEPARATOR, ",", ";", "\t", "|")
_DECLARED = re.compile(rb'"?sep=([\t!#-~])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_HEAD_LINES = 1000
_LARGEST = 2**31 - 1


@dataclass(frozen=True)
class _Text:
    """UTF-8 `data`, to be read from `first_line` on."""

    data: bytes
    separator: str
    first_line: int

    @property
    def start(self) -> int:
        return _offset(self.data, self.first_line)

    def records(self, *, most_lines: int | None = None, padded: bool = False) -> Iterator[Record]:
        lines = io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8", newline="")
        reader = csv.reader(
            islice(lines, self.first_line - 1, most_lines), delimiter=self.separator, skipinitialspace=padded
        )
        last_line = self.first_line - 1
        for cells in reader:
            line, last_line = last_line + 1, self.first_line - 1 + reader.line_num
            if not is_blank(cells):
                yield Record(line, last_line, cells)


def read_delimited(data: bytes, wanted: frozenset[str], source: str) -> Table:
    """`data` is UTF-8."""
    csv.field_size_limit(_LARGEST)
    text = _from_header(data, wanted, source)
    text = _Text(with_regular_quotes(data, text.start, text.separator, source), text.separator, text.first_line)
    top = list(islice(text.records(), 2))
    if len(top) < 2:
        raise no_rows(source)
    header, first = top
    body = _Text(text.data, text.separator, first.line)
    columns = _even_columns(body, header, len(first.cells)) or _evened_columns(body, header, source)

    def locate(row: int, field: int | None) -> Position:
        record = header if row == HEADER_ROW else next(islice(body.records(), row, None), header)
        line_ends_before = sum(len(re.findall("\r\n?|\n", cell)) for cell in record.cells[: field or 0])
        return Position(source, record.line + line_ends_before, None if field is None else field + 1)

    separator = None if text.separator == _NO_SEPARATOR else text.separator
    return table_from_grid(source, header.cells, without_blank_rows(columns), locate, separator=separator)


def _offset(data: bytes, line: int) -> int:
    return next((found.start() for found in islice(_LINE.finditer(data), line - 1, None)), len(data))


def _from_header(data: bytes, wanted: frozenset[str], source: str) -> _Text:
    """The text from its header on, with the separator under which a row makes the best header."""
    if declared := _DECLARED.match(data):
        readings = [_Text(data, declared[1].decode(), 2)]
    else:
        head = data[: _offset(data, _HEAD_LINES)]
        readings = [_Text(data, mark, 1) for mark in _SEPARATORS if mark == _NO_SEPARATOR or mark.encode() in head]
    headers = [
        (header, reading.separator)
        for reading in readings
        if (header := find_header(reading.records(most_lines=_HEAD_LINES, padded=True), wanted))
    ]
    if not headers:
        raise no_rows(source)
    header, separator = max(headers, key=lambda found: found[0].merit)
    return _Text(data, separator, header.record.line)


def _even_columns(body: _Text, header: Record, width: int) -> list[Arrow] | None:
    """The columns, if every row has `width` cells and the header has room for all that they hold."""
    if width < span(header.cells):
        return None
    try:
        columns = _parsed(memoryview(body.data)[body.start :], body.separator, width, quoted=b'"' in body.data)
    except pa.ArrowInvalid:
        return None
    beyond = columns[len(header.cells) :]
    return None if beyond and len(without_blank_rows(beyond)[0]) else columns


def _evened_columns(body: _Text, header: Record, source: str) -> list[Arrow]:
    """The columns of rows that differ in length only by blank lines and separators at the end."""
    width = span(header.cells)
    evened = io.StringIO()
    csv.writer(evened, quoting=csv.QUOTE_ALL).writerows(
        record.cells[:width] for record in _not_ragged(body.records(), width, source)
    )
    data = evened.getvalue().encode()
    return _parsed(memoryview(data), ",", width, quoted=True, block_size=min(len(data) + 1, _LARGEST))


def _not_ragged(records: Iterable[Record], width: int, source: str) -> Iterator[Record]:
    first_of_length: dict[int, Record] = {}
    last_may_be_empty = False
    for record in records:
        length, filled = len(record.cells), span(record.cells)
        if length < width or filled > width:
            raise _ragged(record, length if length < width else filled, width, source)
        first_of_length.setdefault(length, record)
        last_may_be_empty |= filled < width
        yield record
    # Under `id,x,note` the row `b,4,000,` may be a stray separator at the end, or one that has pushed cells along.
    if last_may_be_empty and len(first_of_length) > 1:
        longest = max(first_of_length)
        raise _ragged(first_of_length[longest], longest, min(first_of_length), source)


def _ragged(record: Record, found: int, expected: int, source: str) -> ProblemError:
    hint = (
        'a cell that holds the separator goes in quotes, as in "4,000"'
        if found > expected
        else "give the row all its cells, empty or not; if it is a note, delete it"
    )
    message = f"a row of {source} has {found} {'cell' if found == 1 else 'cells'} where {expected} are expected"
    return invalid("table-ragged", message, Position(source, record.line), hint)


def _parsed(data: memoryview, separator: str, width: int, *, quoted: bool, block_size: int = 2**22) -> list[Arrow]:
    # pyarrow's threads may outlive the call, and abort the process if they let go of a Python object as it exits.
    own = pa.allocate_buffer(len(data))
    memoryview(own).cast("B")[:] = data
    names = [str(at) for at in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(own),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block_size),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return list(table.columns)
