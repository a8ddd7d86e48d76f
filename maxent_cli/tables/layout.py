"""How delimited text is laid out: its separator, its header, and whether its rows have names."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from maxent_cli.records import frozen
from maxent_cli.tables.aligned import with_tabs
from maxent_cli.tables.annotations import ROWS_COMPARED, RULE
from maxent_cli.tables.columns import no_rows
from maxent_cli.tables.header import Header, Record, find_header, is_blank, looks_like_number
from maxent_cli.tables.table import loose

# A file of one column has no separator, and its commas are decimal: it is read with one that no text holds.
NO_SEPARATOR = "\x1f"
_SEPARATORS = (NO_SEPARATOR, ",", ";", "\t", "|")
_DECLARED = re.compile(rb'"?sep=([\t!#-~])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# R's heading of a lone column, then a row's name and the separator.
_LONE_HEADING = re.compile(rb'"[^"\r\n]+"\r?\n"[^"\r\n]+"([,;\t ])\S')
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_HEAD_LINES = 1000


@frozen
class Delimited:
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


def _offset(data: bytes, line: int) -> int:
    return next((found.start() for found in islice(_LINE.finditer(data), line - 1, None)), len(data))


def from_header(data: bytes, wanted: frozenset[str], source: str) -> tuple[Delimited, int]:
    """The text from its header on, with the separator under which a row makes the best header, and its width."""
    head = data[: _offset(data, _HEAD_LINES)]
    if lone := _LONE_HEADING.match(data):
        text = (
            Delimited(with_tabs(data, wide_gaps=False), "\t", 1)
            if lone[1] == b" "
            else Delimited(data, lone[1].decode(), 1)
        )
        if all(len(record.cells) == 2 and record.cells[0].isdigit() for record in islice(text.records(), 1, 3)):
            return text, 1
    if declared := _DECLARED.match(data):
        readings = [Delimited(data, declared[1].decode(), 2)]
    else:
        readings = [Delimited(data, mark, 1) for mark in _SEPARATORS if mark == NO_SEPARATOR or mark.encode() in head]
    headers = [(header, reading) for reading in readings if (header := _header_in(reading, wanted))]
    if not headers:
        raise no_rows(source)
    header, text = max(headers, key=lambda found: found[0].merit)
    if not declared and (aligned := _better_aligned(head, text, header, wanted)):
        header, wide_gaps = aligned
        text = Delimited(with_tabs(data, wide_gaps=wide_gaps), "\t", 1)
    return replace(text, first_line=header.record.line), len(header.record.cells)


def _better_aligned(head: bytes, text: Delimited, header: Header, wanted: frozenset[str]) -> tuple[Header, bool] | None:
    """The header between spaces, and whether it takes wide gaps. Labels have spaces too, so they are a last resort."""
    is_undivided = text.separator == NO_SEPARATOR or (b"\t\t" in head and not _has_even_rows(text, header))
    if not is_undivided and header.merit.names_matched and header.merit.fits_rows_below:
        return None
    rivals = []
    for wide_gaps in (False, True):
        aligned = Delimited(with_tabs(head, wide_gaps=wide_gaps), "\t", 1)
        if (rival := _header_in(aligned, wanted)) and rival.merit.width > 1:
            gain = rival.merit.names_matched - header.merit.names_matched
            is_even = _has_even_rows(aligned, rival)
            if gain > 0 or (gain == 0 and is_even and is_undivided):
                rivals.append(((gain, is_even), rival, wide_gaps))
    return max(rivals, key=lambda found: found[0])[1:] if rivals else None


def _header_in(text: Delimited, wanted: frozenset[str]) -> Header | None:
    return find_header(text.records(most_lines=_HEAD_LINES, padded=True), wanted)


def _has_even_rows(text: Delimited, header: Header) -> bool:
    """Whether the first rows are of one length, which suits the header, and each holds a number."""
    rows = [row.cells for row in islice(replace(text, first_line=header.record.line + 1).records(), ROWS_COMPARED)]
    is_even = {*map(len, rows)} in ({header.merit.width}, {header.merit.width + 1})
    return is_even and all(any(map(looks_like_number, row)) for row in rows)


def headings_of(cells: Sequence[str], top: Sequence[Record], body: Delimited, wanted: frozenset[str]) -> Sequence[str]:
    """With an empty one for row names that have none, and without the # of a header written as a comment."""
    if cells[0].startswith("#") and loose(cells[0]) not in wanted and loose(cells[0][1:]) in wanted:
        cells = [cells[0][1:], *cells[1:]]
    return ["", *cells] if _starts_with_row_names(cells, top, body) else cells


def _starts_with_row_names(cells: Sequence[str], top: Sequence[Record], body: Delimited) -> bool:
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
