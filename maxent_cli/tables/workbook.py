"""Excel workbooks, through calamine."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from maxent_cli.diagnostics import Diagnostic, Position, ProblemError, invalid, listed, suggestion
from maxent_cli.limits import require_memory
from maxent_cli.tables.arrow import from_texts
from maxent_cli.tables.cells import text_of
from maxent_cli.tables.grid import TextGrid
from maxent_cli.tables.header import HEAD_LINES, GivenHeader, Record, find_header, is_blank, require_header, title_notes
from maxent_cli.tables.table import HEADER_ROW, loose, no_rows

_BYTES_PER_CELL = 100
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')


def read_workbook(
    path: Path, wanted: frozenset[str], sheet: str | None, given: GivenHeader, named_at: Position | None
) -> TextGrid:
    """One sheet as a grid. `wanted` holds the `loose` names of the columns that the problem speaks of."""
    source = str(path)
    with _reading(source):
        _require_room(path, source)
        with CalamineWorkbook.from_path(path) as workbook:
            names = _visible_sheets(workbook) if sheet is None else [_named_sheet(workbook, sheet, source, named_at)]
            sheets = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names)
            chosen, header, notes = _best_sheet(sheets, wanted, given, source)
            rows = _with_merged_cells(chosen, header.line)
    records = list(_records(rows))
    body = [record for record in records if record.line > header.line]
    if not body:
        raise no_rows(source)
    header = next((record for record in records if record.line == header.line), header)
    native = list(zip(*(rows[record.line - 1] for record in body), strict=True))
    left = _left(chosen)

    def locate(row: int, field: int | None) -> Position:
        record = header if row == HEADER_ROW else body[row]
        return Position(source, record.line or None, None if field is None else left + field + 1)

    return TextGrid(
        source,
        header.cells,
        [from_texts(texts) for texts in zip(*(map(_text, row) for row in rows[header.line :]), strict=True)],
        locate,
        is_guessed=given is None,
        notes=notes + title_notes(records, header, source) if given is None else notes,
        decimal_fields={at for at, cells in enumerate(native) if any(map(_has_decimals, cells))},
        boolean_fields={at for at, cells in enumerate(native) if all(isinstance(cell, bool) for cell in cells)},
    )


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


def _best_sheet(
    sheets: Iterator[CalamineSheet], wanted: frozenset[str], given: GivenHeader, source: str
) -> tuple[CalamineSheet, Record, list[Diagnostic]]:
    """The first sheet among those that have most of the wanted columns, its header, and a note if there are others."""
    most = HEAD_LINES + (given if isinstance(given, int) else 0)
    headed = [(sheet, own) for sheet in sheets if (own := find_header(_records(_rows(sheet, most)), wanted, given))]
    best = max((header.merit[:2] for _, header in headed), default=None)
    equals = [(sheet, header) for sheet, header in headed if header.merit[:2] == best]
    header = require_header(equals[0][1] if equals else None, given, source)
    chosen, *others = (sheet for sheet, _ in equals)
    message = f"read the sheet `{chosen.name}` of {source}, and not {listed(f'`{other.name}`' for other in others)}"
    note = Diagnostic("note", "table-sheet", message, Position(source), "the key `sheet` says which to read")
    return chosen, header.record, [note] if others else []


def _left(sheet: CalamineSheet) -> int:
    """How many empty columns stand before the first that is in use."""
    return sheet.start[1] if sheet.start else 0


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[list[object]]:
    """The rows from the first line on, and from the first column in use."""
    # Without `preserve_errors`, #DIV/0! would arrive as an empty cell.
    left = _left(sheet)
    return [[*row[left:]] for row in sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)]


def _with_merged_cells(sheet: CalamineSheet, header_line: int) -> list[list[object]]:
    """The rows, in which a cell that is merged downwards holds for each of its own, but a heading not for the data."""
    rows = _rows(sheet)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        field = left - _left(sheet)
        if top < len(rows) and 0 <= field < len(rows[top]) and left == right:
            last = min(bottom, header_line - 1) if top < header_line else bottom
            for row in rows[top + 1 : last + 1]:
                row[field] = rows[top][field]
    return rows


def _records(rows: Sequence[Sequence[object]]) -> Iterator[Record]:
    for line, row in enumerate(rows, start=1):
        if not is_blank(cells := [_text(cell) for cell in row]):
            yield Record(line, line, cells)


def _text(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else text_of(cell)


def _has_decimals(cell: object) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def _require_room(path: Path, source: str) -> None:
    """Refuses a workbook that would not fit in memory.

    calamine holds a sheet as a full rectangle, and ends the process if one stray cell makes that too large.
    """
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
    """Turns calamine's complaints into an error in the file."""
    try:
        yield
    except (ProblemError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in calamine is not an Exception
        hint = "save it again as an Excel workbook without a password, or as CSV"
        raise invalid(
            "table-corrupt", f"{source} cannot be read as a workbook: {error}", Position(source), hint
        ) from None
