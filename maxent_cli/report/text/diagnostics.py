"""A diagnostic with the lines that it is about, and a mark under the cause."""

from rich.cells import cell_len
from rich.text import Text

from maxent_cli.diagnostics import Diagnostic, Position, counted
from maxent_cli.report.safe_text import printable
from maxent_cli.report.text.layout import HEADING, QUIET, line, styled
from maxent_cli.report.wording import location

STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
GUTTER = "blue"
MOST_RELATED = 12
# Of a long source line: the characters kept in all, and those kept before the span.
WINDOW, LEAD = 100, 30


def diagnostic_lines(diagnostic: Diagnostic, file: str | None = None) -> list[Text]:
    """`file` is named where the diagnostic has no position of its own."""
    style = STYLES[diagnostic.severity]
    cause = diagnostic.position or Position(file)
    others = [at for at in diagnostic.related if (at.file, at.line) != (cause.file, cause.line)]
    related = list({(at.file, at.line): at for at in others}.values())
    shown = [cause, *related[:MOST_RELATED]]
    margin = " " * max(len(str(at.line or "")) if at.source_line is not None else 1 for at in shown)

    label = styled(f"{diagnostic.severity}[{diagnostic.code}]", style)
    lines = [line(label, styled(f": {diagnostic.message}", HEADING))]
    for name in dict.fromkeys(at.file for at in shown):
        here = [at for at in shown if at.file == name]
        if name is not None:
            lines.append(line(styled(f"{margin}--> ", GUTTER), location(here[0])))
        for at in sorted(here, key=lambda at: at.line or 0):
            lines += _excerpt(at, margin, style if at is cause else None)
    remark = styled(f"{margin} = ", GUTTER)
    if len(related) > MOST_RELATED:
        lines.append(line(remark, styled(f"and {counted(len(related) - MOST_RELATED, 'more line')}", QUIET)))
    lines += [line(remark, hint) for hint in (diagnostic.hint or "").split("\n") if hint]
    return lines


def _excerpt(at: Position, margin: str, mark_style: str | None) -> list[Text]:
    if at.source_line is None or at.line is None:
        return []
    before, span, after = _clipped(at.source_line.rstrip("\r\n").replace("\t", " "), (at.column or 1) - 1, at.length)
    lines = [line(styled(f"{at.line:>{len(margin)}} | ", GUTTER), before, span, after)]
    if mark_style and at.column is not None:
        marks = styled("^" * max(cell_len(span), 1), mark_style)
        lines.append(line(styled(f"{margin} | ", GUTTER), " " * cell_len(before), marks))
    return lines


def _clipped(source: str, start: int, length: int) -> tuple[str, str, str]:
    """The text before, in and after the span, from a window around its start."""
    first = max(min(start - LEAD, len(source) - WINDOW), 0)
    last = first + WINDOW
    end = min(start + length, last)
    before = ("…" if first else "") + source[first:start]
    after = source[end:last] + ("…" if last < len(source) else "")
    return printable(before), printable(source[start:end]), printable(after)
