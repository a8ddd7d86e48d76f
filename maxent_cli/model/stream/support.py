"""A streamed table as the support, and as the data."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.evaluate import evaluate
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node, walk
from maxent_cli.model.evaluation.measures import MomentScope
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Part, Points
from maxent_cli.model.sources.data import Data
from maxent_cli.model.stream import settings
from maxent_cli.model.stream.blocks import Weighting, closed
from maxent_cli.model.stream.measure import StreamedMeasure, scope_of, too_many_cells
from maxent_cli.model.stream.resources import not_streamed, room
from maxent_cli.model.stream.stream import Pending, StandIn, Stream
from maxent_cli.model.stream.tally import SUM, Cells, Census, Drawn, TooMany
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.model.support.space import Space, log_prior_at
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.tables.table import Table


@entity
class StreamedRows(Rows):
    """`space` holds a sample, each row weighted for the rows that it stands for."""

    stream: Stream
    weighting: Weighting
    # None while it is pending.
    census: Drawn | None

    is_listed = False

    def around(self, *trees: Node, with_prior: bool = False) -> Space:
        return self.space if (cells := self.cells(trees)) is None else self.space_of(cells)

    def cells(self, trees: Sequence[Node]) -> Cells | None:
        return _cells(self.stream, self.weighting, trees, self.space.scope.names)

    def space_of(self, cells: Cells) -> Space:
        scope = scope_of(self.stream.stand_in(cells.firsts), self.space.scope.names)
        return Space(scope, cells.log_weights, np.ones(1))

    @cached_property
    def prior_measure(self) -> StreamedMeasure:
        return StreamedMeasure(self.stream, self.weighting, self.space.scope)

    def prior_sum(self) -> float | None:
        total = float(self.census.total if self.census else self.stream.size)
        return total if 0 < total < math.inf else None

    def count(self, condition: Node | None) -> int:
        weighting = self.weighting
        where = _both(weighting.where, condition and closed(condition, self.space.scope.names))
        found = self.stream.ask(Census(Weighting(where, weighting.prior), (), 0.0))
        if isinstance(found, Pending):
            return self.stream.size
        return 0 if found is None else found.possible


def _both(first: Node | None, second: Node | None) -> Node | None:
    return Node("and", second.span, (first, second), operators=("and",)) if first and second else first or second


def _cells(stream: Stream, weighting: Weighting, trees: Sequence[Node], names: Names) -> Cells | None:
    """None while they are pending."""
    found = stream.cells(weighting, (closed(tree, names) for tree in trees))
    if isinstance(found, TooMany):
        raise too_many_cells(stream, trees)
    return found if isinstance(found, Cells) else None


def streamed_support(
    head: Table, mentioned: Sequence[str], names: Names, where: Node | None, prior: Node | None, position: Position
) -> StreamedRows:
    assert isinstance(head, StandIn)
    stream, weighting = head.stream, Weighting(where and closed(where, names), prior and closed(prior, names))
    census = stream.ask(_census(stream, weighting, columns := stream.stored([*mentioned, *stream.missed])))
    knows_labels = stream.knows_labels(columns)
    if isinstance(census, Pending):
        space = Space(scope_of(head, names), np.zeros(head.size), np.ones(1))
        return StreamedRows(head.names, space, where, prior, position, True, head, stream, weighting, None)
    if census is None or not census.possible:
        cause = prior if census else where
        assert cause is not None
        raise cause.span.error(
            "empty-support", f"no outcome {'has a prior above 0' if census else 'meets this condition'}"
        )
    table = stream.stand_in(census.parts)
    scope = scope_of(table, names, knows_all_labels=knows_labels)
    counts, log_factors = zip(*census.strata, strict=True)
    factors = np.repeat(log_factors, counts)
    space = Space(scope, log_prior_at(prior, scope) + factors, np.ones(1))
    return StreamedRows(head.names, space, where, prior, position, True, table, stream, weighting, census)


def _census(stream: Stream, weighting: Weighting, columns: tuple[str, ...]) -> Census:
    fitting = settings.SAMPLE_SHARE * room() / (settings.BYTES_A_VALUE * len(columns) + settings.BYTES_A_ROW)
    rows = np.clip(fitting, settings.FEWEST_SAMPLE_ROWS, settings.SAMPLE_ROWS)
    return Census(weighting, columns, float(rows / stream.size))


class StreamedData(Data):
    """It has no `scope` or `shares` of its own, only those of `around`."""

    table: StandIn
    # The names that the problem uses.
    mentioned: Sequence[str] = ()

    @cached_property
    def weighting(self) -> Weighting:
        where, weight = (tree and closed(tree, self._names) for tree in (self._where, self.weight))
        self._require_known_labels(self._where, self.weight)
        # Equal weightings share their passes.
        is_prior = isinstance(self.support, StreamedRows) and self.support.weighting == Weighting(where, weight)
        return Weighting(where, weight, is_data=not is_prior)

    def observed(self, call: Node) -> float:
        value = super().observed(call)
        moments = (node for node in walk(call) if node.kind == "moment")
        self._require_known_labels(*(tree for node in moments for tree in (*node.operands, node.condition)))
        return value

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
        knows_labels = stream.knows_labels(stream.stored(self.mentioned))
        # Read anew, since the head may have been read before its labels were known.
        rows = Part(StandIn(stream, stream.head.excerpt), read=self._read_labels_like)
        return PointScope(self._names, Points((self.table.size,), (rows,)), knows_all_labels=knows_labels, is_data=True)

    def _read_labels_like(self, table: Table, name: str) -> Column:
        """Numbers stay numbers, as they do in a block."""
        return self._read(table, name) if isinstance(column := table.column(name), Labels) else column

    def around(self, *trees: Node) -> tuple[PointScope, Floats]:
        stream = self.table.stream
        if (cells := _cells(stream, self.weighting, trees, self._names)) is None or not self.total:
            return self._specimens, np.full(size := self._specimens.points.size, 1 / size)
        scope, weights = scope_of(stream.stand_in(cells.firsts), self._names, is_data=True), cells.sums[SUM]
        counted = np.flatnonzero(weights)
        scope = PointScope(self._names, scope.points.take(counted), knows_all_labels=False, is_data=True)
        return scope, weights[counted] / weights.sum()

    @property
    def total(self) -> float:
        found = self.table.stream.ask(Census(self.weighting, (), 0.0))
        if isinstance(found, Pending):
            return self.table.stream.size
        if found is None or not found.possible:
            position = self._where.span.position if self._where else self.position
            raise invalid("no-data", "no row of the data is left to count", position)
        return float(found.total)

    @property
    def measure(self) -> StreamedMeasure:
        return StreamedMeasure(self.table.stream, self.weighting, self._specimens)

    @property
    def _moments(self) -> MomentScope:
        return self.moments(self._names, self.measure, self.total)

    def is_of(self, table: Table) -> bool:
        return isinstance(table, StandIn) and table.stream is self.table.stream

    def is_prior_of(self, support: Support) -> bool:
        return isinstance(support, Rows) and self.is_of(support.table) and not self.weighting.is_data
