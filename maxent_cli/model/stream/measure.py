"""Means, quantiles and entropies of a stream's rows, under any weighting."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.judging import finite_numbers, require_event
from maxent_cli.model.evaluation.measures import Measure, Weighted, mass_below
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Part, Points
from maxent_cli.model.stream import settings
from maxent_cli.model.stream.blocks import Block, Weighed, Weigher, closed, rescaling
from maxent_cli.model.stream.passes import Question
from maxent_cli.model.stream.stream import Pending, StandIn, Stream
from maxent_cli.model.stream.tally import SUM, Cells, TooMany
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats
from maxent_cli.tables.parquet_files import Piece

# It stands for any answer until the pass that finds it, and is a probability that divides.
_GUESS = 0.5


class _Sums(NamedTuple):
    mean: float
    # Σw, Σ w·value and Σ (w·value)², scaled.
    weight: float
    part: float
    squares: float
    log_scale: float


def values_of(tree: Node, counted: Weighed) -> Floats:
    return counted.scope.points.flat(finite_numbers(tree, counted.scope, counted.logs > -np.inf))


@frozen
class _Mean(Question[_Sums]):
    weighting: Weigher
    tree: Node

    @property
    def trees(self) -> Sequence[Node | None]:
        return *self.weighting.trees, self.tree

    def chunk(self, block: Block) -> _Sums | None:
        if (counted := self.weighting.on(block)) is None or not (weight := float(counted.weights.sum())):
            return None
        values = values_of(self.tree, counted)
        terms = counted.weights * values
        # As differences from a first estimate, so that a constant's mean is exact.
        rough = (part := float(terms.sum())) / weight
        mean = rough + float(counted.weights @ (values - rough)) / weight
        return _Sums(mean, weight, part, float(terms @ terms), counted.log_scale)

    def combine(self, first: _Sums, second: _Sums, piece: Piece) -> _Sums:
        log_scale, (a, b) = rescaling([first.log_scale, second.log_scale])
        weight = a * first.weight + b * second.weight
        lighter, heavier, share = (
            (first, second, a * first.weight) if 2 * a * first.weight < weight else (second, first, b * second.weight)
        )
        mean = heavier.mean + (lighter.mean - heavier.mean) * (share / weight)
        part, squares = a * first.part + b * second.part, a * a * first.squares + b * b * second.squares
        return _Sums(float(mean), weight, part, squares, log_scale)


class _Bins(NamedTuple):
    weights: Floats
    least: Floats
    greatest: Floats
    log_scale: float


@frozen
class _Histogram(Question[_Bins]):
    """Equal bins from `low` to `high`, and one more on each side."""

    weighting: Weigher
    tree: Node
    low: float
    high: float

    @property
    def trees(self) -> Sequence[Node | None]:
        return *self.weighting.trees, self.tree

    def chunk(self, block: Block) -> _Bins | None:
        if (counted := self.weighting.on(block)) is None:
            return None
        possible, count = counted.weights > 0, settings.QUANTILE_BINS
        values = values_of(self.tree, counted)[possible]
        places = np.nan_to_num((values / 2 - self.low / 2) / (self.high / 2 - self.low / 2))
        bins = (np.clip(places * (count - 3), -1, count - 2) + 1).astype(np.intp)
        least, greatest = np.full(count, np.inf), np.full(count, -np.inf)
        np.minimum.at(least, bins, values)
        np.maximum.at(greatest, bins, values)
        weights = np.bincount(bins, counted.weights[possible], count).astype(np.float64)
        return _Bins(weights, least, greatest, counted.log_scale)

    def combine(self, first: _Bins, second: _Bins, piece: Piece) -> _Bins:
        log_scale, (a, b) = rescaling([first.log_scale, second.log_scale])
        least, greatest = np.minimum(first.least, second.least), np.maximum(first.greatest, second.greatest)
        return _Bins(a * first.weights + b * second.weights, least, greatest, log_scale)


# For some closed trees: cells on which they are constant, with their probabilities, if no pass is needed for that.
Counted = Callable[[Sequence[Node]], Weighted | None]


class StreamedMeasure(Measure):
    def __init__(
        self, stream: Stream, weighting: Weigher, specimens: PointScope, counted: Counted | None = None
    ) -> None:
        self._stream, self.weighting, self._specimens, self._names = stream, weighting, specimens, specimens.names
        self._counted = counted or self._on_counted_cells

    def _on_counted_cells(self, trees: Sequence[Node]) -> Weighted | None:
        cells = self._stream.counted_cells(self.weighting, trees)
        return cells and weighted_cells(self._stream, cells, self._names)

    def mean(self, tree: Node) -> float:
        if cells := self._counted([tree := closed(tree, self._names)]):
            return cells.mean(tree)
        sums = self._stream.ask(_Mean(self.weighting, tree))
        return _GUESS if isinstance(sums, Pending) else sums.mean if sums else np.nan

    def effective_size(self, condition: Node) -> float:
        sums = self._stream.ask(_Mean(self.weighting, closed(condition, self._names)))
        return _GUESS if isinstance(sums, Pending) else sums.part**2 / sums.squares if sums and sums.part else 0.0

    def quantile(self, tree: Node, level: float) -> float:
        """Each pass bins the values in the bin that held it, until that has one value."""
        if cells := self._counted([tree := closed(tree, self._names)]):
            return cells.quantile(tree, level)
        seen = finite_numbers(tree, self._specimens, np.zeros(self._specimens.points.size, bool))
        low, high = float(seen.min()), float(seen.max())
        while isinstance(bins := self._stream.ask(_Histogram(self.weighting, tree, low, high)), _Bins):
            held = np.flatnonzero(bins.weights)
            reached = np.searchsorted(np.cumsum(bins.weights[held]) / bins.weights.sum(), mass_below(level))
            at = held[-1 if level == 1 else min(int(reached), len(held) - 1)]
            low, high = float(bins.least[at]), float(bins.greatest[at])
            if low == high:
                return low
        return _GUESS

    def entropy(self, trees: Sequence[Node], names: Names) -> float:
        keys = [closed(tree, self._names) for tree in trees]
        if weighted := self._counted(keys):
            return weighted.entropy(keys, names)
        if isinstance(cells := self._stream.cells(self.weighting, keys), TooMany):
            raise too_many_cells(self._stream, trees, "undefined")
        if not isinstance(cells, Cells):
            return _GUESS
        return weighted_cells(self._stream, cells, self._names).entropy(keys, names)

    def check_event(self, tree: Node) -> None:
        require_event(tree, self._specimens)


def scope_of(table: StandIn, names: Names, *, knows_all_labels: bool = False, is_data: bool = False) -> PointScope:
    points = Points((table.size,), (Part(table),))
    return PointScope(names, points, knows_all_labels=knows_all_labels, is_data=is_data)


def weighted_cells(stream: Stream, cells: Cells, names: Names) -> Weighted:
    weights = cells.sums[SUM]
    return Weighted(scope_of(stream.stand_in(cells.firsts), names), weights / weights.sum())


def too_many_cells(stream: Stream, trees: Sequence[Node], code: str = "limit") -> ProblemError:
    what = ", ".join(f"`{tree.span.text}`" for tree in trees)
    message = f"in {stream.files.source}, {what} has too many distinct values to count in this much memory"
    return trees[0].span.error(code, message, "make bands with `bin(x, [edges])`, or raise `--memory`")
