"""The file of `--save`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from maxent_cli.report.base import OutputError
from maxent_cli.report.output_file import OutputFile

if TYPE_CHECKING:
    from maxent_cli.results.solution import Solution


class ModelFile(OutputFile):
    def __init__(self, path: Path, inputs: Iterable[Path], remarks: TextIO) -> None:
        super().__init__(path, None, inputs, remarks)
        self._content: bytes | None = None

    def take(self, solution: Solution) -> None:
        if self._content is not None:
            message = f"{solution.file} holds several problems, and `--save` writes one model"
            raise OutputError("several-problems", message, "give each problem a file of its own")
        self._content = solution.saved().as_json()

    def complete(self) -> None:
        self.stream.write(self._content or b"")
