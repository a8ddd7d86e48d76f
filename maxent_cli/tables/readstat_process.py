"""Runs pyreadstat in a process of its own, because one damaged byte can crash it.

The process sends the file's metadata, then its columns with theirs, or else a complaint.
"""

import importlib
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Unreadable(Exception):
    """The file is damaged, or of another kind."""


@contextmanager
def reading(path: Path, encoding: str | None) -> Iterator[Callable[[], tuple[dict[str, Any], Any]]]:
    """Gives a function that returns (columns, metadata): at its first call with no rows, and at its second with all."""
    command = [sys.executable, "-P", __file__, str(path), encoding or ""]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:

        def receive() -> tuple[dict[str, Any], Any]:
            assert child.stdout is not None
            try:
                message: str | tuple[dict[str, Any], Any] = pickle.load(child.stdout)
            except (EOFError, pickle.UnpicklingError):
                raise Unreadable("pyreadstat crashed on it") from None
            if isinstance(message, str):
                raise Unreadable(message)
            return message

        try:
            yield receive
        finally:
            child.kill()


def _send(path: str, encoding: str) -> None:
    pyreadstat = importlib.import_module("pyreadstat")
    read = pyreadstat.read_sav if path.lower().endswith(".sav") else pyreadstat.read_dta
    for is_first in (True, False):
        try:
            message = read(
                path, metadataonly=is_first, output_format="dict", encoding=encoding or None, user_missing=True
            )
        except Exception as error:
            message = str(error)
        pickle.dump(message, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _send(*sys.argv[1:])
