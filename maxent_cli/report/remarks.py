"""Errors, warnings and notes, beside a report that has no place for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap
from typing import TYPE_CHECKING, TextIO

from maxent_cli.diagnostics import Diagnostic, Position, counted
from maxent_cli.report.base import Report
from maxent_cli.report.verdict import worth_a_remark
from maxent_cli.report.wording import at_sweep_point, case_name

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution


def show_diagnostics(diagnostics: Iterable[Diagnostic], stream: TextIO, file: str | None = None) -> None:
    """Shows each with its source lines. `file` is named for one that has no position."""
    # Imported here, so that a run with nothing to say does not load rich.
    from maxent_cli.report.text.diagnostics import write_diagnostics
    from maxent_cli.report.text.page import Page, Screen

    screen = Screen(stream)
    write_diagnostics(page := Page(screen.width), diagnostics, file)
    # On a terminal they come between reports, and need setting apart.
    screen.show(["", *page.lines] if stream.isatty() else page.lines)


# A code, where it was raised, and what it is counted in.
_Place = tuple[str, Position | None, str]


class Remarks(Report):
    """Shows each solution's diagnostics. One that recurs in a sweep or with `each` is shown once, and counted."""

    sums_up_zones = True

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._points: Counter[_Place] = Counter()
        self._held: list[tuple[_Place, Diagnostic]] = []

    def add(self, solution: Solution) -> None:
        diagnostics = worth_a_remark(solution)
        if diagnostics and case_name(solution):
            # Held until the end, so as not to break up the table.
            places = [self._place(found, solution) for found in diagnostics]
            self._held += [
                (place, at_sweep_point(found, solution))
                for place, found in zip(places, diagnostics, strict=True)
                if place not in self._points
            ]
            self._points.update(set(places))
        elif diagnostics:
            show_diagnostics(diagnostics, self._stream, solution.file)

    def finish(self) -> None:
        if self._held:
            show_diagnostics(starmap(self._with_count, self._held), self._stream)

    def _place(self, found: Diagnostic, solution: Solution) -> _Place:
        """What tells one remark from another. Each zone has its own cells in a table, so there it is the table."""
        at = found.position
        if solution.zone:
            return found.code, Position(at.file) if at and at.file != solution.file else at, "row"
        return found.code, at, "point"

    def _with_count(self, place: _Place, found: Diagnostic) -> Diagnostic:
        others = self._points[place] - 1
        if not others:
            return found
        again = (
            f"likewise at {counted(others, f'other {place[2]}')} of {'`each`' if place[2] == 'row' else 'the sweep'}"
        )
        return replace(found, hint=f"{found.hint}\n{again}" if found.hint else again)
