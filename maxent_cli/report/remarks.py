"""Errors, warnings and notes, beside a report that has no place for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, TextIO

from maxent_cli.diagnostics import Diagnostic, Position, counted
from maxent_cli.report.base import Report
from maxent_cli.report.verdict import worth_a_remark
from maxent_cli.report.wording import at_sweep_point, sweep_point

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution


def show_diagnostics(diagnostics: Iterable[Diagnostic], stream: TextIO, file: str | None = None) -> None:
    # Imported here, so that a run with nothing to say does not load rich.
    from maxent_cli.report.text.diagnostics import diagnostic_lines
    from maxent_cli.report.text.layout import Screen, line, paragraphs

    lines = paragraphs(*(diagnostic_lines(diagnostic, file) for diagnostic in diagnostics))
    # On a terminal they come between reports, and need setting apart.
    Screen(stream).show([line(), *lines] if stream.isatty() else lines)


class Remarks(Report):
    """In a sweep, a remark that comes back at the same place is shown once and then counted."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._points: Counter[tuple[str, Position | None]] = Counter()
        self._held: list[Diagnostic] = []

    def add(self, solution: Solution) -> None:
        diagnostics = worth_a_remark(solution)
        if sweep_point(solution):
            # Held until the end, so as not to break up the sweep's table.
            self._held += [
                at_sweep_point(found, solution)
                for found in diagnostics
                if (found.code, found.position) not in self._points
            ]
            self._points.update({(found.code, found.position) for found in diagnostics})
        elif diagnostics:
            show_diagnostics(diagnostics, self._stream, solution.file)

    def finish(self) -> None:
        if self._held:
            show_diagnostics(map(self._with_count, self._held), self._stream)

    def _with_count(self, found: Diagnostic) -> Diagnostic:
        others = self._points[found.code, found.position] - 1
        if not others:
            return found
        again = f"likewise at {counted(others, 'other point')} of the sweep"
        return replace(found, hint=f"{found.hint}\n{again}" if found.hint else again)
