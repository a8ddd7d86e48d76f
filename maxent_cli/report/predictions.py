"""Predictions as JSON and as columns."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from maxent_cli.report.json_lines import FORMAT_VERSION
from maxent_cli.report.json_values import Fields, encode, encode_column, encode_list, encode_numbers
from maxent_cli.report.output_file import WholeFile
from maxent_cli.report.row_writer import ROW_SUFFIXES, row_writer
from maxent_cli.results.prediction.predictions import Predictions

if TYPE_CHECKING:
    from maxent_cli.report.sheet import Sheet
    from maxent_cli.tables.arrow import Arrow

_PROBABILITIES_A_BATCH = 1 << 18


class PredictionFile(WholeFile):
    """The file of `predict -o`."""

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        super().__init__(path, (*ROW_SUFFIXES, ".json"), inputs)

    def write(self, predictions: Predictions) -> None:
        with self._explaining():
            write_prediction_rows(predictions, self.suffix, self.stream)
            self._put_in_place()


def write_prediction_rows(predictions: Predictions, suffix: str, stream: BinaryIO) -> None:
    """Every row, as one JSON object or in one of the formats of rows."""
    if suffix != ".json":
        with closing(row_writer(suffix, stream)) as writer:
            writer.add(prediction_sheet(predictions, has_types=writer.has_types))
            writer.finish()
        return
    heading = {"version": FORMAT_VERSION, "accuracy": predictions.accuracy, "log_loss": predictions.log_loss}
    stream.write(encode(heading).removesuffix(b"}") + b', "rows": ')
    rows_at_once = 1 + _PROBABILITIES_A_BATCH // predictions.log_p.shape[1]
    stream.writelines(encode_list([(predictions.table.size, partial(_row_fields, predictions))], rows_at_once))
    stream.write(b"}\n")


def _row_fields(predictions: Predictions, rows: slice) -> Fields:
    p = [*map(encode_numbers, predictions.p[rows].T)]
    if not predictions.labels:
        return {"prediction": b"null", "p": p[0]}
    return {
        "prediction": encode_column(predictions.predicted_values(rows)),
        "p": dict(zip(predictions.labels, p, strict=True)),
    }


def prediction_sheet(predictions: Predictions, *, has_types: bool = False) -> Sheet:
    """The table as it was typed, then `prediction`, then `p_` and each outcome; without `given`, just `p`."""
    from maxent_cli.report.sheet import free_name, table_sheet
    from maxent_cli.tables.arrow import from_column

    def probabilities(outcome: int, rows: slice) -> Arrow:
        return from_column(predictions.p[rows, outcome].copy())

    sheet = table_sheet(predictions.table, has_types=has_types)
    columns = sheet.columns
    if predictions.labels:
        columns[free_name("prediction", columns)] = lambda rows: from_column(predictions.predicted_values(rows))
    for outcome, name in enumerate([f"p_{label}" for label in predictions.labels] or ["p"]):
        columns[free_name(name, columns)] = partial(probabilities, outcome)
    return sheet
