"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from maxent_cli.diagnostics import Position, ProblemError, invalid, listed, suggestion
from maxent_cli.limits import require_memory
from maxent_cli.tables.arrow import from_texts
from maxent_cli.tables.cells import text_of
from maxent_cli.tables.columns import HEADER_ROW, no_rows
from maxent_cli.tables.grid import Grid
from maxent_cli.tables.header import Record, find_header, is_blank
from maxent_cli.tables.table import Table, loose

_HEAD_ROWS = 1000
_BYTES_PER_CELL = 100
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')


def read_workbook(
    path: Path, wanted: frozenset[str], source: str, sheet: str | None, named_at: Position | None
) -> Table:
    with _reading(source):
        _require_room(path, source)
        with CalamineWorkbook.from_path(path) as workbook:
            names = _visible_sheets(workbook) if sheet is None else [_named_sheet(workbook, sheet, source, named_at)]
            sheets = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names)
            chosen, header = _best_sheet(sheets, wanted, source)
            rows = _with_merged_cells(_rows(chosen), chosen.merged_cell_ranges or (), header.line)
    body = [record for record in _records(rows) if record.line > header.line]
    if not body:
        raise no_rows(source)
    header = next(record for record in _records(rows) if record.line == header.line)
    native = list(zip(*(rows[record.line - 1] for record in body), strict=True))

    def locate(row: int, field: int | None) -> Position:
        return Position(source, (header if row == HEADER_ROW else body[row]).line, None if field is None else field + 1)

    return Grid(
        source,
        header.cells,
        [from_texts(texts) for texts in zip(*(map(_text, row) for row in rows[header.line :]), strict=True)],
        locate,
        decimal_fields={at for at, cells in enumerate(native) if any(map(_has_decimals, cells))},
        boolean_fields={at for at, cells in enumerate(native) if all(isinstance(cell, bool) for cell in cells)},
    ).table()


def _visible_sheets(workbook: CalamineWorkbook) -> list[str]:
    return [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]


def _named_sheet(workbook: CalamineWorkbook, sheet: str, source: str, named_at: Position | None) -> str:
    names = workbook.sheet_names
    if alike := [name for name in names if loose(name) == loose(sheet)]:
        return sheet if sheet in alike else alike[0]
    message = f"{source} has no sheet `{sheet}`; it has {listed(f'`{name}`' for name in names)}"
    raise invalid("table-sheet", message, named_at, suggestion(sheet, names))


def _best_sheet(sheets: Iterator[CalamineSheet], wanted: frozenset[str], source: str) -> tuple[CalamineSheet, Record]:
    """The first sheet among those that have most of the wanted columns, and its header."""
    headed = (
        (sheet, header) for sheet in sheets if (header := find_header(_records(_rows(sheet, _HEAD_ROWS)), wanted))
    )
    best = max(headed, key=lambda found: (found[1].merit.names_matched, found[1].merit.fits_rows_below), default=None)
    if best is None:
        raise no_rows(source)
    return best[0], best[1].record


def _rows(sheet: CalamineSheet, most: int | None = None) -> Sequence[Sequence[object]]:
    # Without `preserve_errors`, #DIV/0! would arrive as an empty cell.
    return sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)


def _with_merged_cells(
    rows: Sequence[Sequence[object]], ranges: Iterable[tuple[tuple[int, int], tuple[int, int]]], header_line: int
) -> Sequence[Sequence[object]]:
    """A cell that is merged downwards holds for each of its rows; a heading, for the header's row alone."""
    filled = [list(row) for row in rows]
    for (top, left), (bottom, right) in ranges:
        if top < len(filled) and left < len(filled[top]) and left == right:
            last = min(bottom, header_line - 1) if top < header_line else bottom
            for row in filled[top + 1 : last + 1]:
                row[left] = filled[top][left]
    return filled


def _records(rows: Sequence[Sequence[object]]) -> Iterator[Record]:
    for line, row in enumerate(rows, start=1):
        if not is_blank(cells := [_text(cell) for cell in row]):
            yield Record(line, line, cells)


def _text(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else text_of(cell)


def _has_decimals(cell: object) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def _require_room(path: Path, source: str) -> None:
    """calamine holds a sheet as a full rectangle, and ends the process if one stray cell makes that too large."""
    what = f"reading {source}"
    with zipfile.ZipFile(path) as archive:
        require_memory(5 * sum(member.file_size for member in archive.infolist()), what, Position(source))
        for member in archive.infolist():
            if re.search(r"worksheets/[^/]+\.xml$", member.filename) and (
                cells := _FILLED_CELL.findall(archive.read(member))
            ):
                width = max(map(_column_number, {letters for letters, _ in cells}))
                height = max(int(row) for _, row in cells)
                require_memory(
                    _BYTES_PER_CELL * width * height, f"{what}, {height:,} rows by {width:,} columns,", Position(source)
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (ProblemError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in calamine is not an Exception
        hint = "save it again as an Excel workbook without a password, or as CSV"
        raise invalid(
            "table-corrupt", f"{source} cannot be read as a workbook: {error}", Position(source), hint
        ) from None
