"""The report of `check`: every finding, then a count."""

from rich.text import Text

from maxent_cli.report.base import Report
from maxent_cli.report.text.diagnostics import diagnostic_lines
from maxent_cli.report.text.layout import BAD, GOOD, Screen, styled
from maxent_cli.report.verdict import Tally, findings
from maxent_cli.results.solution import Solution


class CheckReport(Report):
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._tally = Tally()

    def add(self, solution: Solution) -> None:
        for finding in findings(solution):
            self._screen.show([*diagnostic_lines(finding), Text()])
        self._tally.count(solution)

    def finish(self) -> None:
        self._screen.show([styled(str(self._tally), f"bold {BAD if self._tally.failed else GOOD}")])
