"""CSV that quotes only what needs it, and that a spreadsheet opens without running anything."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from maxent_cli.report.base import THE_DISTRIBUTION, Report, TableChoice
from maxent_cli.report.columns import BATCH_ROWS, batches
from maxent_cli.report.result_tables import chosen_sheets
from maxent_cli.report.safe_text import printable
from maxent_cli.report.sheet import Sheet, require_columns
from maxent_cli.results.solution import Solution
from maxent_cli.tables.arrow import Arrow, as_text, from_numpy, from_texts, to_numpy

FORMULA_STARTS = np.isin(np.arange(256), list(b"=+-@\t\r "))
FORMULA = r"^([\t\r]| *[=+\-@])"
# A sign alone, or a signed number in any of the usual notations.
SIGNED_NUMBER = r"^ *[+-](([0-9][0-9.,' ]*|[.,][0-9]+)([eE][+-]?[0-9]+)? ?%?|(?i:inf|infinity))? *$"
NEEDS_QUOTES = ',"\r\n'
THREADS = min(os.cpu_count() or 1, 4)


class CsvReport(Report):
    def __init__(self, stream: BinaryIO, table: TableChoice = THE_DISTRIBUTION) -> None:
        self._stream, self._table = stream, table
        self._encoder = CsvEncoder(terminal=stream.isatty())

    def add(self, solution: Solution) -> None:
        for sheet in chosen_sheets(solution, self._table):
            if self._encoder.header is not None:
                require_columns(solution, sheet, self._encoder.header)
            self._stream.writelines(self._encoder.encode(sheet))
        self._stream.flush()


class CsvEncoder:
    """Encodes sheets one after another, under the header of the first."""

    def __init__(self, *, terminal: bool) -> None:
        self.header: list[str] | None = None
        self._terminal = terminal

    def encode(self, sheet: Sheet) -> Iterator[bytes]:
        for text in self._lines(sheet):
            yield "\n".join(map(printable, text.decode().split("\n"))).encode() if self._terminal else text

    def _lines(self, sheet: Sheet) -> Iterator[bytes]:
        if self.header is None:
            self.header = list(sheet.columns)
            yield _rows([from_texts([sheet.headers.get(name, name)]) for name in self.header])
        jobs = (partial(_rows, [cells(rows) for cells in sheet.columns.values()]) for rows in batches(sheet.size))
        yield from _in_parallel(jobs) if sheet.size > BATCH_ROWS else (job() for job in jobs)


def _in_parallel(jobs: Iterator[Callable[[], bytes]]) -> Iterator[bytes]:
    """In order, and never far ahead of a slow reader."""
    with ThreadPoolExecutor(THREADS) as pool:
        running: deque[Future[bytes]] = deque()
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > THREADS:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def _rows(columns: list[Arrow]) -> bytes:
    fields = [_fields(column) for column in columns]
    # pyarrow's writer is twice as fast as joining, but can only quote all text or none.
    if len(fields) > 1:
        with suppress(pa.ArrowInvalid):
            return _unquoted_rows(fields)
    fields = [*map(_quoted, fields)]
    if len(fields) == 1:  # readers skip an empty line
        fields[0] = pc.if_else(pc.equal(fields[0], _text("")), _text('""'), fields[0])
    fields[-1] = _joined(fields[-1], _text("\n"))
    return _content(pc.binary_join_element_wise(*fields, _text(",")))


def _unquoted_rows(fields: list[Arrow]) -> bytes:
    """Raises ArrowInvalid if a field needs quotes."""
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(fields, [""] * len(fields)), text := io.BytesIO(), options)
    return text.getvalue()


def _fields(column: Arrow) -> Arrow:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
    numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    cells = as_text(_whole_as_int(column) if pa.types.is_float64(column.type) else column).cast(pa.string())
    if cells.null_count:
        cells = pc.coalesce(cells, _text(""))
    return cells if numeric else _defused(cells)


def _whole_as_int(column: Arrow) -> Arrow:
    """pyarrow would print 10000000000 as 1e+10."""
    values = to_numpy(column)
    if column.null_count or not (np.abs(values) < 2**53).all() or (values != np.rint(values)).any():
        return column
    return from_numpy(values.astype(np.int64))


def _defused(cells: Arrow) -> Arrow:
    """A leading `'` on what a spreadsheet would run. A look at first bytes spares most columns the patterns."""
    starts, data = _offsets(cells)[:-1], np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    if not len(data) or not FORMULA_STARTS[data.take(starts, mode="clip")].any():
        return cells
    formulas = pc.and_not(pc.match_substring_regex(cells, FORMULA), pc.match_substring_regex(cells, SIGNED_NUMBER))
    return pc.if_else(formulas, _joined(_text("'"), cells), cells) if formulas.true_count else cells


def _quoted(cells: Arrow) -> Arrow:
    content = _content(cells)
    if not any(mark in content for mark in NEEDS_QUOTES.encode()):
        return cells
    in_quotes = _joined(_text('"'), pc.replace_substring(cells, '"', '""'), _text('"'))
    return pc.if_else(pc.match_substring_regex(cells, f"[{NEEDS_QUOTES}]"), in_quotes, cells)


def _joined(*parts: Arrow) -> Arrow:
    return pc.binary_join_element_wise(*parts, _text(""))


@cache
def _text(text: str) -> Arrow:
    """A pyarrow scalar. Given a Python string, pyarrow would import pandas."""
    return from_texts([text])[0]


def _offsets(cells: Arrow) -> np.ndarray[tuple[int, ...], np.dtype[np.int32]]:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def _content(cells: Arrow) -> bytes:
    """The cells' text, end to end."""
    offsets = _offsets(cells)
    return bytes(memoryview(cells.buffers()[2] or b"")[offsets[0] : offsets[-1]])
