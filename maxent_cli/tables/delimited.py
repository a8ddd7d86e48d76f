"""CSV and its kin. pyarrow reads the cells; Python's csv module, which counts lines, finds the header and faults."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from threading import Lock

import pyarrow as pa
import pyarrow.csv

from maxent_cli.diagnostics import Position, ProblemError, invalid
from maxent_cli.limits import require_memory
from maxent_cli.tables.aligned import with_tabs
from maxent_cli.tables.annotations import ROWS_COMPARED, RULE, note_rows
from maxent_cli.tables.arrow import Arrow, from_texts
from maxent_cli.tables.columns import HEADER_ROW, no_rows
from maxent_cli.tables.grid import Grid, is_empty
from maxent_cli.tables.header import Header, Record, find_header, is_blank, looks_like_number, span
from maxent_cli.tables.quotes import with_regular_quotes
from maxent_cli.tables.table import Table, loose

# A file of one column has no separator, and its commas are decimal: it is read with one that no text holds.
_NO_SEPARATOR = "\x1f"
_SEPARATORS = (_NO_SEPARATOR, ",", ";", "\t", "|")
_DECLARED = re.compile(rb'"?sep=([\t!#-~])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# R's heading of a lone column, then a row's name and the separator.
_LONE_HEADING = re.compile(rb'"[^"\r\n]+"\r?\n"[^"\r\n]+"([,;\t ])\S')
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_HEAD_LINES = 1000
_LARGEST = 2**31 - 1
# Each cell is then a Python string.
_MEMORY_PER_UNEVEN_BYTE = 20
_BLOCK_BYTES = 2**22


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

    def rows(self, width: int) -> Iterator[Record]:
        """The records, less the comments and ruled lines that have not the cells of a row."""
        for record in self.records():
            first, length = record.cells[0], len(record.cells)
            if length == width or not (first.startswith("#") or (length == 1 and RULE.fullmatch(first))):
                yield record


class _Records:
    """Where records stand. They are read only as far as is asked, and only once, since every zone asks for its own."""

    def __init__(self, unread: Iterator[Record]) -> None:
        self._unread, self._lines, self._lock = unread, array("q"), Lock()
        self._of_several_lines: dict[int, Record] = {}

    def get(self, row: int) -> Record | None:
        """With its cells only if they hold line ends."""
        with self._lock:
            for record in islice(self._unread, max(row + 1 - len(self._lines), 0)):
                if record.last_line > record.line:
                    self._of_several_lines[len(self._lines)] = record
                self._lines.append(record.line)
        if row >= len(self._lines):
            return None
        return self._of_several_lines.get(row) or Record(self._lines[row], self._lines[row], [])


def read_delimited(data: bytes, wanted: frozenset[str], source: str) -> Table:
    """`data` is UTF-8."""
    csv.field_size_limit(_LARGEST)
    text, width = _from_header(data, wanted, source)
    text = replace(text, data=with_regular_quotes(text.data, text.start, text.separator, width, source))
    header = next(text.records())
    body = replace(text, first_line=header.last_line + 1)
    top = list(islice(body.rows(len(header.cells)), ROWS_COMPARED))
    if not top:
        raise no_rows(source)
    body = replace(body, first_line=top[0].line)
    header = header._replace(cells=_headings(header.cells, top, body, wanted))
    columns = _columns(body, header, len(top[0].cells), source)

    def with_quoted_na_marked() -> list[Arrow] | None:
        marked = body.data.replace(b'"NA"', b'"NA in quotes"')
        return _columns(replace(body, data=marked), header, len(top[0].cells), source) if marked != body.data else None

    records = _Records(body.rows(len(top[0].cells)))

    def locate(row: int, field: int | None) -> Position:
        record = header if row == HEADER_ROW else records.get(row) or header
        line_ends_before = sum(len(re.findall("\r\n?|\n", cell)) for cell in record.cells[: field or 0])
        return Position(source, record.line + line_ends_before, None if field is None else field + 1)

    separator = None if text.separator == _NO_SEPARATOR else text.separator
    return Grid(
        source, header.cells, columns, locate, separator=separator, with_quoted_na_marked=with_quoted_na_marked
    ).table()


def _offset(data: bytes, line: int) -> int:
    return next((found.start() for found in islice(_LINE.finditer(data), line - 1, None)), len(data))


def _from_header(data: bytes, wanted: frozenset[str], source: str) -> tuple[_Text, int]:
    """The text from its header on, with the separator under which a row makes the best header, and its width."""
    head = data[: _offset(data, _HEAD_LINES)]
    if lone := _LONE_HEADING.match(data):
        text = _Text(with_tabs(data, wide_gaps=False), "\t", 1) if lone[1] == b" " else _Text(data, lone[1].decode(), 1)
        if all(len(record.cells) == 2 and record.cells[0].isdigit() for record in islice(text.records(), 1, 3)):
            return text, 1
    if declared := _DECLARED.match(data):
        readings = [_Text(data, declared[1].decode(), 2)]
    else:
        readings = [_Text(data, mark, 1) for mark in _SEPARATORS if mark == _NO_SEPARATOR or mark.encode() in head]
    headers = [(header, reading) for reading in readings if (header := _header_in(reading, wanted))]
    if not headers:
        raise no_rows(source)
    header, text = max(headers, key=lambda found: found[0].merit)
    if not declared and (aligned := _better_aligned(head, text, header, wanted)):
        header, wide_gaps = aligned
        text = _Text(with_tabs(data, wide_gaps=wide_gaps), "\t", 1)
    return replace(text, first_line=header.record.line), len(header.record.cells)


def _better_aligned(head: bytes, text: _Text, header: Header, wanted: frozenset[str]) -> tuple[Header, bool] | None:
    """The header between spaces, and whether it takes wide gaps. Labels have spaces too, so they are a last resort."""
    is_undivided = text.separator == _NO_SEPARATOR or (b"\t\t" in head and not _has_even_rows(text, header))
    if not is_undivided and header.merit.names_matched and header.merit.fits_rows_below:
        return None
    rivals = []
    for wide_gaps in (False, True):
        aligned = _Text(with_tabs(head, wide_gaps=wide_gaps), "\t", 1)
        if (rival := _header_in(aligned, wanted)) and rival.merit.width > 1:
            gain = rival.merit.names_matched - header.merit.names_matched
            is_even = _has_even_rows(aligned, rival)
            if gain > 0 or (gain == 0 and is_even and is_undivided):
                rivals.append(((gain, is_even), rival, wide_gaps))
    return max(rivals, key=lambda found: found[0])[1:] if rivals else None


def _header_in(text: _Text, wanted: frozenset[str]) -> Header | None:
    return find_header(text.records(most_lines=_HEAD_LINES, padded=True), wanted)


def _has_even_rows(text: _Text, header: Header) -> bool:
    """Whether the first rows are of one length, which suits the header, and each holds a number."""
    rows = [row.cells for row in islice(replace(text, first_line=header.record.line + 1).records(), ROWS_COMPARED)]
    is_even = {*map(len, rows)} in ({header.merit.width}, {header.merit.width + 1})
    return is_even and all(any(map(looks_like_number, row)) for row in rows)


def _headings(cells: Sequence[str], top: Sequence[Record], body: _Text, wanted: frozenset[str]) -> Sequence[str]:
    """With an empty one for row names that have none, and without the # of a header written as a comment."""
    if cells[0].startswith("#") and loose(cells[0]) not in wanted and loose(cells[0][1:]) in wanted:
        cells = [cells[0][1:], *cells[1:]]
    return ["", *cells] if _starts_with_row_names(cells, top, body) else cells


