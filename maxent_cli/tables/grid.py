"""A table from columns of text under a header, as both CSV files and worksheets give them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import pyarrow.compute as pc

from maxent_cli.diagnostics import Diagnostic, Position, counted, invalid
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Indices, Mask
from maxent_cli.tables.annotations import ROWS_COMPARED, Row, header_rows, note_rows
from maxent_cli.tables.arrow import Arrow, from_numpy, from_texts, to_numpy
from maxent_cli.tables.cells import Cells, WrittenCells
from maxent_cli.tables.codes import Ends
from maxent_cli.tables.columns import HEADER_ROW, Locate, no_rows
from maxent_cli.tables.grid_table import GridTable
from maxent_cli.tables.header import is_blank, looks_like_number
from maxent_cli.tables.notation import Habits, marks_shown
from maxent_cli.tables.table import Table, loose
from maxent_cli.tables.text_cells import SAMPLE, TextCells

# Rows that are no data, by their numbers.
Skipped = Mapping[int, Row]

_QUOTED_LENGTH = 40
# Files joined end to end keep their byte-order marks, and with one in front a quote is mere text.
_WRAPPING = ' \t\xa0\ufeff"'


@frozen
class Grid:
    """Columns of text under a header, as read. `locate` counts only the rows that are not blank."""

    source: str
    header: Sequence[str]
    columns: Sequence[Arrow]
    locate: Locate
    separator: str | None = None
    # A worksheet knows which fields hold true decimals, and which only booleans.
    decimal_fields: Collection[int] = ()
    boolean_fields: Collection[int] = ()
    # A text file can give its columns again with each "NA" changed, since parsing drops the quotes.
    with_quoted_na_marked: Callable[[], Sequence[Arrow] | None] = lambda: None

    @cached_property
    def _headers(self) -> list[str]:
        return [self.header[field].strip() if field < len(self.header) else "" for field in range(len(self.columns))]

    @cached_property
    def _filled(self) -> list[Arrow]:
        return _without_blank_rows(self.columns)

    def table(self) -> Table:
        """Less the rows that speak about it."""
        notes = _notes(self.columns, sum(map(bool, self._headers)))
        end = len(self._filled[0]) - len(notes)
        top = _rows(self._filled, 0, min(end, ROWS_COMPARED))
        return self._without(dict(enumerate(top[: header_rows(self._headers, top)])), dict(enumerate(notes, end)))

    def _without(self, above: Skipped, below: Skipped) -> Table:
        headers, rows = self._headers, np.delete(np.arange(len(self._filled[0])), [*above, *below])
        columns = [_picked(column, rows) for column in self._filled]
        fields = [field for field, column in enumerate(columns) if headers[field] or not is_empty(column).all()]
        if not fields:
            raise no_rows(self.source)
        shown = cache(lambda: marks_shown(columns[field].slice(0, SAMPLE) for field in fields))
        marked = cache(lambda: _without_blank_rows(again) if (again := self.with_quoted_na_marked()) else None)

        def fetch(at: int) -> Cells:
            field = fields[at]
            if field in self.boolean_fields:
                return WrittenCells(columns[field].to_pylist())
            habits = Habits(self.separator, shown, points_are_decimal=field in self.decimal_fields)
            return TextCells(columns[field], habits)

        def locate(row: int, at: int | None) -> Position:
            return self.locate(row if row == HEADER_ROW else int(rows[row]), None if at is None else fields[at])

        def quoted_na(at: int) -> Mask | None:
            if (again := marked()) is None:
                return None
            quoted = to_numpy(pc.not_equal(_picked(again[fields[at]], rows), columns[fields[at]]))
            return quoted if quoted.any() else None

        def reread(is_named: Callable[[str, str], bool]) -> Table | None:
            rest = [self._unnamed(skipped, is_named) for skipped in (above, below)]
            return None if rest == [above, below] else self._without(*rest)

        table = GridTable(self.source, [headers[field] for field in fields], len(rows), fetch, locate)
        table.quoted_na, table.reread = quoted_na, reread
        if above:
            table.notes += (_skipped(above, "under the header", "more header", self.locate(min(above), None)),)
        if below:
            table.notes += (_skipped(below, "at the end", "notes", Position(self.source)),)
        named = [field for field in fields if headers[field]]
        _refuse_second_header(table, [headers[field] for field in named], [columns[field] for field in named])
        return table

    def _unnamed(self, skipped: Skipped, is_named: Callable[[str, str], bool]) -> Skipped:
        headings = {"", *map(loose, self._headers)}

        def is_label(name: str, cell: str) -> bool:
            return loose(cell) not in headings and not looks_like_number(cell) and is_named(name, cell)

        return {at: row for at, row in skipped.items() if not any(map(is_label, self._headers, row))}


def _picked(column: Arrow, rows: Indices) -> Arrow:
    is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return column.slice(int(rows[0]), len(rows)) if is_run else column.take(from_numpy(rows))


def _rows(columns: Sequence[Arrow], start: int, count: int) -> list[Sequence[str]]:
    cells = ([cell.strip() for cell in column.slice(start, count).to_pylist()] for column in columns)
    return list(zip(*cells, strict=True))


def _notes(columns: Sequence[Arrow], headings: int) -> list[Row]:
    bottom = _rows(columns, max(len(columns[0]) - ROWS_COMPARED, 0), ROWS_COMPARED)
    count = note_rows(bottom, len(columns)) if headings > 1 else note_rows([["".join(row)] for row in bottom], 1)
    return [row for row in bottom[len(bottom) - count :] if not is_blank(row)]


def _skipped(rows: Skipped, where: str, taken_for: str, position: Position) -> Diagnostic:
    first = " ".join(", ".join(filter(None, rows[min(rows)])).split())
    first = first if len(first) <= _QUOTED_LENGTH else first[:_QUOTED_LENGTH] + "…"
    message = f"skipped {counted(len(rows), 'row')} {where} of {position.file} as {taken_for}, from `{first}`"
    return Diagnostic("note", "table-skipped", message, position)


def _without_blank_rows(columns: Sequence[Arrow]) -> list[Arrow]:
    blank = _rows_where(columns, lambda _, cells: is_empty(cells))
    if not len(blank):
        return list(columns)
    kept = np.ones(len(columns[0]), dtype=np.bool_)
    kept[blank] = False
    return [column.filter(from_numpy(kept)) for column in columns]


def _refuse_second_header(table: Table, headers: Sequence[str], columns: Sequence[Arrow]) -> None:
    def repeats_name(at: int, cells: Arrow) -> Mask:
        # A look at first bytes spares nearly every cell the rest.
        initials = [headers[at], headers[at].swapcase(), *_WRAPPING]
        repeats = np.isin(np.arange(256), [text.encode()[0] for text in initials])[Ends(cells).first()]
        bare = pc.ascii_lower(pc.utf8_trim(cells.filter(from_numpy(repeats)), _WRAPPING))
        repeats[repeats.copy()] = to_numpy(pc.is_in(bare, value_set=pc.ascii_lower(from_texts([headers[at]]))))
        return repeats

    # In a lone column called y, a cell may well say y.
    if len(columns) > 1 and len(again := _rows_where(columns, repeats_name)):
        message = f"the header of {table.source} is repeated among its rows"
        raise invalid("table-header", message, table.position(again[0]), "delete this line")


def is_empty(cells: Arrow) -> Mask:
    return np.asarray((to_numpy(pc.binary_length(cells)) == 0) | to_numpy(pc.utf8_is_space(cells)))


def _rows_where(columns: Sequence[Arrow], holds: Callable[[int, Arrow], Mask]) -> Indices:
    """The rows in which every cell passes. Usually the first column rules them all out."""
    rows = np.flatnonzero(holds(0, columns[0]))
    for at in range(1, len(columns)):
        if not len(rows):
            break
        rows = rows[holds(at, columns[at].take(from_numpy(rows)))]
    return rows
