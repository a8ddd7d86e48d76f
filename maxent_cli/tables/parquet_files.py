"""A Parquet file, or a folder of them with Hive's `key=value` subfolders, read a batch of rows at a time."""

import os
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from maxent_cli.diagnostics import Position, ProblemError, invalid
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.arrow import Arrow, from_numpy, from_texts
from maxent_cli.tables.columns import HEADER_ROW, no_rows

SUFFIXES = (".parquet", ".parq", ".pq")
CODED = pa.dictionary(pa.int32(), pa.string())
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
# Small row groups are joined into pieces: enough pieces to keep workers busy, but none so long that it is dear to lose.
_FEWEST_PIECES, _MOST_PIECE_ROWS = 64, 2**21
# Without a buffer, pyarrow holds all of a row group's column at once.
BUFFER_BYTES = 2**18
_BATCH_ROWS = 2**16


@frozen
class Piece:
    """Some row groups of one file. It holds all that another process needs to read them."""

    path: str
    shown: str
    # The file's size and time of change, when it was first opened.
    stamp: tuple[int, int]
    groups: range
    size: int
    # The number of its first row in the table, and in its file.
    first: int
    first_in_file: int
    # The table's, with the partitions' columns last; and those columns' values here.
    schema: Any
    partition: dict[str, str | None]

    def batches(self, names: Sequence[str], rows: int, coded: Collection[str] = ()) -> Iterator[Any]:
        """Each is a pyarrow table. Text in the `coded` columns is dictionary-encoded, which is how it is stored."""
        stored = [name for name in names if name not in self.partition]
        with self._unchanged(), reading(self.shown), pa.OSFile(self.path) as stream:
            texts = [name for name in stored if is_text(self.schema.field(name).type)]
            as_stored = [name for name in texts if name in coded]
            file = pq.ParquetFile(stream, read_dictionary=as_stored, pre_buffer=False, buffer_size=BUFFER_BYTES)
            count = 0
            for batch in file.iter_batches(rows, list(self.groups), stored, use_threads=False):
                batch.validate(full=bool(texts))
                count += len(batch)
                columns = [self._column(batch, name, name in coded) for name in names]
                yield pa.Table.from_arrays(columns, list(names)) if names else pa.Table.from_batches([batch])
            if count != self.size:
                raise ValueError(f"{count:,} rows stand where it lists {self.size:,}")

    def _column(self, batch: Any, name: str, is_coded: bool) -> Arrow:
        kind = self.schema.field(name).type
        wanted = CODED if is_coded and is_text(kind) else kind
        if name in self.partition:
            return from_texts([self.partition[name]]).cast(wanted).take(from_numpy(np.zeros(len(batch), np.int8)))
        column = batch.column(name)
        return column if column.type == wanted else column.cast(wanted)

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """Looks afterwards too, since a change may be what made the reading fail."""
        self._require_unchanged()
        try:
            yield
        except ProblemError:
            self._require_unchanged()
            raise
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        try:
            if _stamp(self.path) == self.stamp:
                return
            message, hint = f"{self.shown} changed while it was being read", "run again once it has been written"
        except OSError as error:
            message = f"{self.shown} can no longer be read: {error.strerror}"
            hint = "it must stay in place, and every worker of a cluster must see it at the same path"
        raise invalid("table-changed", message, Position(self.shown), hint)

    def position(self, row: int, column: int | None) -> Position:
        """`row` counts from the start of the table."""
        return Position(self.shown, row - self.first + self.first_in_file + 1, None if column is None else column + 1)


class ParquetFiles:
    """The rows are those of the files in the order of their paths. Only the files' footers have been read."""

    def __init__(self, path: Path, source: str, position: Position | None = None) -> None:
        self.source, is_folder = source, path.is_dir()
        members = _members(path) if is_folder else [Path()]
        if not members:
            hint = "a table is one file, or a folder of files whose names end in .parquet"
            raise invalid("table-file", f"{source} is a folder with no Parquet file in it", position, hint)
        shown = [str(Path(source) / member) if is_folder else source for member in members]
        paths = [os.path.abspath(path / member) for member in members]
        stamps, schemas, groups, gappy = zip(*map(_footer, paths, shown), strict=True)
        stored = _common_schema(schemas, shown, set().union(*gappy))
        partitions = _partitions(members, shown, stored.names)
        self.schema = pa.schema([*stored, *(_partition_field(key, partitions) for key in partitions[0])])
        self.size = sum(map(sum, groups))
        if not self.size:
            raise no_rows(source)
        self.pieces: list[Piece] = []
        least, first = min(self.size // _FEWEST_PIECES + 1, _MOST_PIECE_ROWS), 0
        for file, name, stamp, sizes, keys in zip(paths, shown, stamps, groups, partitions, strict=True):
            start = first
            for run, size in _runs(sizes, least):
                self.pieces.append(Piece(file, name, stamp, run, size, first, first - start, self.schema, keys))
                first += size
        self._firsts = [piece.first for piece in self.pieces]

    def position(self, row: int, column: int | None) -> Position:
        if row == HEADER_ROW:
            return Position(self.source)
        return self.pieces[bisect_right(self._firsts, row) - 1].position(row, column)

    def column(self, name: str, rows: Indices | None = None) -> Arrow:
        """In its own type: all of it, or these rows, which are in order."""
        kind, parts = self.schema.field(name).type, []
        for piece in self.pieces:
            first, wanted = piece.first, None if rows is None else _within(rows, piece.first, piece.size)
            if wanted is not None and not len(wanted):
                continue
            for batch in piece.batches([name], _BATCH_ROWS):
                own = batch if wanted is None else batch.take(from_numpy(_within(wanted, first, len(batch)) - first))
                parts += own.column(0).chunks
                first += len(batch)
                if wanted is not None and first > wanted[-1]:
                    break
        return pa.chunked_array(parts, kind)


def is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_gappy_truth(field: Any) -> bool:
    """For a field of a `ParquetFiles`: whether it holds true and false, and some cell in any file may be missing."""
    return bool(field.type == pa.bool_() and field.nullable)


@contextmanager
def reading(source: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, IndexError) as error:
        message = f"{source} cannot be read as Parquet: {str(error).strip()}"
        raise invalid("table-corrupt", message, Position(source), "write the file again") from None


def _within(rows: Indices, first: int, size: int) -> Indices:
    return rows[slice(*np.searchsorted(rows, [first, first + size]))]


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _members(folder: Path) -> list[Path]:
    """Writers keep their own notes, and their unfinished files, under names that start with `_` or a full stop."""
    found, seen = list[Path](), set[str]()

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in seen
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and (name[0] not in "._" or "=" in name))
        names = (name for name in files if is_new and name[0] not in "._" and name.lower().endswith(SUFFIXES))
        found += [Path(parent, name).relative_to(folder) for name in names]
    return sorted(found, key=Path.as_posix)


