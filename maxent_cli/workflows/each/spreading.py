"""The rows of `each`, shared out among a cluster's workers. Each reads the tables for itself, once."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from maxent_cli.backends.answer import Answer, AnswerSource
from maxent_cli.backends.figures import Details, Distribution
from maxent_cli.language.labels import Column, rows_of
from maxent_cli.model.sources.table_cache import TableCache
from maxent_cli.model.stream.resources import Resources
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.records import frozen
from maxent_cli.results.solution import Constraints, Solution
from maxent_cli.solver.arrays import Indices
from maxent_cli.solver.executors import Executor
from maxent_cli.solver.threads import one_blas_thread
from maxent_cli.workflows.attempts import Attempts
from maxent_cli.workflows.batches.cases import Cases, solve_cases
from maxent_cli.workflows.options import Options

# A task is a run of rows: long enough to be solved as a batch, and short enough that every worker gets several.
_TASKS, _MOST_ROWS = 64, 512
# Rows × outcomes in one task's results.
_MOST_OUTCOMES = 2**20
_OF_A_WORKER = threading.local()

CasesOf = Callable[[Attempts, Mapping[str, str], range], Cases]


class _Sent(NamedTuple):
    """A solution without what belongs to the process that found it."""

    solution: Solution
    # None without an answer.
    details: Details | None
    # If they were wanted: its outcomes without their columns, and those columns unless they are a table's.
    listing: Distribution | None
    columns: dict[str, Column] | None


@frozen
class _Job:
    """All that a worker needs to solve any of a problem's zones."""

    name: bytes
    cases_of: CasesOf
    file: ProblemFile
    # The fields of `Options` that can be sent.
    options: dict[str, Any]
    blank: Solution
    params: Mapping[str, str]

    def __call__(self, rows: range) -> list[_Sent]:
        options = Options(**self.options)
        if getattr(_OF_A_WORKER, "name", None) != self.name:
            _OF_A_WORKER.name, _OF_A_WORKER.opened = self.name, (self.file, TableCache())
        file, tables = _OF_A_WORKER.opened
        with one_blas_thread():
            cases = self.cases_of(Attempts(file, tables, options, self.blank), self.params, rows)
            return [_sent(solution, options.needs_outcomes) for solution in solve_cases(cases)]


def spread(attempts: Attempts, params: Mapping[str, str], cases_of: CasesOf, count: int) -> Iterator[Solution] | None:
    """The zones' solutions from a cluster, in order.

    None if they are to be solved here: without a cluster, or with passes for it to work on instead.
    """
    resources: Resources | None = attempts.binding(params).tables.resources
    if not (resources and resources.executor.is_remote) or "-" in (attempts.options.support, attempts.options.data):
        return None
    here = cases_of(attempts, params, range(count))
    first = here.solve(0)
    return None if resources.has_streamed else _solutions(here, first, params, cases_of, resources.executor)


def _solutions(
    here: Cases, first: Solution, params: Mapping[str, str], cases_of: CasesOf, executor: Executor
) -> Iterator[Solution]:
    executor.was_used = True
    yield first
    attempts = here.attempts
    options, listing = attempts.options, first.distribution if attempts.options.needs_outcomes else None
    sendable = {field.name: getattr(options, field.name) for field in fields(options) if field.compare}
    sendable |= {key: os.path.abspath(path) for key in ("support", "data") if (path := sendable[key])}
    file = replace(attempts.file, folder=Path(os.path.abspath(attempts.file.folder)))
    job = _Job(os.urandom(16), cases_of, file, sendable, Solution("invalid", first.file, swept=first.swept), params)
    step = int(np.clip(min(here.count // _TASKS, _MOST_OUTCOMES // (listing.size if listing else 1)), 1, _MOST_ROWS))
    runs = [range(start, min(start + step, here.count)) for start in range(1, here.count, step)]
    for rows, found in zip(runs, executor.map(job, runs, 1), strict=True):
        for row, sent in zip(rows, found, strict=True):
            alone = cache(partial(here.solve, row))
            if sent.listing and sent.columns is None and listing is None:  # the first row had no answer to show a table
                listing = alone().distribution
            yield replace(_received(sent, listing, alone), inputs=attempts.inputs, **here.fields(row))


def _sent(solution: Solution, with_outcomes: bool) -> _Sent:
    listing, columns = solution.distribution if with_outcomes else None, None
    if listing and listing.table is None:
        columns = {name: listing.column(name, slice(None)) for name in listing.variables}
    design = solution.design and replace(solution.design, replicate_weights=None)
    bare = replace(
        solution,
        constraints=solution.constraints and _plain(solution.constraints),
        design=design,
        zone=None,
        source=None,
    )
    listing = listing and replace(listing, table=None, column=partial(_rows_of, {}))
    return _Sent(bare, solution.details if solution.source else None, listing, columns)


def _plain(table: Constraints) -> Constraints:
    labels = table.labels and list(table.labels)
    return replace(table, names=list(table.names), features=list(table.features), labels=labels)


def _received(sent: _Sent, like: Distribution | None, alone: Callable[[], Solution]) -> Solution:
    """Whatever was not sent is found by solving that row again here, should anyone ask."""
    solution, listing = sent.solution, sent.listing
    if sent.details is None:
        return solution
    if listing and sent.columns is not None:
        listing = replace(listing, column=partial(_rows_of, sent.columns))
    elif listing and like:
        listing = replace(listing, column=like.column, table=like.table)
    design = solution.design
    if design and design.scales is not None:
        design = replace(design, replicate_weights=lambda: alone().design.replicate_weights())  # type: ignore[union-attr, misc]
    return replace(solution, design=design, source=_Received(alone, sent.details, listing))


class _Received(AnswerSource):
    """The parts that a worker sent, and the same row solved here for any other."""

    def __init__(self, alone: Callable[[], Solution], details: Details, listing: Distribution | None) -> None:
        self._alone, self.details, self._listing = alone, details, listing

    @cached_property
    def answer(self) -> Answer:  # type: ignore[override]
        return self._alone().answer

    def blocks(self) -> Iterator[Distribution]:
        return iter([self._listing]) if self._listing else self._alone().blocks()


def _rows_of(columns: Mapping[str, Column], name: str, rows: Indices | slice) -> Column:
    return rows_of(columns[name], rows)
