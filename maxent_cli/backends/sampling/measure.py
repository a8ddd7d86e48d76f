"""Moments under a sample of outcomes, and what a sample cannot tell of them.

A figure's error is its scatter among the batches. That misleads in two ways. An event that was never drawn has no
scatter, so a `BatchMeasure` adds that of one outcome more or less. A mean that hangs on outcomes rarer than any drawn
has far too little, so a `WaryMeasure` refuses it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from maxent_cli.backends.factors.outcomes import BLOCK
from maxent_cli.backends.factors.terms import Tabulator
from maxent_cli.backends.sampling.lookups import ChainValues
from maxent_cli.language.labels import Column
from maxent_cli.language.tree import CONDITIONS, Node, guarded
from maxent_cli.model.evaluation.judging import finite_numbers, require_event
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.evaluation.measures import Measure, entropy_of
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.support.large_grid import points_at
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.grouping import group_by

# A plug-in entropy is low by (cells − 1) / 2n. It is refused with fewer outcomes than this for each cell seen.
_OUTCOMES_A_CELL = 8
# A term with up to this many combinations of values is tabulated, to see whether it takes only two values.
_FEW_CELLS = 256
# A mean is heavy-tailed if this share of the outcomes that differ from the median carry half of all the difference.
# For a log-normal that is from σ = 2.3 on, where the sample's own variance begins to fall far short.
_TAIL = 0.01


class SampleMeasure(Measure):
    """Some outcomes, as variables × outcomes, with equal weights or those given."""

    def __init__(self, tabulator: Tabulator, outcomes: ChainValues, weights: Floats | float = 1.0) -> None:
        self._tabulator, self._outcomes = tabulator, outcomes.reshape(len(outcomes), -1)
        self._weights = np.broadcast_to(weights, self._outcomes.shape[1])

    def _scopes(self) -> Iterator[PointScope]:
        """The outcomes a block at a time: as floats they take eight times the room."""
        for block in np.array_split(self._outcomes, 1 + self._outcomes.size // BLOCK, axis=1):
            yield PointScope(points_at(self._tabulator.columns, block))

    def _values(self, tree: Node) -> Floats:
        return np.concatenate([scope.points.flat(finite_numbers(tree, scope)) for scope in self._scopes()], dtype=float)

    def _given(self, tree: Node, condition: Node | None) -> tuple[Floats, Floats]:
        """The tree's values and the weights, at the outcomes that meet the condition."""
        if condition is None:
            return self._values(tree), self._weights
        if not (holds := self._values(condition) != 0).any():
            message = f"none of the {len(holds):,} sampled outcomes meets `{condition.span.text}`"
            raise condition.span.error("undefined", message)
        return self._values(guarded(tree, condition))[holds], self._weights[holds]

    def mean(self, tree: Node) -> float:
        return self.mean_given(tree, None)

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        return self._average(tree, *self._given(tree, condition))

    def can_hold(self, condition: Node) -> bool:
        """Whether it holds at some sampled outcome."""
        return self.mean(condition) > 0

    def _average(self, tree: Node, values: Floats, weights: Floats) -> float:
        # Differences from one of the values keep a constant's mean exact.
        return float(values[0] + np.average(values - values[0], weights=weights))

    def quantile(self, tree: Node, level: float) -> float:
        return self.quantile_given(tree, level, None)

    def quantile_given(self, tree: Node, level: float, condition: Node | None) -> float:
        values, weights = self._given(tree, condition)
        if min(level, 1 - level) * len(values) < 1:
            raise tree.span.error("undefined", f"{len(values):,} sampled outcomes do not reach this far into the tail")
        return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))

    def entropy(self, trees: Sequence[Node], domains: Mapping[str, Column]) -> float:
        """The joint entropy, with the correction of Miller (1955) for its bias."""
        codes = (
            np.concatenate([scope.points.flat(levels.codes(scope, learn=True)) for scope in self._scopes()])
            for levels in map(Levels, trees)
        )
        sums, count = group_by(*codes).sums(self._weights), len(self._weights)
        if len(sums) * _OUTCOMES_A_CELL > count:
            raise trees[0].span.error("undefined", "this entropy has too many combinations of values for the sample")
        return entropy_of(sums / sums.sum()) + (len(sums) - 1) / (2 * count)

    def check_event(self, tree: Node) -> None:
        require_event(tree, next(self._scopes()))

    def _steps(self, tree: Node) -> list[float]:
        """For each term of the tree, the difference between its two values; or 0 if it may have more."""
        steps = []
        for weight, part in self._tabulator.splitter.summands(tree, multiply_out=False).parts:
            if part.kind in CONDITIONS:
                steps.append(abs(weight))
            else:
                is_small = self._tabulator.splitter.cells(part) <= _FEW_CELLS
                values = np.unique(weight * self._tabulator.term(part).table if is_small else [])
                steps.append(np.ptp(values) if len(values) == 2 and np.isfinite(values).all() else 0.0)
        return steps


class BatchMeasure(SampleMeasure):
    """One batch. Each figure is raised or not by the toss of a coin, which adds one outcome's worth to the scatter."""

    def __init__(self, tabulator: Tabulator, outcomes: ChainValues, doubt: float, seed: int) -> None:
        """`doubt` is the standard deviation to add, in outcomes of the batch."""
        super().__init__(tabulator, outcomes)
        self._doubt, self._random = doubt, np.random.default_rng(seed)

    def _toss(self, count: int) -> float:
        return 2 * self._doubt * int(self._random.integers(2)) / count

    def _average(self, tree: Node, values: Floats, weights: Floats) -> float:
        return super()._average(tree, values, weights) + max(self._steps(tree), default=0) * self._toss(len(values))

    def entropy(self, trees: Sequence[Node], domains: Mapping[str, Column]) -> float:
        count = len(self._weights)
        return super().entropy(trees, domains) + math.log(count) * self._toss(count)


class WaryMeasure(SampleMeasure):
    """A sample that gives no mean whose error the batches would understate."""

    def _average(self, tree: Node, values: Floats, weights: Floats) -> float:
        if not all(steps := self._steps(tree)):
            gaps = np.abs(values - np.median(values))
            gaps = np.sort(gaps[gaps > 0])[::-1]
            if not len(gaps) and not any(steps):
                reason = "it never varied in the sample, which cannot tell what a rarer outcome would add"
                raise tree.span.error("undefined", reason)
            if 2 * gaps[: math.ceil(_TAIL * len(gaps))].sum() > gaps.sum():
                reason = "it hangs on a few extreme outcomes, and rarer ones that were never drawn may put it far off"
                raise tree.span.error("undefined", reason)
        return super()._average(tree, values, weights)
