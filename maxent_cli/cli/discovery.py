"""Finds the problem files in folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from maxent_cli.cli.options import STDIN
from maxent_cli.diagnostics import invalid

SUFFIXES = (".yaml", ".yml")
FOREIGN_FOLDERS = ("node_modules", "site-packages", "__pycache__")
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def problem_files(paths: Sequence[str]) -> list[str]:
    """Each once, in the order given. A file that is named outright is always taken."""
    files: dict[str, str] = {}
    for path in paths:
        for file in _search(path) if path != STDIN and os.path.isdir(path) else [path]:
            files.setdefault(os.path.abspath(file), file)
    if not files:
        hint = "a problem file ends in .yaml or .yml and has a `support`; `maxent example die` prints one"
        raise invalid("no-problems", f"there is no problem file in {', '.join(paths)}", hint=hint)
    return list(files.values())


def _search(root: str) -> Iterator[str]:
    from maxent_cli.problem.loader import looks_like_problem

    for folder, subfolders, names in os.walk(root, onerror=_raise):
        subfolders[:] = sorted(name for name in subfolders if not _is_foreign(Path(folder, name)))
        for path in (Path(folder, name) for name in sorted(names)):
            if path.suffix.lower() in SUFFIXES and path.is_file() and looks_like_problem(path):
                yield str(path)


def _is_foreign(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in FOREIGN_FOLDERS:
        return True
    return any(os.path.exists(folder / mark) for mark in ENVIRONMENT_MARKS)


def _raise(error: OSError) -> None:
    """A folder that cannot be read must not pass as one with nothing wrong in it."""
    raise error
