"""The file of `-o`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from maxent_cli.report.base import THE_DISTRIBUTION, Report, TableChoice
from maxent_cli.report.output_file import OutputFile

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution


class DistributionFile(OutputFile):
    def __init__(
        self, path: Path, inputs: Iterable[Path], remarks: TextIO, table: TableChoice = THE_DISTRIBUTION
    ) -> None:
        self._table = table
        super().__init__(path, (".csv", ".parquet", ".sav", ".dta"), inputs, remarks)

    @cached_property
    def _rows(self) -> Report:
        if self.suffix == ".csv":
            from maxent_cli.report.csv_rows import CsvReport

            return CsvReport(self.stream, self._table)

        if self.suffix != ".parquet":
            from maxent_cli.report.statistical_file import StatisticalReport

            return StatisticalReport(self.stream, self.suffix, self._table)

        from maxent_cli.report.parquet_rows import ParquetReport

        rows = ParquetReport(self.stream, self._table)
        # Left to the garbage collector, pyarrow would write its footer to a closed file and complain.
        self.cleanup.callback(rows.close)
        return rows

    def take(self, solution: Solution) -> None:
        self._rows.add(solution)

    def complete(self) -> None:
        self._rows.finish()
