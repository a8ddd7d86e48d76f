"""The deviations of weighted sums over a stream's rows, for linearised standard errors.

With clusters, they come from each cluster's total. If each row is its own draw there would be as many as rows, so the
R of their QR factorisation stands in: it gives any mix of the sums the same length.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from maxent_cli.language.tree import Node
from maxent_cli.limits import require_memory
from maxent_cli.model.design.design import Clusters
from maxent_cli.model.margins.cells import Cells
from maxent_cli.model.stream import settings
from maxent_cli.model.stream.blocks import Block, Weigher
from maxent_cli.model.stream.measure import values_of
from maxent_cli.model.stream.passes import Question
from maxent_cli.model.stream.stream import Stream
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.parquet_files import Piece

T = TypeVar("T")


class Terms(Hashable, Protocol):
    """What each row adds to some sums."""

    @property
    def count(self) -> int: ...
    @property
    def trees(self) -> Sequence[Node | None]: ...
    def fill(self, block: Block, out: Floats) -> None:
        """`out` is sums × rows, and holds zeros."""


@frozen
class Weighted:
    """A row's weight, over the exponential of `log_total`, times a closed tree."""

    weigher: Weigher
    log_total: float
    tree: Node
    count = 1

    @property
    def trees(self) -> Sequence[Node | None]:
        return *self.weigher.trees, self.tree

    def fill(self, block: Block, out: Floats) -> None:
        if counted := self.weigher.on(block):
            shares = counted.weights * np.exp(counted.log_scale - self.log_total)
            out[0, counted.rows] = shares * values_of(self.tree, counted)


@entity
class _UnitTotals(Question[Floats]):
    terms: Sequence[Terms]
    # The clusters or, without any, the strata. None for a single one.
    units: Cells | None

    @property
    def trees(self) -> Sequence[Node | None]:
        keys = [key.tree for key in self.units.keys] if self.units else []
        return [*keys, *(tree for each in self.terms for tree in each.trees)]

    @property
    def width(self) -> int:
        return 2 * sum(each.count for each in self.terms)

    def _by_row(self, block: Block) -> tuple[Floats, Indices]:
        ends = np.cumsum([each.count for each in self.terms])
        values = np.zeros((ends[-1], block.size))
        for each, part in zip(self.terms, np.split(values, ends[:-1]), strict=True):
            each.fill(block, part)
        return values, self.units.cell_at(block.scope) if self.units else np.zeros(block.size, np.intp)

    def chunk(self, block: Block) -> Floats:
        values, unit = self._by_row(block)
        return np.array([np.bincount(unit, own, len(self.units or [0])) for own in values])

    def combine(self, first: Floats, second: Floats, piece: Piece) -> Floats:
        return first + second


@entity
class _Root(_UnitTotals):
    # By stratum.
    means: Floats
    scales: Floats

    def chunk(self, block: Block) -> Floats:
        values, unit = self._by_row(block)
        values -= self.means[:, unit]
        values *= self.scales[unit]
        return np.asarray(np.linalg.qr(values.T, mode="r"))

    def combine(self, first: Floats, second: Floats, piece: Piece) -> Floats:
        return np.asarray(np.linalg.qr(np.vstack([first, second]), mode="r"))


class Influences:
    def __init__(self, stream: Stream, clusters: Clusters, units: Cells | None) -> None:
        """`clusters` describes one row for each of `units`."""
        self._stream, self._clusters, self._units = stream, clusters, units
        self._known: dict[Terms, Floats] = {}
        self._missing: dict[Terms, None] = {}
        # The length of any deviations.
        self.width = len(clusters)

    def of(self, terms: Terms) -> Floats:
        """One row for each sum. Inside `settled` alone."""
        if terms in self._known:
            return self._known[terms]
        self._missing[terms] = None
        return np.zeros((terms.count, self.width))

    def settled(self, calculate: Callable[[], T]) -> T:
        def attempt() -> T:
            self._missing = {}
            return calculate()

        while True:
            result = self._stream.settled(attempt)
            if not self._missing:
                return result
            self._learn()

    def _learn(self) -> None:
        clusters = self._clusters
        terms = [*self._missing] if clusters.repeats is None else [*self._known, *self._missing]
        ends = np.cumsum([each.count for each in terms])
        require_memory(settings.COPIES_OF_A_SUM * 8 * ends[-1] * max(len(clusters), ends[-1]), "the standard errors")
        [totals] = self._stream.now(_UnitTotals(terms, self._units))
        if clusters.repeats is None:
            deviations = np.array([*map(clusters.deviations, totals)])
        else:
            scales = np.sqrt(clusters.unsampled * clusters.drawn / (clusters.drawn - 1))[clusters.strata]
            deviations = self._stream.now(_Root(terms, self._units, totals / clusters.repeats, scales))[0].T
        self._known.update(zip(terms, np.split(deviations, ends[:-1]), strict=True))
        self.width = deviations.shape[1]
