"""Solving a model on a stream: on its cells if the rows collapse, and otherwise as a `StreamProblem`."""

import math
from dataclasses import replace
from typing import Final

import numpy as np

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.driver.certificates import on_faces
from maxent_cli.backends.driver.conflicts import check, optimum_or_failure
from maxent_cli.backends.enumeration.answer import FiniteAnswer
from maxent_cli.backends.enumeration.solving import check_listed, solve_listed
from maxent_cli.backends.enumeration.streamed.answer import CollapsedAnswer, RowByRowAnswer
from maxent_cli.backends.enumeration.streamed.formula import RowFormula
from maxent_cli.backends.enumeration.streamed.problem import StreamProblem
from maxent_cli.backends.enumeration.streamed.sample import WorkingSample
from maxent_cli.backends.enumeration.streamed.verifier import totals_of_cells
from maxent_cli.backends.enumeration.verifier import SUM_TOLERANCE
from maxent_cli.model.evaluation.levels import grouped
from maxent_cli.model.model import Model
from maxent_cli.model.stream.resources import not_streamed
from maxent_cli.model.stream.stream import most_cells
from maxent_cli.model.stream.support import StreamedRows
from maxent_cli.model.stream.tally import CellSums
from maxent_cli.model.support.kinds import Rows

# With more distinct rows than this share of the sample, the cells of the whole table would not fit.
_MOST_DISTINCT: Final = 0.9
# The Hessian is a dense matrix, which every block adds to.
MOST_COLUMNS: Final = 2000


def solve_streamed(model: Model, request: Request) -> Answer | Failure:
    """The driver's verdict on a streamed table, as an answer or a failure."""
    support, rows, cells = _collapsed(model)
    if cells:
        on_cells = solve_listed(_on_cells(model, support, cells), request)
        return on_cells if isinstance(on_cells, Failure) else _from_cells(model, rows, cells, on_cells)
    if request.method == "scaling":
        raise not_streamed(support.table.source, "`--method scaling`", support.position)
    if len(rows.centres) > MOST_COLUMNS:
        what = f"a fit of more than {MOST_COLUMNS:,} constraints to rows that mostly differ"
        raise not_streamed(support.table.source, what, support.position)
    problem = _problem_of(model, support, rows)
    found = optimum_or_failure(model, problem, request, StreamProblem.range_of)
    if isinstance(found, Failure):
        return found
    fit, point = found.optimum, found.point
    prior_means = point.sums.prior_moments * math.exp(-rows.formula.log_unit - support.census.log_total)
    return RowByRowAnswer(model, fit, point.rows, point.totals, point.squares, prior_means, problem)


def check_streamed(model: Model) -> Failure | None:
    """The verdict `infeasible`, if some targets are outside their own columns' ranges."""
    support, rows, cells = _collapsed(model)
    if cells:
        return check_listed(_on_cells(model, support, cells))
    return check(model, _problem_of(model, support, rows), StreamProblem.range_of)


def _problem_of(model: Model, support: StreamedRows, rows: RowFormula) -> StreamProblem:
    sample = WorkingSample(model, support, rows)
    return StreamProblem(sample, sample.listed.targets)


def _collapsed(model: Model) -> tuple[StreamedRows, RowFormula, CellSums | None]:
    """The model's support and formula, and the cells within which all rows have one ratio, if they fit in memory."""
    support = model.support
    assert isinstance(support, StreamedRows)
    rows, stream, sample = RowFormula.of(model, support), support.stream, support.space
    # The conditions are keys too, since explaining a conflict asks about them.
    keys = *rows.keys, *(claim.condition for claim, *_ in model.constraints.claims() if claim.condition)
    cells: object = stream.counted_cells(rows.prior, keys)
    if cells is None:
        # One key at a time first, since a single continuous one decides it.
        sizes = (len(grouped(own, sample.scope)) for own in (*([key] for key in keys), keys))
        if support.census.possible == sample.size or all(size <= _MOST_DISTINCT * sample.size for size in sizes):
            cells = stream.cells(rows.prior, keys)
    return support, rows, cells if isinstance(cells, CellSums) and cells.firsts.size <= most_cells(len(keys)) else None


def _on_cells(model: Model, support: StreamedRows, cells: CellSums) -> Model:
    table, space = support.stream.stand_in(cells.firsts), support.space_of(cells)
    rows = Rows(support.variables, space, support.where, support.prior, support.position, True, table)
    return replace(model, support=rows)


def _from_cells(model: Model, rows: RowFormula, cells: CellSums, answer: FiniteAnswer) -> CollapsedAnswer:
    problem, fit = answer.problem, answer.fit
    face, alpha = on_faces(problem, fit.directions), float(fit.alpha[0])
    rows = replace(rows, centres=problem.centres).with_formula(multipliers=fit.multipliers, cuts=face.cuts)
    if math.isnan(alpha):  # every row is at a limit: those that no face holds are all at the same one
        lower, upper = problem.region.limits
        least = np.where(rows.formula.sides(problem.features) > 0, upper, lower).sum()
        alpha = -math.inf if least >= 1 - SUM_TOLERANCE else math.inf
    squares, prior_means = problem.features.squares(fit.p), problem.features.moments(problem.space.normalised_prior.p)
    totals = totals_of_cells(cells, answer)
    return CollapsedAnswer(model, fit, rows.with_formula(alpha=alpha), totals, squares, prior_means, cells, answer)
