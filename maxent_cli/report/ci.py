"""The findings of `check` for a CI server: as GitHub Actions annotations, or as JUnit XML with a case a problem."""

from typing import BinaryIO, TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from maxent_cli.diagnostics import Diagnostic, Position
from maxent_cli.report.base import Report
from maxent_cli.report.safe_text import printable, without_log_commands
from maxent_cli.report.verdict import FindingsReport, check_exit_code, findings
from maxent_cli.report.wording import case_name, explanation, location, problem_name
from maxent_cli.results.solution import Solution

COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


class Annotations(FindingsReport):
    """A workflow command for each finding, which GitHub shows beside the source."""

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
    return _safe(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


class JUnit(Report):
    """A test case for each problem. It is written at the end, because the counts come first."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._cases: list[Element] = []
        self._names: set[tuple[str, str]] = set()

    def add(self, solution: Solution) -> None:
        file = _safe(solution.file or "")
        case = Element("testcase", classname=file, name=self._distinct_name(file, solution), file=file)
        if solution.position and solution.position.line:
            case.set("line", str(solution.position.line))
        found = findings(solution)
        if code := check_exit_code(solution):
            # JUnit's `failure` is a test that ran and said no; its `error`, one that could not run.
            verdict = SubElement(case, "failure" if code == 1 else "error")
            first = next((each for each in found if each.severity == "error"), None)
            verdict.set("type", first.code if first else str(solution.status))
            verdict.set("message", _safe(first.message) if first else str(solution.status))
            verdict.text = _listing(found)
        elif found:
            SubElement(case, "system-out").text = _listing(found)
        self._cases.append(case)

    def finish(self) -> None:
        counts = {
            "name": "maxent",
            "tests": str(len(self._cases)),
            "failures": str(sum(case.find("failure") is not None for case in self._cases)),
            "errors": str(sum(case.find("error") is not None for case in self._cases)),
        }
        root = Element("testsuites", counts)
        SubElement(root, "testsuite", counts).extend(self._cases)
        indent(root)
        self._stream.write(tostring(root, "utf-8", xml_declaration=True) + b"\n")

    def _distinct_name(self, file: str, solution: Solution) -> str:
        """CI servers merge cases that share a name, and may hide a failure behind a pass."""
        name = _safe(", ".join(filter(None, (problem_name(solution), case_name(solution)))))
        if (file, name) in self._names:
            name += f" (case {len(self._cases) + 1})"
        self._names.add((file, name))
        return name


def _listing(found: list[Diagnostic]) -> str:
    lines = []
    for finding in found:
        message, *more = explanation(finding)
        lines.append(f"{location(finding.position or Position(None))}: {finding.severity}[{finding.code}]: {message}")
        lines += [f"  {each}" for each in more]
    return "\n".join(map(_safe, lines))


def _safe(text: str) -> str:
    return without_log_commands(printable(text))
