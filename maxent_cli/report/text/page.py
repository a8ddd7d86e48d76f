"""A page is a report's lines, laid out to a width; a screen shows them on a terminal or in a pipe.

Lines are plain strings. A style is marked in them by a noncharacter, which Unicode keeps for such internal use, so
users' text can at worst change its own colour. rich only measures text and tells what the terminal can do: its markup
would eat `[i]`, and its tables cut cells to fit the width.
"""

import os
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console

from maxent_cli.report.safe_text import printable, without_log_commands

PIPED_WIDTH = 80
SHORTEST_BAR, LONGEST_BAR = 10, 44
INDENT = GAP = "  "

# Each style's mark, and its number in a terminal's "select graphic rendition" code. Styles combine by `+`.
_PLAIN, HEADING, QUIET, BAD, GOOD, WARY, GUTTER, ACCENT = _MARKS = [chr(0xFDD0 + at) for at in range(8)]
_CODES = (0, 1, 2, 31, 32, 33, 34, 36)
_IN_COLOUR = {ord(mark): f"\x1b[{code}m" for mark, code in zip(_MARKS, _CODES, strict=True)}
_UNMARKED = dict.fromkeys(_IN_COLOUR)

# A column's title, and its cells.
Titled = tuple[str, Sequence[str]]


def styled(text: str, style: str) -> str:
    """The text, marked with a style."""
    return style + text + _PLAIN if text else ""


def plain(text: str) -> str:
    """The text as it is shown without colour."""
    return printable(text.translate(_UNMARKED))


def length(text: str) -> int:
    """How many of a terminal's columns the text takes."""
    return cell_len(plain(text))


def table_width(columns: Iterable[Titled]) -> int:
    """How wide a table of these columns is, with its indent."""
    return sum(len(GAP) + max(map(length, (title, *cells))) for title, cells in columns)


def aligned(cells: Iterable[str], widths: Iterable[int], align: str = "") -> str:
    """One row of a table. `align` has `<` or `>` for the first columns; the others go to the right."""
    row = ""
    for at, (cell, width) in enumerate(zip(cells, widths, strict=False)):
        padding = " " * (width - length(cell))
        row += GAP + (cell + padding if align[at : at + 1] == "<" else padding + cell)
    return row


class Page:
    """Lines in paragraphs. A table starts a paragraph, and an aside goes on with the last."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(plain(line).rstrip() for line in self.lines)

    def paragraph(self, *lines: str) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")
        self.lines += lines

    def flow(self, words: Sequence[str], hanging: int = 0, style: str = "") -> None:
        """Wrapped text. It breaks only between `words`, so a term of a formula is never split."""
        lines = [INDENT + words[0]]
        for word in words[1:]:
            if length(f"{lines[-1]} {word}") > self.width:
                lines.append(INDENT + " " * hanging + word)
            else:
                lines[-1] += f" {word}"
        self.lines += [styled(line, style) for line in lines]

    def aside(self, text: str) -> None:
        self.flow(text.split(" "), style=QUIET)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], align: str = "<", title: str = "") -> None:
        """Adds a table. `header` may be empty. A first cell too long to fit gets a line to itself."""
        table = [[styled(name, HEADING) for name in header], *rows] if header else list(rows)
        if not table:
            return
        first, *others = (max(map(length, column)) for column in zip(*table, strict=True))
        room = max(self.width - len(INDENT) - sum(width + len(GAP) for width in others), 16)
        self.paragraph(*([INDENT + title] if title else []))
        for name, *cells in table:
            if length(name) > room:
                self.lines.append(INDENT + name)
                name = ""
            self.lines.append(aligned([name, *cells], [min(first, room), *others], align))

    def columns(self, columns: Iterable[Titled], align: str = "<") -> None:
        """A table, given by its columns."""
        titles, cells = zip(*columns, strict=True)
        self.table(titles, zip(*cells, strict=True), align)

    def bar_chart(self, columns: Sequence[Titled], align: str, heights: Iterable[float], full: float = 0) -> None:
        """A table with a bar at the end of each row. A bar of height `full`, or else the tallest, fills the room."""
        heights = [height if height > 0 else 0.0 for height in heights]
        full = full or max(heights, default=0) or 1.0
        room = min(max(self.width - table_width(columns) - len(GAP), SHORTEST_BAR), LONGEST_BAR)
        bars = []
        for height in heights:
            whole, eighths = divmod(round(8 * room * min(height / full, 1.0)), 8)
            bars.append(styled("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), ACCENT))
        self.columns([*columns, ("", bars)], align.ljust(len(columns), ">") + "<")


class Screen:
    """A stream for people to read. It has colour and its own width if it is a terminal."""

    def __init__(self, stream: TextIO) -> None:
        console = Console(file=stream)
        self._stream = stream
        self._has_colour = console.color_system and not os.environ.get("NO_COLOR")
        self.width = min(max(console.width, 40), 110) if stream.isatty() else PIPED_WIDTH

    def show(self, lines: Iterable[str]) -> None:
        for line in lines:
            text = without_log_commands(unmarked := plain(line))
            if self._has_colour and text == unmarked:
                text = printable(line).translate(_IN_COLOUR)
            self._stream.write(text.rstrip() + "\n")
        self._stream.flush()
