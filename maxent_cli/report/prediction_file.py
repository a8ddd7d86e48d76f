"""The file of `predict -o`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from maxent_cli.report.output_file import WholeFile

if TYPE_CHECKING:
    from maxent_cli.results.prediction.predictions import Predictions


class PredictionFile(WholeFile):
    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        super().__init__(path, (".csv", ".parquet", ".sav", ".dta", ".json"), inputs)

    def write(self, predictions: Predictions) -> None:
        from maxent_cli.report.predictions import prediction_csv, prediction_json, prediction_sheet

        with self._explaining():
            if self.suffix == ".json":
                self.stream.writelines(prediction_json(predictions))
            elif self.suffix == ".csv":
                self.stream.writelines(prediction_csv(predictions, terminal=False))
            elif self.suffix != ".parquet":
                from maxent_cli.report.statistical_file import StatisticalWriter

                writer = StatisticalWriter(self.suffix)
                writer.add(prediction_sheet(predictions, has_types=True))
                writer.write(self.stream)
            else:
                import pyarrow as pa
                import pyarrow.parquet as pq

                sheet = prediction_sheet(predictions, has_types=True)
                columns = [cells(slice(0, sheet.size)) for cells in sheet.columns.values()]
                pq.write_table(pa.Table.from_arrays(columns, list(sheet.columns)), self.stream)
            self._put_in_place()
