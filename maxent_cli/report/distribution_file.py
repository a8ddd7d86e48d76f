"""The file of `-o`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from maxent_cli.report.base import THE_DISTRIBUTION, TableChoice
from maxent_cli.report.output_file import OutputFile
from maxent_cli.report.row_writer import ROW_SUFFIXES, RowReport, row_writer

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution


class DistributionFile(OutputFile):
    def __init__(
        self, path: Path, inputs: Iterable[Path], remarks: TextIO, table: TableChoice = THE_DISTRIBUTION
    ) -> None:
        self._table = table
        super().__init__(path, ROW_SUFFIXES, inputs, remarks)

    @cached_property
    def _rows(self) -> RowReport:
        writer = row_writer(self.suffix, self.stream)
        self.cleanup.callback(writer.close)
        return RowReport(writer, self._table)

    def take(self, solution: Solution) -> None:
        self._rows.add(solution)

    def complete(self) -> None:
        self._rows.finish()
