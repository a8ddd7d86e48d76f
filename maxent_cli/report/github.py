"""Findings as GitHub Actions annotations."""

from typing import TextIO

from maxent_cli.diagnostics import Diagnostic, Position
from maxent_cli.report.safe_text import printable, without_log_commands
from maxent_cli.report.verdict import FindingsReport
from maxent_cli.report.wording import explanation

COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


class Annotations(FindingsReport):
    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream

    def show(self, finding: Diagnostic) -> None:
        print(_annotation(finding), file=self._stream, flush=True)

    def finish(self) -> None:
        print(self.tally(), file=self._stream)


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
