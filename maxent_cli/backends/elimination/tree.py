"""The junction tree as sparse matrices, so that a pass over it costs a few array operations for each level.

A *state* is a cell of a clique, and an outcome has one state of each. A *stage* is the cliques of one level whose first
variables have the same number of values. Vectors by state hold one stage after another.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxent_cli.backends.elimination.cliques import CliqueBatch, clique_batches
from maxent_cli.backends.elimination.ordering import elimination_order
from maxent_cli.backends.factors.scopes import Scopes, TableScope
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask


@entity
class Stage:
    """Cliques that are worked on together.

    Their states form a matrix: a row for each value of the first variable, a column for each entry of a message.
    """

    batches: list[CliqueBatch]
    # The entries of the pool that it takes, and a 1 for each that a state takes: states × sources.
    sources: Indices
    takes: sparse.csr_array
    # Its places in the pool, and among all states.
    messages: slice
    states: slice
    height: int

    @cached_property
    def _gives(self) -> sparse.csc_array:
        return self.takes.T

    @cached_property
    def message_sizes(self) -> Indices:
        """How many entries each clique's message has."""
        return np.concatenate([np.full(len(batch.variables), math.prod(batch.shape[1:])) for batch in self.batches])

    def of(self, by_state: NDArray[Any]) -> NDArray[Any]:
        """A view of its own part of a vector, as that matrix."""
        return by_state[self.states].reshape(self.height, -1)

    def sums(self, pool: Floats) -> Floats:
        """For each state, the sum of what it takes. The pool may have a second axis."""
        totals: Floats = (self.takes @ pool[self.sources]).reshape(self.height, -1, *pool.shape[1:])
        return totals

    def products(self, pool: Floats) -> Floats:
        """For each state, the product of what it takes."""
        taken = pool[self.sources[self.takes.indices]]
        return np.multiply.reduceat(taken, self.takes.indptr[:-1]).reshape(self.height, -1)

    def hand_down(self, by_state: NDArray[Any], pool: Floats) -> None:
        """Sets each source to the sum over the states that take it."""
        pool[self.sources] = self._gives @ by_state.ravel()


@entity
class JunctionTree:
    """A tree for some tables, with the outcomes that it still allows: those whose states are all `live`."""

    scopes: Scopes
    # Children before parents.
    stages: list[Stage]
    # The places in the pool of the messages that no clique takes: one number for each connected part of the model.
    roots: Indices
    work: float
    # The states, and the cells, that some outcome has. A table that the tree leaves out keeps all its cells.
    live: Mask
    possible: Mask
    # The arguments of each `cut` that led here.
    cuts: tuple[tuple[Floats, float], ...] = ()

    def pool(self, by_cell: Floats, rest: float = 0.0) -> Floats:
        """A pool that starts with these numbers, which may lack the last tables."""
        pool = np.full((self.stages[-1].messages.stop, *by_cell.shape[1:]), rest)
        pool[: len(by_cell)] = by_cell
        return pool

    def by_batch(self, by_state: NDArray[Any]) -> Iterator[tuple[CliqueBatch, NDArray[Any]]]:
        """Each batch with its part of a vector, as values of the first variable × cliques × entries of a message."""
        for stage in self.stages:
            for batch in stage.batches:
                own = stage.of(by_state)[:, batch.messages.start - stage.messages.start :]
                own = own[:, : batch.messages.stop - batch.messages.start]
                yield batch, own.reshape(stage.height, len(batch.variables), -1)

    def regrets(self, scores: Floats) -> tuple[float, Floats]:
        """The highest total score of an outcome (max-product), and each state's *regret*.

        That is how far it falls below the best value of its first variable. An outcome's regrets sum to its shortfall.
        """
        pool, regrets = self.pool(scores), np.empty(len(self.live))
        for stage in self.stages:
            totals = np.where(stage.of(self.live), stage.sums(pool), -np.inf)
            best = totals.max(axis=0)
            pool[stage.messages] = best = np.where(best > -np.inf, best, 0.0)
            np.subtract(best, totals, out=stage.of(regrets))
        return math.fsum(pool[self.roots].tolist()), regrets

    def highest(self, scores: Floats) -> float:
        """The highest total score of an outcome."""
        return self.regrets(scores)[0]

    def cut(self, scores: Floats, margin: float) -> "JunctionTree":
        """The tree with only the outcomes that score highest, give or take this margin in each clique."""
        live, reached = self.regrets(scores)[1] <= margin, self.pool(np.ones(self.scopes.cell_count))
        reached[self.roots] = 1
        for stage in reversed(self.stages):
            stage.of(live)[:, reached[stage.messages] == 0] = False
            stage.hand_down(stage.of(live).astype(np.float64), reached)
        possible = reached[: self.scopes.cell_count] > 0
        return replace(self, live=live, possible=possible, cuts=(*self.cuts, (scores, margin)))

    def among(self, cells: Mask) -> "JunctionTree":
        """The tree with only the outcomes whose cells are all among these. If there are none, no cell is possible."""
        if cells.all():
            return self
        scores = np.where(cells, 0.0, -1.0)
        return self.cut(scores, 0.0 if self.highest(scores) == 0 else -1.0)

    def rebuilt(self, scopes: Scopes, needed: Mask | bool = True) -> "JunctionTree | None":
        """The same outcomes on a tree for these tables, which start with its own. None if that would be too large.

        It leaves out the joint tables that are not `needed`, unless a cut depends on them.
        """
        for scores, _ in self.cuts:
            needed = needed | (scopes.by_table(scopes.padded(scores) != 0) > 0)
        needed = np.broadcast_to(needed, len(scopes))
        tree = junction_tree(scopes, [scope for scope, number in scopes.joint.items() if needed[number]])
        for scores, margin in self.cuts:
            tree = tree and tree.cut(scores, margin)
        return tree


