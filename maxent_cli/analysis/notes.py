"""What a reader of a correct answer should still be told."""

import numpy as np

from maxent_cli.analysis.answer import Answer
from maxent_cli.diagnostics import Findings, counted, listed
from maxent_cli.model.measures import Weighted
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Indices, Mask

_MOST_NOTES = 10


def add_notes(answer: Answer, findings: Findings) -> None:
    _note_boundary(answer, findings)
    _note_emptied_cells(answer, findings)
    _note_redundancy(answer, findings)
    _note_moved_conditions(answer, findings)
    answer.add_own_notes(findings)


def named(model: Model, rows: Indices, most: int = 4) -> str:
    names = model.constraints.names
    shown = listed(f"`{names[row]}`" for row in rows[:most].tolist())
    return shown if len(rows) <= most else f"{shown} and {len(rows) - most:,} more"


def rows_of(model: Model, columns: Mask) -> Indices:
    return np.flatnonzero(np.bincount(model.constraints.row_of_column[columns]))


def _note_boundary(answer: Answer, findings: Findings) -> None:
    model, fit, region = answer.model, answer.fit, answer.layout.program.region
    if not len(rows := rows_of(model, fit.infinite)):
        return
    held = int(np.count_nonzero(region.movable & ~fit.movable))
    what = (
        "part of the support" if model.support.intervals else counted(held, "row" if model.support.table else "outcome")
    )
    limit = "probability 0" if region.lower is None else "a limit"
    message = f"the answer is on a boundary: λ is infinite for {named(model, rows)}, which holds {what} at {limit}"
    is_learnt = any(model.constraints.locate(row)[0].is_observed for row in rows[:100].tolist())
    cause = "the data is separable" if model.support.given else "the data never shows some outcomes"
    hint = f"{cause}; for finite λ, add `regularize: {{l2: 1}}`" if is_learnt and not model.support.table else None
    findings.note("boundary", message, model.constraints.position(int(rows[0])), hint)


def _note_emptied_cells(answer: Answer, findings: Findings) -> None:
    model, space = answer.model, answer.layout.space
    for margin, _ in model.constraints.margins():
        if model.support.given or model.support.intervals or margin.within or margin.sigma or margin.amounts.all():
            continue
        if margin.is_observed and (model.constraints.l1 or model.constraints.l2):
            continue
        members = margin.cells.features(space.scope).moments(space.region.movable.astype(np.float64))
        emptied = np.flatnonzero((margin.amounts == 0) & (members > 0))
        noun = "row" if model.support.table else "outcome"
        if len(emptied):
            cells = listed((f"`{margin.cells.name(cell)}` ({members[cell]:,.0f})" for cell in emptied[:_MOST_NOTES]), 4)
            findings.note(
                "zero-target",
                f"a target of 0 removes {counted(int(members[emptied].sum()), noun)}: {cells}",
                margin.position,
            )


def _note_redundancy(answer: Answer, findings: Findings) -> None:
    constraints, dependent = answer.model.constraints, answer.fit.dependent
    if not len(rows := rows_of(answer.model, dependent)):
        return
    position = constraints.position(int(rows[-1]))
    if dependent[list(constraints.formulas)].any():
        names = named(answer.model, rows)
        cause = f"{names} holds for every outcome" if len(rows) == 1 else f"some of {names} follow from the others"
        message = f"λ is not unique, though p is: {cause}"
        findings.note("redundant", message, position)
    else:
        message = "λ is not unique, though p is: a margin's cells sum to 1, so only differences of λ count"
        findings.note("margin-multipliers", message)


def _note_moved_conditions(answer: Answer, findings: Findings) -> None:
    """A conditional target can also be met by making its condition rare, which surprises people."""
    space = answer.layout.space
    claims = {claim.condition: claim for claim, *_ in answer.model.constraints.claims() if claim.condition}
    if not claims or (prior := answer.prior_measure()) is None:
        return
    final = Weighted(space.scope, answer.fit.p)
    for condition, claim in list(claims.items())[:_MOST_NOTES]:
        before, after = prior.mean(condition), final.mean(condition)
        if abs(after - before) > 1e-6 * before:
            message = f"P({condition.span.text}) moves from {before:.4g} under the prior to {after:.4g}"
            findings.note(
                "condition-moved", message, claim.span.position, "if you know it, fix it with a constraint of its own"
            )
