"""Rows that agree on some expressions, collapsed into cells; and a sample of the rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.labels import Labels
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.levels import values_at
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.stream import settings
from maxent_cli.model.stream.blocks import Block, Excerpt, Weigher, Weighting, rescaling
from maxent_cli.model.stream.passes import Question
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.grouping import group_by
from maxent_cli.tables.arrow import as_text
from maxent_cli.tables.parquet_files import CODED, Piece

# The rows of `Cells.sums`, where w is a row's weight.
ROWS, POSSIBLE, SUM, SQUARES, SUM_OF_W_LOG_W = range(5)


class Cells(NamedTuple):
    keys: tuple[Node, ...]
    # The first row of each, in the table's order.
    firsts: Excerpt
    # With each w that is a factor divided by the exponential of `log_scale`.
    sums: Floats
    log_scale: float

    @property
    def log_weights(self) -> Floats:
        return np.asarray(np.log(self.sums[SUM]) + self.log_scale)


class TooMany:
    """In place of cells."""


@frozen
class Tally(Question[Cells | TooMany]):
    weighting: Weigher
    keys: tuple[Node, ...]
    # The columns to keep of each cell's first row.
    kept: tuple[str, ...]
    most: int

    block_rows = settings.COUNTING_ROWS

    @property
    def trees(self) -> Sequence[Node | None]:
        return *self.weighting.trees, *self.keys

    @property
    def columns(self) -> Sequence[str]:
        return self.kept

    def chunk(self, block: Block) -> Cells | TooMany | None:
        if (counted := self.weighting.on(block)) is None:
            return None
        cell, firsts = grouped(self.keys, counted.scope)
        if len(firsts) > self.most:
            return TooMany()
        rows = np.bincount(cell).astype(np.float64)
        if not counted.logs.any():
            sums = np.array([rows, rows, rows, rows, 0 * rows])
        else:
            w = counted.weights
            terms = counted.logs > -np.inf, w, w * w, np.where(w > 0, w * counted.logs, 0.0)
            sums = np.array([rows, *(np.bincount(cell, term) for term in terms)])
        own = Excerpt(block.excerpt.cells.select(self.kept), block.excerpt.rows)
        return Cells(self.keys, own.take(counted.rows[firsts]), sums, counted.log_scale)

    def combine(self, first: Cells | TooMany, second: Cells | TooMany, piece: Piece) -> Cells | TooMany:
        assert isinstance(first, Cells) and isinstance(second, Cells)
        both = Excerpt.joined([first.firsts, second.firsts])
        cell, firsts = grouped(self.keys, Block(both, piece).scope)
        if len(firsts) > self.most:
            return TooMany()
        log_scale, factors = rescaling([first.log_scale, second.log_scale])
        sums = np.zeros((len(first.sums), len(firsts)))
        # The first's cells keep their numbers, and no cell is twice in the second.
        for part, places, factor in zip(
            (first, second), np.split(cell, [len(first.firsts.rows)]), factors, strict=True
        ):
            for total, own, power in zip(sums, part.sums, (0, 0, 1, 2, 1), strict=True):
                total[places] += own * factor**power
        rows = first.firsts if len(firsts) == len(first.firsts.rows) else both.take(firsts)
        return Cells(self.keys, rows, sums, log_scale)

    def is_final(self, so_far: Cells | TooMany) -> bool:
        return isinstance(so_far, TooMany)


def grouped(keys: Sequence[Node], scope: PointScope) -> tuple[Indices, Indices]:
    """Each row's cell, numbered as they are first met, and each cell's first row. Missing values are one value."""
    columns = (values_at(key, scope) for key in keys)
    codes = [scope.points.flat(column.codes if isinstance(column, Labels) else column) for column in columns]
    cells = group_by(*codes or [np.zeros(scope.points.size, np.intp)])
    return cells.of_row, cells.first


class Drawn(NamedTuple):
    parts: tuple[Excerpt, ...]
    # For each block: how many of its rows were drawn, and the log of how many each stands for.
    strata: tuple[tuple[int, float], ...]
    # Of all the rows that count: how many, how many with a weight above 0, and the sum of their weights.
    rows: int
    possible: int
    total: float
    # The same sum, which this form cannot overflow.
    log_total: float


@frozen
class Census(Question[Drawn]):
    """A sample of the rows that have a weight, stratified by block. Where few have one, it holds them all."""

    weighting: Weighting
    kept: tuple[str, ...]
    share: float

    @property
    def trees(self) -> Sequence[Node | None]:
        return self.weighting.trees

    @property
    def columns(self) -> Sequence[str]:
        return self.kept

    def chunk(self, block: Block) -> Drawn | None:
        if (counted := self.weighting.on(block)) is None:
            return None
        prior, rows, possible = self.weighting.prior, len(counted.rows), counted.rows[counted.logs > -np.inf]
        total = float(counted.scope.points.flat(numbers(prior, counted.scope)).sum()) if prior else rows
        log_total = float(np.log(counted.weights.sum() if prior else rows)) + counted.log_scale
        if not (count := min(len(possible), math.ceil(self.share * block.size))):
            return Drawn((), (), rows, len(possible), total, log_total)
        chosen = np.sort(np.random.default_rng(block.excerpt.rows[0]).choice(possible, count, replace=False))
        part = Excerpt(block.excerpt.cells.select(self.kept), block.excerpt.rows).take(chosen)
        return Drawn((part,), ((count, math.log(len(possible) / count)),), rows, len(possible), total, log_total)

    def combine(self, first: Drawn, second: Drawn, piece: Piece) -> Drawn:
        return Drawn(
            _few(first.parts + second.parts),
            first.strata + second.strata,
            first.rows + second.rows,
            first.possible + second.possible,
            first.total + second.total,
            float(np.logaddexp(first.log_total, second.log_total)),
        )


def _few(parts: tuple[Excerpt, ...]) -> tuple[Excerpt, ...]:
    """Many small arrays would pin the freed blocks around them. Joining like sizes copies each only a few times."""
    while len(parts) > 1 and 2 * len(parts[-1].rows) > len(parts[-2].rows):
        parts = *parts[:-2], Excerpt.joined(parts[-2:])
    return parts


@frozen
class Spellings(Question[dict[str, None]]):
    """A column's distinct texts, in the order in which they are first met, whatever `where` keeps."""

    column: str

    @property
    def trees(self) -> Sequence[Node | None]:
        return ()

    @property
    def columns(self) -> Sequence[str]:
        return (self.column,)

    def chunk(self, block: Block) -> dict[str, None]:
        chunks = block.excerpt.cells[self.column].chunks
        parts = (part.dictionary if part.type == CODED else part.unique().drop_null() for part in chunks)
        return dict.fromkeys(text for part in parts for text in as_text(part[: settings.MOST_LABELS + 1]).to_pylist())

    def combine(self, first: dict[str, None], second: dict[str, None], piece: Piece) -> dict[str, None]:
        return first | second

    def is_final(self, so_far: dict[str, None]) -> bool:
        return len(so_far) > settings.MOST_LABELS
