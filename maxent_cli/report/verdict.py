"""Whether a problem passed: the exit codes, and the findings that `check` shows."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

from maxent_cli.diagnostics import Diagnostic, Position, Status, counted
from maxent_cli.report.base import Report
from maxent_cli.report.wording import at_sweep_point

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution

MARGIN_NOTE = "margin-multipliers"
EXIT_CODES: dict[Status | None, int] = {
    None: 0,
    "solved": 0,
    "estimated": 0,
    "infeasible": 1,
    "no_maximum": 1,
    "invalid": 2,
    "not_converged": 3,
}


def solve_exit_code(solution: Solution) -> int:
    """The exit code of its status, and at least 1 if an expectation failed."""
    failed = any(not expectation.holds for expectation in solution.expect)
    return max(EXIT_CODES[solution.status], int(failed))


def check_exit_code(solution: Solution) -> int:
    """The exit code of `solve`, but 0 for a failure that the file expects."""
    return 0 if fails_as_expected(solution) else solve_exit_code(solution)


def fails_as_expected(solution: Solution) -> bool:
    """Whether it has no answer, and its `expect` says just that."""
    return solution.status in ("infeasible", "no_maximum") and any(
        expectation.holds and expectation.statement == solution.status for expectation in solution.expect
    )


def worth_a_remark(solution: Solution) -> list[Diagnostic]:
    """Its diagnostics, but for the note that is true of every margin, which the report gives beside λ."""
    return [each for each in solution.diagnostics if each.code != MARGIN_NOTE]


def findings(solution: Solution) -> list[Diagnostic]:
    """What `check` shows, in source order with the problem's own file first. An expected failure is left out."""
    expected = fails_as_expected(solution)
    # A finding about the problem as a whole belongs where the problem starts.
    start = Position(solution.file, solution.position.line if solution.position else None)
    found = [
        replace(at_sweep_point(each, solution), position=each.position or start)
        for each in worth_a_remark(solution)
        if not (expected and each.severity == "error")
    ]

    def source_order(diagnostic: Diagnostic) -> tuple[bool, str, int, int]:
        at = diagnostic.position or start
        return at.file != solution.file, at.file or "", at.line or 0, at.column or 0

    return sorted(found, key=source_order)


class FindingsReport(Report):
    """A report of `check` that shows each finding as it comes, and ends with a tally."""

    def __init__(self) -> None:
        self._problems = self.failed = self._warnings = 0

    @abstractmethod
    def show(self, finding: Diagnostic) -> None: ...

    def add(self, solution: Solution) -> None:
        for finding in findings(solution):
            self.show(finding)
        self._problems += 1
        self.failed += check_exit_code(solution) != 0
        self._warnings += sum(found.severity == "warning" for found in solution.diagnostics)

    def tally(self) -> str:
        problems = counted(self._problems, "problem")
        outcome = f"{self.failed:,} of {problems} failed" if self.failed else f"{problems} passed"
        return outcome + (f", with {counted(self._warnings, 'warning')}" if self._warnings else "")
