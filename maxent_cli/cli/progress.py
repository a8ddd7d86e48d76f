"""A line on the terminal that shows long work is alive."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from maxent_cli.report.safe_text import printable

DELAY_SECONDS = 1.0
FRAME_SECONDS = 0.1
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
ERASE_LINE = "\r\x1b[K"


class Progress:
    """Shows `activity` on standard error, if that is a terminal, once the work has taken a second."""

    def __init__(self, *, wanted: bool = True) -> None:
        # The second is what the back end last said of its work on the first.
        self.activity = self._detail = ""
        self._wanted = wanted and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._drawn = ""
        self._terminal = threading.Lock()
        self._over = threading.Event()

    def __enter__(self) -> Self:
        if self._wanted:
            threading.Thread(target=self._animate, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        with self._terminal:
            self._draw("")

    def tell(self, detail: str) -> None:
        self._detail = f": {detail}"

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Leaves the terminal to other output. The line comes straight back, or a quick sweep would never show it."""
        with self._terminal:
            drawn, self._detail = self._drawn, ""
            self._draw("")
            yield
            self._draw(drawn)

    def _draw(self, text: str) -> None:
        if text != self._drawn:
            print(ERASE_LINE + text, end="", file=sys.stderr, flush=True)
            self._drawn = text

    def _animate(self) -> None:
        start = time.monotonic()
        self._over.wait(DELAY_SECONDS)
        for frame in itertools.cycle(SPINNER):
            with self._terminal:
                if self._over.is_set():
                    return
                # A line that wrapped could not be erased.
                width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                self._draw(
                    f"{frame} {time.monotonic() - start:.0f} s  {printable(self.activity + self._detail)}"[: width - 1]
                )
            self._over.wait(FRAME_SECONDS)
