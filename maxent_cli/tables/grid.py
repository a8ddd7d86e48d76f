"""A grid: columns of text under a header, as a text file or a worksheet gives them, and the table that it holds."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import field
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from maxent_cli.diagnostics import Diagnostic, Position, invalid
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Indices, Mask
from maxent_cli.tables.annotations import ROWS_COMPARED, Row, header_rows, note_rows
from maxent_cli.tables.arrow import Arrow, bytes_at, from_numpy, from_texts, rows_at, text_lengths, to_numpy
from maxent_cli.tables.cells import StoredCells, WrittenCells
from maxent_cli.tables.header import Record, is_blank, looks_like_number, skipped_notes
from maxent_cli.tables.levels import LABEL_MARKERS, MISSING_MARKERS
from maxent_cli.tables.notation import NumberHabits
from maxent_cli.tables.table import HEADER_ROW, Locate, Table, loose, no_rows
from maxent_cli.tables.text_cells import TextCells
from maxent_cli.tables.totals import IsNamed

# Rows that are no data, by their numbers among the rows that are not blank.
Skipped = Mapping[int, Row]

# Files joined end to end keep their byte-order marks, and with one in front a quote is mere text.
_WRAPPING = ' \t\xa0\ufeff"'
_NO_HEADER_HINT = "if it has no header, add one, or give `header: false` or a list of names; if it has, `header: {}`"


@entity
class TextGrid:
    """All that stands under a header. `locate` counts only the rows that are not blank."""

    source: str
    header: Sequence[str]
    columns: Sequence[Arrow]
    locate: Locate
    # If the key `header` was given, no row is skipped or refused by a guess.
    is_guessed: bool
    notes: Sequence[Diagnostic]
    separator: str | None = None
    has_quoted_na: bool = False
    # A worksheet knows which fields hold true decimals, and which only booleans.
    decimal_fields: Collection[int] = ()
    boolean_fields: Collection[int] = ()
    _tables: dict[Hashable, Table] = field(default_factory=dict)

    def table(self, wanted: frozenset[str], is_named: IsNamed | None, *, may_be_crosstab: bool) -> Table:
        """The rows that are data. Problems that would read the grid alike get one table, and so share its columns.

        `wanted` holds the `loose` names of the columns that the problem speaks of, and `is_named` tells its labels.
        A row that holds one of those is data, and a mark such as NA is missing unless it is one. Without `is_named`,
        the grid lists levels, and every mark is a label.
        """
        above, below = self._annotations
        marks: list[frozenset[str] | None] = [None] * len(self.columns)
        if is_named:
            above, below = self._unnamed(above, is_named), self._unnamed(below, is_named)
            marks = [frozenset(m for m in LABEL_MARKERS if not is_named(heading, m)) for heading in self._headings]
        doubts_header = self.is_guessed and not may_be_crosstab and wanted.isdisjoint(map(loose, self._headings))
        key = (*above, *below), tuple(marks), doubts_header
        if key not in self._tables:
            notes = [*self.notes, *(self._header_notes() if doubts_header else ()), *self._skipped_notes(above, below)]
            table = self._without([*above, *below], marks)
            table.notes, table.is_text, table.may_hold_totals = tuple(notes), True, self.is_guessed
            self._tables[key] = table
        return self._tables[key]

    @cached_property
    def _headings(self) -> list[str]:
        """One for each column."""
        return [self.header[at].strip() if at < len(self.header) else "" for at in range(len(self.columns))]

    @cached_property
    def _filled(self) -> Sequence[Arrow]:
        """The columns without the rows that are blank."""
        blank = _rows_where(self.columns, lambda _, cells: is_empty(cells))
        return _without_rows(self.columns, blank.tolist())[1] if len(blank) else self.columns

    @cached_property
    def _annotations(self) -> tuple[Skipped, Skipped]:
        """The rows that seem to be more header, and those that seem to be notes."""
        if not self.is_guessed:
            return {}, {}
        bottom = _rows(self.columns, slice(-ROWS_COMPARED, None))
        if sum(map(bool, self._headings)) > 1:
            count = note_rows(bottom, len(self.columns))
        else:
            count = note_rows([["".join(row)] for row in bottom], 1)
        notes = [row for row in bottom[len(bottom) - count :] if not is_blank(row)]
        end = len(self._filled[0]) - len(notes)
        top = _rows(self._filled, slice(min(end, ROWS_COMPARED)))
        return dict(enumerate(top[: header_rows(self._headings, top)])), dict(enumerate(notes, end))

    def _unnamed(self, skipped: Skipped, is_named: IsNamed) -> Skipped:
        """Those of these rows in which the problem names no label."""

        def is_label(heading: str, cell: str) -> bool:
            is_word = cell and not looks_like_number(cell)
            return bool(is_word) and is_named(heading, cell) and loose(cell) not in map(loose, self._headings)

        return {at: row for at, row in skipped.items() if not any(map(is_label, self._headings, row))}

    def _skipped_notes(self, above: Skipped, below: Skipped) -> list[Diagnostic]:
        top = [Record(self.locate(at, None).line or 0, 0, row) for at, row in above.items()]
        # Finding the last rows' lines would take a pass over the file in Python.
        bottom = [Record(0, 0, row) for row in below.values()]
        return [
            *skipped_notes(top, f"under the header of {self.source} as more header", self.source),
            *skipped_notes(bottom, f"at the end of {self.source} as notes", self.source),
        ]

    def _header_notes(self) -> list[Diagnostic]:
        """Refuses a header of numbers alone, and remarks on one that looks like a row in some other way."""
        position = self.locate(HEADER_ROW, None)
        hint = _NO_HEADER_HINT.format(position.line)
        numbers = [looks_like_number(cell) for cell in self._headings if cell.lower() not in MISSING_MARKERS]
        if numbers and all(numbers):
            raise invalid("table-header", f"the header of {self.source} holds only numbers", position, hint)
        top = _rows(self._filled, slice(ROWS_COMPARED))
        recurs = any(
            heading and heading == cell for row in top for heading, cell in zip(self._headings, row, strict=True)
        )
        if not recurs and not any(numbers):
            return []
        message = f"line {position.line} of {self.source} is taken for its header, though it looks like a row"
        return [Diagnostic("note", "table-skipped", message, position, hint)]

    def _without(self, skipped: Sequence[int], marks: Sequence[Collection[str] | None]) -> Table:
        """The table of the other rows, less the columns that have neither a heading nor a cell."""
        rows, columns = _without_rows(self._filled, skipped)
        fields = [at for at, column in enumerate(columns) if self._headings[at] or not is_empty(column).all()]
        if not fields:
            raise no_rows(self.source)
        habits = NumberHabits(self.separator, columns)

        def cells(at: int) -> StoredCells:
            own = fields[at]
            if own in self.boolean_fields:
                return WrittenCells(columns[own].to_pylist())
            known = NumberHabits(points_are_decimal=True) if own in self.decimal_fields else habits
            return TextCells(columns[own], known, missing_marks=marks[own], has_quoted_na=self.has_quoted_na)

        def locate(row: int, at: int | None) -> Position:
            return self.locate(row if row == HEADER_ROW else int(rows[row]), None if at is None else fields[at])

        table = Table(self.source, [self._headings[own] for own in fields], len(rows), cells, locate)
        if self.is_guessed:
            headed = [own for own in fields if self._headings[own]]
            _refuse_second_header(table, [self._headings[own] for own in headed], [columns[own] for own in headed])
        return table


def is_empty(cells: Arrow) -> Mask:
    """Which cells hold nothing but spaces."""
    return np.asarray((text_lengths(cells) == 0) | to_numpy(pc.utf8_is_space(cells)))


def _rows(columns: Sequence[Arrow], rows: slice) -> list[Row]:
    cells = ([cell.strip() for cell in column[rows].to_pylist()] for column in columns)
    return list(zip(*cells, strict=True))


def _without_rows(columns: Sequence[Arrow], dropped: Sequence[int]) -> tuple[Indices, list[Arrow]]:
    """The numbers of the other rows, and their columns. A run of rows needs no copy."""
    rows = np.delete(np.arange(len(columns[0])), dropped)
    is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return rows, [rows_at(column, slice(rows[0], rows[-1] + 1) if is_run else rows) for column in columns]


def _refuse_second_header(table: Table, headings: Sequence[str], columns: Sequence[Arrow]) -> None:
    def repeats_heading(at: int, cells: Arrow) -> Mask:
        # A look at first bytes spares nearly every cell the rest.
        initials = [headings[at], headings[at].swapcase(), *_WRAPPING]
        repeats = np.isin(np.arange(256), [text.encode()[0] for text in initials])[bytes_at(cells, 0)]
        bare = pc.ascii_lower(pc.utf8_trim(cells.filter(from_numpy(repeats)), _WRAPPING))
        repeats[repeats.copy()] = to_numpy(pc.is_in(bare, value_set=pc.ascii_lower(from_texts([headings[at]]))))
        return repeats

    # In a lone column called y, a cell may well say y.
    if len(columns) > 1 and len(again := _rows_where(columns, repeats_heading)):
        message = f"the header of {table.source} is repeated among its rows"
        hint = "delete this line; if it is a row like the others, give the key `header`"
        raise invalid("table-header", message, table.position(again[0]), hint)


def _rows_where(columns: Sequence[Arrow], holds: Callable[[int, Arrow], Mask]) -> Indices:
    """The rows in which every cell passes. Usually the first column rules them all out."""
    rows = np.flatnonzero(holds(0, columns[0]))
    for at in range(1, len(columns)):
        if not len(rows):
            break
        rows = rows[holds(at, rows_at(columns[at], rows))]
    return rows
