"""One problem under many values of some names: the rows of `each`, a sweep's points, or similar documents.

Cases that differ only in their targets are solved together. Whatever a batch cannot finish is solved alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.diagnostics import ProblemError, in_reading_order
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tree import Node
from maxent_cli.model.binding import Binding
from maxent_cli.model.builder import bind
from maxent_cli.model.evaluation.points import rearranged
from maxent_cli.model.model import Model
from maxent_cli.results.solution import Solution
from maxent_cli.solver import batch_settings
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.newton.batch_partition import distinct_rows
from maxent_cli.workflows.attempts import Attempts
from maxent_cli.workflows.batches.batch import Batch, may_be_batched
from maxent_cli.workflows.batches.copies import changed
from maxent_cli.workflows.batches.scopes import BatchScope, Unbatchable
from maxent_cli.workflows.batches.targets import Targets, agrees_with
from maxent_cli.workflows.batches.variation import Variation

Ready = Callable[[], Solution]


class Cases(ABC):
    attempts: Attempts
    count: int

    @abstractmethod
    def column(self, name: str) -> Column | None:
        """A name's value in each case, or None unless it varies."""

    @abstractmethod
    def binding(self, case: int) -> Binding: ...

    @abstractmethod
    def solve(self, case: int) -> Solution:
        """Alone."""

    def as_its_own(self, case: int, solution: Solution) -> Solution:
        """The last touches to a solution from a batch."""
        return solution

    def fields(self, case: int) -> dict[str, Any]:
        """Those of a solution that say which case it is, beyond its params."""
        return {}


def solve_cases(cases: Cases) -> Iterator[Solution]:
    """In order. Only one window of them is held at a time."""
    attempts = cases.attempts
    if cases.count < batch_settings.FEWEST_CASES or not may_be_batched(attempts.file, attempts.options):
        yield from map(cases.solve, range(cases.count))
        return
    try:
        shapes = _Shapes(cases)
    except (ProblemError, RecursionError):
        yield from map(cases.solve, range(cases.count))
        return
    for first in range(0, cases.count, batch_settings.WINDOW):
        window = np.arange(first, min(first + batch_settings.WINDOW, cases.count))
        shape_of = shapes.shape_of_case[window]
        ready: dict[int, Ready | None] = {}
        for case, shape in zip(window.tolist(), shape_of.tolist(), strict=True):
            if case not in ready:
                ready |= shapes.solved(shape, window[(shape_of == shape) & (window >= case)])
            yield _finished(cases, case, ready.pop(case))


def _finished(cases: Cases, case: int, ready: Ready | None) -> Solution:
    with suppress(ProblemError):  # solved alone, it reports that error as its own
        if ready:
            return cases.as_its_own(case, ready())
    return cases.solve(case)


class _Shapes:
    def __init__(self, cases: Cases) -> None:
        self._cases, binding = cases, cases.binding(0)
        self._variation = Variation(binding.file, binding.params, lambda name: cases.column(name) is not None)
        columns = [cases.column(name) for name in sorted(self._variation.shaping)]
        codes = [np.zeros(cases.count), *(own.codes if isinstance(own, Labels) else own for own in columns)]
        self.shape_of_case = distinct_rows(np.column_stack(codes))[1]  # type: ignore[arg-type]
        self._counts, self._tries = np.bincount(self.shape_of_case), np.zeros(cases.count, np.intp)
        self._compiled: dict[int, _Compiled] = {}

    def solved(self, shape: int, members: Indices) -> dict[int, Ready | None]:
        """The first of these cases, and as many more as go with it. None for one that is to be solved alone."""
        if self._counts[shape] < batch_settings.FEWEST_CASES or self._tries[shape] >= batch_settings.TRIES:
            return dict.fromkeys(members.tolist())
        if shape not in self._compiled and not self._compile(shape, int(members[0])):
            return {int(members[0]): None}
        compiled = self._compiled[shape]
        members = members[: max(batch_settings.FEWEST_FOR_PRODUCTS, batch_settings.WORK // compiled.batch.size)]
        return {**dict.fromkeys(members.tolist()), **dict(compiled.solutions(members))}

    def _compile(self, shape: int, case: int) -> bool:
        """An empty or faulty case does not serve, but the next may."""
        try:
            with np.errstate(all="ignore"):
                model = bind(self._cases.binding(case))
        except (ProblemError, RecursionError):
            return False
        try:
            with np.errstate(all="ignore"):
                self._compiled[shape] = _Compiled(self._cases, self._variation, model, case)
        except (ProblemError, Unbatchable):
            self._tries[shape] += 1
            return False
        while sum(own.batch.size for own in self._compiled.values()) > batch_settings.MOST_FEATURE_VALUES:
            del self._compiled[next(iter(self._compiled))]
        return True


class _Compiled:
    """`model` is that of `case`."""

    def __init__(self, cases: Cases, variation: Variation, model: Model, case: int) -> None:
        self._cases, self._variation, self._model = cases, variation, model
        self._targets, own = Targets(model, variation), np.array([case])
        if not agrees_with(model, self._targets.of(own, self._scope(own))[0]):
            raise Unbatchable
        self.batch = Batch(replace(model, notes=self._targets.common_notes), cases.attempts.options)
        self._blank = replace(cases.attempts.known_of(model), inputs=cases.attempts.inputs)
        self._rounding = cases.attempts.rounding_for(model)
        # A fault in any of these is found now, rather than in the middle of a window.
        self._params(self._scope(own))
        self.batch.rehearse(self._scope(own))

    def _scope(self, members: Indices) -> BatchScope:
        names, total = self._model.names, self._model.binding.file.problem.total

        def varying(name: Node) -> Any:
            column = None if names.varies(name.word) else self._cases.column(name.word)
            return None if column is None else rearranged(column, lambda values: values[members])

        moves = total and self._variation.moves(total)
        return BatchScope(names, varying, len(members), parse_expression(total.source) if total and moves else None)

    def _params(self, scope: BatchScope) -> dict[str, list[float]]:
        """Those that move."""
        params, moving = self._model.names.params, {}
        for name in (name for name in params if self._variation.varying_in([name]) - self._variation.shaping):
            if not isinstance(self._blank.params[name], float):
                raise Unbatchable
            moving[name] = scope.numbers(Node("name", params[name].span, word=name)).tolist()
        return moving

    def solutions(self, members: Indices) -> Iterator[tuple[int, Ready]]:
        with np.errstate(all="ignore"):
            scope = self._scope(members)
            (stated, notes), params = self._targets.of(members, scope), self._params(scope)
        stated.units[np.isnan(np.array([[0.0] * scope.count, *params.values()])).any(axis=0)] = np.nan
        blank, cases = self._blank, members.tolist()

        def finish(at: int, **fields: Any) -> Solution:
            own = {**blank.params, **{name: values[at] for name, values in params.items()}} if params else blank.params
            if at in notes:
                fields["diagnostics"] = in_reading_order(
                    (*map(self.batch.of_any_zone, notes[at]), *fields["diagnostics"])
                )
            fields["source"].solve_alone = partial(self._answer_alone, cases[at])
            return changed(
                blank,
                params=own,
                **self._cases.fields(cases[at]),
                **fields,
            )

        for at, solution in self.batch.solutions(stated, scope, finish):
            yield cases[at], partial(self._rounded, solution, stated.units[at])

    def _answer_alone(self, case: int) -> Answer:
        return self._cases.solve(case).answer

    def _rounded(self, solution: Solution, units: Floats) -> Solution:
        """Only as each is handed on, since it makes an array of the support's size."""
        return self._rounding.added(solution, units) if self._rounding else solution
