"""Tables named by a path. Each format's reader, and the library behind it, is imported only when needed."""

import os
import re
import stat
import sys
from collections.abc import Collection
from pathlib import Path

from maxent_cli.diagnostics import Position, ProblemError, invalid, suggestion
from maxent_cli.limits import require_memory
from maxent_cli.tables.decoding import as_utf8
from maxent_cli.tables.table import Table, loose

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab")
_STATISTICAL_SUFFIXES = (".sav", ".dta")
_SUFFIXES = (*_TEXT_SUFFIXES, ".parquet", ".xlsx", *_STATISTICAL_SUFFIXES)
_STANDARD_INPUT = "<stdin>"
# The bytes, pyarrow's copy of them, and the cells with their offsets.
_MEMORY_PER_TEXT_BYTE = 4
_STREAM_IT = "text is read whole: convert it to Parquet, which is streamed as a `support` of any size"


def read_table(
    path: Path,
    wanted: Collection[str],
    *,
    shown: str,
    sheet: str | None = None,
    encoding: str | None = None,
    position: Position | None = None,
) -> Table:
    """`wanted` holds the names that could be columns, `shown` names the file, and `position` is where it is named."""
    suffix = path.suffix.lower()
    try:
        if os.path.isdir(path):
            from maxent_cli.tables.parquet import read_folder

            _check_format(".parquet", shown, sheet, encoding, position)
            return _unambiguous(read_folder(path, _keys(wanted), shown, position), wanted)
        size = _size_of_regular_file(path, shown, position)
        _check_format(suffix, shown, sheet, encoding, position)
        if suffix == ".parquet":
            from maxent_cli.tables.parquet import read_parquet

            return _unambiguous(read_parquet(path, _keys(wanted), shown), wanted)
        if suffix == ".xlsx":
            from maxent_cli.tables.workbook import read_workbook

            return _unambiguous(read_workbook(path, _keys(wanted), shown, sheet, position), wanted)
        if suffix in _STATISTICAL_SUFFIXES:
            from maxent_cli.tables.statistical import read_statistical

            return read_statistical(path, shown, encoding, position)
        require_memory(_MEMORY_PER_TEXT_BYTE * size, f"reading {shown}", position, _STREAM_IT)
        return _read_text(path.read_bytes(), wanted, shown, encoding, position)
    except OSError as error:
        raise invalid("table-file", f"{shown} cannot be read: {error.strerror or error}", position) from None


def standard_input() -> bytes:
    data = bytearray()
    while block := sys.stdin.buffer.read(2**24):
        data += block
        require_memory(_MEMORY_PER_TEXT_BYTE * len(data), "reading standard input", hint=_STREAM_IT)
    return bytes(data)


def read_standard_input(wanted: Collection[str], *, encoding: str | None = None, data: bytes | None = None) -> Table:
    """`data` is what it held, if it has been read already."""
    return _read_text(standard_input() if data is None else data, wanted, _STANDARD_INPUT, encoding, None)


def _read_text(
    data: bytes, wanted: Collection[str], shown: str, encoding: str | None, position: Position | None
) -> Table:
    from maxent_cli.tables.delimited import read_delimited

    return _unambiguous(read_delimited(as_utf8(data, encoding, shown, position), _keys(wanted), shown), wanted)


def _keys(wanted: Collection[str]) -> frozenset[str]:
    return frozenset(map(loose, wanted)) - {""}


def _unambiguous(table: Table, wanted: Collection[str]) -> Table:
    """A name that the header holds twice is refused here, whichever way the caller goes on to look it up."""
    for name in wanted:
        if name and table.headers.count(name) > 1:
            table.find(name)
    return table


def _size_of_regular_file(path: Path, shown: str, position: Position | None) -> int:
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        if isinstance(error, PermissionError):
            raise
        raise _not_found(path, shown, position) from None
    if not stat.S_ISREG(status.st_mode):
        raise invalid("table-file", f"{shown} is a pipe or a device, and a table must be a regular file", position)
    return status.st_size


def _not_found(path: Path, shown: str, position: Position | None) -> ProblemError:
    # A path has lost one of a URL's two slashes.
    if re.search(r"(?:^|[/\\])[A-Za-z][A-Za-z0-9+]+:[/\\]", shown):
        return invalid("table-file", f"{shown} is a URL, and a table must be a file", position, "download it first")
    if re.search(r"[*?]|\[.+\]", shown):
        message = f"{shown} is a pattern, and a table must be one file"
        return invalid("table-file", message, position, "join the files into one; for Parquet, name their folder")
    try:
        nearest = suggestion(
            path.name, (near.name for near in path.parent.iterdir() if near.suffix.lower() in _SUFFIXES)
        )
    except (OSError, ValueError):
        nearest = None
    hint = nearest or "a path in a problem file is relative to that file"
    return invalid("table-file", f"there is no file {shown}", position, hint)


def _check_format(suffix: str, shown: str, sheet: str | None, encoding: str | None, position: Position | None) -> None:
    if suffix not in _SUFFIXES:
        message = f"{shown} is not a kind of table that can be read"
        raise invalid("table-file", message, position, f"save it as one of {' '.join(_SUFFIXES)}")
    if sheet is not None and suffix != ".xlsx":
        raise invalid("table-sheet", f"{shown} is not a workbook, so it has no sheets", position, "remove `sheet`")
    if encoding is not None and suffix not in (*_TEXT_SUFFIXES, *_STATISTICAL_SUFFIXES):
        message = f"{shown} is not a text file, so `encoding` does not apply"
        raise invalid("table-encoding", message, position, "remove `encoding`")
