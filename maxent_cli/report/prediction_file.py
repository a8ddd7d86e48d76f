"""The file of `predict -o`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from maxent_cli.report.output_file import WholeFile
from maxent_cli.report.row_writer import ROW_SUFFIXES

if TYPE_CHECKING:
    from maxent_cli.results.prediction.predictions import Predictions


class PredictionFile(WholeFile):
    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        super().__init__(path, (*ROW_SUFFIXES, ".json"), inputs)

    def write(self, predictions: Predictions) -> None:
        from maxent_cli.report.predictions import write_prediction_rows

        with self._explaining():
            write_prediction_rows(predictions, self.suffix, self.stream)
            self._put_in_place()
