"""The one reduction: a question is answered on each block, and the answers are combined in the rows' order."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pyarrow as pa

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Node
from maxent_cli.model.stream import settings
from maxent_cli.model.stream.blocks import Block, Excerpt
from maxent_cli.model.stream.resources import Resources, room
from maxent_cli.solver.threads import one_blas_thread
from maxent_cli.tables.parquet_files import ParquetFiles, Piece

R = TypeVar("R")


class Question(ABC, Generic[R]):
    """It can be pickled, and its answer is small however many rows there are."""

    block_rows: ClassVar[int] = settings.SUMMING_ROWS

    @property
    @abstractmethod
    def trees(self) -> Sequence[Node | None]:
        """All that it evaluates."""

    @property
    def columns(self) -> Sequence[str]:
        """Any that it reads besides those of its trees."""
        return ()

    @property
    def width(self) -> int:
        """How many numbers it holds for each row, besides the columns."""
        return 0

    @abstractmethod
    def chunk(self, block: Block) -> R | None:
        """None if the block has nothing to add."""

    @abstractmethod
    def combine(self, first: R, second: R, piece: Piece) -> R: ...

    def is_final(self, so_far: R) -> bool:
        """Whether no later row could change the answer."""
        return False


@dataclass
class Passes:
    files: ParquetFiles
    resources: Resources
    count: int = 0

    def answers(self, questions: Sequence[Question[Any]], columns: Sequence[str]) -> list[Any]:
        """From one pass. An error in one question's expressions is its answer, and spares the others."""
        width = len(columns) + max(question.width for question in questions)
        rows, threads = self._plan(max(question.block_rows for question in questions), width, len(columns))
        pieces, totals = self.files.pieces, [None] * len(questions)
        with one_blas_thread():
            found = self.resources.executor.map(partial(_of_piece, questions, columns, rows), pieces, threads)
            for piece, parts in zip(self._counted(pieces), found, strict=True):
                totals = [*map(partial(_combined, piece=piece), questions, totals, parts)]
                if all(map(_is_final, questions, totals)):
                    break
        pa.default_memory_pool().release_unused()
        return totals

    def blocks(self, evaluated: Sequence[str], width: int) -> Iterator[Block]:
        """One after another, in this process, with every column."""
        columns = self.files.schema.names
        rows, _ = self._plan(settings.WRITING_ROWS, len(columns) + width, len(columns))
        for piece in self._counted(self.files.pieces):
            yield from _blocks(piece, columns, rows, evaluated)

    def _plan(self, most_rows: int, width: int, columns: int) -> tuple[int, int]:
        """The rows in a block, and how many blocks this process has room for at once."""
        budget, a_row = settings.BLOCKS_SHARE * room(), settings.BYTES_A_VALUE * width + settings.BYTES_A_ROW
        least = settings.READER_A_COLUMN * columns + a_row * settings.WORTH_A_THREAD
        threads = int(np.clip(budget // least, 1, self.resources.executor.workers))
        return int(np.clip(budget / threads // a_row, settings.FEWEST_BLOCK_ROWS, most_rows)), threads

    def _counted(self, pieces: Sequence[Piece]) -> Iterator[Piece]:
        self.count += 1
        for piece in pieces:
            self.resources.progress(f"pass {self.count}: {piece.first:,} of {self.files.size:,} rows")
            yield piece


def _blocks(piece: Piece, columns: Sequence[str], rows: int, coded: Sequence[str]) -> Iterator[Block]:
    first = piece.first
    for cells in piece.batches(columns, rows, coded):
        yield Block(Excerpt(cells, np.arange(first, first + len(cells))), piece)
        first += len(cells)


@np.errstate(all="ignore")
def _of_piece(questions: Sequence[Question[Any]], columns: Sequence[str], rows: int, piece: Piece) -> list[Any]:
    totals: list[Any] = [None] * len(questions)
    for block in _blocks(piece, columns, rows, columns):
        for at, question in enumerate(questions):
            try:
                if not _is_final(question, totals[at]):
                    totals[at] = _combined(question, totals[at], question.chunk(block), piece)
            except ProblemError as error:
                totals[at] = error.with_traceback(None)  # which would keep the block
    return totals


def _is_final(question: Question[Any], so_far: Any) -> bool:
    return isinstance(so_far, ProblemError) or (so_far is not None and question.is_final(so_far))


def _combined(question: Question[Any], first: Any, second: Any, piece: Piece) -> Any:
    if second is None or _is_final(question, first):
        return first
    return second if first is None or _is_final(question, second) else question.combine(first, second, piece)
