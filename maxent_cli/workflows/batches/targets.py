"""The targets of many problems as arrays. NaN marks a problem that has to be read the ordinary way."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxent_cli.language.parser import parse_expression
from maxent_cli.model.margins.building import Margin
from maxent_cli.model.model import Model
from maxent_cli.problem.nodes import Entries, Text
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.workflows.batches.batch import Stated
from maxent_cli.workflows.batches.scopes import BatchScope, Unbatchable
from maxent_cli.workflows.batches.target_tables import amounts_by_zone, is_written_as
from maxent_cli.workflows.batches.variation import Variation

# Amounts that miss their whole by more are rescaled with a note, or refused.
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

    def of(self, cases: Indices, scope: BatchScope) -> Stated:
        model = self._model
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
            amounts, whole = self._amounts(margin, written, cases, scope)
            within, noise = (self._evaluated(written.get(key), scope) for key in ("within", "sigma"))
            room = margin.within if within is None else within[:, None]
            low[:, rows], high[:, rows], units[:, rows] = amounts - room, amounts + room, whole
            sigma[:, rows] = margin.sigma if noise is None else _above_zero(noise)[:, None]
        if model.total is not None:
            units[~((scope.totals > 0) & (scope.totals < np.inf))] = np.nan
        return stated

    def _evaluated(self, written: Text | None, scope: BatchScope) -> Floats | None:
        return scope.numbers(parse_expression(written.source)) if written and self._variation.moves(written) else None

    def _amounts(self, margin: Margin, written: Entries, cases: Indices, scope: BatchScope) -> tuple[Floats, Floats]:
        """And their units."""
        if margin in self._tables:
            amounts = self._tables[margin][cases]
        elif self._variation.moves(written.get("target")):
            trees = [parse_expression(text.source) for text in _leaves(written["target"])]
            if len(trees) != len(margin.cells):
                raise Unbatchable
            amounts = np.column_stack([*map(scope.numbers, trees)])
        elif np.isin(margin.units, (1, 100)).all() or not self._variation.varying_in(["total"]):
            return margin.amounts, margin.units
        else:
            amounts = np.tile(margin.amounts, (len(cases), 1))
        sums = np.where((amounts >= 0).all(axis=1), amounts.sum(axis=1), np.nan)
        wholes = [np.full(len(cases), 1.0), np.full(len(cases), 100.0), scope.totals]
        return amounts, np.select([np.abs(sums / whole - 1) <= _SUM_WITHIN for whole in wholes], wholes, np.nan)[
            :, None
        ]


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
