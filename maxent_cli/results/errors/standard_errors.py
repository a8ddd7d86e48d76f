"""A solution, with the standard errors and intervals that its `design` gives."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.diagnostics import Diagnostic, Findings, ProblemError, listed
from maxent_cli.limits import require_memory
from maxent_cli.model.design.design import Design, Jackknife, Replicates
from maxent_cli.model.design.reweighting import Reweighting
from maxent_cli.model.evaluation.judging import UNDEFINED
from maxent_cli.model.model import Model
from maxent_cli.results.errors import settings
from maxent_cli.results.errors.estimands import Estimands
from maxent_cli.results.errors.estimators import Estimator, Linearisation, Replication, Unanswered
from maxent_cli.results.errors.intervals import Intervals
from maxent_cli.results.errors.refits import Refits
from maxent_cli.results.errors.sample import Sample
from maxent_cli.results.errors.tape import NoError
from maxent_cli.results.solution import DesignUsed, Query, Solution
from maxent_cli.solver.arrays import Floats


def with_standard_errors(
    solution: Solution, model: Model, answer: Answer, design: Design, tolerance: float
) -> Solution:
    return design.settled(lambda: _with_errors(solution, model, answer, design, tolerance))


def _with_errors(solution: Solution, model: Model, answer: Answer, design: Design, tolerance: float) -> Solution:
    # A large grid may have been listed for the output alone, which the refits do not need.
    was_listed = answer.model.support.is_listed and not (model.support.is_listed or model.is_total_free)
    findings, reweighting = Findings(), Reweighting(model if was_listed else answer.model, design)
    estimands, refits = Estimands(answer, reweighting.parts, solution.queries), Refits(answer, reweighting, tolerance)
    estimator = _estimator(design, estimands, refits, findings)
    # Reason → what it leaves without an error.
    missing: dict[str | None, list[str]] = defaultdict(list)
    queries = dict(_queries(solution, Intervals(answer, estimands, estimator, tolerance), missing))
    assert solution.constraints is not None
    constraints = replace(solution.constraints, se=_of_multipliers(answer, estimator, missing))
    for reason, names in missing.items():
        if reason:
            findings.warn("no-standard-error", f"no standard error for {listed(names, 4)}", design.position, reason)
    used = _described(design, estimator, refits)
    return replace(
        solution, queries=queries, constraints=constraints, design=used, diagnostics=(*solution.diagnostics, *findings)
    )


def _estimator(design: Design, estimands: Estimands, refits: Refits, findings: Findings) -> Estimator:
    if design.replicates:
        try:
            return Replication(estimands, refits, design.replicates)
        except Unanswered as failure:
            message, cause = f"{failure.replicate} has no answer", failure.cause
            if design.is_method_stated:
                mend = "merge rare levels" + ", or use `method: linearised`" * (design.clusters is not None)
                related = (cause.position,) if cause.position else ()
                error = Diagnostic("error", "design", message, design.position, f"{cause.message}; {mend}", related)
                raise ProblemError(error) from None
            findings.note("linearised", f"the errors are linearised, since {message}", design.position, cause.message)
    assert design.clusters is not None
    if not design.is_streamed:
        return Linearisation(estimands, refits, Sample(refits.reweighting, design.clusters))
    from maxent_cli.results.errors.streamed import StreamedSample

    return Linearisation(estimands, refits, StreamedSample(refits.reweighting))


def _queries(
    solution: Solution, intervals: Intervals, missing: dict[str | None, list[str]]
) -> Iterator[tuple[str, Query]]:
    for name, query in solution.queries.items():
        try:
            if query.value is not None:
                error, interval = intervals.of(name)
                query = replace(query, se=error, ci=interval)
        except NoError as failure:
            missing[failure.reason].append(f"`{name}`")
        except ProblemError as failure:
            if failure.diagnostics[0].code not in UNDEFINED:
                raise
            missing[failure.diagnostics[0].message].append(f"`{name}`")
        yield name, query


def _of_multipliers(answer: Answer, estimator: Estimator, missing: dict[str | None, list[str]]) -> Floats:
    constraints = answer.model.constraints
    errors, rows = np.full(len(constraints), np.nan), np.arange(len(constraints))
    if len(rows) > settings.MOST_MULTIPLIERS:
        rows = np.unique(constraints.row_of_column[constraints.ends[2] > 0])
    try:
        errors[rows] = estimator.errors_of_multipliers(rows) if len(rows) else np.nan
    except NoError as failure:
        missing[failure.reason].append("λ")
    return errors


def _described(design: Design, estimator: Estimator, refits: Refits) -> DesignUsed:
    clusters, replicates = design.clusters, design.replicates
    used = DesignUsed("linearised", estimator.df, design.rows)
    if clusters:
        count = None if clusters.of_row is None else len(clusters)
        used = replace(used, clusters=count, strata=len(clusters.drawn), draws=int(clusters.drawn.sum()))
    if not (replicates and isinstance(estimator, Replication)):
        return used
    method = "jackknife" if isinstance(replicates, Jackknife) else "replicates"
    weights = partial(_replicate_weights, refits, replicates) if design.is_of_support else None
    return replace(used, method=method, scales=tuple(replicates.scales.tolist()), replicate_weights=weights)


@np.errstate(all="ignore")
def _replicate_weights(refits: Refits, replicates: Replicates) -> list[Floats]:
    """Solved once more: most runs do not want them, and they take as much memory as the table many times over."""
    design, columns = refits.reweighting.design, []
    require_memory(8 * design.rows * len(replicates), "the replicate weights", design.position)
    for answer in refits.under(map(replicates.factors, range(len(replicates)))):
        listing = next(answer.blocks()) if isinstance(answer, Answer) else None
        assert listing is not None and listing.weight is not None
        columns.append(listing.weight)
    return columns
