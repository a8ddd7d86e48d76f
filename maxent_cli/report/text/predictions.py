"""The report of `predict`."""

import math
from collections.abc import Sequence

import numpy as np
from rich.cells import set_cell_size

from maxent_cli.diagnostics import counted
from maxent_cli.report.text.page import (
    BAD,
    GAP,
    HEADING,
    INDENT,
    QUIET,
    Page,
    Titled,
    length,
    plain,
    styled,
    table_width,
)
from maxent_cli.report.wording import ABSENT, decimals, number, percent
from maxent_cli.results.prediction.predictions import Predictions
from maxent_cli.tables.table import Table

MOST_ROWS = 20
# Up to this many outcomes, each has a column; past it, only the likeliest is shown.
MOST_OUTCOMES = 4
LONGEST_LABEL, LEAST_CONTEXT = 20, 16


def write_predictions(page: Page, predictions: Predictions, name: str) -> None:
    """The first rows, and the scores of them all. `name` stands for a model without a title."""
    table, context = predictions.table, predictions.context_columns
    facts = f"{counted(table.size, 'row')} of {table.source}"
    if predictions.labels:
        facts += f" · {counted(len(predictions.labels), 'outcome')}"
        columns, align = _outcome_columns(predictions, page.width)
    else:
        columns, align = [("p", [*map(number, predictions.p[:MOST_ROWS, 0])])], ">"
        context = tuple(dict.fromkeys((table.names[0], *context)))  # the first column most often says which row it is
    if context:
        room = max(page.width - len(INDENT) - table_width(columns), LEAST_CONTEXT)
        columns, align = [(_shortened(", ".join(context), room), _typed(table, context, room)), *columns], "<" + align
    page.paragraph(styled(predictions.title or name, HEADING), styled(facts, QUIET))
    page.columns(columns, align)
    if table.size > MOST_ROWS:
        page.aside(f"The first {MOST_ROWS} of {table.size:,} rows; --format csv or -o FILE gives all.")
    scores, loss = [], predictions.log_loss
    if (accuracy := predictions.accuracy) is not None:
        scored = int(predictions.scored.sum())
        scores.append(("accuracy", f"{percent(accuracy)}, {round(accuracy * scored):,} of {counted(scored, 'row')}"))
    if not math.isnan(loss):
        in_units = f"{decimals(loss)} nats = {decimals(loss / math.log(2))} bits a row"
        scores.append(("log loss", in_units if loss < math.inf else "∞"))
    page.table([], scores, "<<")


def _outcome_columns(predictions: Predictions, width: int) -> tuple[list[Titled], str]:
    """The prediction, the actual outcome if the table has it, and the probabilities; with their alignment."""
    labels = [_shortened(label, LONGEST_LABEL) for label in predictions.labels]
    p, predicted = predictions.p[:MOST_ROWS], predictions.predicted[:MOST_ROWS]
    columns: list[Titled] = [("prediction", [labels[outcome] for outcome in predicted])]
    if predictions.outcome_columns:
        texts = _typed(predictions.table, predictions.outcome_columns, LONGEST_LABEL)
        for row in np.flatnonzero(predictions.scored[:MOST_ROWS] & (predictions.actual[:MOST_ROWS] != predicted)):
            texts[row] = styled(f"{texts[row]} ✗", BAD)
        columns.append(("actual", texts))
    each = [(f"p({label})", values) for label, values in zip(labels[:MOST_OUTCOMES], p.T, strict=False)]
    needed = len(INDENT) + table_width(columns) + sum(max(length(title), 6) + len(GAP) for title, _ in each)
    if len(labels) > MOST_OUTCOMES or width - needed < LEAST_CONTEXT:
        each = [("p", p.max(axis=1))]
    return columns + [(title, [*map(decimals, values)]) for title, values in each], "<" * len(columns)


def _typed(table: Table, names: Sequence[str], room: int) -> list[str]:
    """For each of the first rows, its cells in these columns as they were typed."""
    rows = zip(*(table.typed(name)[:MOST_ROWS].to_pylist() for name in names), strict=True)
    return [_shortened(", ".join(ABSENT if cell in (None, "") else str(cell) for cell in row), room) for row in rows]


def _shortened(text: str, room: int) -> str:
    return text if length(text) <= room else set_cell_size(plain(text), room - 1) + "…"
