"""The reductions that bring rows back from a stream: its cells, a sample, and a column's labels."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.levels import grouped
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weigher, Weighting
from maxent_cli.model.stream.passes import Reduction
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import TINY, Floats
from maxent_cli.tables.arrow import as_text
from maxent_cli.tables.parquet_files import CODED

# The rows of `CellSums.sums`: how many rows, how many with a weight w above 0, Σw, Σw² and Σ w log w.
ROWS, POSSIBLE, SUM, SQUARES, SUM_OF_W_LOG_W = range(5)


@entity
class CellSums:
    """The *cells* of a stream: the rows that agree on every key are one."""

    keys: tuple[Node, ...]
    # The first row of each, in the table's order.
    firsts: RowBlock
    # 5 × cells. Each w that is a factor has been divided by the exponential of `log_scale`.
    sums: Floats
    log_scale: float

    @property
    def log_weights(self) -> Floats:
        return np.asarray(np.log(self.sums[SUM]) + self.log_scale)


class TooMany:
    """The result of a tally whose cells would not fit in memory."""


@frozen
class Tally(Reduction[CellSums | TooMany]):
    """Collapses the rows into at most `most` cells."""

    weigher: Weigher
    keys: tuple[Node, ...]
    # The columns that the keys use.
    kept: tuple[str, ...]
    most: int

    # Combining costs as much as the cells are many, so it wants many rows to each.
    block_rows = 2**20

    @property
    def columns(self) -> Sequence[str]:
        return self.kept

    def of(self, block: RowBlock, counted: Weighed) -> CellSums | TooMany:
        cells = grouped(self.keys, counted.scope)
        if len(cells) > self.most:
            return TooMany()
        rows = np.bincount(cells.of_row).astype(np.float64)
        if counted.logs.any() or counted.log_scale:
            w = counted.weights
            terms = counted.logs > -np.inf, w, w * w, np.where(w > 0, w * counted.logs, 0.0)
            sums = [rows, *(np.bincount(cells.of_row, term) for term in terms)]
        else:
            sums = [rows, rows, rows, rows, 0 * rows]
        return CellSums(self.keys, block.take(counted.rows[cells.first], self.kept), np.array(sums), counted.log_scale)

    def combine(self, first: CellSums, second: CellSums) -> CellSums | TooMany:
        both = RowBlock.joined(first.firsts, second.firsts)
        cells = grouped(self.keys, both.scope)
        if len(cells) > self.most:
            return TooMany()
        sums = np.array([*map(cells.sums, np.hstack([first.sums, second.sums]))])
        firsts = first.firsts if len(cells) == first.firsts.size else both.take(cells.first)
        return CellSums(self.keys, firsts, sums, first.log_scale)

    def is_final(self, so_far: CellSums | TooMany) -> bool:
        return isinstance(so_far, TooMany)


@entity
class Drawn:
    """A sample of a stream, and the totals of all the rows that count."""

    parts: tuple[RowBlock, ...]
    # For each block: how many of its rows were drawn, and the log of how many each stands for.
    strata: tuple[tuple[int, float], ...]
    rows: int
    # Those with a weight above 0.
    possible: int
    # The sum of the weights, which may overflow, and its logarithm, which does not.
    total: float
    log_total: float

    @cached_property
    def sample(self) -> RowBlock:
        return RowBlock.joined(*self.parts)

    @property
    def log_factors(self) -> Floats:
        """For each row of the sample, the log of how many it stands for."""
        counts, logs = zip(*self.strata, strict=True)
        return np.repeat(logs, counts)


@frozen
class Census(Reduction[Drawn]):
    """Counts the rows, and draws this share of each block from those that have a weight. If few do, it takes all."""

    weigher: Weighting
    kept: tuple[str, ...] = ()
    share: float = 0.0

    @property
    def columns(self) -> Sequence[str]:
        return self.kept

    def of(self, block: RowBlock, counted: Weighed) -> Drawn:
        prior, rows, possible = self.weigher.prior, len(counted.rows), counted.rows[counted.logs > -np.inf]
        # From the prior itself, since whole numbers would lose their last digit on the way through logarithms.
        total = float(counted.scope.points.flat(numbers(prior, counted.scope)).sum()) if prior else rows
        log_total = math.log(total) if TINY < total < math.inf else float(np.logaddexp.reduce(counted.logs))
        if not (count := min(len(possible), math.ceil(self.share * block.size))):
            return Drawn((), (), rows, len(possible), total, log_total)
        chosen = np.sort(np.random.default_rng(block.rows[0]).choice(possible, count, replace=False))
        stratum = count, math.log(len(possible) / count)
        return Drawn((block.take(chosen, self.kept),), (stratum,), rows, len(possible), total, log_total)

    def combine(self, first: Drawn, second: Drawn) -> Drawn:
        # Many small arrays would pin the freed blocks around them. Joining like sizes copies each only a few times.
        parts = first.parts + second.parts
        while len(parts) > 1 and 2 * parts[-1].size > parts[-2].size:
            parts = *parts[:-2], RowBlock.joined(*parts[-2:])
        return Drawn(
            parts,
            first.strata + second.strata,
            first.rows + second.rows,
            first.possible + second.possible,
            first.total + second.total,
            float(np.logaddexp(first.log_total, second.log_total)),
        )


@frozen
class Spellings(Reduction[dict[str, None]]):
    """A column's distinct texts, in the order in which they are first met. It gives up past `most`."""

    column: str
    most: int
    weigher: Weigher = Weighting()

    @property
    def columns(self) -> Sequence[str]:
        return (self.column,)

    def of(self, block: RowBlock, counted: Weighed) -> dict[str, None]:
        chunks = block.cells[self.column].chunks
        parts = (part.dictionary if part.type == CODED else part.unique().drop_null() for part in chunks)
        return dict.fromkeys(text for part in parts for text in as_text(part[: self.most + 1]).to_pylist())

    def combine(self, first: dict[str, None], second: dict[str, None]) -> dict[str, None]:
        return first | second

    def is_final(self, so_far: dict[str, None]) -> bool:
        return len(so_far) > self.most
