"""A diagnostic with the lines that it is about and a mark under the cause; and `check`'s report of them all."""

from collections.abc import Iterable, Iterator

from maxent_cli.diagnostics import Diagnostic, Position, counted
from maxent_cli.report.text.page import ACCENT, BAD, GOOD, GUTTER, HEADING, QUIET, WARY, Page, Screen, length, styled
from maxent_cli.report.verdict import FindingsReport
from maxent_cli.report.wording import location

COLOURS = {"error": BAD, "warning": WARY, "note": ACCENT}
MOST_RELATED = 12
# Of a long source line: the characters kept in all, and those kept before the span.
WINDOW, LEAD = 100, 30


class CheckReport(FindingsReport):
    """The findings of `check`, for people."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._screen = screen

    def show(self, finding: Diagnostic) -> None:
        self._screen.show([*_lines(finding, None), ""])

    def finish(self) -> None:
        self._screen.show([styled(self.tally(), HEADING + (BAD if self.failed else GOOD))])


def write_diagnostics(page: Page, diagnostics: Iterable[Diagnostic], file: str | None) -> None:
    """A paragraph each. `file` is named where a diagnostic has no position of its own."""
    for diagnostic in diagnostics:
        page.paragraph(*_lines(diagnostic, file))


def _lines(diagnostic: Diagnostic, file: str | None) -> Iterator[str]:
    style, cause = HEADING + COLOURS[diagnostic.severity], diagnostic.position or Position(file)
    by_line = {(at.file, at.line): at for at in diagnostic.related}
    by_line.pop((cause.file, cause.line), None)
    shown = [cause, *by_line.values()][: 1 + MOST_RELATED]
    margin = " " * max(len(str(at.line or "")) if at.source_line is not None else 1 for at in shown)
    yield styled(f"{diagnostic.severity}[{diagnostic.code}]", style) + styled(f": {diagnostic.message}", HEADING)
    for name in dict.fromkeys(at.file for at in shown):
        here = [at for at in shown if at.file == name]
        if name is not None:
            yield styled(f"{margin}--> ", GUTTER) + location(here[0])
        for at in sorted(here, key=lambda at: at.line or 0):
            if at.source_line is not None and at.line is not None:
                before, span, after = _clipped(at.source_line, (at.column or 1) - 1, at.length)
                yield styled(f"{at.line:>{len(margin)}} | ", GUTTER) + before + span + after
                if at is cause and at.column is not None:
                    yield (
                        styled(f"{margin} | ", GUTTER) + " " * length(before) + styled("^" * (length(span) or 1), style)
                    )
    remark = styled(f"{margin} = ", GUTTER)
    if len(by_line) > MOST_RELATED:
        yield remark + styled(f"and {counted(len(by_line) - MOST_RELATED, 'more line')}", QUIET)
    yield from (remark + hint for hint in (diagnostic.hint or "").split("\n") if hint)


def _clipped(line: str, start: int, size: int) -> tuple[str, str, str]:
    """The text before, in and after a span, from a window around its start."""
    line = line.rstrip("\r\n").replace("\t", " ")
    first = max(min(start - LEAD, len(line) - WINDOW), 0)
    last = first + WINDOW
    end = min(start + size, last)
    return ("…" if first else "") + line[first:start], line[start:end], line[end:last] + ("…" if line[last:] else "")
