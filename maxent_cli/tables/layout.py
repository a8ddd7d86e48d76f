"""The layout of delimited text: its separator, the line of its header, and whether its rows have names.

Each possible separator is tried on the first lines, and the one that gives the best header wins. Columns that are set
apart by spaces, as scientific programs and R's `write.table` leave them, are rewritten with tabs.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from maxent_cli.diagnostics import Diagnostic
from maxent_cli.records import entity
from maxent_cli.tables.annotations import ROWS_COMPARED, RULE
from maxent_cli.tables.header import (
    HEAD_LINES,
    GivenHeader,
    Header,
    Record,
    find_header,
    is_blank,
    looks_like_number,
    require_header,
    skipped_notes,
    title_notes,
)
from maxent_cli.tables.table import loose

# A file of one column has no separator, and its commas are decimal: it is read with one that no text holds.
NO_SEPARATOR = "\x1f"
_SEPARATORS = ",;\t|"
_DECLARED = re.compile(rb'"?sep=([\t!#-~])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# R's heading of a lone column, then a row's name and the separator.
_LONE_HEADING = re.compile(rb'"[^"\r\n]+"\r?\n"[^"\r\n]+"([,;\t ])\S')
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_SPACED_CELL = re.compile(rb'"(?:[^"\\]|\\.|"")*"(?!\S)|\S+')
# Where some label has a space in it, the columns are told by their wider gaps.
_WIDE_GAP = re.compile(rb"\s{2,}|\t")


@entity
class Delimited:
    """UTF-8 text with a separator between its cells, to be read from `first_line` on."""

    data: bytes
    separator: str
    first_line: int = 1
    # The comments that were taken out of text with spaces between its cells.
    comments: Sequence[Record] = ()

    @property
    def start(self) -> int:
        return _offset(self.data, self.first_line)

    def below(self, record: Record) -> "Delimited":
        return replace(self, first_line=record.last_line + 1)

    def records(self, *, padded: bool = False) -> Iterator[Record]:
        """The rows that are not blank. If they may be `padded`, a quote can open a cell after spaces."""
        lines = io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8", newline="")
        last_line = skipped = self.first_line - 1
        reader = csv.reader(islice(lines, skipped, None), delimiter=self.separator, skipinitialspace=padded)
        for cells in reader:
            line, last_line = last_line + 1, skipped + reader.line_num
            if not is_blank(cells):
                yield Record(line, last_line, cells)

    def rows(self, width: int) -> Iterator[Record]:
        """The records, less the comments and ruled lines that have not the `width` of a row."""
        for record in self.records():
            first, length = record.cells[0], len(record.cells)
            if length == width or not (first.startswith("#") or (length == 1 and RULE.fullmatch(first))):
                yield record


def find_layout(
    data: bytes, wanted: frozenset[str], given: GivenHeader, source: str
) -> tuple[Delimited, Record, list[Diagnostic]]:
    """The text with its separator, its header, and notes on the rows that this leaves out."""
    if declared := _DECLARED.match(data):
        data = data[declared.end() :]
    # What stands above a given header is blanked, so that it cannot disturb the reading and the lines still count.
    if isinstance(given, int) and given > 1:
        rest = data[_offset(data, given) :]
        data = rest and b"\n" * (given - 1) + rest
    if given in (None, 1) and (text := _lone_column_of_r(data)):
        return text, next(text.records()), []

    head = data[: _offset(data, HEAD_LINES + (given if isinstance(given, int) else 0))]
    marks = [declared[1].decode()] if declared else [NO_SEPARATOR, *(m for m in _SEPARATORS if m.encode() in head)]
    headers = {mark: own for mark in marks if (own := _header_in(Delimited(head, mark), wanted, given))}
    separator = max(headers, key=lambda mark: headers[mark].merit, default=NO_SEPARATOR)
    text, header = Delimited(data, separator), headers.get(separator)
    if header and not declared and (spaced := _better_spaced(Delimited(head, separator), header, wanted, given)):
        header, wide_gaps = spaced
        text = _with_tabs(data, wide_gaps, given)
    record = require_header(header, given, source).record
    # A comment among the rows that has the cells of one may be a row whose label starts with #.
    top = next(text.records()).line
    commented = [row for row in text.comments if row.line > top and len(row.cells) == len(record.cells)]
    hint = "to keep such a row, put its first cell in quotes"
    notes = skipped_notes(commented, f"of {source} as comments", source, hint)
    return text, record, title_notes(text.records(), record, source) + notes


def headings_of(cells: Sequence[str], top: Sequence[Record], body: Delimited, wanted: frozenset[str]) -> Sequence[str]:
    """A header's cells, without the # of one written as a comment, and with an empty one for row names that have none.

    `top` holds the first rows of `body`.
    """
    if cells[0].startswith("#") and loose(cells[0]) not in wanted and loose(cells[0][1:]) in wanted:
        cells = [cells[0][1:], *cells[1:]]
    return ["", *cells] if _starts_with_row_names(cells, top, body) else cells


def _offset(data: bytes, line: int) -> int:
    """Where a line starts, or the end of the text if there is no such line."""
    return next((found.start() for found in islice(_LINE.finditer(data), line - 1, None)), len(data))


def _header_in(head: Delimited, wanted: frozenset[str], given: GivenHeader) -> Header | None:
    return find_header(head.records(padded=True), wanted, given)


def _lone_column_of_r(data: bytes) -> Delimited | None:
    """The text, if it is one column with numbered rows, whose header therefore shows no separator."""
    if not (lone := _LONE_HEADING.match(data)):
        return None
    text = _with_tabs(data, False, None) if lone[1] == b" " else Delimited(data, lone[1].decode())
    is_numbered = all(len(row.cells) == 2 and row.cells[0].isdigit() for row in islice(text.records(), 1, 3))
    return text if is_numbered else None


def _better_spaced(
    head: Delimited, header: Header, wanted: frozenset[str], given: GivenHeader
) -> tuple[Header, bool] | None:
    """The header between spaces, and whether it takes wide gaps, if that is better than this one.

    Labels have spaces too, so they are a last resort.
    """
    is_undivided = head.separator == NO_SEPARATOR or (b"\t\t" in head.data and not _has_even_rows(head, header))
    if not is_undivided and header.merit.names_matched and header.merit.fits_rows_below:
        return None
    rivals = []
    for wide_gaps in (False, True):
        spaced = _with_tabs(head.data, wide_gaps, given)
        if (rival := _header_in(spaced, wanted, given)) and rival.merit.width > 1:
            gain = rival.merit.names_matched - header.merit.names_matched
            is_even = _has_even_rows(spaced, rival)
            if gain > 0 or (gain == 0 and is_even and is_undivided):
                rivals.append(((gain, is_even), rival, wide_gaps))
    return max(rivals, key=lambda found: found[0])[1:] if rivals else None


def _with_tabs(data: bytes, wide_gaps: bool, given: GivenHeader) -> Delimited:
    """The same lines with a tab for each gap, and with no comments but those that may be the header."""
    lines, comments, is_in_heading = [], [], given is None
    for number, line in enumerate(data.splitlines(), start=1):
        line = line.strip()
        if is_comment := line.startswith(b"#"):
            line = line.lstrip(b"# \t")
        else:
            is_in_heading &= not line
            line = line if b'"' in line else line.partition(b" # ")[0].rstrip()
        cells = _WIDE_GAP.split(line) if wide_gaps else _SPACED_CELL.findall(line) if b'"' in line else line.split()
        # The last comment above the numbers often names their columns.
        if is_comment and not is_in_heading and number != given:
            comments.append(Record(number, number, [cell.decode() for cell in cells]))
            cells = []
        lines.append(b"\t".join(cells))
    return Delimited(b"\n".join(lines), "\t", comments=comments)


def _has_even_rows(text: Delimited, header: Header) -> bool:
    """Whether the first rows are of one length, which suits the header, and each holds a number."""
    rows = [row.cells for row in islice(text.below(header.record).records(), ROWS_COMPARED)]
    is_even = {*map(len, rows)} in ({header.merit.width}, {header.merit.width + 1})
    return is_even and all(any(map(looks_like_number, row)) for row in rows)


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
