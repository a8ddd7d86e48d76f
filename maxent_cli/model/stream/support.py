"""A streamed table as the support, and as the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Final

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.evaluate import evaluate
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node, walk
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import Part, Points
from maxent_cli.model.sources.data import Data
from maxent_cli.model.stream.blocks import Weighting, closed, scope_of
from maxent_cli.model.stream.measure import StreamedMeasure, cells_of
from maxent_cli.model.stream.resources import bytes_a_row, not_streamed, room
from maxent_cli.model.stream.stream import StandIn, Stream
from maxent_cli.model.stream.tally import SUM, CellSums, Census, Drawn
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.model.support.space import Space, log_prior_at
from maxent_cli.problem import schema
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.tables.table import Table

# The sample may take this share of the memory for tables. At its largest, it starts Newton's method three steps from
# the tolerance.
SAMPLE_SHARE: Final = 0.1
FEWEST_SAMPLE_ROWS: Final = 2**11
_MOST_SAMPLE_ROWS: Final = 2**18
# Weights are scaled only if the log of their sum passes this, so that ordinary ones keep every digit.
_PLAIN_LOG: Final = 100.0


@entity
class StreamedRows(Rows):
    """`space` holds a sample, each row weighted for the rows that it stands for."""

    stream: Stream
    weighting: Weighting
    census: Drawn

    is_listed = False

    def around(self, *trees: Node, with_prior: bool = False) -> Space:
        return self.space_of(self.cells(trees))

    def cells(self, trees: Sequence[Node]) -> CellSums:
        return cells_of(self.stream, self.weighting, [closed(tree, self.space.scope.names) for tree in trees])

    def space_of(self, cells: CellSums) -> Space:
        scope = scope_of(self.stream.stand_in(cells.firsts), self.space.scope.names)
        return Space(scope, cells.log_weights, np.ones(1))

    @cached_property
    def measure(self) -> StreamedMeasure:
        return StreamedMeasure(self.stream, self.weighting, self.space.scope)

    @cached_property
    def total(self) -> float:
        return float(self.census.total)

    def count(self, condition: Node | None) -> int:
        return int(self.measure.sums((), condition).rows)


def streamed_support(
    head: Table,
    problem: schema.Problem,
    mentioned: Sequence[str],
    where: Node | None,
    prior: Node | None,
    position: Position,
) -> StreamedRows:
    """The support, from one pass that counts the rows, draws a sample, lists the labels and tallies the margins."""
    assert isinstance(head, StandIn)
    stream, weighting = head.stream, Weighting(where, prior)
    columns = stream.stored(mentioned)
    rows = np.clip(SAMPLE_SHARE * room() / bytes_a_row(len(columns)), FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS)
    stream.announce(*stream.spellings_of(columns))
    for item in problem.constraints:
        texts = [*getattr(item, "margin", ()), *(getattr(item, "by", None) or ())]
        if texts and all(head.find(text.text) for text in texts):
            stream.announce(stream.tally(weighting, (text.as_name for text in texts)))
    census = stream.ask(Census(weighting, columns, float(rows / stream.size)))
    if census is None or not census.possible:
        cause = prior if census else where
        assert cause is not None
        raise cause.span.error(
            "empty-support", f"no outcome {'has a prior above 0' if census else 'meets this condition'}"
        )
    if abs(census.log_total) > _PLAIN_LOG:
        weighting = replace(weighting, log_scale=census.log_total)
    table = stream.stand_in(census.sample)
    scope = scope_of(table, knows_all_labels=_knows_labels(stream, columns))
    space = Space(scope, log_prior_at(prior, scope) + census.log_factors, np.ones(1))
    return StreamedRows(head.names, space, where, prior, position, True, table, stream, weighting, census)


def _knows_labels(stream: Stream, columns: Sequence[str]) -> bool:
    stream.announce(*(spellings := stream.spellings_of(columns)))
    return not any(each.is_final(stream.ask(each) or {}) for each in spellings)


class StreamedData(Data):
    """It has no `scope` or `shares` of its own, only those of `around`."""

    table: StandIn
    # The names that the problem uses.
    mentioned: Sequence[str] = ()

    def __init__(self, table: Table, where: Node | None, weight: Node | None, position: Position) -> None:
        super().__init__(table, where, weight, position)
        if where:
            weighting = Weighting(where, weight, is_data=True)
            self.table.stream.announce(Census(weighting))

    @cached_property
    def weighting(self) -> Weighting:
        where, weight = self._where, self.weight
        self._require_known_labels(self._where, self.weight)
        # Equal weightings share their passes.
        if isinstance(self.support, StreamedRows) and self.support.weighting.trees == (where, weight):
            return self.support.weighting
        return Weighting(where, weight, is_data=True)

    def _require_known_labels(self, *trees: Node | None) -> None:
        """A block cannot tell a misspelt label from one that it lacks."""
        for tree in filter(None, trees):
            if not any(node.is_statistic for node in walk(tree)):
                evaluate(tree, self._specimens)

    @property
    def was_used(self) -> bool:
        return "weighting" in self.__dict__

    def _counted_rows(self) -> tuple[PointScope, Floats]:
        raise not_streamed(self.table.source, "this use of `data`", self.position)

    @cached_property
    def _specimens(self) -> PointScope:
        if isinstance(self.support, StreamedRows) and self.support.stream is self.table.stream:
            return self.support.space.scope
        stream = self.table.stream
        knows_labels = _knows_labels(stream, stream.stored(self.mentioned))
        rows = Part(stream.head, read=self._read_labels_like)
        return PointScope(Points((self.table.size,), (rows,)), knows_all_labels=knows_labels, is_data=True)

    def _read_labels_like(self, table: Table, name: str) -> Column:
        """Numbers stay numbers, as they do in a block."""
        return self._read(table, name) if isinstance(column := table.column(name), Labels) else column

    def around(self, *trees: Node) -> tuple[PointScope, Floats]:
        stream = self.table.stream
        keys = list(trees)
        stream.announce(stream.tally(self.weighting, keys))
        cells = cells_of(stream, self.measure.weigher, keys)
        scope, weights = scope_of(stream.stand_in(cells.firsts), is_data=True), cells.sums[SUM]
        counted = np.flatnonzero(weights)
        scope = PointScope(scope.points.take(counted), knows_all_labels=False, is_data=True)
        return scope, weights[counted] / weights.sum()

    @property
    def total(self) -> float:
        if isinstance(self.support, StreamedRows) and self.is_prior_of(self.support):
            return self.support.census.total
        found = self.table.stream.ask(Census(self.weighting))
        if found is None or not found.possible:
            position = self._where.span.position if self._where else self.position
            raise invalid("no-data", "no row of the data is left to count", position)
        return float(found.total)

    @property
    def measure(self) -> StreamedMeasure:
        _ = self.total  # which refuses data without a row
        return StreamedMeasure(self.table.stream, self.weighting, self._specimens)

    def is_of(self, table: Table) -> bool:
        return isinstance(table, StandIn) and table.stream is self.table.stream

    def is_prior_of(self, support: Support) -> bool:
        return isinstance(support, Rows) and self.is_of(support.table) and not self.weighting.is_data
