"""One run of a command: it solves problems one after another, and no one problem can stop the rest."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from maxent_cli.cli.progress import Progress
from maxent_cli.cli.streams import silence, unwinding_on_termination
from maxent_cli.diagnostics import Diagnostic, explained
from maxent_cli.report.base import OutputError, Report
from maxent_cli.report.remarks import show_diagnostics
from maxent_cli.workflows.options import Options

if TYPE_CHECKING:
    from maxent_cli.report.output_file import OutputFile, WholeFile
    from maxent_cli.results.solution import Solution

STDIN: Literal["-"] = "-"
BAR_LENGTH = 30

File = TypeVar("File", bound="WholeFile")


class Session(ExitStack):
    """The shared options, the line that shows progress, and the files being written. Leaving it removes drafts."""

    def __init__(self, options: Options, inputs: Sequence[str]) -> None:
        super().__init__()
        self.inputs = [Path(name) for name in inputs if name != STDIN]
        is_being_typed = STDIN in inputs and sys.stdin.isatty()
        self.progress = self.enter_context(Progress(wanted=not is_being_typed))
        self.options = replace(options, progress=self.progress.tell)

    def choose(self, **options: Any) -> None:
        """Sets the fields of `Options` that follow from the command's own options."""
        self.options = replace(self.options, **options)

    def writing(self, file: File) -> File:
        """Opens a file, which is removed unless it is finished, even if the process is told to end."""
        self.enter_context(unwinding_on_termination())
        self.enter_context(file)
        return file

    def solutions(self, source: str) -> Iterator[Solution]:
        """The solutions of a file, or of standard input. If they stop short, the last says why."""
        from maxent_cli.results.solution import Solution
        from maxent_cli.workflows.run import solve_all

        try:
            yield from solve_all(STDIN if source == STDIN else Path(source), self.options)
        except Exception as error:
            yield _failed(Solution(None, source), error)

    def only_solution(self, source: str, purpose: str) -> Solution:
        solution, *others = islice(self.solutions(source), 2)
        if others:
            raise OutputError("several-problems", f"{source} holds several problems, and {purpose}")
        return solution

    def report(
        self,
        sources: Sequence[str],
        exit_code: Callable[[Solution], int],
        printed: Sequence[Report],
        files: Sequence[OutputFile] = (),
    ) -> int:
        """Hands each solution of each source to the reports, and returns the highest exit code."""
        progress, highest, done = self.progress, 0, 0
        shows_zones = sys.stdout.isatty() and not all(report.sums_up_zones for report in printed)
        for source in sources:
            progress.activity = _activity(source, done)
            for solution in self.solutions(source):
                for file in files:
                    file.refuse_inputs(solution.inputs)
                # Erasing and redrawing the bar for each of many thousands would flood the terminal.
                is_unseen = (zone := solution.zone) and zone.row and not shows_zones
                with nullcontext() if is_unseen else progress.hidden():
                    for report in printed:
                        with _printing(outlive_reader=bool(files)):
                            solution = _reported(report, solution)
                progress.activity = _bar(zone.row + 1, len(zone.zones)) if zone else "writing"
                for file in files:
                    file.add(solution)
                highest, done = max(highest, exit_code(solution)), done + 1
                if not zone:
                    progress.activity = _activity(source, done)
        with progress.hidden():
            for report in printed:
                with _printing(outlive_reader=bool(files)):
                    report.finish()
            for file in files:
                file.finish()
        return highest

    def print_bytes(self, content: bytes) -> None:
        with self.progress.hidden():
            sys.stdout.buffer.write(content)
            sys.stdout.flush()

    def print_page(self, write: Callable[..., None], *arguments: object) -> None:
        """Prints the `Page` that `write(page, *arguments)` fills."""
        from maxent_cli.report.text.page import Page, Screen

        screen = Screen(sys.stdout)
        write(page := Page(screen.width), *arguments)
        with self.progress.hidden():
            screen.show(page.lines)

    def remark(self, diagnostics: Sequence[Diagnostic], file: str | None = None) -> None:
        """Shows diagnostics on standard error."""
        if diagnostics:
            with self.progress.hidden():
                show_diagnostics(diagnostics, sys.stderr, file)


def _activity(source: str, done: int) -> str:
    return f"solving {source}" + (f" ({done:,} done)" if done else "")


def _bar(done: int, count: int) -> str:
    return f"{'█' * (BAR_LENGTH * done // count):░<{BAR_LENGTH}} {done:,} of {count:,} rows"


@contextmanager
def _printing(*, outlive_reader: bool) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        if not outlive_reader:
            raise
        silence(sys.stdout)  # `-o out.csv | head` still writes the file


def _reported(report: Report, solution: Solution) -> Solution:
    """Reports a solution, and returns what was reported: its costly parts are made only now, and may fail."""
    try:
        report.add(solution)
    except (OSError, OutputError):
        raise
    except Exception as error:
        solution = _failed(solution, error)
        report.add(solution)
    return solution


def _failed(solution: Solution, error: Exception) -> Solution:
    """The same problem, with nothing but this error to show."""
    failure = explained(error)
    which = {
        name: getattr(solution, name) for name in ("file", "title", "position", "params", "swept", "zone", "inputs")
    }
    return type(solution)(failure.status, diagnostics=failure.diagnostics, **which)
