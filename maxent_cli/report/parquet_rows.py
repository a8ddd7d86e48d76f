"""Rows as a Parquet file."""

from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from maxent_cli.report.columns import batches
from maxent_cli.report.row_writer import ColumnsDiffer, RowWriter
from maxent_cli.report.sheet import Sheet

# Small sheets, such as the points of a sweep, are gathered: a row group for each would make a slow, large file.
# The limit in bytes keeps wide rows within `--memory`.
_GROUP_ROWS, _GROUP_BYTES = 2**18, 2**24


class ParquetWriter(RowWriter):
    """The first sheet gives the columns their types."""

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream)
        self._file: Any = None
        self._pending: list[Any] = []
        self._pending_rows = self._pending_bytes = 0

    def _write(self, sheet: Sheet) -> None:
        for rows in list(batches(sheet.size, _GROUP_ROWS)) or [slice(0, 0)]:
            group = pa.Table.from_arrays(sheet.cells(rows), list(sheet.columns))
            if self._file is None:
                repeating = [field.name for field in group.schema if not pa.types.is_floating(field.type)]
                self._file = pq.ParquetWriter(self._stream, group.schema, use_dictionary=repeating)
            try:
                self._pending.append(group if group.schema == self._file.schema else group.cast(self._file.schema))
            except (ValueError, TypeError, NotImplementedError):
                raise ColumnsDiffer("the names are the same, but not the types") from None
            self._pending_rows += len(group)
            self._pending_bytes += group.nbytes
            if self._pending_rows >= _GROUP_ROWS or self._pending_bytes >= _GROUP_BYTES:
                self._flush()

    def finish(self) -> None:
        self._flush()
        self.close()

    def close(self) -> None:
        # Left to the garbage collector, pyarrow would write its footer to a closed file and complain.
        if self._file is not None:
            self._file.close()

    def _flush(self) -> None:
        if self._pending:
            self._file.write_table(pa.concat_tables(self._pending))
        self._pending, self._pending_rows, self._pending_bytes = [], 0, 0
