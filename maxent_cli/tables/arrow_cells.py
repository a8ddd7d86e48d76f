"""A column with a type of its own, from Parquet or a data frame."""

from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from maxent_cli.language.labels import Column, Labels
from maxent_cli.tables.arrow import Arrow, as_text, nulls, to_numpy
from maxent_cli.tables.cells import CellError, Cells, NumberCells

if TYPE_CHECKING:
    from maxent_cli.tables.text_cells import TextCells


class ArrowCells(Cells):
    def __init__(self, array: Arrow) -> None:
        self._array = array

    def column(self) -> Column:
        if pa.types.is_nested(self._array.type):
            raise CellError(0, "table-cell", f"each cell is a {self._array.type}, not one number or label")
        return self._plain.column()

    def labels(self) -> Labels:
        return self._plain.labels()

    def typed(self) -> Arrow:
        return self._array

    @cached_property
    def _plain(self) -> Cells:
        array = self._array
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if pa.types.is_floating(array.type) or pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
            return NumberCells(to_numpy(array), nulls(array))
        # A table of numbers never pays for importing pyarrow.compute.
        from maxent_cli.tables.notation import Habits
        from maxent_cli.tables.text_cells import TextCells

        cells = TextCells(as_text(array), Habits())
        return cells if pa.types.is_decimal(array.type) or array.null_count == len(array) else _Strings(cells)


class _Strings(Cells):
    """Text that was stored as text stays labels: "007" is not 7."""

    def __init__(self, cells: "TextCells") -> None:
        self._cells = cells

    def column(self) -> Column:
        return self._cells.spelt()

    def labels(self) -> Labels:
        return self._cells.labels()

    def typed(self) -> Arrow:
        return self._cells.typed()
