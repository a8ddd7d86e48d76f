"""Parquet files, read one column at a time so that only the columns in use take memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from maxent_cli.diagnostics import Position
from maxent_cli.limits import require_memory
from maxent_cli.tables.arrow_cells import ArrowCells
from maxent_cli.tables.cells import Cells, NumberCells
from maxent_cli.tables.columns import CellTable, by_row_number
from maxent_cli.tables.parquet_files import BUFFER_BYTES, ParquetFiles, reading
from maxent_cli.tables.table import Table, loose


def read_parquet(path: Path, wanted: frozenset[str], source: str) -> Table:
    with reading(source), pa.OSFile(str(path)) as stream:
        file = pq.ParquetFile(stream)
        metadata, headers = file.metadata, file.schema_arrow.names
        ranges = _named_ranges(file.schema_arrow, metadata.num_rows)
    size = metadata.num_rows
    _require_room(size, headers, wanted, source)

    def fetch(at: int) -> Cells:
        if at >= len(headers):
            steps = [*ranges.values()][at - len(headers)]
            return NumberCells(np.arange(steps.start, steps.stop, steps.step))
        # A reader of its own for each column lets threads read them side by side.
        with reading(source), pa.OSFile(str(path)) as stream:
            file = pq.ParquetFile(stream, metadata=metadata, pre_buffer=False, buffer_size=BUFFER_BYTES)
            read = file.read([headers[at]], use_threads=False)
            array = read.column(read.schema.get_all_field_indices(headers[at])[headers[:at].count(headers[at])])
            array.validate(full=True)
            if len(array) != size:
                raise ValueError(f"column {at + 1} has {len(array):,} of its {size:,} rows")
        return ArrowCells(array)

    return CellTable(source, [*headers, *ranges], max(size, 0), fetch, by_row_number(source))


def read_folder(path: Path, wanted: frozenset[str], source: str, position: Position | None) -> Table:
    files = ParquetFiles(path, source, position)
    headers = files.schema.names
    _require_room(files.size, headers, wanted, source)
    return CellTable(source, headers, files.size, lambda at: ArrowCells(files.column(headers[at])), files.position)


def _require_room(size: int, headers: list[str], wanted: frozenset[str], source: str) -> None:
    in_use = sum(loose(header) in wanted for header in headers)
    require_memory(8 * size * (in_use + 1), f"reading {size:,} rows of {source}", Position(source))


def _named_ranges(schema: Any, size: int) -> dict[str, range]:
    """pandas keeps an index that counts in steps in the metadata alone. With a name, it is a column."""
    try:
        indexes = (schema.pandas_metadata or {}).get("index_columns", ())
        named = [index for index in indexes if isinstance(index, dict) and index.get("name") is not None]
        ranges = {str(index["name"]): range(index["start"], index["stop"], index["step"]) for index in named}
    except (AttributeError, KeyError, TypeError, ValueError):  # the columns are sound without it
        return {}
    # Another program may have dropped rows, and left the metadata as it was.
    return {name: steps for name, steps in ranges.items() if len(steps) == size and name not in schema.names}
