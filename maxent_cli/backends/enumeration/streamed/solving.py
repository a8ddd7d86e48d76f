"""Rows with equal features collapse into cells, which enumeration solves. Otherwise each Newton step is a pass."""

from contextlib import suppress
from dataclasses import replace

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.enumeration.conflicts import unreachable_rows
from maxent_cli.backends.enumeration.feasibility.moment_ranges import MomentRanges
from maxent_cli.backends.enumeration.solving import check_listed, infeasible, solve_listed
from maxent_cli.backends.enumeration.streamed import settings
from maxent_cli.backends.enumeration.streamed.answer import StreamedAnswer
from maxent_cli.backends.enumeration.streamed.conflicts import OnlyInTheSample, StreamExplainer
from maxent_cli.backends.enumeration.streamed.fitting import Search
from maxent_cli.backends.enumeration.streamed.formula import Fitted, Form
from maxent_cli.backends.enumeration.streamed.verifier import totals_of_cells
from maxent_cli.backends.enumeration.streamed.working_set import WorkingSet
from maxent_cli.model.model import Model
from maxent_cli.model.stream.blocks import closed
from maxent_cli.model.stream.resources import not_streamed
from maxent_cli.model.stream.stream import most_cells
from maxent_cli.model.stream.support import StreamedRows
from maxent_cli.model.stream.tally import CellSums, grouped
from maxent_cli.model.support.kinds import Rows


def solve_streamed(model: Model, request: Request) -> Answer | Failure:
    support, form = _support_of(model), Form.of(model)
    if cells := _collapsed(model, form):
        found = solve_listed(_on_cells(model, cells), request)
        if isinstance(found, Failure):
            return found
        layout, fit, features = found.layout, found.fit, found.layout.program.features
        totals, prior_means = totals_of_cells(cells, layout, fit), features.moments(layout.space.normalised_prior.p)
        fitted = Fitted.of(form, layout, fit)
        return StreamedAnswer(model, fit, fitted, totals, features.squares(fit.p), prior_means, cells, found)
    if request.method == "scaling":
        raise not_streamed(support.table.source, "`--method scaling`", support.position)
    if len(form.columns.centres) > settings.MOST_COLUMNS:
        what = f"a fit of more than {settings.MOST_COLUMNS:,} constraints to rows that mostly differ"
        raise not_streamed(support.table.source, what, support.position)
    return Search(WorkingSet(model, form), request).outcome()


def check_streamed(model: Model) -> Failure | None:
    if cells := _collapsed(model, form := Form.of(model)):
        return check_listed(_on_cells(model, cells))
    working = WorkingSet(model, form)
    for _ in range(settings.MOST_ROUNDS):
        program = working.layout.program
        if not len(unreachable_rows(model, working.layout)):
            break
        if form.limits or not working.grows(working.ends_of(MomentRanges.of(program).beyond(program) != 0)):
            with suppress(OnlyInTheSample):
                return infeasible(StreamExplainer(working), ())
            break
    return None


def _support_of(model: Model) -> StreamedRows:
    assert isinstance(model.support, StreamedRows)
    return model.support


def _collapsed(model: Model, form: Form) -> CellSums | None:
    """The conditions are keys too, since explaining a conflict asks about them."""
    support, claims = _support_of(model), model.constraints.claims()
    conditions = (closed(claim.condition, model.names) for claim, *_ in claims if claim.condition)
    keys, stream, sample = (*form.keys, *conditions), support.stream, support.space.scope
    found = stream.counted_cells(form.prior, keys)
    if found is None:
        most = settings.MOST_DISTINCT * sample.points.size
        is_whole = support.census.possible == sample.points.size
        # One key at a time first, since a single continuous one settles it.
        if not is_whole and any(len(grouped(own, sample)) > most for own in (*([key] for key in keys), keys)):
            return None
    found = found or stream.cells(form.prior, keys)  # type: ignore[assignment]
    return found if isinstance(found, CellSums) and len(found.firsts.rows) <= most_cells(len(keys)) else None


def _on_cells(model: Model, cells: CellSums) -> Model:
    support = _support_of(model)
    table, space = support.stream.stand_in(cells.firsts), support.space_of(cells)
    rows = Rows(support.variables, space, support.where, support.prior, support.position, True, table)
    return replace(model, support=rows)
