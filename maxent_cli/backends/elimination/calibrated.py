"""A fitted distribution that can be moved to another junction tree, for questions that its own cannot answer."""

from collections.abc import Iterable, Sequence

import numpy as np

from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.stages import Stages
from maxent_cli.backends.elimination.tree import junction_tree
from maxent_cli.backends.factors.scopes import Scope, Scopes
from maxent_cli.backends.factors.terms import Term
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask


@entity
class Calibrated:
    beliefs: Beliefs
    # The cells that some outcome has.
    possible: Mask
    # For each face in turn: its scores by cell, and the regret past which a state is ruled out.
    cuts: Sequence[tuple[Floats, float]] = ()

    @property
    def scopes(self) -> Scopes:
        return self.beliefs.stages.tree.scopes

    def holding(self, wanted: Iterable[Scope]) -> "Calibrated | None":
        """The same distribution, with a table for each of these too. None if that tree would be too large."""
        if not (new := [scope for scope in wanted if scope not in self.scopes]):
            return self
        scopes = self.scopes.extended(new)
        if (tree := junction_tree(scopes)) is None:
            return None
        stages, added = Stages(tree), (0, scopes.cell_count - self.scopes.cell_count)
        live, possible = stages.live(np.pad(~self.possible, added))
        cuts = [(np.pad(scores, added), margin) for scores, margin in self.cuts]
        for scores, margin in cuts:
            live, possible = stages.live(~possible, stages.highest(scores, live)[1] > margin)
        return Calibrated(Beliefs(stages, np.pad(self.beliefs.scores, added), live), possible, cuts)

    def given(self, weights: Floats) -> "tuple[float, Calibrated | None]":
        """The mean of a product of weights by cell, none of them negative, and the distribution that they tilt."""
        beliefs = self.beliefs
        live, possible = beliefs.stages.live(weights == 0, ~beliefs.live)
        if not live.any():
            return 0.0, None
        tilted = Beliefs(beliefs.stages, beliefs.scores + np.log(np.where(weights > 0, weights, 1.0)), live)
        return beliefs.mean_product(weights), Calibrated(tilted, possible, self.cuts)

    def by_cell(self, terms: Iterable[Term], combine: np.ufunc = np.add) -> Floats:
        values = np.full(self.scopes.cell_count, float(combine.identity))
        for term in terms:
            own = values[self.scopes.cells(term.scope)]
            combine(own, term.weight * term.table, out=own)
        return np.where(self.possible, values, 0.0)
