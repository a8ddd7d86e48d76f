"""From a problem's source to its solutions."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from maxent_cli.analysis.achieved import stated_table
from maxent_cli.analysis.answer import Answer
from maxent_cli.analysis.solution import Conflict, Expectation, Query, Solution, SolverRun
from maxent_cli.analysis.summary import summarised
from maxent_cli.diagnostics import Diagnostic, Position, ProblemError, explained, in_reading_order, invalid
from maxent_cli.engine.finite import Failure, refuse_unless_scalable, solve_finite
from maxent_cli.engine.options import Options
from maxent_cli.engine.ranges import Extremes, linear_queries, range_of_form
from maxent_cli.engine.sweep import sweep_points
from maxent_cli.language.parser import MAX_NESTING
from maxent_cli.model.builder import build_model
from maxent_cli.model.domains import numeral
from maxent_cli.model.model import Model
from maxent_cli.model.shelf import Shelf
from maxent_cli.problem.loader import ProblemSource, file_name, load
from maxent_cli.problem.nodes import Text
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.linear import LinearFailure


def solve_all(source: ProblemSource, options: Options) -> Iterator[Solution]:
    """One solution for each document and sweep point. A problem that fails is a solution too, with that status."""
    blank = Solution("invalid", file_name(source), inputs=(source,) if isinstance(source, Path) else ())
    try:
        with np.errstate(all="ignore"):
            swept, values = sweep_points(options.sweep) if options.sweep else (None, [""])
    except ProblemError as error:
        yield replace(blank, diagnostics=error.diagnostics)
        return
    shelf = Shelf()
    for file in load(source):
        if isinstance(file, ProblemError):
            yield replace(blank, diagnostics=in_reading_order(file.diagnostics))
            continue
        attempt = _Attempts(file, shelf, options, replace(blank, swept=swept))
        for value in values:
            yield attempt.solve({**options.params, **({swept: value} if swept else {})})
            if swept and swept not in file.problem.params:
                break


def overriding(params: Mapping[str, str]) -> dict[str, Text]:
    return {
        name: Text(value, Position("--set", 1, len(name) + 2, max(1, len(value)), f"{name}={value}"), verbatim=True)
        for name, value in params.items()
    }


def solve_model(model: Model, options: Options, start: Floats | None = None) -> Answer | Failure | None:
    if options.method == "scaling":
        refuse_unless_scalable(model)
    if not model.support.intervals:
        return solve_finite(model, options, start)
    from maxent_cli.engine.endless.solving import solve_endless

    return solve_endless(model, options)


class _Attempts:
    """One problem, at each point of a sweep. Each solve starts from the one before."""

    def __init__(self, file: ProblemFile, shelf: Shelf, options: Options, blank: Solution) -> None:
        problem = file.problem
        self._file, self._shelf, self._options = file, shelf, options
        title, prior = (text.text if text else None for text in (problem.title, problem.prior))
        self._blank = replace(blank, title=title, prior=prior, position=file.document.position)
        self._start: Floats | None = None

    def solve(self, params: Mapping[str, str]) -> Solution:
        # What is known so far, should the rest fail.
        typed = {name: text if (number := numeral(text)) is None else number for name, text in params.items()}
        self._known = replace(self._blank, params=typed)
        try:
            with np.errstate(all="ignore"):
                solution = self._solve(params)
        except RecursionError:
            message = f"features and expressions are nested deeper than the limit of {MAX_NESTING}"
            solution = replace(self._known, diagnostics=invalid("limit", message, self._blank.position).diagnostics)
        except Exception as unexpected:  # even a bug must not cost the problems that follow
            error = explained(unexpected)
            conflict = Conflict((), None, None) if error.status == "infeasible" else None
            solution = replace(self._known, status=error.status, conflict=conflict, diagnostics=error.diagnostics)
        solution = self._with_expected_status(solution)
        inputs = (*solution.inputs, *self._shelf.paths)
        return replace(solution, diagnostics=in_reading_order(solution.diagnostics), inputs=inputs)

    def _solve(self, params: Mapping[str, str]) -> Solution:
        options = self._options
        model = build_model(self._file, self._shelf, overriding(params), options.support, options.data)
        if options.for_prediction and not model.support.given:
            message = "only a conditional model p(y | x) can be saved or predict, and this problem has no `given`"
            hint = "name the context columns of `data` under `given`; `maxent solve -o FILE` writes any distribution"
            raise invalid("not-conditional", message, self._blank.position, hint)
        values = {name: model.names.level(tree) for name, tree in model.names.params.items()}
        known = self._known = replace(self._blank, params=values, diagnostics=model.notes)
        fits_start = self._start is not None and len(self._start) == len(model.constraints.row_of_column)
        outcome = solve_model(model, options, self._start if fits_start else None)
        if outcome is None:
            return replace(known, status=None)
        if isinstance(outcome, Failure):
            return replace(
                known,
                status=outcome.status,
                constraints=stated_table(model.constraints),
                conflict=outcome.conflict,
                diagnostics=(*known.diagnostics, *outcome.diagnostics),
                solver=SolverRun(options.method, outcome.iterations),
            )
        self._start = None if outcome.fit.dependent.any() else outcome.fit.multipliers
        solution = replace(summarised(known, outcome), solver=SolverRun(options.method, outcome.fit.iterations))
        return _with_bounds(solution, outcome) if options.bounds else solution

    def _with_expected_status(self, solution: Solution) -> Solution:
        expected = self._file.problem.expect
        if not isinstance(expected, Text) or solution.status in (None, "invalid"):
            return solution
        holds = solution.status == expected.text
        miss = Diagnostic(
            "error", "expect", f"expected `{expected.text}`, but the problem is `{solution.status}`", expected.position
        )
        diagnostics = solution.diagnostics if holds else (*solution.diagnostics, miss)
        return replace(
            solution, expect=(Expectation(expected.text, holds, expected.position),), diagnostics=diagnostics
        )


def _with_bounds(solution: Solution, answer: Answer) -> Solution:
    queries, remarks = dict(solution.queries), []
    extremes = Extremes.around(answer)
    for name, form in linear_queries(answer.model).items():
        found = None
        with suppress(LinearFailure, ProblemError):
            if answer.model.support.intervals:
                from maxent_cli.engine.endless.ranges import query_range

                found = query_range(answer, form)
            else:
                found = range_of_form(form, extremes)
        if found:
            queries[name] = Query(queries[name].value, *found)
        elif queries[name].value is not None:
            position = answer.model.queries[name].span.position
            remarks.append(
                Diagnostic("warning", "no-bounds", f"the bounds of `{name}` could not be established", position)
            )
    return replace(solution, queries=queries, diagnostics=(*solution.diagnostics, *remarks))
