"""Solves problems one after another and hands each to the reports. No one problem can stop the rest."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from maxent_cli.cli.options import STDIN
from maxent_cli.cli.progress import Progress
from maxent_cli.cli.streams import silence
from maxent_cli.diagnostics import explained
from maxent_cli.report.base import OutputError, Report
from maxent_cli.workflows.options import Options

if TYPE_CHECKING:
    from maxent_cli.model.sources.zones import Zone
    from maxent_cli.report.output_file import OutputFile
    from maxent_cli.results.solution import Solution

BAR_LENGTH = 30


def run(
    sources: Sequence[str],
    options: Options,
    exit_code: Callable[[Solution], int],
    printed: Sequence[Report],
    files: Sequence[OutputFile] = (),
) -> int:
    """Returns the highest exit code."""
    highest = done = 0
    shows_zones = sys.stdout.isatty() and not all(report.sums_up_zones for report in printed)
    with progress_for(sources, options) as progress:
        for source in sources:
            progress.activity = _activity(source, done)
            for solution in solutions(source, replace(options, progress=progress.tell)):
                for file in files:
                    file.refuse_inputs(solution.inputs)
                # Erasing and redrawing the bar for each of many thousands would flood the terminal.
                is_unseen = solution.zone and solution.zone.row and not shows_zones
                with nullcontext() if is_unseen else progress.hidden():
                    for report in printed:
                        with _printing(outlive_reader=bool(files)):
                            solution = _reported(report, solution)
                progress.activity = progress.activity if solution.zone else "writing"
                for file in files:
                    file.add(solution)
                highest, done = max(highest, exit_code(solution)), done + 1
                progress.activity = _bar(solution.zone) if solution.zone else _activity(source, done)
        with progress.hidden():
            for report in printed:
                with _printing(outlive_reader=bool(files)):
                    report.finish()
            for file in files:
                file.finish()
    return highest


def progress_for(sources: Sequence[str], options: Options) -> Progress:
    typing_input = STDIN in (*sources, options.support, options.data) and sys.stdin.isatty()
    return Progress(wanted=not typing_input)


def solutions(source: str, options: Options) -> Iterator[Solution]:
    from maxent_cli.results.solution import Solution
    from maxent_cli.workflows.run import solve_all

    try:
        yield from solve_all("-" if source == STDIN else Path(source), options)
    except Exception as error:
        yield _failed(Solution(None, file=source), error)


def _activity(source: str, done: int) -> str:
    return f"solving {source}" + (f" ({done:,} done)" if done else "")


def _bar(zone: Zone) -> str:
    done, count = zone.row + 1, len(zone.zones)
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
    """Returns what was reported: the costly parts of a solution are worked out only now, and may fail."""
    try:
        report.add(solution)
    except (OSError, OutputError):
        raise
    except Exception as error:
        solution = _failed(solution, error)
        report.add(solution)
    return solution


def _failed(solution: Solution, error: Exception) -> Solution:
    failure = explained(error)
    bare = type(solution)(failure.status, solution.file, solution.title, solution.position, solution.params)
    return replace(
        bare, swept=solution.swept, zone=solution.zone, inputs=solution.inputs, diagnostics=failure.diagnostics
    )
