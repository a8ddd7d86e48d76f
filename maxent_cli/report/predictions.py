"""Predictions as JSON and as columns."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from maxent_cli.report.columns import batches
from maxent_cli.report.json_lines import FORMAT_VERSION
from maxent_cli.report.json_values import Fields, encode, encode_column, encode_numbers, encode_objects
from maxent_cli.report.row_writer import row_writer
from maxent_cli.results.prediction.predictions import Predictions

if TYPE_CHECKING:
    from maxent_cli.report.sheet import Sheet
    from maxent_cli.tables.arrow import Arrow

_PROBABILITIES_A_BATCH = 1 << 18


def prediction_json(predictions: Predictions) -> Iterator[bytes]:
    heading = {"version": FORMAT_VERSION, "accuracy": predictions.accuracy, "log_loss": predictions.log_loss}
    yield encode(heading).removesuffix(b"}") + b', "rows": ['
    for rows in batches(predictions.table.size, 1 + _PROBABILITIES_A_BATCH // predictions.log_p.shape[1]):
        fields = _row_fields(predictions, rows)
        yield (b", " if rows.start else b"") + encode_objects(fields, rows.stop - rows.start, b", ")
    yield b"]}\n"


def _row_fields(predictions: Predictions, rows: slice) -> Fields:
    if not predictions.labels:
        return {"prediction": b"null", "p": encode_numbers(predictions.p[rows, 0])}
    return {
        "prediction": encode_column(predictions.predicted_values(rows)),
        "p": {label: encode_numbers(p) for label, p in zip(predictions.labels, predictions.p[rows].T, strict=True)},
    }


def write_prediction_rows(predictions: Predictions, suffix: str, stream: BinaryIO) -> None:
    """Every row, as JSON or in one of the formats of rows."""
    if suffix == ".json":
        stream.writelines(prediction_json(predictions))
        return
    with closing(row_writer(suffix, stream)) as writer:
        writer.add(prediction_sheet(predictions, has_types=writer.has_types))
        writer.finish()


def prediction_sheet(predictions: Predictions, *, has_types: bool = False) -> Sheet:
    """The table as it was typed, then `prediction`, then `p_` and each outcome; without `given`, just `p`."""
    from maxent_cli.report.sheet import free_name, table_sheet
    from maxent_cli.tables.arrow import from_column

    def probabilities(outcome: int, rows: slice) -> Arrow:
        return from_column(predictions.p[rows, outcome].copy())

    sheet = table_sheet(predictions.table, has_types=has_types)
    columns = sheet.columns
    if not predictions.labels:
        columns[free_name("p", columns)] = partial(probabilities, 0)
        return sheet
    columns[free_name("prediction", columns)] = lambda rows: from_column(predictions.predicted_values(rows))
    for outcome, label in enumerate(predictions.labels):
        columns[free_name(f"p_{label}", columns)] = partial(probabilities, outcome)
    return sheet
