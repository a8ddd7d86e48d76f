"""A model's predictions for the rows of a table, and how good they are where the table holds the outcome."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Findings, ProblemError, invalid, listed, suggestion
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.writing import write_value
from maxent_cli.limits import require_memory
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import Part, Points
from maxent_cli.model.support.building import grid_points_at
from maxent_cli.records import entity
from maxent_cli.results.prediction.joint import JointScores, RowProbabilities
from maxent_cli.results.prediction.predictor import Predictor
from maxent_cli.results.prediction.saved_model import ColumnKind, Joint, SavedModel
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.tables.levels import TRUTHS, labels_with_readings, likeness
from maxent_cli.tables.table import Table

# Closer than this in log p is a tie: the multipliers are no more precise.
_TIE = 1e-9
_BYTES_A_PROBABILITY = 64


@entity
class Predictions:
    title: str | None
    table: Table
    # The table's columns that the model read, and those that hold the outcome, if they are all there.
    context_columns: tuple[str, ...]
    outcome_columns: tuple[str, ...]
    # Each outcome's name, and its value: for several variables, the name again.
    labels: tuple[str, ...]
    values: Column
    # One row for each of the table's, and one column an outcome.
    log_p: Floats
    # The rows that state an outcome, and which it is: `MISSING` for one that the model does not know.
    scored: Mask
    actual: Indices
    diagnostics: tuple[Diagnostic, ...] = ()

    @cached_property
    def p(self) -> Floats:
        return np.exp(self.log_p)

    @cached_property
    def predicted(self) -> Indices:
        return np.asarray((self.log_p >= self.log_p.max(axis=1, keepdims=True) - _TIE).argmax(axis=1))

    def predicted_values(self, rows: slice) -> Column:
        chosen = self.predicted[rows]
        return self.values.with_codes(chosen) if isinstance(self.values, Labels) else self.values[chosen]

    @cached_property
    def log_p_of_actual(self) -> Floats:
        return np.where(self.actual == MISSING, -np.inf, self.log_p[np.arange(self.table.size), self.actual])

    @property
    def accuracy(self) -> float | None:
        return float((self.predicted == self.actual)[self.scored].mean()) if self.scored.any() else None

    @property
    def log_loss(self) -> float | None:
        loss = 0.0 - float(self.log_p_of_actual[self.scored].mean()) if self.scored.any() else math.inf
        return loss if math.isfinite(loss) else None


def predict_joint(predictor: Predictor, joint: Joint, table: Table) -> RowProbabilities:
    saved, context = predictor.saved, _context(predictor.saved, table)
    findings = _look_alikes(saved, context, table)
    with _pointing_at_cells():
        log_p = JointScores(predictor, joint, context, findings).log_p()
    return RowProbabilities(saved.title, table, context.parts[0].only or (), log_p, (*table.notes, *findings))


@contextmanager
def _pointing_at_cells() -> Iterator[None]:
    """The usual hint is about `where`, which does not reach this table."""
    try:
        yield
    except ProblemError as error:
        hint = "the model needs a value here: mend the cell, or remove the row"
        found = (
            replace(each, hint=hint, related=()) if each.code == "bad-cell" else each for each in error.diagnostics
        )
        raise ProblemError(*found) from None


def _context(saved: SavedModel, table: Table) -> Points:
    return _rows(table, {required_column(table, name): kind for name, kind in saved.context.items()})


def predict(predictor: Predictor, table: Table) -> Predictions:
    saved, context = predictor.saved, _context(predictor.saved, table)
    count = math.prod(map(len, saved.outcomes.values()))
    require_memory(_BYTES_A_PROBABILITY * table.size * count, f"{count:,} outcomes for {table.size:,} rows")
    with _pointing_at_cells():
        log_p = predictor.log_p(context)
    labels = tuple(", ".join(map(write_value, values)) for values in product(*saved.outcomes.values()))
    values, *others = predictor.outcomes.values()
    values = Labels(np.arange(count), labels) if others else values
    columns, scored, actual = _stated_outcomes(predictor, table)
    context_columns = context.parts[0].only or ()
    predictions = Predictions(saved.title, table, context_columns, columns, labels, values, log_p, scored, actual)
    return replace(
        predictions, diagnostics=(*table.notes, *_look_alikes(saved, context, table), *_remarks(predictions))
    )


def required_column(table: Table, name: str) -> str:
    if (column := table.find(name)) is None:
        hint = suggestion(name, table.names) or f"its columns are {listed(table.names)}"
        message = f"{table.source} has no column `{name}`, which the model needs"
        raise invalid("unknown-name", message, table.header_position(), hint)
    return column


def _rows(table: Table, kinds: Mapping[str, ColumnKind]) -> Points:
    columns = {name: _read_as(kind, table, name) for name, kind in kinds.items()}
    return Points((table.size,), (Part(table, only=tuple(kinds), read=lambda _, name: columns[name]),))


def _read_as(kind: ColumnKind, table: Table, name: str) -> Column:
    """As in training, whatever these few cells look like: the postcode 01234 stays a label."""
    if kind == "labels":
        return replace(table.labels(name), readings=None)
    if kind == "numbers" and not isinstance(column := table.column(name), Labels):
        return column
    return labels_with_readings(table, name)


def _stated_outcomes(predictor: Predictor, table: Table) -> tuple[tuple[str, ...], Mask, Indices]:
    kinds: dict[str, ColumnKind] = {}
    for name, values in predictor.outcomes.items():
        if (column := table.find(name)) is None:
            return (), np.zeros(table.size, bool), np.full(table.size, MISSING)
        kinds[column] = "labels" if isinstance(values, Labels) else "numbers"
    points = _rows(table, kinds)
    cells = map(points.column, kinds)
    stated = np.all([own.codes != MISSING if isinstance(own, Labels) else ~np.isnan(own) for own in cells], axis=0)
    actual = grid_points_at(PointScope(predictor.names, points), predictor.outcomes, predictor.position)
    return tuple(kinds), stated, actual


def _look_alikes(saved: SavedModel, context: Points, table: Table) -> Findings:
    """A level that the model never met counts for nothing, which is a surprise if it met the same in another case."""
    findings = Findings()
    for key in (key for margin in saved.margins for key in margin.keys):
        name = key.expression.strip("`")
        if name not in saved.context or not isinstance(cells := context.column(name), Labels):
            continue
        known = {*key.levels}
        alike = {likeness(level): level for level in key.levels if isinstance(level, str)}
        for code, level in enumerate(cells.levels):
            if level not in known and level.lower() not in TRUTHS and (learnt := alike.get(likeness(level))):
                position = table.position(int((cells.codes == code).argmax()), table.find(name))
                message = f'`{name}` holds "{level}", which does not count as the model\'s "{learnt}"'
                findings.warn("look-alike", message, position, "if they are the same, spell them alike")
    return findings


def _remarks(predictions: Predictions) -> Findings:
    findings, table, scored = Findings(), predictions.table, predictions.scored
    if not predictions.outcome_columns:
        return findings
    column = predictions.outcome_columns[0]
    if not scored.all():
        message = f"{np.count_nonzero(~scored):,} row(s) state no outcome, and count in neither accuracy nor log loss"
        findings.note("unscored-rows", message, table.position(int(scored.argmin()), column))
    unknown = scored & (predictions.actual == MISSING)
    ruled_out = scored & ~unknown & (predictions.log_p_of_actual == -np.inf)
    for rows, code, what, hint in (
        (unknown, "unknown-outcome", "does not know", f"it knows {listed(predictions.labels)}"),
        (ruled_out, "zero-probability", "rules out", "if a λ is infinite, `regularize: {l2: 1}` keeps it finite"),
    ):
        if rows.any():
            message = (
                f"{np.count_nonzero(rows):,} row(s) have an outcome that the model {what}: the log loss is infinite"
            )
            findings.warn(code, message, table.position(int(rows.argmax()), column), hint)
    return findings
