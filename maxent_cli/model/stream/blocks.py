"""A block of a stream's rows, on which expressions are evaluated as on any table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pyarrow as pa

from maxent_cli.diagnostics import Findings, Position
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.tree import Node, constant, walk
from maxent_cli.model.evaluation.judging import holds
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Part, Points
from maxent_cli.model.expansion.bindings import literal
from maxent_cli.model.stream import settings
from maxent_cli.model.support.space import log_prior_at
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.arrow import Arrow, from_numpy, nulls, to_numpy
from maxent_cli.tables.arrow_cells import ArrowCells
from maxent_cli.tables.cells import Cells
from maxent_cli.tables.columns import HEADER_ROW, CellTable
from maxent_cli.tables.parquet_files import CODED, Piece, is_gappy_truth
from maxent_cli.tables.table import Table

T = TypeVar("T")
_NO_NAMES = Names({}, {}, Findings())


def closed(tree: Node, names: Names) -> Node:
    """With everything but the columns written out, so that it means the same in any block and on any machine."""
    if tree.is_call("observed"):
        return constant(names.observed(tree), tree.span)
    if tree.is_shorthand:
        return closed(names.expand(tree), names)
    if tree.kind != "name":
        return replace(tree, args=tuple(closed(arg, names) for arg in tree.args)) if tree.args else tree
    if definition := names.definition(tree.word):
        return closed(definition, names)
    if tree.word in names.params or names.is_of_zone(tree.word) or (tree.word == "total" and not names.varies("total")):
        return literal(names.level(tree), tree.span)
    return tree


def names_in(*trees: Node | None) -> list[str]:
    return list(dict.fromkeys(node.word for tree in trees if tree for node in walk(tree) if node.kind == "name"))


class Excerpt(NamedTuple):
    """Rows that have been picked out of a stream."""

    # A pyarrow table, which may have no columns.
    cells: Any
    # Their numbers in the whole table.
    rows: Indices

    def take(self, index: Indices) -> "Excerpt":
        chosen = from_numpy(index)
        columns = [_without_unused_labels(column.take(chosen)) for column in self.cells.columns]
        return Excerpt(pa.Table.from_arrays(columns, self.cells.column_names), self.rows[index])

    @staticmethod
    def joined(parts: Sequence["Excerpt"]) -> "Excerpt":
        cells = pa.concat_tables([part.cells for part in parts]).combine_chunks()
        return Excerpt(cells, np.concatenate([part.rows for part in parts]))


def _without_unused_labels(column: Arrow) -> Arrow:
    """A few rows of identifiers must not keep their whole block's alive."""
    is_heavy = column.type == CODED and any(len(chunk.dictionary) > len(chunk) for chunk in column.chunks)
    return column.cast(pa.string()).cast(CODED) if is_heavy else column


class PartOfStream(CellTable):
    is_streamed = True


class Block:
    def __init__(self, excerpt: Excerpt, piece: Piece) -> None:
        """`piece` is where its rows come from, as far as any error need say."""
        self.excerpt, self.size, self._piece = excerpt, len(excerpt.rows), piece
        self._made: dict[Hashable, Any] = {}

    @cached_property
    def table(self) -> Table:
        cells, piece, rows = self.excerpt.cells, self._piece, self.excerpt.rows
        headers = cells.column_names or [""]

        def fetch(at: int) -> Cells:
            array = cells.column(at)
            return _Coded(array) if array.type == CODED else plain_cells(piece.schema.field(headers[at]), array)

        def locate(row: int, at: int | None) -> Position:
            column = None if at is None else piece.schema.get_field_index(headers[at])
            return Position(piece.shown) if row == HEADER_ROW else piece.position(int(rows[row]), column)

        return PartOfStream(piece.shown, headers, self.size, fetch, locate)

    @property
    def scope(self) -> PointScope:
        return self.once("scope", lambda: scope_at(Points((self.size,), (Part(self.table),))))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """For what several questions of one pass need."""
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])


def scope_at(points: Points, *, is_data: bool = False) -> PointScope:
    return PointScope(_NO_NAMES, points, knows_all_labels=False, is_data=is_data)


def plain_cells(field: Any, array: Arrow) -> ArrowCells:
    return (_AlwaysLabels if is_gappy_truth(field) or pa.types.is_temporal(field.type) else ArrowCells)(array)


class _AlwaysLabels(ArrowCells):
    """Dates, or true and false with gaps. They are labels in every part, though it may have no gap, or no value."""

    def column(self) -> Column:
        return _open_to_arithmetic(self.labels())


def _open_to_arithmetic(labels: Labels) -> Labels:
    """Other blocks may hold the column's numbers, so only a row that needs one can be at fault."""
    return labels if labels.readings is not None else replace(labels, readings=np.full(len(labels.levels), np.nan))


class _Coded(ArrowCells):
    """Text as Parquet stores it: only its distinct values are read."""

    def typed(self) -> Arrow:
        return self._array.cast(pa.string())

    def column(self) -> Column:
        [array] = self._array.combine_chunks().chunks if self._array.num_chunks > 1 else self._array.chunks
        if not len(array.dictionary):
            return _open_to_arithmetic(Labels(np.full(len(array), MISSING), ()))
        known, codes = ArrowCells(array.dictionary).column(), to_numpy(array.indices).astype(np.intp)
        assert isinstance(known, Labels)
        if (absent := nulls(array.indices)) is not None:
            codes[absent] = MISSING
        is_same = np.array_equal(known.codes, np.arange(len(known.codes)))
        return _open_to_arithmetic(known.with_codes(codes if is_same else np.append(known.codes, MISSING)[codes]))


@entity
class Weighed:
    """The rows of a block that count, and their weights."""

    scope: PointScope
    logs: Floats
    # Their numbers in the block.
    rows: Indices

    @cached_property
    def log_scale(self) -> float:
        peak = float(self.logs.max(initial=-np.inf))
        return 0.0 if abs(peak) < settings.PLAIN_LOG else peak

    @cached_property
    def weights(self) -> Floats:
        """Divided by the exponential of `log_scale`."""
        return np.exp(self.logs - self.log_scale) if self.log_scale > -np.inf else np.zeros(len(self.logs))


class Weigher(ABC):
    """Says which rows count, and for how much."""

    @property
    @abstractmethod
    def trees(self) -> tuple[Node | None, ...]:
        """All that it evaluates, each `closed`."""

    def on(self, block: Block) -> Weighed | None:
        """None if `where` leaves nothing of the block."""
        return block.once(self, lambda: self._weigh(block))

    @abstractmethod
    def _weigh(self, block: Block) -> Weighed | None: ...


@frozen
class Weighting(Weigher):
    """The prior's, or the data's."""

    where: Node | None = None
    prior: Node | None = None
    is_data: bool = False

    @property
    def trees(self) -> tuple[Node | None, ...]:
        return self.where, self.prior

    def _weigh(self, block: Block) -> Weighed | None:
        scope, rows = scope_at(block.scope.points, is_data=self.is_data), np.arange(block.size)
        if self.where and not (kept := holds(self.where, scope)).all():
            if not len(rows := np.flatnonzero(kept)):
                return None
            scope = scope_at(scope.points.take(rows), is_data=self.is_data)
        return Weighed(scope, log_prior_at(self.prior, scope) if self.prior else np.zeros(len(rows)), rows)


def rescaling(log_scales: Sequence[float]) -> tuple[float, Floats]:
    """A common scale for sums from several blocks, and the factor that takes each to it."""
    common = max(log_scales)
    return common, np.exp(np.array(log_scales) - common) if common > -np.inf else np.zeros(len(log_scales))
