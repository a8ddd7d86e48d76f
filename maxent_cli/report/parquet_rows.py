"""Solutions as one Parquet table."""

from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from maxent_cli.report.base import THE_DISTRIBUTION, Report, TableChoice
from maxent_cli.report.columns import batches
from maxent_cli.report.result_tables import chosen_sheets
from maxent_cli.report.sheet import Sheet, columns_differ, require_columns
from maxent_cli.results.solution import Solution
from maxent_cli.solver.arrays import Floats

GROUP_ROWS = 1 << 18


class ParquetReport(Report):
    def __init__(self, stream: BinaryIO, table: TableChoice = THE_DISTRIBUTION) -> None:
        self._stream, self._table = stream, table
        self._schema: Any = None
        self._writer: Any = None
        self._pending: list[Any] = []
        self._pending_rows = 0

    def add(self, solution: Solution) -> None:
        for sheet in chosen_sheets(solution, self._table, has_types=True):
            self._add(solution, sheet)

    def _add(self, solution: Solution, sheet: Sheet) -> None:
        if self._schema is not None:
            require_columns(solution, sheet, self._schema.names)
        for rows in list(batches(sheet.size, GROUP_ROWS)) or [slice(0, 0)]:
            group = pa.Table.from_arrays([cells(rows) for cells in sheet.columns.values()], list(sheet.columns))
            if self._schema is None:
                self._schema = _schema(group, solution) if self._table.name == THE_DISTRIBUTION.name else group.schema
            try:
                self._pending.append(group if group.schema == self._schema else group.cast(self._schema))
            except pa.ArrowException:
                raise columns_differ(solution, "the names are the same, but not the types") from None
            # The points of a sweep are gathered: a row group for each would make a slow, large file.
            self._pending_rows += len(group)
            if self._pending_rows >= GROUP_ROWS:
                self._write()

    def finish(self) -> None:
        self._write()
        self.close()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _write(self) -> None:
        if not self._pending:
            return
        if self._writer is None:
            texts = [field.name for field in self._schema if not pa.types.is_floating(field.type)]
            self._writer = pq.ParquetWriter(self._stream, self._schema, use_dictionary=texts)
        self._writer.write_table(pa.concat_tables(self._pending))
        self._pending, self._pending_rows = [], 0


def _schema(group: Any, solution: Solution) -> Any:
    """A variable of whole numbers is stored as integers, unless a later point or zone might give it others."""
    distribution = solution.distribution
    if distribution is None or distribution.table is not None or solution.swept or solution.zone:
        return group.schema
    discrete = set(distribution.variables) - set(distribution.continuous)

    def is_whole(field: Any) -> bool:
        if field.name not in discrete or not pa.types.is_floating(field.type):
            return False
        values: Floats = distribution.column(field.name, slice(None))  # type: ignore[assignment]
        return bool(((values % 1 == 0) & (abs(values) < 2**53)).all())

    return pa.schema([field.with_type(pa.int64()) if is_whole(field) else field for field in group.schema])
