"""Rows as CSV that quotes only what needs it, and that a spreadsheet opens without running anything."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from maxent_cli.report.columns import BATCH_ROWS, batches
from maxent_cli.report.row_writer import RowWriter
from maxent_cli.report.safe_text import printable
from maxent_cli.report.sheet import Sheet
from maxent_cli.tables.arrow import Arrow, as_text, bytes_at, from_numpy, from_texts, text_buffers, to_numpy
from maxent_cli.tables.cells import are_whole

_FORMULA_STARTS = np.isin(np.arange(256), list(b"=+-@\t\r "))
_FORMULA = r"^([\t\r]| *[=+\-@])"
# A sign alone, or a signed number in any of the usual notations.
_SIGNED_NUMBER = r"^ *[+-](([0-9][0-9.,' ]*|[.,][0-9]+)([eE][+-]?[0-9]+)? ?%?|(?i:inf|infinity))? *$"
_NEEDS_QUOTES = ',"\r\n'
_THREADS = min(os.cpu_count() or 1, 4)


class CsvWriter(RowWriter):
    """Writes each sheet as it comes, under the header of the first. On a terminal, controls are shown as escapes."""

    has_types = False

    def _write(self, sheet: Sheet) -> None:
        if self._names is None:
            self._put(_rows([from_texts([sheet.headers.get(name, name)]) for name in sheet.columns]))
        jobs = (partial(_rows, sheet.cells(rows)) for rows in batches(sheet.size))
        for lines in _in_parallel(jobs) if sheet.size > BATCH_ROWS else (job() for job in jobs):
            self._put(lines)
        self._stream.flush()

    def _put(self, lines: bytes) -> None:
        if self._stream.isatty():
            lines = "\n".join(map(printable, lines.decode().split("\n"))).encode()
        self._stream.write(lines)


def _in_parallel(jobs: Iterator[Callable[[], bytes]]) -> Iterator[bytes]:
    """The jobs' results, in order, and never worked out far ahead of a slow reader."""
    with ThreadPoolExecutor(_THREADS) as pool:
        running: deque[Future[bytes]] = deque()
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > _THREADS:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def _rows(columns: list[Arrow]) -> bytes:
    """Some columns as lines of CSV."""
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
    """Columns of text as lines of CSV. Raises ArrowInvalid if a field needs quotes."""
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(fields, [""] * len(fields)), text := io.BytesIO(), options)
    return text.getvalue()


def _fields(column: Arrow) -> Arrow:
    """A column of any type as harmless text, not yet in quotes."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    cells = as_text(_whole_as_int(column) if pa.types.is_float64(column.type) else column).cast(pa.string())
    if cells.null_count:
        cells = pc.coalesce(cells, _text(""))
    return cells if numeric else _defused(cells)


def _whole_as_int(column: Arrow) -> Arrow:
    """Floats as integers if all are whole, since pyarrow would print 10000000000 as 1e+10."""
    if column.null_count or not are_whole(values := to_numpy(column)):
        return column
    return from_numpy(values.astype(np.int64))


def _defused(cells: Arrow) -> Arrow:
    """A leading `'` on what a spreadsheet would run. A look at first bytes spares most columns the patterns."""
    if not _FORMULA_STARTS[bytes_at(cells, 0)].any():
        return cells
    formulas = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _SIGNED_NUMBER))
    return pc.if_else(formulas, _joined(_text("'"), cells), cells) if formulas.true_count else cells


def _quoted(cells: Arrow) -> Arrow:
    content = _content(cells)
    if not any(mark in content for mark in _NEEDS_QUOTES.encode()):
        return cells
    in_quotes = _joined(_text('"'), pc.replace_substring(cells, '"', '""'), _text('"'))
    return pc.if_else(pc.match_substring_regex(cells, f"[{_NEEDS_QUOTES}]"), in_quotes, cells)


def _joined(*parts: Arrow) -> Arrow:
    return pc.binary_join_element_wise(*parts, _text(""))


@cache
def _text(text: str) -> Arrow:
    """A pyarrow scalar. Given a Python string, pyarrow would import pandas."""
    return from_texts([text])[0]


def _content(cells: Arrow) -> bytes:
    """The cells' text, end to end."""
    bounds, content = text_buffers(cells)
    return content[bounds[0] : bounds[-1]].tobytes()
