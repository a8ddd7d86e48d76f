"""One distribution on a junction tree, as a product of conditionals: each first variable, given its clique's others."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from maxent_cli.backends.elimination.stages import Stage, Stages
from maxent_cli.backends.elimination.tree import Batch
from maxent_cli.solver.arrays import Floats, Indices, Mask


class Beliefs:
    """p(x) ∝ exp(the sum of `scores` over x's cells), among the outcomes whose states are all `live`."""

    def __init__(self, stages: Stages, scores: Floats, live: Mask) -> None:
        self.stages, self.scores, self.live = stages, scores, live
        self.conditionals = np.empty(stages.state_count)
        pool, shifts, is_whole = stages.pool(scores), [], live.all()
        for stage in stages.upward:
            totals, own = stage.sums(pool), stage.of(self.conditionals)
            if not is_whole:
                totals[~stage.of(live)] = -np.inf
            peaks = totals.max(axis=0)
            is_empty = peaks == -np.inf
            np.exp(np.subtract(totals, np.where(is_empty, 0.0, peaks), out=totals), out=own)
            sums = own.sum(axis=0) + is_empty
            own /= sums
            # Each message gives up its peak, or those far up a long chain would be too large to keep their digits.
            logs, sizes = peaks + np.log(sums), stage.message_sizes
            shifts.append(np.maximum.reduceat(logs, np.cumsum(sizes) - sizes))
            pool[stage.messages] = np.where(is_empty, 0.0, logs - np.repeat(shifts[-1], sizes))
        self.log_z = float(np.concatenate(shifts).sum())

    @cached_property
    def _downward(self) -> tuple[Floats, Floats]:
        joint, pool = np.empty(self.stages.state_count), np.zeros(self.stages.tree.pool_size)
        pool[self.stages.roots] = 1
        for stage in self.stages.downward:
            stage.hand_down(np.multiply(stage.of(self.conditionals), pool[stage.messages], out=stage.of(joint)), pool)
        return joint, pool

    @property
    def joint(self) -> Floats:
        """Each state's probability."""
        return self._downward[0]

    @cached_property
    def marginals(self) -> Floats:
        """Each cell's probability. Every table is made to sum to 1, which keeps a constant's mean exact."""
        scopes, by_cell = self.stages.tree.scopes, self._downward[1][: self.stages.cell_count]
        return scopes.normalised(by_cell)

    def entropy(self) -> float:
        return 0.0 - float((self.joint * np.log(np.where(self.conditionals > 0, self.conditionals, 1.0))).sum())

    def changes(self, scores: Floats) -> Iterator[tuple[Stage, Floats]]:
        """The derivative of each log conditional along these scores, which may have a second axis.

        Over an outcome's states they sum to its total score less the mean, and different cliques' are uncorrelated.
        """
        pool = self.stages.pool(scores)
        for stage in self.stages.upward:
            totals = stage.sums(pool)
            pool[stage.messages] = np.einsum("km,km...->m...", stage.of(self.conditionals), totals)
            totals -= pool[stage.messages]
            yield stage, totals

    def change(self, scores: Floats) -> Floats:
        return np.concatenate([own.ravel() for _, own in self.changes(scores)])

    def roots(self, scores: Floats) -> Iterator[Floats]:
        """Blocks of rows R, with Σ RᵀR the covariance of the totals of each column of scores."""
        for stage, own in self.changes(scores):
            yield own.reshape(-1, scores.shape[1]) * np.sqrt(self.joint[stage.states, None])

    def covariances(self, scores: Floats) -> Floats:
        """Of each cell's indicator with the total score: the derivative of the marginals along it."""
        pool, marginals = np.zeros(self.stages.tree.pool_size), self._downward[1]
        for stage, own in reversed(list(self.changes(scores))):
            own *= marginals[stage.messages]
            own += pool[stage.messages]
            own *= stage.of(self.conditionals)
            stage.hand_down(own, pool)
        return pool[: self.stages.cell_count]

    def mean_product(self, by_cell: Floats) -> float:
        """The mean of the product over an outcome's cells."""
        pool = self.stages.pool(by_cell)
        for stage in self.stages.upward:
            pool[stage.messages] = np.einsum("km,km->m", stage.of(self.conditionals), stage.products(pool))
        return float(pool[self.stages.roots].prod())

    def draw(self, count: int, random: np.random.Generator) -> Indices:
        """The number of each variable's value, as variables × outcomes."""
        values = np.zeros((len(self.stages.tree.scopes.sizes) + 1, count), np.intp)
        for stage, cumulative in zip(self.stages.downward, self._cumulative, strict=True):
            for batch in stage.batches if len(cumulative) > 1 else ():
                given = _given(stage, batch, values)
                thresholds = random.random(given.shape) * cumulative[-1, given]
                low, high = np.zeros(given.shape, np.intp), np.full(given.shape, len(cumulative) - 1)
                for _ in range(math.ceil(math.log2(len(cumulative)))):
                    middle = (low + high) // 2
                    is_above = thresholds >= cumulative[middle, given]
                    low, high = np.where(is_above, middle + 1, low), np.where(is_above, high, middle)
                values[batch.variables[:, 0]] = high
        return values[:-1]

    @cached_property
    def _cumulative(self) -> list[Floats]:
        return [np.cumsum(stage.of(self.conditionals), axis=0) for stage in self.stages.downward]

    def log_p(self, values: Indices) -> Floats:
        """Of outcomes given as `draw` gives them."""
        values, total = np.vstack([values, np.zeros(values.shape[1], np.intp)]), np.zeros(values.shape[1])
        for stage in self.stages.upward:
            for batch in stage.batches:
                own = stage.of(self.conditionals)[values[batch.variables[:, 0]], _given(stage, batch, values)]
                total += np.log(own).sum(axis=0)
        return total


def _given(stage: Stage, batch: Batch, values: Indices) -> Indices:
    """Cliques × outcomes: the entry of the stage's messages that each outcome has."""
    entry = np.broadcast_to(np.arange(len(batch.variables))[:, None], (len(batch.variables), values.shape[1]))
    for axis in range(1, len(batch.shape)):
        entry = entry * batch.shape[axis] + values[batch.variables[:, axis]]
    return entry + (batch.first_message - stage.batches[0].first_message)
