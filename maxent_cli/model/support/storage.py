"""How each feature is to be stored, and whether they all fit in memory."""

import math
from functools import cached_property
from typing import Literal

import numpy as np

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.language.uses import uses
from maxent_cli.limits import memory_limit, require_memory
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.support.space import LARGE_GRID, Space

# Below this many cells in all, every feature is stored in full without a look at it.
WORTH_SORTING_OUT = 4_000_000
FACTOR_SHARE = 1 / 32
_SPARSE_SHARE = 0.05
_SAMPLE = 2000
_BYTES_AN_OUTCOME = 100


class Storage:
    """Chooses the kind of storage for each feature on a space, and counts the memory that they take."""

    def __init__(self, space: Space) -> None:
        self._space, self._dense = space, 0
        self._unsorted: list[Node] = []
        self.is_grid = (
            len(space.points.shape) > 1
            and len(space.shares) == 1
            and space.size >= LARGE_GRID
            and not any(part.only for part in space.points.parts)
        )

    @cached_property
    def _sample(self) -> PointScope:
        return self._space.scope.at(self._space.points.some(_SAMPLE))

    def kind_of(self, tree: Node) -> Literal["factor", "sparse", "dense"]:
        if self.is_grid and self._is_factor(tree):
            return "factor"
        is_stored_already = tree.kind == "name" and not tree.definition and self._space.points.locate(tree.word)
        if self._space.size <= _SAMPLE or is_stored_already:
            return "dense"
        if (group := self._space.scope.subgroups.holding(tree)) and len(group.rows) < _SPARSE_SHARE * self._space.size:
            return "sparse"
        filled = np.count_nonzero(self._sample.points.flat(numbers(tree, self._sample)))
        return "sparse" if filled < _SPARSE_SHARE * _SAMPLE else "dense"

    def _is_factor(self, tree: Node) -> bool:
        points = self._space.points
        located = (points.locate(name) for name in uses(tree).columns)
        axes = {found[0].axis for found in located if found and found[0].axis >= 0}
        return bool(axes) and math.prod(points.shape[axis] for axis in axes) <= FACTOR_SHARE * points.size

    def _bytes_for(self, dense: int) -> int:
        return (8 * dense + _BYTES_AN_OUTCOME) * self._space.size

    def require_room(self, dense: int, last: Node) -> None:
        what = f"{dense:,} features on {self._space.size:,} outcomes"
        require_memory(self._bytes_for(dense), what, last.span.position)

    @cached_property
    def _memory(self) -> float:
        return memory_limit()

    def expect(self, tree: Node) -> None:
        """Refuses as soon as the features so far cannot fit, rather than after a long `for` has been spelt out."""
        self._unsorted.append(tree)
        most = self._dense + len(self._unsorted)
        if most * self._space.size > WORTH_SORTING_OUT and self._bytes_for(most) > self._memory:
            self._dense += sum(self.kind_of(each) == "dense" for each in self._unsorted)
            self._unsorted.clear()
            if self._bytes_for(self._dense) > self._memory:
                self.require_room(self._dense, tree)
