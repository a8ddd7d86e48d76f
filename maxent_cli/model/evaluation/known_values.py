"""The values of trees, kept for distributions on the same points that differ only in p, as a survey's replicates do."""

import numpy as np

from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.solver.arrays import Floats, Indices

# With their points' numbers, these are 256 MB.
_MOST_VALUES = 2**24


class KnownValues:
    """Trees' values on the first scope that it is asked about."""

    def __init__(self) -> None:
        self._scope: PointScope | None = None
        self._found: dict[Node, tuple[Indices | slice, Floats]] = {}
        self._size = 0

    def of(self, tree: Node, scope: PointScope) -> tuple[Indices | slice, Floats] | None:
        """The points outside which the tree is 0, and its values at those.

        None on another scope, or if a value is not finite: whether that matters depends on each distribution's own p.
        """
        self._scope = self._scope or scope
        if scope is not self._scope:
            return None
        if (found := self._found.get(tree)) is None:
            rows, part = scope.subgroups.holding(tree) or (slice(None), scope)
            values = part.points.flat(numbers(tree, part)).astype(np.float64)
            if not np.isfinite(values).all():
                return None
            found = rows, values
            if self._size < _MOST_VALUES:
                self._found[tree] = found
                self._size += len(values)
        return found
