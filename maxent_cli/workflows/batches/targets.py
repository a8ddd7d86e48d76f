"""The targets of many problems as arrays. NaN marks a problem that has to be read the ordinary way."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cli.diagnostics import Findings, ProblemError
from maxent_cli.language.parser import parse_expression
from maxent_cli.model.margins.building import Margin
from maxent_cli.model.margins.drafts import Draft
from maxent_cli.model.margins.units import NOTES_OF_SUMS, SHARES, Sum, Units
from maxent_cli.model.model import Model
from maxent_cli.problem.nodes import Entries, Text
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.workflows.batches.batch import Stated
from maxent_cli.workflows.batches.scopes import BatchScope, Unbatchable
from maxent_cli.workflows.batches.target_tables import amounts_by_zone, is_written_as
from maxent_cli.workflows.batches.variation import Variation

# Amounts that miss their whole by more are put to the ordinary reader's rule.
_SUM_WITHIN = 1e-12


class Targets:
    """`model` is one of the problems. It says which constraint each statement and each cell has become."""

    def __init__(self, model: Model, variation: Variation) -> None:
        self._model, self._variation = model, variation
        self._tables = amounts_by_zone(model, variation.margins)
        self._written: dict[Margin, Entries] = {}
        for item in filter(variation.moves, variation.margins):
            # A margin that has become statements, or one of two that look alike, cannot be told where to move.
            own = [margin for margin, _ in model.constraints.margins() if is_written_as(margin, item)]
            # Nor may one move that the total could have been taken from.
            if len(own) != 1 or (model.total_position and not model.binding.file.problem.total):
                raise Unbatchable
            self._written[own[0]] = item
        margins = [margin for margin, _ in model.constraints.margins()]
        self._moving = {margin: _plain_draft(margin, model) for margin in filter(self._moves, margins)}
        # The sizes of such groups come from another margin's amounts.
        if self._moving and any(margin.grouping > margin.by for margin in margins):
            raise Unbatchable
        places = {margin.position for margin in self._moving}
        self.common_notes = tuple(
            note for note in model.notes if not (note.code in NOTES_OF_SUMS and note.position in places)
        )

    def _moves(self, margin: Margin) -> bool:
        """Whether its shares of the whole do."""
        # Shares that were rescaled may be nearer to another problem's total, and so be its counts.
        is_rescaled = any(note.code in NOTES_OF_SUMS and note.position == margin.position for note in self._model.notes)
        has_moving_total = (is_rescaled or not margin.is_in_shares) and bool(self._variation.varying_in(["total"]))
        target = self._written.get(margin, Entries()).get("target")
        return has_moving_total or margin in self._tables or self._variation.moves(target)

    def of(self, cases: Indices, scope: BatchScope) -> tuple[Stated, dict[int, Findings]]:
        """With the notes on its margins' sums, by a problem's place among these."""
        model, notes = self._model, defaultdict[int, Findings](Findings)
        low, high, sigma, units = stated = Stated.like(model, len(cases))
        for claim, row, _ in model.constraints.claims():
            if ends := self._variation.statements.get(claim.span.source):
                low[:, row] = scope.numbers(ends.low) if ends.low else -np.inf
                high[:, row] = scope.numbers(ends.high) if ends.high else np.inf
                sigma[:, row] = _above_zero(scope.numbers(ends.sigma)) if ends.sigma else 0
            if claim.total is not None:
                units[:, row] = scope.totals
        for margin, rows in model.constraints.margins():
            written = self._written.get(margin, Entries())
            amounts, whole = margin.amounts, margin.units
            if draft := self._moving.get(margin):
                amounts, whole = _scaled(draft, *self._typed(margin, draft, cases, scope), scope.totals, notes)
            within, noise = (self._evaluated(written.get(key), scope) for key in ("within", "sigma"))
            room = margin.within if within is None else within[:, None]
            low[:, rows], high[:, rows], units[:, rows] = amounts - room, amounts + room, whole
            sigma[:, rows] = margin.sigma if noise is None else _above_zero(noise)[:, None]
        if model.total is not None:
            units[~((scope.totals > 0) & (scope.totals < np.inf))] = np.nan
        return stated, notes

    def _evaluated(self, written: Text | None, scope: BatchScope) -> Floats | None:
        return scope.numbers(parse_expression(written.source)) if written and self._variation.moves(written) else None

    def _typed(self, margin: Margin, draft: Draft, cases: Indices, scope: BatchScope) -> tuple[Floats, Floats]:
        """The amounts, and the sums of their last digits."""
        if margin in self._tables:
            amounts, digits = self._tables[margin][:, cases]
            return amounts, digits.sum(axis=1)
        amounts = np.tile(draft.typed.amounts, (len(cases), 1))
        if self._variation.moves(target := self._written.get(margin, Entries()).get("target")):
            for cell, text in enumerate(_leaves(target)):
                amounts[:, cell] = scope.numbers(parse_expression(text.source))
        return amounts, np.full(len(cases), draft.typed.last_digits.sum())


def _plain_draft(margin: Margin, model: Model) -> Draft:
    """Outside `each`, every problem's own sum shows its unit."""
    draft = margin.draft
    if draft is None or draft.by or draft.typed.observed.any() or draft.typed.suppressed.any():
        raise Unbatchable
    return draft if model.names.zone else replace(draft, are_counts=False)


def _scaled(
    draft: Draft, amounts: Floats, digits: Floats, totals: Floats, notes: dict[int, Findings]
) -> tuple[Floats, Floats]:
    """And their units."""
    sums = np.where((amounts >= 0).all(axis=1), amounts.sum(axis=1), np.nan)
    wholes = [totals] if draft.are_counts else [*(np.full(len(sums), share) for share in SHARES), totals]
    units = np.select([np.abs(sums / whole - 1) <= _SUM_WITHIN for whole in wholes], wholes, np.nan)
    has_total = (totals > 0) & (totals < np.inf)
    for at in np.flatnonzero(np.isnan(units) & np.isfinite(sums) & (has_total | (not draft.are_counts))).tolist():
        counts = [float(totals[at])] if has_total[at] else []
        with suppress(ProblemError):  # solved alone, it has that error
            summed = Sum(float(sums[at]), float(digits[at]))
            units[at], rescaling = Units(None, None, False, notes[at]).scaled(summed, draft, counts)
            amounts[at] *= rescaling
    return amounts, units[:, None]


def agrees_with(model: Model, stated: Stated) -> bool:
    """Whether the arrays give a model the very targets that it read for itself."""
    return all(
        np.allclose(ours, own, 10 * _SUM_WITHIN, 0) for ours, own in zip(stated, Stated.like(model, 1), strict=True)
    )


def _above_zero(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def _leaves(node: Any) -> Iterator[Text]:
    if isinstance(node, Text):
        yield node
    for inner in node.values() if isinstance(node, Entries) else node if isinstance(node, list) else ():
        yield from _leaves(inner)
