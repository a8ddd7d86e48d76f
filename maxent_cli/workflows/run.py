"""From a problem's source to its solutions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from maxent_cli.diagnostics import ProblemError, in_reading_order
from maxent_cli.model.sources.table_cache import TableCache
from maxent_cli.problem.loader import ProblemSource, file_name, load
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.results.solution import Solution
from maxent_cli.solver import settings
from maxent_cli.workflows.attempts import Attempts
from maxent_cli.workflows.options import Options
from maxent_cli.workflows.sweep import sweep_points


def solve_all(source: ProblemSource, options: Options) -> Iterator[Solution]:
    """One solution for each document, sweep point and row of `each`. A problem that fails is a solution too."""
    blank = Solution("invalid", file_name(source), inputs=(source,) if isinstance(source, Path) else ())
    try:
        with np.errstate(all="ignore"):
            swept, values = sweep_points(options.sweep) if options.sweep else (None, [""])
    except ProblemError as error:
        yield replace(blank, diagnostics=error.diagnostics)
        return
    tables = TableCache()

    def attempts_for(file: ProblemFile) -> Attempts:
        return Attempts(file, tables, options, replace(blank, swept=swept))

    files, points = load(source), [{**options.params, swept: value} for value in values] if swept else [options.params]
    while window := list(islice(files, settings.BATCH_WINDOW)):
        batched = {} if swept else _in_batches(window, attempts_for)
        for file in window:
            if isinstance(file, ProblemError):
                yield replace(blank, diagnostics=in_reading_order(file.diagnostics))
            elif id(file) in batched:
                yield next(batched[id(file)])
            else:
                yield from _at_points(attempts_for(file), swept, points if swept in file.problem.params else points[:1])


def _in_batches(
    window: list[ProblemFile | ProblemError], attempts_for: Callable[[ProblemFile], Attempts]
) -> dict[int, Iterator[Solution]]:
    if len(window) < settings.BATCH_FEWEST_POINTS:
        return {}
    from maxent_cli.workflows.batches.documents import in_batches

    return in_batches([file for file in window if isinstance(file, ProblemFile)], attempts_for)


def _at_points(attempts: Attempts, swept: str | None, points: Sequence[Mapping[str, str]]) -> Iterator[Solution]:
    if attempts.file.problem.each is not None:
        from maxent_cli.workflows.each.zones import solve_zones

        return (solution for params in points for solution in solve_zones(attempts, params))
    if swept and len(points) >= settings.BATCH_FEWEST_POINTS:
        from maxent_cli.workflows.batches.points import solve_points

        return solve_points(attempts, swept, points)
    return map(attempts.solve, points)