def _footer(path: str, shown: str) -> tuple[tuple[int, int], Any, list[int], set[str]]:
    """A file's stamp, its schema, the size of each row group, and its columns of truth values that may have gaps."""
    with reading(shown):
        if not os.path.isfile(path):
            raise ValueError("it is not a regular file")
        stamp = _stamp(path)
        with pa.OSFile(path) as stream:
            file = pq.ParquetFile(stream)
            sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
            if len(set(file.schema_arrow.names)) < len(file.schema_arrow):
                raise ValueError("two of its columns have one name")
            return stamp, file.schema_arrow, sizes, _gappy_truths(file)


def _gappy_truths(file: Any) -> set[str]:
    """A column with no type has no value either."""
    found = {field.name for field in file.schema_arrow if pa.types.is_null(field.type) and file.metadata.num_rows}
    for at, column in enumerate(file.schema):
        if column.physical_type == "BOOLEAN" and column.max_definition_level:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            counts = (group.column(at).statistics for group in groups if group.num_rows)
            found |= {column.path} if any(own is None or own.null_count != 0 for own in counts) else set()
    return found


def _plain(kind: Any) -> Any:
    """Less the encodings that writers choose file by file."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if is_text(kind) else kind


def _common_schema(schemas: Sequence[Any], shown: Sequence[str], gappy: Collection[str]) -> Any:
    """A column with no value in some file has no type there, and takes the others'."""
    kinds = {field.name: (_plain(field.type), shown[0]) for field in schemas[0]}
    for schema, file in zip(schemas, shown, strict=True):
        for name in sorted(kinds.keys() ^ set(schema.names)):
            raise _differs(file, shown[0], f"it has {'no' if name in kinds else 'a'} column `{name}`")
        for field in schema:
            own, (known, other) = _plain(field.type), kinds[field.name]
            if pa.types.is_null(known):
                kinds[field.name] = own, file
            elif own != known and not pa.types.is_null(own):
                raise _differs(file, other, f"its column `{field.name}` holds {own}, not {known}")
    return pa.schema([(name, kind, kind != pa.bool_() or name in gappy) for name, (kind, _) in kinds.items()])


def _differs(file: str, other: str, how: str) -> ProblemError:
    hint = "every file in a folder needs the same columns, of the same types"
    return invalid("table-schema", f"{file} differs from {other}: {how}", Position(file), hint)


def _partitions(members: Sequence[Path], shown: Sequence[str], stored: Sequence[str]) -> list[dict[str, str | None]]:
    found: list[dict[str, str | None]] = []
    for member, file in zip(members, shown, strict=True):
        pairs = (map(unquote, part.split("=", 1)) for part in member.parent.parts if "=" in part)
        found.append({key: None if value == _NO_VALUE else value for key, value in pairs if key not in stored})
        for key in sorted(found[0].keys() ^ found[-1].keys()):
            raise _differs(file, shown[0], f"it is {'not ' * (key in found[0])}in a folder `{key}=…`")
    return found


def _partition_field(key: str, partitions: Sequence[dict[str, str | None]]) -> Any:
    is_whole = all(_WHOLE.fullmatch(value) for own in partitions if (value := own[key]) is not None)
    return pa.field(key, pa.int64() if is_whole else pa.string())


def _runs(sizes: Sequence[int], least: int) -> Iterator[tuple[range, int]]:
    start = rows = 0
    for end, size in enumerate(sizes, 1):
        rows += size
        if rows >= least or (rows and end == len(sizes)):
            yield range(start, end), rows
            start, rows = end, 0
