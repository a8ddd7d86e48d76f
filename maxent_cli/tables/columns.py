"""The one implementation of `Table`: any source is a way to fetch cells and a way to say where they stand."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from maxent_cli.diagnostics import Position, ProblemError, invalid
from maxent_cli.language.labels import Column, Labels
from maxent_cli.solver.arrays import Floats
from maxent_cli.tables.cells import CellError, Cells, last_digit
from maxent_cli.tables.levels import TRUTHS, per_row, tidy
from maxent_cli.tables.table import Table

HEADER_ROW = -1
# (row or HEADER_ROW, column or None) → its place in the source
Locate = Callable[[int, int | None], Position]

_ROWS_WORTH_THREADS = 50_000
_MOST_THREADS = 8


class CellTable(Table):
    def __init__(
        self, source: str, headers: Sequence[str], size: int, fetch: Callable[[int], Cells], locate: Locate
    ) -> None:
        if not size or not headers:
            raise no_rows(source)
        self.source, self.size = source, size
        self.headers = tuple(map(tidy, headers))
        self.names = _distinct_names(self.headers)
        self._index = {name: at for at, name in enumerate(self.names)}
        self._fetch, self._locate = fetch, locate
        self._columns: dict[str, Column] = {}
        self._labels: dict[str, Labels] = {}

    def preload(self, names: Iterable[str]) -> None:
        unread = [name for name in dict.fromkeys(names) if name in self._index and name not in self._columns]
        if len(unread) < 2 or self.size < _ROWS_WORTH_THREADS:
            return
        from concurrent.futures import ThreadPoolExecutor

        def read(name: str) -> None:
            with suppress(ProblemError):  # it is raised again when the column is asked for
                self.column(name)

        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            list(pool.map(read, unread))

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def labels(self, name: str) -> Labels:
        if isinstance(known := self._columns.get(name), Labels):
            return known
        if name not in self._labels:
            self._labels[name] = self._read_labels(name)
        return self._labels[name]

    def amounts(self, name: str) -> Floats:
        column = self.column(name)
        if isinstance(column, Labels):
            column = self._without_percent_signs(name, column)
        if isinstance(column, Labels) and column.readings is not None and column.levels[0].lower() not in TRUTHS:
            column = per_row(column.readings, column.codes)
        if isinstance(column, Labels) or column.dtype == np.bool_:
            raise self._not_a_number(0, name)
        if not (finite := np.isfinite(column)).all():
            raise self._not_a_number(int(finite.argmin()), name)
        return np.asarray(column, dtype=np.float64)

    def last_digit(self, name: str) -> Floats:
        amounts, labels = self.amounts(name), self.labels(name)
        values = np.empty(len(labels.levels))
        values[labels.codes] = amounts
        return per_row(np.array(list(map(last_digit, labels.levels, values.tolist()))), labels.codes)

    def replacing(self, name: str, old: str | None, new: str) -> Table:
        cells = self._cells(name).rewritten([new if text == old else text for text in self.labels(name).texts()])

        def fetch(at: int) -> Cells:
            return cells if at == self._index[name] else self._fetch(at)

        return CellTable(self.source, self.headers, self.size, fetch, self._locate)

    def typed(self, name: str) -> Any:
        return self._cells(name).typed()

    def position(self, row: int, name: str | None = None) -> Position:
        return self._locate(int(row), None if name is None else self._index[name])

    def header_position(self, name: str | None = None) -> Position:
        return self.position(HEADER_ROW, name)

    def _read(self, name: str) -> Column:
        return self._judged(name, self._cells(name))

    def _read_labels(self, name: str) -> Labels:
        return self._cells(name).labels()

    def _cells(self, name: str) -> Cells:
        return self._fetch(self._index[name])

    def _judged(self, name: str, cells: Cells) -> Column:
        try:
            return cells.column()
        except CellError as error:
            message = f"in column `{name}` of {self.source}, {error.complaint}"
            raise invalid(error.code, message, self.position(error.row, name), error.hint) from None

    def _without_percent_signs(self, name: str, labels: Labels) -> Column:
        """Where 45% stands beside 0.55 the signs stay, and are refused: dropping them would mix two units."""
        bare_numbers = labels.readings is not None and bool((np.abs(labels.readings) > 0).any())
        if bare_numbers or not any(level.endswith("%") for level in labels.levels):
            return labels
        texts = [text and text.removesuffix("%") for text in labels.texts()]
        return self._judged(name, self._cells(name).rewritten(texts))

    def _not_a_number(self, row: int, name: str) -> ProblemError:
        labels = self.labels(name)
        text = labels.with_codes(labels.codes[row : row + 1]).texts()[0]
        found = f"holds `{text}`" if text else "has an empty cell"
        hint = "write % after every value or after none" if text and text.endswith("%") else None
        message = f"column `{name}` of {self.source} {found} where a number is needed"
        return invalid("table-cell", message, self.position(row, name), hint)


def no_rows(source: str, position: Position | None = None) -> ProblemError:
    hint = "a table is a header that names the columns, then at least one row"
    return invalid("table-empty", f"{source} has no rows", position or Position(source), hint)


def by_row_number(source: str) -> Locate:
    """For sources without lines, the row's number stands in for one."""

    def locate(row: int, column: int | None) -> Position:
        return (
            Position(source) if row == HEADER_ROW else Position(source, row + 1, None if column is None else column + 1)
        )

    return locate


def _distinct_names(headers: Sequence[str]) -> tuple[str, ...]:
    taken, names = set(headers), dict[str, None]()
    for number, header in enumerate(headers, start=1):
        name = header
        if not header or header in names:
            name = f"{header} (column {number})" if header else f"column {number}"
            while name in taken:
                name += "'"
        names[name] = None
    return tuple(names)
