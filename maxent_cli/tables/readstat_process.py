"""Runs pyreadstat in a process of its own, because one damaged byte can crash it.

The process sends a file's metadata, and then its columns with their metadata. In place of either it may send an error.
"""

import importlib
import pickle
import subprocess
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

# The status of a process that the system has killed, as it does when memory runs out.
_KILLED = -9


def read_in_process(path: Path, encoding: str | None) -> Generator[tuple[dict[str, Any], Any], None, None]:
    """Yields (columns, metadata), first with no rows and then with all. Raises ValueError for a damaged file."""
    command = [sys.executable, "-P", __file__, str(path), encoding or ""]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout is not None
        try:
            while not isinstance(message := pickle.load(child.stdout), Exception):
                yield message
            raise message
        except (EOFError, pickle.UnpicklingError):
            child.stdout.close()
            raise (MemoryError() if child.wait() == _KILLED else ValueError("pyreadstat crashed on it")) from None
        finally:
            child.kill()


def _send(path: str, encoding: str) -> None:
    pyreadstat = importlib.import_module("pyreadstat")
    read = pyreadstat.read_sav if path.lower().endswith(".sav") else pyreadstat.read_dta
    for is_first in (True, False):
        try:
            # Python's own dates end in the year 9999, and its times at midnight.
            message = pickle.dumps(
                read(
                    path,
                    metadataonly=is_first,
                    output_format="dict",
                    encoding=encoding or None,
                    user_missing=True,
                    disable_datetime_conversion=True,
                )
            )
        except Exception as error:
            message = pickle.dumps(error if isinstance(error, MemoryError) else ValueError(str(error)))
        sys.stdout.buffer.write(message)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _send(*sys.argv[1:])
