"""Findings as GitHub Actions annotations."""

from typing import TextIO

from maxent_cli.diagnostics import Diagnostic, Position
from maxent_cli.report.base import Report
from maxent_cli.report.safe_text import printable, without_log_commands
from maxent_cli.report.verdict import Tally, findings
from maxent_cli.report.wording import explanation
from maxent_cli.results.solution import Solution

COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


class Annotations(Report):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._tally = Tally()

    def add(self, solution: Solution) -> None:
        self._stream.writelines(_annotation(finding) + "\n" for finding in findings(solution))
        self._stream.flush()
        self._tally.count(solution)

    def finish(self) -> None:
        self._stream.write(f"{self._tally}\n")


def _annotation(finding: Diagnostic) -> str:
    at = finding.position or Position(None)
    properties = {
        "file": at.file,
        "line": at.line,
        "col": at.column,
        "endColumn": at.column and at.column + max(at.length, 1) - 1,
        "title": f"maxent {finding.code}",
    }
    listed = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items() if value is not None)
    return f"::{COMMANDS[finding.severity]} {listed}::" + "%0A".join(map(_data, explanation(finding)))


def _data(text: str) -> str:
    return without_log_commands(printable(text)).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
