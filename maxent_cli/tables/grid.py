"""A table from columns of text under a header, as both CSV files and worksheets give them."""

from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np
import pyarrow.compute as pc

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.solver.arrays import Indices, Mask
from maxent_cli.tables.arrow import Arrow, from_numpy, from_texts, to_numpy
from maxent_cli.tables.cells import Cells, WrittenCells
from maxent_cli.tables.columns import CellTable, Locate, no_rows
from maxent_cli.tables.notation import Habits, marks_shown
from maxent_cli.tables.table import Table
from maxent_cli.tables.text_cells import SAMPLE, TextCells
from maxent_cli.tables.totals import totals_row


def table_from_grid(
    source: str,
    header: Sequence[str],
    columns: Sequence[Arrow],
    locate: Locate,
    *,
    separator: str | None = None,
    decimal_fields: Collection[int] = (),
    boolean_fields: Collection[int] = (),
) -> Table:
    """`columns` hold no blank rows. A worksheet knows which fields hold true decimals, and which only booleans."""
    headers = [header[field].strip() if field < len(header) else "" for field in range(len(columns))]
    fields = [field for field, column in enumerate(columns) if headers[field] or not _is_empty(column).all()]
    if not fields:
        raise no_rows(source)
    shown = cache(lambda: marks_shown(columns[field].slice(0, SAMPLE) for field in fields))

    def fetch(at: int) -> Cells:
        field = fields[at]
        if field in boolean_fields:
            return WrittenCells(columns[field].to_pylist())
        return TextCells(columns[field], Habits(separator, shown, points_are_decimal=field in decimal_fields))

    def locate_kept(row: int, at: int | None) -> Position:
        return locate(row, None if at is None else fields[at])

    table = CellTable(source, [headers[field] for field in fields], len(columns[0]), fetch, locate_kept)
    named = [field for field in fields if headers[field]]
    _refuse_second_header(table, [headers[field] for field in named], [columns[field] for field in named])
    if (row := totals_row(table)) is not None:
        message = f"this row of {source} looks like the total of the others"
        hint = "delete it, or it would count as one more row; if it is one, give it another label or move it"
        raise invalid("table-totals", message, table.position(row), hint)
    return table


def without_blank_rows(columns: Sequence[Arrow]) -> list[Arrow]:
    blank = _rows_where(columns, lambda _, cells: _is_empty(cells))
    if not len(blank):
        return list(columns)
    kept = np.ones(len(columns[0]), dtype=np.bool_)
    kept[blank] = False
    return [column.filter(from_numpy(kept)) for column in columns]


def _refuse_second_header(table: Table, headers: Sequence[str], columns: Sequence[Arrow]) -> None:
    def repeats_name(at: int, cells: Arrow) -> Mask:
        # Files joined end to end keep their byte-order marks, and with one in front a quote is mere text.
        bare = pc.ascii_lower(pc.utf8_trim(cells, ' \t\xa0\ufeff"'))
        return to_numpy(pc.is_in(bare, value_set=pc.ascii_lower(from_texts([headers[at]]))))

    # In a lone column called y, a cell may well say y.
    if len(columns) > 1 and len(again := _rows_where(columns, repeats_name)):
        message = f"the header of {table.source} is repeated among its rows"
        raise invalid("table-header", message, table.position(again[0]), "delete this line")


def _is_empty(cells: Arrow) -> Mask:
    return np.asarray(to_numpy(pc.binary_length(pc.utf8_trim_whitespace(cells))) == 0)


def _rows_where(columns: Sequence[Arrow], holds: Callable[[int, Arrow], Mask]) -> Indices:
    """The rows in which every cell passes. Usually the first column rules them all out."""
    rows = np.flatnonzero(holds(0, columns[0]))
    for at in range(1, len(columns)):
        if not len(rows):
            break
        rows = rows[holds(at, columns[at].take(from_numpy(rows)))]
    return rows
