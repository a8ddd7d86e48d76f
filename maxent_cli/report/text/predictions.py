"""The report of `predict`."""

from dataclasses import replace

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from maxent_cli.backends.figures import Information
from maxent_cli.diagnostics import counted
from maxent_cli.report.safe_text import printable
from maxent_cli.report.text.layout import BAD, GAP, HEADING, QUIET, Cell, asides, grid, paragraphs, styled, table_width
from maxent_cli.report.wording import ABSENT, decimals, number, percent
from maxent_cli.results.prediction.joint import RowProbabilities
from maxent_cli.results.prediction.predictions import Predictions

MOST_ROWS = 20
# Up to this many outcomes, each has a column; past it, only the likeliest is shown.
MOST_OUTCOMES = 4
LONGEST_LABEL, LEAST_CONTEXT = 20, 16


def prediction_lines(predictions: Predictions | RowProbabilities, name: str, width: int) -> list[Text]:
    table = predictions.table
    facts = f"{counted(table.size, 'row')} of {table.source}"
    if isinstance(predictions, RowProbabilities):
        rows, scores = _probability_lines(predictions, width), [("log loss", _loss_text(predictions.log_loss))]
        scores *= not np.isnan(predictions.log_p).any()
    else:
        facts += f" · {counted(len(predictions.labels), 'outcome')}"
        rows, scores = _row_lines(predictions, width), _scores(predictions)
    if table.size > MOST_ROWS:
        rows += asides(f"The first {MOST_ROWS} of {table.size:,} rows; --format csv or -o FILE gives all.", width)
    heading = [styled(predictions.title or name, HEADING), styled(facts, QUIET)]
    return paragraphs(heading, rows, grid(None, scores, "<<", width) if scores else [])


def _probability_lines(predictions: RowProbabilities, width: int) -> list[Text]:
    p: list[Cell] = [ABSENT if np.isnan(value) else number(value) for value in predictions.p[:MOST_ROWS].tolist()]
    # The first column most often says which row this is.
    names = tuple(dict.fromkeys((predictions.table.names[0], *predictions.context_columns)))
    return _beside_contexts(replace(predictions, context_columns=names), [("p", ">", p)], width)


def _row_lines(predictions: Predictions, width: int) -> list[Text]:
    shown = np.arange(min(predictions.table.size, MOST_ROWS))
    labels = [_shortened(label, LONGEST_LABEL) for label in predictions.labels]
    predicted = predictions.predicted[shown]
    columns: list[tuple[str, str, list[Cell]]] = [("prediction", "<", [labels[outcome] for outcome in predicted])]
    if predictions.outcome_columns:
        texts = (_shortened(text, LONGEST_LABEL) for text in _typed(predictions, predictions.outcome_columns))
        wrong = (predictions.scored[shown] & (predictions.actual[shown] != predicted)).tolist()
        marked: list[Cell] = [
            styled(f"{text} ✗", BAD) if miss else text for text, miss in zip(texts, wrong, strict=True)
        ]
        columns.append(("actual", "<", marked))
    each = [(f"p({label})", predictions.p[shown, at]) for at, label in enumerate(labels[:MOST_OUTCOMES])]
    needed = sum(max(cell_len(title), 6) + len(GAP) for title, _ in each)
    if len(labels) > MOST_OUTCOMES or _room(columns, width) - needed < LEAST_CONTEXT:
        each = [("p", predictions.p[shown, predicted])]
    columns += [(title, ">", [decimals(value) for value in p.tolist()]) for title, p in each]
    return _beside_contexts(predictions, columns, width)


def _beside_contexts(
    predictions: Predictions | RowProbabilities, columns: list[tuple[str, str, list[Cell]]], width: int
) -> list[Text]:
    if names := predictions.context_columns:
        room = max(_room(columns, width), LEAST_CONTEXT)
        contexts: list[Cell] = [_shortened(text, room) for text in _typed(predictions, names)]
        columns.insert(0, (_shortened(", ".join(names), room), "<", contexts))
    titles, sides, cells = zip(*columns, strict=True)
    return grid(titles, zip(*cells, strict=True), "".join(sides), width)


def _room(columns: list[tuple[str, str, list[Cell]]], width: int) -> int:
    """For one more column."""
    return width - table_width(
        [0, *(max(cell_len(str(cell)) for cell in (name, *cells)) for name, _, cells in columns)]
    )


def _typed(predictions: Predictions | RowProbabilities, names: tuple[str, ...]) -> list[str]:
    columns = [predictions.table.typed(name)[:MOST_ROWS].to_pylist() for name in names]
    return [
        ", ".join(ABSENT if cell in (None, "") else str(cell) for cell in row) for row in zip(*columns, strict=True)
    ]


def _shortened(text: str, room: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"


def _scores(predictions: Predictions) -> list[tuple[str, str]]:
    if (accuracy := predictions.accuracy) is None:
        return []
    scored = int(predictions.scored.sum())
    return [
        ("accuracy", f"{percent(accuracy)}, {round(accuracy * scored):,} of {counted(scored, 'row')}"),
        ("log loss", _loss_text(predictions.log_loss)),
    ]


def _loss_text(loss: float | None) -> str:
    return "∞" if loss is None else f"{decimals(loss)} nats = {decimals(Information(loss).bits)} bits a row"
