"""From a problem's source to its solutions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from maxent_cli.diagnostics import Diagnostic, ProblemError, in_reading_order
from maxent_cli.limits import memory_capped
from maxent_cli.model.sources.table_cache import TableCache
from maxent_cli.model.stream.resources import Resources
from maxent_cli.problem.loader import ProblemSource, file_name, load
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.results.solution import Solution
from maxent_cli.solver.executors import Executor
from maxent_cli.workflows.attempts import Attempts
from maxent_cli.workflows.options import WINDOW, Options
from maxent_cli.workflows.sweep import sweep_points

# A short sweep, or a few documents, takes no time alone, where every last digit is polished.
_FEWEST_TO_BATCH = 50
_IDLE_CLUSTER = Diagnostic(
    "warning",
    "idle-cluster",
    "this was solved without the cluster",
    hint="`--cluster` takes the rows of `each`, and a Parquet support that can be streamed",
)


def solve_all(source: ProblemSource, options: Options) -> Iterator[Solution]:
    """One solution for each document, sweep point and row of `each`. A problem that fails is a solution too."""
    blank = Solution("invalid", file_name(source), inputs=(source,) if isinstance(source, Path) else ())
    with ExitStack() as running:
        try:
            with np.errstate(all="ignore"):
                swept, values = sweep_points(options.sweep) if options.sweep else (None, [""])
            running.enter_context(memory_capped(options.memory))
            executor = running.enter_context(_executor(options))
        except ProblemError as error:
            yield replace(blank, diagnostics=error.diagnostics)
            return
        resources = Resources(executor, options.progress, bool(options.writing_outcomes), options.needing_all_rows)
        points = [{**options.params, swept: value} for value in values] if swept else [options.params]
        for solution in _solutions(source, TableCache(resources), options, replace(blank, swept=swept), points):
            is_idle = executor.is_remote and not executor.was_used and solution.status == "solved"
            yield replace(solution, diagnostics=(_IDLE_CLUSTER, *solution.diagnostics)) if is_idle else solution


def _executor(options: Options) -> AbstractContextManager[Executor]:
    if options.cluster is None:
        return nullcontext(Executor())
    from maxent_cli.workflows.cluster import cluster_at

    return cluster_at(options.cluster, options.memory)


def _solutions(
    source: ProblemSource, tables: TableCache, options: Options, blank: Solution, points: Sequence[Mapping[str, str]]
) -> Iterator[Solution]:
    def attempts_for(file: ProblemFile) -> Attempts:
        return Attempts(file, tables, options, blank)

    files, swept = load(source), blank.swept
    while window := list(islice(files, WINDOW)):
        batched = {} if swept else _in_batches(window, attempts_for)
        for file in window:
            if isinstance(file, ProblemError):
                yield replace(blank, swept=None, diagnostics=in_reading_order(file.diagnostics))
            elif id(file) in batched:
                yield next(batched[id(file)])
            else:
                yield from _at_points(attempts_for(file), swept, points if swept in file.problem.params else points[:1])


def _in_batches(
    window: list[ProblemFile | ProblemError], attempts_for: Callable[[ProblemFile], Attempts]
) -> dict[int, Iterator[Solution]]:
    if len(window) < _FEWEST_TO_BATCH:
        return {}
    from maxent_cli.workflows.batches.documents import in_batches

    return in_batches([file for file in window if isinstance(file, ProblemFile)], attempts_for)


def _at_points(attempts: Attempts, swept: str | None, points: Sequence[Mapping[str, str]]) -> Iterator[Solution]:
    if attempts.file.problem.each is not None:
        from maxent_cli.workflows.each.zones import solve_zones

        return (solution for params in points for solution in solve_zones(attempts, params))
    if swept and len(points) >= _FEWEST_TO_BATCH:
        from maxent_cli.workflows.batches.cases import SweepCases, solve_cases

        return solve_cases(SweepCases(attempts, swept, points))
    return map(attempts.solve, points)
