"""*Beliefs*: one distribution on a junction tree, as a product of conditionals.

Each clique holds the probability of its first variable, given its others. One pass up the tree finds those from the
scores, with log Z; one pass down gives every marginal; and the same passes, differentiated, give covariances.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from maxent_cli.backends.elimination.cliques import CliqueBatch
from maxent_cli.backends.elimination.tree import JunctionTree, Stage
from maxent_cli.backends.factors.scopes import TableScope
from maxent_cli.solver.arrays import Floats, Indices

# Stands for the logarithm of 0 where −∞ would have to be taken from itself.
_LOWEST = float(np.finfo(np.float64).min)


class Beliefs:
    """p(x) = exp(the sum of `scores` over x's cells − `log_z`), among the outcomes that the tree allows."""

    def __init__(self, tree: JunctionTree, scores: Floats, exact: tuple[Floats, Floats, float] | None = None) -> None:
        """The scores may lack the last tables.

        `exact` gives the same totals with more digits, as scores by cell, plus scores by state, plus a constant.
        """
        self.tree, self.scores = tree, tree.scopes.padded(scores)
        # Each state's conditional probability, and its logarithm.
        self.conditionals = np.empty(len(tree.live))
        by_cell, by_state, constant = exact or (scores, np.where(tree.live, 0.0, -np.inf), 0.0)
        self.logs: Floats = by_state
        pool, shifts = tree.pool(by_cell), []
        for stage in tree.stages:
            logs, conditionals, sizes = stage.of(self.logs), stage.of(self.conditionals), stage.message_sizes
            logs += stage.sums(pool)
            peaks = logs.max(axis=0, initial=_LOWEST)
            logs -= peaks
            sums = np.maximum(np.exp(logs, out=conditionals).sum(axis=0), 1)
            conditionals /= sums
            logs -= (log_sums := np.log(sums))
            # Each message gives up its peak, or those far up a long chain would be too large to keep their digits.
            messages = peaks + log_sums
            shifts.append(np.maximum.reduceat(messages, np.cumsum(sizes) - sizes))
            pool[stage.messages] = messages - np.repeat(shifts[-1], sizes)
        self.log_z = constant + float(np.concatenate(shifts).sum())

    @classmethod
    def uniform(cls, tree: JunctionTree) -> "Beliefs":
        """The uniform distribution on a tree's outcomes. Its Z is the number of outcomes."""
        return cls(tree, np.zeros(0))

    def holding(self, wanted: Iterable[TableScope]) -> "Beliefs | None":
        """The same distribution, on a tree with a table for each of these scopes too. None if that is too large."""
        if not (new := [scope for scope in wanted if scope not in self.tree.scopes]):
            return self
        tree = self.tree.rebuilt(self.tree.scopes.extended(new))
        return Beliefs(tree, self.scores) if tree else None

    def tilted(self, weights: Floats) -> "Beliefs | None":
        """The distribution times a product of weights by cell, none negative. None if they leave no outcome."""
        tree = self.tree.among(weights > 0)
        return Beliefs(tree, self.scores + np.log(np.where(weights > 0, weights, 1.0))) if tree.live.any() else None

    @cached_property
    def _downward(self) -> tuple[Floats, Floats]:
        """The probability of each state, and of each entry of the pool."""
        joint, pool = np.empty(len(self.logs)), self.tree.pool(np.zeros(0))
        pool[self.tree.roots] = 1
        for stage in reversed(self.tree.stages):
            stage.hand_down(np.multiply(stage.of(self.conditionals), pool[stage.messages], out=stage.of(joint)), pool)
        return joint, pool

    @property
    def joint(self) -> Floats:
        """Each state's probability."""
        return self._downward[0]

    @cached_property
    def marginals(self) -> Floats:
        """Each cell's probability. Every table is made to sum to 1, which keeps a constant's mean exact."""
        return self.tree.scopes.normalised(self._downward[1][: len(self.scores)])

    def entropy(self) -> float:
        """The entropy by the chain rule: −Σ joint × log conditional."""
        return 0.0 - float((self.joint * np.where(self.joint > 0, self.logs, 0.0)).sum())

    def _changes(self, scores: Floats) -> Iterator[tuple[Stage, Floats]]:
        """`change`, stage by stage. The scores may have a second axis."""
        pool = self.tree.pool(scores)
        for stage in self.tree.stages:
            totals = stage.sums(pool)
            pool[stage.messages] = np.einsum("km,km...->m...", stage.of(self.conditionals), totals)
            totals -= pool[stage.messages]
            yield stage, totals

    def change(self, scores: Floats) -> Floats:
        """For each state, the derivative of its log conditional along these scores.

        Over an outcome's states they sum to its total score less the mean, and different cliques' are uncorrelated.
        """
        return np.concatenate([own.ravel() for _, own in self._changes(scores)])

    def roots(self, scores: Floats) -> Iterator[Floats]:
        """Blocks of rows R, with Σ RᵀR the covariance of the totals of the scores, which are cells × columns."""
        for stage, own in self._changes(scores):
            yield own.reshape(-1, scores.shape[1]) * np.sqrt(self.joint[stage.states, None])

    def covariances(self, scores: Floats) -> Floats:
        """Each cell's covariance with the total score, which is the derivative of its marginal along the scores."""
        return self._covariances(scores)[1][: len(self.scores)]

    def state_covariances(self, scores: Floats) -> Floats:
        """Each state's covariance with the total score."""
        return np.concatenate([own.ravel() for own in self._covariances(scores)[0]])

    def _covariances(self, scores: Floats) -> tuple[list[Floats], Floats]:
        """The total score's covariance with each stage's states, and with each entry of the pool."""
        pool, marginals, changes = self.tree.pool(np.zeros(0)), self._downward[1], list(self._changes(scores))
        for stage, own in reversed(changes):
            own *= marginals[stage.messages]
            own += pool[stage.messages]
            own *= stage.of(self.conditionals)
            stage.hand_down(own, pool)
        return [own for _, own in changes], pool

    def mean_product(self, by_cell: Floats) -> float:
        """The mean of the product over an outcome's cells."""
        pool = self.tree.pool(by_cell)
        for stage in self.tree.stages:
            pool[stage.messages] = np.einsum("km,km->m", stage.of(self.conditionals), stage.products(pool))
        return float(pool[self.tree.roots].prod())

    def chance_of_any(self, cells: Floats) -> float:
        """The probability that an outcome has one of the cells that are marked 1.

        The pool holds log(1 − chance), since 1 − P(none) would lose the digits of a rare event.
        """
        pool = self.tree.pool(np.log1p(-cells))
        for stage in self.tree.stages:
            chances = np.einsum("km,km->m", stage.of(self.conditionals), -np.expm1(stage.sums(pool)))
            pool[stage.messages] = np.log1p(-np.minimum(chances, 1))
        return 0.0 - math.expm1(pool[self.tree.roots].sum())

    def draw(self, count: int, random: np.random.Generator) -> Indices:
        """Variables × outcomes. Each clique draws its first variable, by bisection, once its others are drawn."""
        outcomes = np.zeros((len(self.tree.scopes.sizes), count), np.intp)
        for batch, cumulative in reversed(self._cumulative):
            given = batch.entries(outcomes)
            thresholds = random.random(given[1].shape) * cumulative[-1, *given]
            low, high = np.zeros_like(given[1]), np.full_like(given[1], len(cumulative) - 1)
            for _ in range((len(cumulative) - 1).bit_length()):
                middle = (low + high) // 2
                is_above = thresholds >= cumulative[middle, *given]
                low, high = np.where(is_above, middle + 1, low), np.where(is_above, high, middle)
            outcomes[batch.variables[:, 0]] = high
        return outcomes

    @cached_property
    def _cumulative(self) -> list[tuple[CliqueBatch, Floats]]:
        return [(batch, own.cumsum(axis=0)) for batch, own in self.tree.by_batch(self.conditionals) if len(own) > 1]

    def log_p(self, outcomes: Indices) -> Floats:
        """log p of outcomes that are given as variables × outcomes."""
        total = np.zeros(outcomes.shape[1])
        for batch, logs in self.tree.by_batch(self.logs):
            if len(logs) > 1:
                total += logs[outcomes[batch.variables[:, 0]], *batch.entries(outcomes)].sum(axis=0)
        return total
