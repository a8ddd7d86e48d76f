"""The feasible set of a factor graph: what a junction tree and the sampler both tell the driver."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from maxent_cli.backends.driver.certificates import LEVEL_SCORES
from maxent_cli.backends.driver.problem import Extremes, FeasibleSet, Peak, Reach, Undecidable, Vertex
from maxent_cli.backends.factors.columns import TableFeatures
from maxent_cli.backends.factors.graph import CellLayout, FactorGraph
from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.backends.factors.terms import TooWide
from maxent_cli.backends.formula import APART_SCORES
from maxent_cli.language.tree import Node, constant, guarded
from maxent_cli.model.model import Model
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.targets import Targets

# The rounding that adding up an outcome's score can gather, as a share of its terms.
_SCORE_ROUNDING = 4e-15

# From values by cell, to the marginals that meet the targets with the highest mean total.
TableMaximiser = Callable[[Floats], Vertex]


def face_margin(columns: TableFeatures, direction: Floats, slack: float, rise: float) -> float:
    """How far below the best an outcome may score along a direction, and still be on its face.

    As in a `Cut`, each outcome is first raised by `APART_SCORES` of its own terms. That lifts the best by `rise`.
    """
    return float(slack + 2 * LEVEL_SCORES * np.abs(direction) @ columns.sizes + 2 * abs(rise))


@entity
class FactorSet(FeasibleSet):
    """The distributions over the outcomes of a factor graph that a subclass still allows."""

    model: Model
    graph: FactorGraph
    targets: Targets

    @property
    @abstractmethod
    def possible(self) -> Mask:
        """The cells that some outcome may have."""

    @abstractmethod
    def highest_total(self, scores: Floats) -> float:
        """The highest total of an outcome's scores by cell, or a bound on it."""

    @abstractmethod
    def cut(self, scores: Floats, margin: float) -> Self | None:
        """The set without the outcomes that fall short of that total by more than the margin. None if none does."""

    @abstractmethod
    def maximiser(self, scopes: Scopes, used: Mask) -> tuple[TableMaximiser, Mask]:
        """For objectives over the `used` cells of these tables: what maximises them, and which cells are possible."""

    @property
    def sizes(self) -> Floats:
        return np.where(self.graph.columns.sizes > 0, self.graph.columns.sizes, 1.0)

    @cached_property
    def reach(self) -> Reach:
        return Reach(*self.graph.columns.bounds(self.possible), self.graph.targets.radius)

    def highest(self, direction: Floats) -> Peak[Self]:
        """The ceiling is the highest total with each cell raised by its rounding, which also shows the peak's size."""
        columns = self.graph.columns
        scores, sizes = columns.scores(direction), columns.score_sizes(direction)
        score = self.highest_total(scores)
        ceiling = self.highest_total(scores + _SCORE_ROUNDING * sizes)

        def face(slack: float) -> Any:
            raised = scores + APART_SCORES * sizes
            return self.cut(raised, face_margin(columns, direction, slack, self.highest_total(raised) - score))

        return Peak(score, ceiling, abs(ceiling - score) / _SCORE_ROUNDING, face)

    def with_targets(self, targets: Targets) -> Self:
        return replace(self, targets=targets)

    def extremes(self, subject: Node | int, condition: Node | None) -> Extremes:
        """The values, the chance and the probabilities are by cell, with more tables if the subject needs them."""
        graph = self.graph
        if isinstance(subject, int):  # a cell of a margin, which has no centre
            values = graph.columns.column(subject)
            return Extremes(values, None, self.maximiser(graph.scopes, values != 0)[0])
        trees = [guarded(own, condition) for own in (subject, constant(1, subject.span))] if condition else [subject]
        try:
            sums = [*map(graph.tabulator.terms_of, trees)]
        except TooWide:
            raise Undecidable from None
        layout = CellLayout(scopes := graph.scopes.extended(term.scope for terms in sums for term in terms))
        values, *chance = by_cell = [*map(layout.summed, sums)]
        maximise, possible = self.maximiser(scopes, np.any(by_cell, axis=0))
        for term in layout.undefined:
            graph.tabulator.require_defined(term, possible[scopes.cells(term.scope)])
        return Extremes(values, chance[0] if chance else None, maximise)