def junction_tree(scopes: Scopes, joint: Collection[TableScope]) -> JunctionTree | None:
    """A tree for the variables' own tables and these joint ones, with every outcome. None if it would be too large."""
    if (found := elimination_order(tuple(scopes.sizes), tuple(joint))) is None:
        return None
    order, work = found
    batches, stages, states = clique_batches(scopes, joint, order), [], 0
    for _, alike in groupby(batches, lambda batch: (batch.level, batch.shape[0])):
        stages.append(_stage(list(alike), states))
        states = stages[-1].states.stop
    roots = np.r_[*(batch.messages for batch in batches if len(batch.shape) == 1)]
    return JunctionTree(scopes, stages, roots, work, np.ones(states, bool), np.ones(scopes.cell_count, bool))


def _stage(batches: list[CliqueBatch], first_state: int) -> Stage:
    """Each table of each clique gets a run of sources, and each state takes one source of each of its clique's runs."""
    height, used = batches[0].shape[0], 0
    sources, taken, counts = [], [], []
    for batch in batches:
        own = np.empty((len(batch.axes), len(batch.variables), *batch.shape), np.int32)
        for places, axes, starts in zip(own, batch.axes, batch.inputs.T, strict=True):
            cells = batch.cells_of(axes)
            sources.append((starts[:, None] + np.arange(cells.size)).ravel())
            places[:] = np.add.outer(used + cells.size * np.arange(len(starts)), cells)
            used += len(sources[-1])
        # From tables × cliques × values × entries, to values × cliques × entries × tables.
        taken.append(own.reshape(*own.shape[:3], -1).transpose(2, 1, 3, 0).reshape(height, -1))
        counts.append(np.full(batch.messages.stop - batch.messages.start, len(batch.axes)))
    ends = np.append(0, np.tile(np.concatenate(counts), height)).cumsum().astype(np.int32)
    takes = sparse.csr_array((np.ones(ends[-1]), np.hstack(taken).ravel(), ends), (len(ends) - 1, used))
    messages = slice(batches[0].messages.start, batches[-1].messages.stop)
    states = slice(first_state, first_state + takes.shape[0])
    return Stage(batches, np.concatenate(sources), takes, messages, states, height)
