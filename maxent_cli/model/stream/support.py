"""A streamed table as the support, and as the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Final

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.evaluate import evaluate
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.points import Part, Points, PointScope
from maxent_cli.model.sources.data import Data
from maxent_cli.model.stream.blocks import Weighting, scope_of
from maxent_cli.model.stream.measure import StreamedMeasure, cells_of
from maxent_cli.model.stream.resources import bytes_a_row, not_streamed, room, values_a_row
from maxent_cli.model.stream.stream import StandIn, Stream
from maxent_cli.model.stream.tally import CellSums, Census, Drawn
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.model.support.row_source import RowSource
from maxent_cli.model.support.space import Space, log_prior_at
from maxent_cli.problem import schema
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.tables.table import Table

# The sample may take this share of the memory for tables. At its largest, it starts Newton's method three steps from
# the tolerance.
_SAMPLE_SHARE: Final = 0.1
_FEWEST_SAMPLE_ROWS: Final = 2**11
_MOST_SAMPLE_ROWS: Final = 2**18
# Enough rows to show where to begin the search for a quantile.
_SPECIMENS: Final = 2**12
# Weights are scaled only if the log of their sum passes this, so that ordinary ones keep every digit.
_PLAIN_LOG: Final = 100.0


class _Streamed(RowSource):
    """The rows of `stream` that `weighting` counts."""

    stream: Stream
    weighting: Weighting

    def announce(self, *marginals: Sequence[Node]) -> None:
        self.stream.announce(*(self.stream.tally(self.weighting, trees) for trees in marginals))

    def cells(self, trees: Sequence[Node]) -> CellSums:
        """Cells within which these trees are constant."""
        return cells_of(self.stream, self.weighting, trees)

    def space_of(self, cells: CellSums) -> Space:
        """One row of each cell, with the cell's weight."""
        scope = scope_of(self.stream.stand_in(cells.firsts), is_data=self.weighting.is_data)
        return Space(scope, cells.log_weights, np.ones(1))

    def marginal(self, *trees: Node, with_prior: bool = False) -> Space:
        return self.space_of(self.cells(trees))


@entity
class StreamedRows(_Streamed, Rows):
    """A stream as the support. `table` and `space` hold a sample, each row weighted for the rows that it stands for."""

    table: StandIn
    stream: Stream
    weighting: Weighting
    census: Drawn

    is_listed = False

    @cached_property
    def measure(self) -> StreamedMeasure:
        return StreamedMeasure(self.stream, self.weighting, _specimens(self.space.points))

    @cached_property
    def total(self) -> float:
        return float(self.census.total)

    def count(self, condition: Node | None) -> int:
        return int(self.measure.sums((), condition).rows)


def sample_rows(values: float) -> int:
    """How many rows a sample has room for, if each has this many numbers."""
    return int(np.clip(_SAMPLE_SHARE * room() / bytes_a_row(values), _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS))


def streamed_support(
    head: Table,
    problem: schema.ProblemSchema,
    mentioned: Sequence[str],
    where: Node | None,
    prior: Node | None,
    position: Position,
) -> StreamedRows:
    """The support, from one pass that counts the rows, draws a sample and lists the labels of the mentioned columns.

    That pass also tallies the margins on plain columns, which is all that raking needs.
    """
    assert isinstance(head, StandIn)
    stream, weighting, columns = head.stream, Weighting(where, prior), head.stream.stored(mentioned)
    stream.announce(*stream.spellings_of(columns))
    for item in problem.constraints:
        if isinstance(item, schema.MarginItem | schema.BalanceItem):
            keys = [text.as_name for text in (*(item.by or ()), *getattr(item, "margin", ()))]
            if all(head.find(key.word) for key in keys):
                stream.announce(stream.tally(weighting, keys))
    share = sample_rows(values_a_row(stream.files, columns)) / stream.size
    census = stream.ask(Census(weighting, columns, share))
    if census is None or not census.possible:
        cause = prior if census else where
        assert cause is not None
        evaluate(cause, PointScope(Points((head.size,), (Part(head),))))  # a misspelt label is the likelier mistake
        message = f"no outcome {'has a prior above 0' if census else 'meets this condition'}"
        raise cause.span.error("empty-support", message)
    if abs(census.log_total) > _PLAIN_LOG:
        weighting = replace(weighting, log_scale=census.log_total)
    table = stream.stand_in(census.sample)
    scope = PointScope(Points((table.size,), (Part(table),)))
    space = Space(scope, log_prior_at(prior, scope) + census.log_factors, np.ones(1))
    return StreamedRows(head.names, space, where, prior, position, True, table, stream, weighting, census)


def _specimens(points: Points) -> PointScope:
    """A few of these rows, to try trees on for their mistakes."""
    return PointScope(points.some(_SPECIMENS) if points.size > _SPECIMENS else points)


class StreamedData(_Streamed, Data):
    """A stream as the data. It has no `scope` or `shares`, only its measure and its marginals."""

    table: StandIn

    def __init__(
        self, head: Table, where: Node | None, weight: Node | None, position: Position, mentioned: Sequence[str]
    ) -> None:
        super().__init__(head, where, weight, position)
        self.stream = self.table.stream
        self.stream.announce(*self.stream.spellings_of(self.stream.stored(mentioned)))
        if where:
            self.stream.announce(Census(Weighting(where, weight, is_data=True)))

    @cached_property
    def weighting(self) -> Weighting:  # type: ignore[override]
        """The support's own if it is the same, so that the two share their passes."""
        if isinstance(self.support, StreamedRows) and self.support.weighting.trees == (self._where, self.weight):
            return self.support.weighting
        return Weighting(self._where, self.weight, is_data=True)

    @property
    def was_used(self) -> bool:
        return "total" in self.__dict__

    def _counted_rows(self) -> tuple[PointScope, Floats]:
        raise not_streamed(self.table.source, "this use of `data`", self.position)

    @cached_property
    def _specimens(self) -> PointScope:
        """The table's first rows. Labels are read as the support has them, and numbers stay so, as in a block."""

        def read(table: Table, name: str) -> Column:
            column = table.column(name)
            return self._read(table, name) if isinstance(column, Labels) and column.has_all_levels else column

        return PointScope(Points((self.table.size,), (Part(self.table, read=read),)), is_data=True)

    @cached_property
    def total(self) -> float:
        if self.support and self.is_prior_of(self.support):
            return self.support.total
        census = self.stream.ask(Census(self.weighting))
        for tree in filter(None, self.weighting.trees):  # for a misspelt label, which a block cannot tell
            evaluate(tree, self._specimens)
        if census is None or not census.possible:
            position = self._where.span.position if self._where else self.position
            raise invalid("no-data", "no row of the data is left to count", position)
        return float(census.total)

    @cached_property
    def measure(self) -> StreamedMeasure:
        _ = self.total  # which refuses data without a row
        return StreamedMeasure(self.stream, self.weighting, self._specimens)

    def marginal(self, *trees: Node, with_prior: bool = False) -> Space:
        """The prior's marginal on some keys, with only the cells that have a weight, as in memory."""
        self.announce(trees)
        _ = self.total
        space = super().marginal(*trees)
        counted = np.flatnonzero(space.log_prior > -np.inf)
        return Space(space.scope.at(space.points.take(counted)), space.log_prior[counted], space.shares)

    def is_of(self, table: Table) -> bool:
        return isinstance(table, StandIn) and table.stream is self.stream

    def is_prior_of(self, support: Support) -> bool:
        return isinstance(support, Rows) and self.is_of(support.table) and not self.weighting.is_data
