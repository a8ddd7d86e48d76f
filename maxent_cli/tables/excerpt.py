"""Some rows and columns of a table, as a table. Its cells keep their places in the source."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maxent_cli.diagnostics import Position
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.cells import Cells
from maxent_cli.tables.columns import HEADER_ROW, CellTable
from maxent_cli.tables.table import Table


def excerpt(whole: Table, rows: Indices, names: Sequence[str]) -> Table:
    def locate(row: int, column: int | None) -> Position:
        name = None if column is None else names[column]
        return whole.header_position(name) if row == HEADER_ROW else whole.position(int(rows[row]), name)

    headers = [whole.headers[whole.names.index(name)] for name in names]
    return CellTable(whole.source, headers, len(rows), lambda at: _SomeCells(whole, names[at], rows), locate)


class _SomeCells(Cells):
    """The column is read as a whole, so that 1,234 means the same in every excerpt."""

    def __init__(self, whole: Table, name: str, rows: Indices) -> None:
        self._whole, self._name, self._rows = whole, name, rows

    def column(self) -> Column:
        column = self._whole.column(self._name)
        return self.labels() if isinstance(column, Labels) else column[self._rows]

    def labels(self) -> Labels:
        labels = self._whole.labels(self._name)
        own = labels.codes[self._rows]
        used = np.unique(own[own != MISSING])
        codes = np.where(own == MISSING, MISSING, np.searchsorted(used, own))
        readings = None if labels.readings is None else labels.readings[used]
        return Labels(codes, tuple(labels.levels[code] for code in used.tolist()), readings)

    def typed(self) -> Any:
        from maxent_cli.tables.arrow import from_numpy

        return self._whole.typed(self._name).take(from_numpy(self._rows))

    def rewritten(self, texts: Sequence[str | None]) -> Cells:
        assert isinstance(self._whole, CellTable)
        return self._whole._cells(self._name).rewritten(texts)
