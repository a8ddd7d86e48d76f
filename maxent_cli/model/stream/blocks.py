"""A *block* is some rows of a stream, on which expressions are evaluated as on any table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from maxent_cli.diagnostics import Position
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.judging import finite_numbers, holds
from maxent_cli.model.evaluation.points import Part, Points, PointScope
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.arrow import Arrow, from_numpy
from maxent_cli.tables.arrow_cells import ArrowCells
from maxent_cli.tables.cells import StoredCells
from maxent_cli.tables.parquet_files import CODED, Piece, is_gappy_truth, is_text
from maxent_cli.tables.table import HEADER_ROW, Table

T = TypeVar("T")


@entity
class RowBlock:
    """As many rows as a pass holds in memory at a time."""

    # A pyarrow table of the columns that were read, which may be none.
    cells: Any
    # The rows' numbers in the whole table.
    rows: Indices
    # Where they come from, for the columns' types and the place of a bad cell.
    piece: Piece

    @property
    def size(self) -> int:
        return len(self.rows)

    def take(self, index: Indices, columns: Sequence[str] | None = None) -> "RowBlock":
        """A copy of some rows, with these columns or with all."""
        chosen, names = from_numpy(index), self.cells.column_names if columns is None else list(columns)
        arrays = [_without_unused_labels(self.cells[name].take(chosen)) for name in names]
        return RowBlock(pa.Table.from_arrays(arrays, names), self.rows[index], self.piece)

    @staticmethod
    def joined(*parts: "RowBlock") -> "RowBlock":
        cells = pa.concat_tables([part.cells for part in parts]).combine_chunks()
        return RowBlock(cells, np.concatenate([part.rows for part in parts]), parts[0].piece)

    @cached_property
    def table(self) -> Table:
        # The closures hold no reference to the block, which is then freed as soon as it has been used.
        cells, piece, rows = self.cells, self.piece, self.rows
        headers = cells.column_names or [""]

        def fetch(at: int) -> StoredCells:
            return (_BlockLabels if holds_labels(piece.schema.field(headers[at])) else ArrowCells)(cells.column(at))

        def locate(row: int, at: int | None) -> Position:
            column = None if at is None else piece.schema.get_field_index(headers[at])
            return Position(piece.shown) if row == HEADER_ROW else piece.position(int(rows[row]), column)

        table = Table(piece.shown, headers, self.size, fetch, locate)
        table.is_streamed = True
        return table

    @cached_property
    def scope(self) -> PointScope:
        return scope_of(self.table)

    @cached_property
    def _made(self) -> dict[Hashable, Any]:
        return {}

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, kept under this key for the other reductions of the pass."""
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])


def _without_unused_labels(column: Arrow) -> Arrow:
    """The column with a dictionary of its own, so that a few identifiers do not keep their whole block's alive."""
    is_heavy = column.type == CODED and any(len(chunk.dictionary) > len(chunk) for chunk in column.chunks)
    return column.cast(pa.string()).cast(CODED) if is_heavy else column


def scope_of(table: Table, *, is_data: bool = False) -> PointScope:
    """The scope of some rows of a stream. It cannot tell a misspelt label from one that these rows lack."""
    return PointScope(Points((table.size,), (Part(table),)), knows_all_labels=False, is_data=is_data)


def holds_labels(field: Any) -> bool:
    """Whether a column is one of labels: text, dates and times, or true and false with gaps."""
    kind = field.type
    return is_text(kind) or pa.types.is_binary(kind) or pa.types.is_temporal(kind) or is_gappy_truth(field)


class _BlockLabels(ArrowCells):
    """A column of labels in one block. It is labels whatever these rows hold, and even if they hold nothing."""

    def typed(self) -> Arrow:
        return self._array.cast(pa.string()) if self._array.type == CODED else self._array

    def column(self) -> Column:
        from maxent_cli.tables.text_cells import TextCells

        labels = TextCells(self._array, are_labels=True).column() if self._array.type == CODED else self.labels()
        assert isinstance(labels, Labels)
        # Other blocks may hold the column's numbers, so only a row that needs one can be at fault.
        return replace(labels, readings=np.full(len(labels.levels), np.nan)) if labels.readings is None else labels


@entity
class Weighed:
    """The rows of a block that count, with their weights."""

    scope: PointScope
    # Their numbers in the block.
    rows: Indices
    logs: Floats
    log_scale: float = 0.0

    @cached_property
    def weights(self) -> Floats:
        """exp(logs − log_scale)."""
        return np.exp(self.logs - self.log_scale)

    def values(self, tree: Node) -> Floats:
        """The tree at each row. It need not be defined at those that have no weight."""
        return self.scope.points.flat(finite_numbers(tree, self.scope, self.logs > -np.inf))


class Weigher(ABC):
    """Says which rows of any block count, and for how much. It can be pickled and hashed."""

    @property
    @abstractmethod
    def trees(self) -> tuple[Node | None, ...]:
        """All that it evaluates."""

    def on(self, block: RowBlock) -> Weighed | None:
        """The rows of this block that count, or None if there are none."""
        return block.once(self, lambda: self._weigh(block))

    @abstractmethod
    def _weigh(self, block: RowBlock) -> Weighed | None: ...


@frozen
class Weighting(Weigher):
    """The rows that meet `where`, weighted by `prior`: a support's, or the data's. By default each row counts once."""

    where: Node | None = None
    prior: Node | None = None
    is_data: bool = False
    # The log of a factor that is taken out of every weight, where they would overflow or vanish without.
    log_scale: float = 0.0

    @property
    def trees(self) -> tuple[Node | None, ...]:
        return self.where, self.prior

    def _weigh(self, block: RowBlock) -> Weighed | None:
        scope, rows = scope_of(block.table, is_data=self.is_data), np.arange(block.size)
        if self.where and not (kept := holds(self.where, scope)).all():
            if not len(rows := np.flatnonzero(kept)):
                return None
            scope = PointScope(scope.points.take(rows), knows_all_labels=False, is_data=self.is_data)
        logs = log_prior_at(self.prior, scope) if self.prior else np.zeros(len(rows))
        return Weighed(scope, rows, logs, self.log_scale)
