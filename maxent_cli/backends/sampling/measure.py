"""Moments under a sample of outcomes."""

from collections.abc import Mapping, Sequence

import numpy as np

from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.tables import Values
from maxent_cli.language.labels import Column
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.measures import Measure, Weighted, entropy_of
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.support.large_grid import points_at
from maxent_cli.solver.arrays import Floats


class Sampled(Weighted):
    """It refuses what a sample would get wrong by more than its scatter shows."""

    def __init__(
        self, variables: Mapping[str, Column], names: Names, outcomes: Values, p: Floats | None = None
    ) -> None:
        """`outcomes` is variables × outcomes. Without `p` they count alike."""
        count = outcomes.shape[1]
        super().__init__(
            PointScope(names, points_at(variables, outcomes)), np.full(count, 1 / count) if p is None else p
        )

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        if condition is not None and self.mean(condition) == 0:
            message = f"none of the {len(self.p):,} sampled outcomes meets `{condition.span.text}`"
            raise condition.span.error("undefined", message)
        return super().mean_given(tree, condition)

    def quantile(self, tree: Node, level: float) -> float:
        if min(level, 1 - level) * len(self.p) < 1:
            raise tree.span.error("undefined", f"{len(self.p):,} sampled outcomes do not reach this far into the tail")
        return super().quantile(tree, level)

    def entropy(self, trees: Sequence[Node], names: Names) -> float:
        """With the correction of Miller (1955) for its bias."""
        p = np.bincount(self.cells(trees), self.p).astype(np.float64)
        if (seen := int(np.count_nonzero(p))) * settings.OUTCOMES_A_CELL > len(self.p):
            raise trees[0].span.error("undefined", "this entropy has too many combinations of values for the sample")
        return entropy_of(p) + (seen - 1) / (2 * len(self.p))

    def effective_size(self, condition: Node) -> float:
        return Measure.effective_size(self, condition)
