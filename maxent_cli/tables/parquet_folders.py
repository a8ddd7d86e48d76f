"""Which files of a folder are the parts of a Parquet table."""

import os
from pathlib import Path

from maxent_cli.diagnostics import Position, invalid

_SUFFIXES = (".parquet", ".parq", ".pq")
# These formats keep superseded files beside the current ones, and only their logs say which is which.
_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}


def parts_of(folder: Path, source: str, named_at: Position | None) -> list[Path]:
    """The Parquet files in a folder and its subfolders, relative to it, in the order of their paths.

    Writers keep their own notes, and their unfinished files, under names that start with `_` or a full stop.
    """
    # A partition of a table with a log, or Iceberg's folder `data`, has the same superseded files.
    inner = folder.resolve()
    while "=" in inner.name or inner.name == "data":
        _refuse_log(inner := inner.parent, source, named_at)

    def fail(error: OSError) -> None:
        raise error

    found, seen = list[Path](), set[str]()
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # by a link
            folders.clear()
            continue
        seen.add(real)
        _refuse_log(Path(parent), source, named_at)
        folders[:] = sorted(name for name in folders if name[0] not in "._" or "=" in name)
        paths = (Path(parent, name) for name in files if name[0] not in "._")
        found += [path.relative_to(folder) for path in paths if _is_parquet(path)]
    if not found:
        hint = "a table is one file, or a folder of Parquet files"
        raise invalid("table-file", f"{source} is a folder with no Parquet file in it", named_at, hint)
    return sorted(found, key=Path.as_posix)


def _is_parquet(path: Path) -> bool:
    """Whether a file's ending or its first bytes say so. Hive and Presto give their parts no ending."""
    if path.suffix.lower() in _SUFFIXES or not path.is_file():
        return path.suffix.lower() in _SUFFIXES
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _refuse_log(folder: Path, source: str, named_at: Position | None) -> None:
    for kind, log in _LOGS.items():
        if any(folder.glob(log)):
            message = f"{source} holds files of a table of {kind}, some of which may have been superseded"
            raise invalid("table-file", message, named_at, f"export its current rows from {kind} as plain Parquet")
