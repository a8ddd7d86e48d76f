"""The table that a CSV file or a worksheet becomes."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.solver.arrays import Indices, Mask
from maxent_cli.tables.arrow import Arrow, from_numpy, from_texts
from maxent_cli.tables.codes import is_padded
from maxent_cli.tables.columns import CellTable
from maxent_cli.tables.levels import LABEL_MARKERS, labels_from, labels_with_readings, without_levels
from maxent_cli.tables.table import Table
from maxent_cli.tables.totals import totals_row


class GridTable(CellTable):
    """Cells without types of their own, which a person or a report may have laid out."""

    _is_level: Callable[[str, str], bool] | None = None
    _unmarked: "GridTable"
    # For a column, the rows in which NA stands in quotes, as R writes it for a label. None if there are none.
    quoted_na: Callable[[int], Mask | None] = staticmethod(lambda at: None)
    # The table with the skipped rows that are named put back. None if there are none.
    reread: Callable[[Callable[[str, str], bool]], Table | None] = staticmethod(lambda is_named: None)

    def with_named_rows(self, is_named: Callable[[str, str], bool]) -> Table:
        return self.reread(is_named) or self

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
        return totals_row(self, self._columns)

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
