"""A table from columns of text under a header, as both CSV files and worksheets give them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import pyarrow.compute as pc

from maxent_cli.diagnostics import Diagnostic, Position, counted, invalid
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.solver.arrays import Indices, Mask
from maxent_cli.tables.annotations import ROWS_COMPARED, header_rows, note_rows
from maxent_cli.tables.arrow import Arrow, from_numpy, from_texts, to_numpy
from maxent_cli.tables.cells import Cells, WrittenCells
from maxent_cli.tables.codes import Ends, is_padded
from maxent_cli.tables.columns import HEADER_ROW, CellTable, Locate, no_rows
from maxent_cli.tables.header import is_blank
from maxent_cli.tables.levels import LABEL_MARKERS, labels_from, labels_with_readings, without_levels
from maxent_cli.tables.notation import Habits, marks_shown
from maxent_cli.tables.table import Table
from maxent_cli.tables.text_cells import SAMPLE, TextCells
from maxent_cli.tables.totals import totals_row

_QUOTED_LENGTH = 40
# Files joined end to end keep their byte-order marks, and with one in front a quote is mere text.
_WRAPPING = ' \t\xa0\ufeff"'


class GridTable(CellTable):
    """Cells without types of their own, which a person or a report may have laid out."""

    _is_level: Callable[[str, str], bool] | None = None
    _unmarked: "GridTable"
    # For a column, the rows in which NA stands in quotes, as R writes it for a label. None if there are none.
    quoted_na: Callable[[int], Mask | None] = staticmethod(lambda at: None)

    def with_missing_marks(self, is_level: Callable[[str, str], bool]) -> Table:
        marked = GridTable(self.source, self.headers, self.size, self._fetch, self._locate)
        marked.notes, marked._is_level, marked._unmarked = self.notes, is_level, self
        return marked

    def _read(self, name: str) -> Column:
        if self._is_level is None:
            return super()._read(name)
        column = self._unmarked.column(name)
        return self._without_marks(name, column) if isinstance(column, Labels) else column

    def _read_labels(self, name: str) -> Labels:
        return self._without_marks(name, super()._read_labels(name))

    def _without_marks(self, name: str, labels: Labels) -> Labels:
        if self._is_level is None:
            return labels
        present = LABEL_MARKERS.intersection(labels.levels)
        if "NA" in present and (quoted := self._unmarked.quoted_na(self._index[name])) is not None:
            labels = labels.with_codes(
                np.where((labels.codes == labels.levels.index("NA")) & ~quoted, MISSING, labels.codes)
            )
            present -= {"NA"}
        marks = {mark for mark in present if not self._is_level(name, mark)}
        return without_levels(labels, marks) if marks else labels

    def totals_row(self) -> int | None:
        return self._totals_row

    @cached_property
    def _totals_row(self) -> int | None:
        return totals_row(self)

    def shown(self, name: str, rows: Indices | slice) -> Column:
        if not self._is_padded(name):
            return super().shown(name, rows)
        cells = self.typed(name)
        texts = (cells[rows] if isinstance(rows, slice) else cells.take(from_numpy(rows))).to_pylist()
        return labels_from(np.arange(len(texts)), texts)

    def padded_numbers(self, name: str) -> Mapping[float, str]:
        if not self._is_padded(name):
            return {}
        labels = labels_with_readings(self, name)
        return {} if labels.readings is None else dict(zip(labels.readings.tolist(), labels.levels, strict=True))

    def _is_padded(self, name: str) -> bool:
        if name not in self._padded:
            self._padded[name] = not isinstance(self.unjudged(name), Labels) and is_padded(self.typed(name))
        return self._padded[name]

    @cached_property
    def _padded(self) -> dict[str, bool]:
        return {}

    def portable(self, name: str) -> Arrow:
        return self._cells(name).portable()

    def stored(self, name: str) -> Arrow:
        column = self.labels(name) if self._is_padded(name) else self.unjudged(name)
        if isinstance(column, Labels):
            return from_texts(column.levels).take(from_numpy(column.codes, column.codes == MISSING))
        if column.dtype == np.bool_:
            return from_numpy(column)
        missing = np.isnan(column)
        whole = np.where(missing, 0, column)
        is_whole = (np.abs(whole) < 2**53).all() and (whole == np.rint(whole)).all()
        return from_numpy(whole.astype(np.int64) if is_whole else column, missing)


def table_from_grid(
    source: str,
    header: Sequence[str],
    columns: Sequence[Arrow],
    locate: Locate,
    *,
    separator: str | None = None,
    decimal_fields: Collection[int] = (),
    boolean_fields: Collection[int] = (),
    with_quoted_na_marked: Callable[[], Sequence[Arrow] | None] = lambda: None,
) -> Table:
    """`locate` counts only the rows that are not blank.

    A worksheet knows which fields hold true decimals, and which only booleans. A text file can give its columns
    again with each "NA" changed, since parsing drops the quotes.
    """
    headers = [header[field].strip() if field < len(header) else "" for field in range(len(columns))]
    columns, footnotes = _above_notes(columns, sum(map(bool, headers)))
    columns = _without_blank_rows(columns)
    top = _rows(columns, 0, ROWS_COMPARED)
    skipped = header_rows(headers, top)
    columns = [column[skipped:] for column in columns]
    fields = [field for field, column in enumerate(columns) if headers[field] or not is_empty(column).all()]
    if not fields:
        raise no_rows(source)
    shown = cache(lambda: marks_shown(columns[field].slice(0, SAMPLE) for field in fields))

    def fetch(at: int) -> Cells:
        field = fields[at]
        if field in boolean_fields:
            return WrittenCells(columns[field].to_pylist())
        habits = Habits(separator, shown, points_are_decimal=field in decimal_fields)
        return TextCells(columns[field], habits)

    marked = cache(lambda: _without_blank_rows(again) if (again := with_quoted_na_marked()) else None)

    def quoted_na(at: int) -> Mask | None:
        if (again := marked()) is None:
            return None
        cells = columns[fields[at]]
        quoted = to_numpy(pc.not_equal(again[fields[at]].slice(skipped, len(cells)), cells))
        return quoted if quoted.any() else None

    def locate_kept(row: int, at: int | None) -> Position:
        return locate(row if row == HEADER_ROW else row + skipped, None if at is None else fields[at])

    table = GridTable(source, [headers[field] for field in fields], len(columns[0]), fetch, locate_kept)
    table.quoted_na = quoted_na
    if skipped:
        table.notes += (_skipped(top[:skipped], "under the header", "more header", locate(0, None)),)
    if footnotes:
        table.notes += (_skipped(footnotes, "at the end", "notes", Position(source)),)
    named = [field for field in fields if headers[field]]
    _refuse_second_header(table, [headers[field] for field in named], [columns[field] for field in named])
    return table


def _rows(columns: Sequence[Arrow], start: int, count: int) -> list[Sequence[str]]:
    cells = ([cell.strip() for cell in column.slice(start, count).to_pylist()] for column in columns)
    return list(zip(*cells, strict=True))


def _above_notes(columns: Sequence[Arrow], headings: int) -> tuple[list[Arrow], list[Sequence[str]]]:
    size = len(columns[0])
    bottom = _rows(columns, max(size - ROWS_COMPARED, 0), ROWS_COMPARED)
    count = note_rows(bottom, len(columns)) if headings > 1 else note_rows([["".join(row)] for row in bottom], 1)
    notes = [row for row in bottom[len(bottom) - count :] if not is_blank(row)]
    while count < len(bottom) and is_blank(bottom[-count - 1]):
        count += 1
    return [column[: size - count] for column in columns], notes


def _skipped(rows: Sequence[Sequence[str]], where: str, taken_for: str, position: Position) -> Diagnostic:
    first = " ".join(", ".join(filter(None, rows[0])).split())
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
