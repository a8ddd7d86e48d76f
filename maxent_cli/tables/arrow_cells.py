"""A column that has a type of its own, from Parquet or a data frame."""

import pyarrow as pa

from maxent_cli.language.labels import Column, Labels
from maxent_cli.tables.arrow import Arrow, as_text, nulls, to_numpy, without_views
from maxent_cli.tables.cells import CellError, NumberCells, StoredCells


class ArrowCells(StoredCells):
    """A pyarrow array of any type. Strings, dates and times are labels whatever they look like: "007" is not 7."""

    def __init__(self, array: Arrow) -> None:
        self._array = array if (kind := without_views(array.type)) == array.type else array.cast(kind)

    def column(self) -> Column:
        if pa.types.is_nested(self._array.type):
            raise CellError(0, "table-cell", f"each cell is a {self._array.type}, not one number or label")
        return self._plain().column()

    def labels(self) -> Labels:
        return self._plain().labels()

    def typed(self) -> Arrow:
        return self._array

    def _plain(self) -> StoredCells:
        """The same cells as numbers or as text."""
        array = self._array
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if pa.types.is_floating(array.type) or pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
            return NumberCells(to_numpy(array), nulls(array))
        # A table of numbers never pays for importing pyarrow.compute.
        from maxent_cli.tables.text_cells import TextCells

        may_be_numbers = pa.types.is_decimal(array.type) or array.null_count == len(array)
        return TextCells(as_text(array), are_labels=not may_be_numbers)
