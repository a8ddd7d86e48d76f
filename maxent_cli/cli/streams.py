"""The standard streams, and signals."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO


def use_utf8() -> None:
    """Makes the output UTF-8 whatever the locale, and makes a closed or full stream harmless."""
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller, as in `maxent check . >&-`
            setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115
        elif name != "stdin" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.stderr is sys.__stderr__:
        remarks = io.BufferedWriter(_StandardError(2, "w", closefd=False))
        sys.stderr = io.TextIOWrapper(remarks, "utf-8", "backslashreplace", line_buffering=True)


class _StandardError(io.FileIO):
    """Standard error. If it is full there is nobody left to tell, and the exit code must still be the verdict."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError:
            return len(data)


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Lets `kill` and `timeout` run the `with` blocks that remove unfinished files."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def silence(stream: TextIO) -> None:
    """Send the rest nowhere. Otherwise Python tries the broken stream again on exit, and complains."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)