def _starts_with_row_names(cells: Sequence[str], top: Sequence[Record], body: _Text) -> bool:
    """Whether every row has one cell more than the header because the first, a distinct name, has no heading."""
    names = {row.cells[0] for row in top}
    if any(len(row.cells) != len(cells) + 1 for row in top) or len(names) < len(top) or not cells[-1].strip():
        return False
    line = _LINE.match(body.data, body.start)
    typed = line[0].decode().split(body.separator) if line else [""]
    is_quoted = typed[0].startswith('"')
    if any(row.cells[-1].strip() for row in top):
        # Between commas, the cell too many may be the half of a number such as 0,5.
        return is_quoted or body.separator != ","
    # Or else each row ends in a stray separator. Only names are quoted digits where numbers go bare.
    return is_quoted and all(map(str.isdigit, names)) and any(map(looks_like_number, typed))


def _columns(body: _Text, header: Record, width: int, source: str) -> list[Arrow]:
    """pyarrow takes only rows of one length, which nearly all files have."""
    if even := _even_columns(body, header, width):
        return even
    require_memory(_MEMORY_PER_UNEVEN_BYTE * len(body.data), f"reading {source}, whose rows differ in length,")
    return _evened_columns(list(body.rows(len(header.cells))), header, body.separator, source)


def _even_columns(body: _Text, header: Record, width: int) -> list[Arrow] | None:
    """The columns, if every row has `width` cells and the header has room for all that they hold."""
    if width < span(header.cells):
        return None
    data = memoryview(body.data)[body.start :]
    # pyarrow's threads may outlive the call, and abort the process if they let go of a Python object as it exits.
    own = pa.allocate_buffer(len(data))
    memoryview(own).cast("B")[:] = data
    names = [str(at) for at in range(width)]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(own),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=body.separator, newlines_in_values=b'"' in body.data, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    return list(columns) if all(is_empty(column).all() for column in columns[len(header.cells) :]) else None


def _evened_columns(records: list[Record], header: Record, separator: str, source: str) -> list[Arrow]:
    """The columns of rows that differ in length only by separators at the end, and of the notes under them."""
    width = span(header.cells)
    rows: list[Sequence[str]] = []
    for above, record in zip([records[0], *records], records, strict=False):
        rows += [[""] * width, record.cells] if record.line > above.last_line + 1 else [record.cells]
    first_note = len(rows) - note_rows(rows[-ROWS_COMPARED:], len(rows[0]) if width > 1 else 1)
    notes = [[separator.join(row[: span(row)]), *[""] * width] for row in rows[first_note:]]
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
