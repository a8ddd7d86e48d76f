"""A *pass* reads a stream once. It works out some reductions on each block, and combines them in the rows' order."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Final, Generic, Self, TypeVar

import numpy as np
import pyarrow as pa

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Node
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weigher
from maxent_cli.model.stream.resources import Resources, bytes_a_row, room, values_a_row
from maxent_cli.solver.threads import one_blas_thread
from maxent_cli.tables.parquet_files import ParquetFiles, Piece

R = TypeVar("R")

# The blocks in hand may take this share of the memory for tables.
_BLOCKS_SHARE: Final = 0.4
# With less in a block, in bytes, Python's overhead outweighs the arithmetic.
_LEAST_BLOCK: Final = 2**20
# Another thread helps only if there is room for blocks of this many.
_WORTH_A_THREAD: Final = 2**15
# What a thread's reader holds for each column, in bytes: a page, its decoded form and its dictionary.
_READER_A_COLUMN: Final = 3 * 2**20


class Reduction(ABC, Generic[R]):
    """Something to be found out from all the rows that `weigher` counts. Its result is small however many they are.

    It is pickled for a cluster's workers, and the stream keeps its result under its hash.
    """

    weigher: Weigher
    # Sums gain nothing from a larger block.
    block_rows: ClassVar[int] = 2**17

    @property
    def trees(self) -> Sequence[Node | None]:
        """What it evaluates besides its weigher's trees."""
        return ()

    @property
    def columns(self) -> Sequence[str]:
        """What it reads besides the columns of its trees."""
        return ()

    @property
    def width(self) -> int:
        """How many numbers it holds for each row, besides the columns."""
        return 0

    @abstractmethod
    def of(self, block: RowBlock, counted: Weighed) -> R | None:
        """The result on one block, or None if that has nothing to add."""

    def combine(self, first: Any, second: Any) -> R:
        """The result on two runs of rows, from the result on each. By default it is their sum."""
        return first + second  # type: ignore[no-any-return]

    def is_final(self, so_far: R) -> bool:
        """Whether no later row could change the result."""
        return False

    def follow_up(self, result: R) -> Self | None:
        """The reduction that is sure to be asked next, if any, which the stream then announces."""
        return None


@dataclass
class Passes:
    """Makes the passes over one table, and counts them."""

    files: ParquetFiles
    resources: Resources
    count: int = 0

    def results(self, reductions: Sequence[Reduction[Any]], columns: Sequence[str]) -> list[Any]:
        """One pass over these columns. An error in one reduction's expressions is its result, and spares the others."""
        width = max(each.width for each in reductions)
        rows, threads = self._plan(max(each.block_rows for each in reductions), columns, width)
        totals = [None] * len(reductions)
        with one_blas_thread():
            found = self.resources.executor.map(
                partial(_of_piece, reductions, columns, rows), self.files.pieces, threads
            )
            for _, parts in zip(self._pieces(), found, strict=True):
                totals = [*map(_combined, reductions, totals, parts)]
                if all(map(_is_final, reductions, totals)):
                    break
        pa.default_memory_pool().release_unused()
        return totals

    def blocks(self, evaluated: Sequence[str], width: int) -> Iterator[RowBlock]:
        """One pass in this process, with every column. `width` numbers are worked out for each row."""
        columns = self.files.schema.names
        rows, _ = self._plan(Reduction.block_rows, columns, width)
        for piece in self._pieces():
            yield from _blocks(piece, columns, rows, evaluated)

    def _plan(self, most_rows: int, columns: Sequence[str], width: int) -> tuple[int, int]:
        """The rows in a block, and how many blocks this process has room for at once."""
        budget, a_row = _BLOCKS_SHARE * room(), bytes_a_row(values_a_row(self.files, columns) + width)
        a_thread = _READER_A_COLUMN * len(columns) + a_row * _WORTH_A_THREAD
        threads = int(np.clip(budget // a_thread, 1, self.resources.executor.workers))
        return int(np.clip(max(budget / threads, _LEAST_BLOCK) // a_row, 1, most_rows)), threads

    def _pieces(self) -> Iterator[Piece]:
        """The pieces of one more pass, which shows its progress."""
        self.count += 1
        for piece in self.files.pieces:
            self.resources.progress(f"pass {self.count}: {piece.first:,} of {self.files.size:,} rows")
            yield piece


def _blocks(piece: Piece, columns: Sequence[str], rows: int, coded: Sequence[str]) -> Iterator[RowBlock]:
    first = piece.first
    for cells in piece.batches(columns, rows, coded):
        yield RowBlock(cells, np.arange(first, first + len(cells)), piece)
        first += len(cells)


@np.errstate(all="ignore")
def _of_piece(reductions: Sequence[Reduction[Any]], columns: Sequence[str], rows: int, piece: Piece) -> list[Any]:
    """One task of a pass: each reduction's result on the blocks of a piece."""
    totals: list[Any] = [None] * len(reductions)
    for block in _blocks(piece, columns, rows, columns):
        for at, reduction in enumerate(reductions):
            try:
                if not _is_final(reduction, totals[at]) and (counted := reduction.weigher.on(block)):
                    totals[at] = _combined(reduction, totals[at], reduction.of(block, counted))
            except ProblemError as error:
                totals[at] = error.with_traceback(None)  # which would keep the block
    return totals


def _is_final(reduction: Reduction[Any], so_far: Any) -> bool:
    return isinstance(so_far, ProblemError) or (so_far is not None and reduction.is_final(so_far))


def _combined(reduction: Reduction[Any], first: Any, second: Any) -> Any:
    if second is None or _is_final(reduction, first):
        return first
    return second if first is None or _is_final(reduction, second) else reduction.combine(first, second)
