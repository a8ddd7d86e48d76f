"""Lines and tables on a terminal or in a pipe.

rich gets only finished `Text`: its markup would eat `[i]`, and its tables cut cells to fit the width.
"""

import os
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from maxent_cli.report.safe_text import printable, without_log_commands

PIPED_WIDTH = 80
SHORTEST_BAR, LONGEST_BAR = 10, 44
INDENT = "  "
GAP = "  "
HEADING = "bold"
QUIET = "dim"
ACCENT = "cyan"
GOOD = "green"
BAD = "red"

Cell = str | Text


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._console = Console(file=stream, color_system=None if os.environ.get("NO_COLOR") else "auto")
        self.width = min(max(self._console.width, 40), 110) if stream.isatty() else PIPED_WIDTH

    def show(self, lines: Iterable[Text]) -> None:
        self._stream.write("".join(self._rendered(each) + "\n" for each in lines))
        self._stream.flush()

    def _rendered(self, text: Text) -> str:
        text.rstrip()
        plain = without_log_commands(text.plain)
        if self._console.color_system is None or plain != text.plain:
            return plain
        # Captured, because rich answers a closed pipe by exiting with 1.
        with self._console.capture() as capture:
            self._console.print(text, soft_wrap=True, end="")
        return capture.get()


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def line(*parts: Cell) -> Text:
    return Text.assemble(*(printable(part) if isinstance(part, str) else part for part in parts))


def asides(text: str, width: int) -> list[Text]:
    """A quiet remark, wrapped between words."""
    return [Text(each.plain, QUIET) for each in flow(text.split(" "), width, 0)]


def paragraphs(*blocks: Sequence[Text]) -> list[Text]:
    """The blocks that have lines, with an empty line between each two."""
    return [each for block in blocks if block for each in (Text(), *block)][1:]


def flow(words: Sequence[str], width: int, hanging: int) -> list[Text]:
    """Breaks only between `words`, so a term of a formula is never split."""
    lines = [INDENT + printable(words[0])]
    for word in map(printable, words[1:]):
        if cell_len(lines[-1]) + 1 + cell_len(word) > width:
            lines.append(INDENT + " " * hanging + word)
        else:
            lines[-1] += " " + word
    return [Text(each) for each in lines]


def grid(header: Sequence[str] | None, rows: Iterable[Sequence[Cell]], align: str, width: int) -> list[Text]:
    """A table; `align` has `<` or `>` for each column. A first cell too long to fit gets a line to itself."""
    table = [[line(cell) for cell in row] for row in rows]
    if header is not None:
        table.insert(0, [styled(name, HEADING) for name in header])
    if not table:
        return []
    widths = [max(cell.cell_len for cell in column) for column in zip(*table, strict=True)]
    room = max(width - table_width([0, *widths[1:]]), 16)
    widths[0] = min(widths[0], room)
    lines = []
    for row in table:
        if row[0].cell_len > room:
            lines.append(line(INDENT, row[0]))
            row[0] = Text()
        lines.append(aligned(row, widths, align))
    return lines


def aligned(cells: Sequence[Text], widths: Sequence[int], align: str) -> Text:
    parts: list[Cell] = []
    for cell, width, side in zip(cells, widths, align, strict=True):
        padding = " " * (width - cell.cell_len)
        parts += (GAP, cell, padding) if side == "<" else (GAP, padding, cell)
    return Text.assemble(INDENT, *parts[1:])


def table_width(widths: Sequence[int]) -> int:
    return len(INDENT) + sum(widths) + len(GAP) * (len(widths) - 1)


def bar_chart(
    columns: Sequence[tuple[str, Sequence[str]]], align: str, heights: Iterable[float], width: int, full: float = 0
) -> list[Text]:
    """A table with a bar at the end of each row. A bar of height `full`, or else the tallest, fills the room."""
    heights = list(heights)
    full = full or max((height for height in heights if height > 0), default=1.0)
    used = table_width([max(map(cell_len, (name, *cells))) for name, cells in columns])
    length = min(max(width - used - len(GAP), SHORTEST_BAR), LONGEST_BAR)
    bars = [bar(height / full, length) for height in heights]
    rows = zip(*(cells for _, cells in columns), bars, strict=True)
    return grid([*(name for name, _ in columns), ""], rows, align + "<", width)


def bar(share: float, length: int) -> Text:
    """A bar of `share` × `length` characters, to an eighth of one."""
    whole, eighths = divmod(round(8 * length * min(share, 1.0)) if share > 0 else 0, 8)
    return Text("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), ACCENT)
