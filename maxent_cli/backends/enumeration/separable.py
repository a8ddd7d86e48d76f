"""A conditional model's statements of the form `(y = "a") * x`, stored as x alone rather than at every outcome."""

from collections.abc import Iterator, Mapping

import numpy as np

from maxent_cli.backends.formula import LARGEST_FEATURE
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.evaluate import condition, numbers
from maxent_cli.language.tree import Node
from maxent_cli.model.support.space import Space
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.features.base import Block
from maxent_cli.solver.features.crossed import Crossed

# A tree, and whether it is read as a condition.
_Factor = tuple[Node, bool]


def separable_blocks(trees: Mapping[int, Node], space: Space) -> list[Block]:
    """Blocks of the columns that are a value of the context at one outcome, and 0 at the others."""
    factors, width = _Factors(space), space.region.width
    values: dict[tuple[_Factor, ...], int] = {}
    columns: dict[int, int] = {}
    for column, tree in trees.items():
        if split := factors.split(tree):
            of_context, outcome = split
            columns.setdefault(values.setdefault(of_context, len(values)) * width + outcome, column)
    if not columns:
        return []
    block = Crossed.of_columns(map(factors.product, values), width, np.array(list(columns)))
    return [(block, np.array(list(columns.values())))]


class _Factors:
    """Splits a product into the factors that read only the context and those that read only the outcome."""

    def __init__(self, space: Space) -> None:
        self._space, self._known = space, dict[_Factor, Floats | None]()

    def split(self, tree: Node) -> tuple[tuple[_Factor, ...], int] | None:
        """The context's factors, and the one outcome at which the others are 1."""
        of_context, of_outcome = [], np.ones(self._space.region.width)
        for factor in _factors(tree):
            if (values := self._values(factor)) is None:
                return None
            if values.shape[1] == 1:
                of_context.append(factor)
            else:
                of_outcome = of_outcome * values[0]
        if np.count_nonzero(of_outcome) != 1 or of_outcome.max() != 1:
            return None
        is_finite = np.abs(self.product(tuple(of_context))).max() <= LARGEST_FEATURE
        return (tuple(of_context), int(of_outcome.argmax())) if is_finite else None

    def product(self, factors: tuple[_Factor, ...]) -> Floats:
        total = np.ones(len(self._space.shares))
        for factor in factors:
            total *= np.ravel(self._known[factor])  # type: ignore[arg-type]
        return total

    def _values(self, factor: _Factor) -> Floats | None:
        """A factor's values.

        None if it depends on both context and outcome, or has a fault, which the plain way reports.
        """
        if factor not in self._known:
            tree, is_condition = factor
            try:
                values = np.atleast_2d((condition if is_condition else numbers)(tree, self._space.scope))
            except ProblemError:
                return None
            self._known[factor] = values if 1 in values.shape else None
        return self._known[factor]


def _factors(tree: Node, is_condition: bool = False) -> Iterator[_Factor]:
    if tree.kind == "and" or (tree.kind == "product" and set(tree.operators) == {"*"} and not is_condition):
        for part in tree.args:
            yield from _factors(part, tree.kind == "and")
    else:
        yield tree, is_condition
