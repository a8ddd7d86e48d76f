"""A solution, with the standard errors and intervals that its `design` gives."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.sensitivity import NeedsRefits
from maxent_cli.diagnostics import Diagnostic, Findings, ProblemError, listed
from maxent_cli.model.design.design import Design
from maxent_cli.model.design.reweighting import Reweighting
from maxent_cli.model.evaluation.judging import UNDEFINED
from maxent_cli.model.model import Model
from maxent_cli.results.errors.estimands import Estimands
from maxent_cli.results.errors.intervals import Intervals
from maxent_cli.results.errors.linearisation import MOST_MULTIPLIERS, Linearisation
from maxent_cli.results.errors.replication import Refits, Replication, Unanswered
from maxent_cli.results.errors.sample import Sample
from maxent_cli.results.errors.tape import NoDerivative, NoError
from maxent_cli.results.solution import DesignUsed, Query, Solution
from maxent_cli.solver.arrays import Floats

T = TypeVar("T")


def with_standard_errors(
    solution: Solution, model: Model, answer: Answer, design: Design, tolerance: float
) -> Solution:
    """`model` is the one that was solved, and `answer` its answer."""
    return _Estimation(solution, model, answer, design, tolerance).solution()


class _Estimation:
    """Chooses the method, and gathers the reasons for every error that is left out."""

    def __init__(self, solution: Solution, model: Model, answer: Answer, design: Design, tolerance: float) -> None:
        self._solution, self._answer, self._design, self._tolerance = solution, answer, design, tolerance
        # A large grid may have been listed for the output alone, which the refits do not need.
        was_listed = answer.model.support.is_listed and not (model.support.is_listed or model.is_total_free)
        self._reweighting = Reweighting(model if was_listed else answer.model, design)
        kind = Sample
        if design.is_streamed:
            from maxent_cli.results.errors.streamed import StreamedSample as kind
        self._estimands = Estimands(kind(answer, self._reweighting), solution.queries)
        self._findings = Findings()
        # Reason → what it leaves without an error.
        self._missing: dict[str, list[str]] = defaultdict(list)
        self._used = DesignUsed("linearised", design.df, design.source, replicates_hint=design.jackknife_hint)
        self._linearisation = Linearisation(self._estimands)
        self._intervals = Intervals(self._estimands, self._replication() or self._linearisation, tolerance)
        self._estimands.sample.announce(self._estimands.all_statistics())

    def solution(self) -> Solution:
        solution = self._solution
        queries = {name: self._with_error(name, query) for name, query in solution.queries.items()}
        assert solution.constraints is not None
        constraints = replace(solution.constraints, se=self._errors_of_multipliers())
        for reason, names in self._missing.items():
            message = f"no standard error for {listed(names, 4)}"
            self._findings.warn("no-standard-error", message, self._design.position, reason)
        diagnostics = (*solution.diagnostics, *self._findings)
        return replace(solution, queries=queries, constraints=constraints, design=self._used, diagnostics=diagnostics)

    def _replication(self) -> Replication | None:
        """The estimator on the design's replicates.

        None if the design has no replicates, or has them only by default and one has no answer.
        """
        design = self._design
        if (replicates := design.replicates) is None:
            return None
        refits = Refits(self._answer, self._reweighting, replicates, self._tolerance)
        try:
            replication = Replication(self._estimands, refits)
        except Unanswered as failure:
            cause = failure.cause
            if design.is_method_stated:
                mend = "merge rare levels, or use `method: linearised`" if design.clusters else "merge rare levels"
                related = (cause.position,) if cause.position else ()
                error = Diagnostic(
                    "error", "design", failure.fact, design.position, f"{cause.message}; {mend}", related
                )
                raise ProblemError(error) from None
            message = f"the errors are linearised, since {failure.fact}"
            self._findings.note("linearised", message, design.position, cause.message)
            self._used = replace(self._used, replicates_hint=f"for the jackknife, merge rare levels: {failure.fact}")
            return None
        self._used = replace(
            self._used,
            method=replicates.method,
            scales=tuple(replicates.scales.tolist()),
            replicate_weights=refits.weights if design.is_of_support else None,
        )
        return replication

    @cached_property
    def _by_refits(self) -> Intervals | NoError:
        """Intervals by refitting, for the derivatives that the Hessian does not give; or why those cannot be had."""
        try:
            refits = Refits(self._answer, self._reweighting, self._linearisation.nudges(), self._tolerance)
            return Intervals(self._estimands, Replication(self._estimands, refits), self._tolerance)
        except NoError as reason:
            return reason

    def _attempt(self, subject: str, work: Callable[[Intervals], T]) -> T | None:
        """The result of some work on errors. None if the subject has no error, for a reason that is then noted."""
        try:
            try:
                return work(self._intervals)
            except NeedsRefits:
                if isinstance(self._by_refits, NoError):
                    raise self._by_refits from None
                return work(self._by_refits)
        except NoDerivative as failure:
            self._missing[f"{failure.reason}; {self._used.replicates_hint}"].append(subject)
        except NoError as failure:
            if failure.reason:
                self._missing[failure.reason].append(subject)
        except ProblemError as failure:
            if failure.diagnostics[0].code not in UNDEFINED:
                raise
            self._missing[failure.diagnostics[0].message].append(subject)
        return None

    def _with_error(self, name: str, query: Query) -> Query:
        found = None if query.value is None else self._attempt(f"`{name}`", lambda intervals: intervals.of(name))
        return replace(query, se=found[0], ci=found[1]) if found else query

    def _errors_of_multipliers(self) -> Floats:
        """Each row's error of λ, with NaN for one that is infinite or not unique.

        Among very many, only noisy ones are looked at.
        """
        constraints, fit, estimator = self._answer.model.constraints, self._answer.fit, self._intervals.estimator
        lacking, hard = fit.infinite | fit.dependent, constraints.ends[2] == 0
        if len(constraints) > MOST_MULTIPLIERS:
            lacking |= hard
        if (hard & ~lacking).any():
            lacking |= self._linearisation.dependent(is_in_use=estimator is self._linearisation)
        errors = np.full(len(constraints), np.nan)
        if len(rows := np.setdiff1d(np.arange(len(constraints)), constraints.row_of_column[lacking])):
            errors[rows] = self._attempt("λ", lambda intervals: intervals.estimator.errors_of_multipliers(rows))
        return errors
