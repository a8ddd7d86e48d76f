"""The junction tree as sparse matrices, so that a pass costs a few array operations for each level.

A *state* is a cell of a clique. Vectors over all states hold one stage after another.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxent_cli.backends.elimination.tree import Batch, JunctionTree
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask


@entity
class Stage:
    """The cliques of one level whose first variables have the same number of values."""

    batches: Sequence[Batch]
    # The entries of the pool that it takes, and a 1 for each that a state takes: states × sources.
    sources: Indices
    takes: Any
    messages: slice
    states: slice
    # Values of the first variable × entries of the messages.
    shape: tuple[int, int]

    @cached_property
    def _gives(self) -> Any:
        return self.takes.T

    @cached_property
    def message_sizes(self) -> Indices:
        return np.concatenate([np.full(len(batch.variables), batch.message_size) for batch in self.batches])

    def of(self, by_state: NDArray[Any]) -> NDArray[Any]:
        """A view of its own part."""
        return by_state[self.states].reshape(self.shape)

    def sums(self, pool: Floats) -> Floats:
        """Of what each state takes. The pool may have a second axis."""
        total: Floats = (self.takes @ pool[self.sources]).reshape(*self.shape, *pool.shape[1:])
        return total

    def products(self, pool: Floats) -> Floats:
        return np.multiply.reduceat(pool[self.sources[self.takes.indices]], self.takes.indptr[:-1]).reshape(self.shape)

    def hand_down(self, by_state: NDArray[Any], pool: Floats) -> None:
        """Sets each source to the sum over the states that take it."""
        pool[self.sources] = self._gives @ by_state.ravel()


class Stages:
    def __init__(self, tree: JunctionTree) -> None:
        self.tree, self.cell_count, self.state_count = tree, tree.scopes.cell_count, 0
        self.upward: list[Stage] = []
        for _, batches in groupby(tree.batches, lambda batch: (batch.level, batch.shape[0])):
            self.upward.append(_stage(list(batches), self.state_count))
            self.state_count = self.upward[-1].states.stop
        self.downward = self.upward[::-1]
        # The messages that no clique takes: one number for each connected part of the model.
        self.roots = np.concatenate(
            [np.arange(batch.messages.start, batch.messages.stop) for batch in tree.batches if len(batch.shape) == 1]
        )

    def pool(self, by_cell: NDArray[Any]) -> NDArray[Any]:
        pool = np.zeros((self.tree.pool_size, *by_cell.shape[1:]), by_cell.dtype)
        pool[: len(by_cell)] = by_cell
        return pool

    def live(self, excluded_cells: Mask, excluded_states: Mask | None = None) -> tuple[Mask, Mask]:
        """The states and the cells that some outcome has, among the outcomes that have no excluded one."""
        live = np.ones(self.state_count, bool) if excluded_states is None else ~excluded_states
        if live.all() and not excluded_cells.any():
            return live, ~excluded_cells
        blocked = self.pool(excluded_cells.astype(np.float64))
        for stage in self.upward:
            stage.of(live)[stage.sums(blocked) > 0] = False
            blocked[stage.messages] = ~stage.of(live).any(axis=0)
        # A table that the tree leaves out is reached by no state, and has no say.
        reached = self.pool(np.ones(self.cell_count))
        reached[self.roots] = not blocked[self.roots].any()
        for stage in self.downward:
            stage.of(live)[:, reached[stage.messages] == 0] = False
            stage.hand_down(stage.of(live).astype(np.float64), reached)
        return live, reached[: self.cell_count] > 0

    def highest(self, scores: Floats, live: Mask) -> tuple[float, Floats]:
        """The highest total score of an outcome (max-product), and each state's *regret*.

        That is how far it falls below the best value of its first variable. An outcome's regrets sum to its shortfall.
        """
        pool, regrets = self.pool(scores), np.empty(self.state_count)
        for stage in self.upward:
            totals = np.where(stage.of(live), stage.sums(pool), -np.inf)
            best = totals.max(axis=0)
            pool[stage.messages] = best = np.where(best > -np.inf, best, 0.0)
            np.subtract(best, totals, out=stage.of(regrets))
        return math.fsum(pool[self.roots].tolist()), regrets


def _stage(batches: list[Batch], first_state: int) -> Stage:
    height, used = batches[0].shape[0], 0
    sources, entries, counts = [], [], []
    for batch in batches:
        cliques, states = len(batch.variables), math.prod(batch.shape)
        own = np.empty((height, cliques, batch.message_size, len(batch.axes)), np.int32)
        for at, axes in enumerate(batch.axes):
            size = math.prod(batch.shape[axis] for axis in axes)
            sources.append((batch.inputs[:, at, None] + np.arange(size)).ravel())
            firsts = np.arange(used, used := used + cliques * size, size, dtype=np.int32)
            np.add(cell_of_state(batch.shape, axes).reshape(height, 1, -1), firsts[:, None], out=own[..., at])
        entries.append(own.reshape(height, -1))
        counts.append(np.full(cliques * states // height, len(batch.axes), np.int32))
    per_state = np.tile(np.concatenate(counts), height)
    indices, ends = np.hstack(entries).ravel(), np.zeros(len(per_state) + 1, np.int32)
    np.cumsum(per_state, out=ends[1:])
    takes = sparse.csr_array((np.ones(len(indices)), indices, ends), (len(per_state), used))
    messages, states_at = (
        slice(batches[0].first_message, batches[-1].messages.stop),
        slice(first_state, first_state + len(per_state)),
    )
    return Stage(batches, np.concatenate(sources), takes, messages, states_at, (height, len(per_state) // height))


def cell_of_state(shape: tuple[int, ...], axes: tuple[int, ...]) -> NDArray[np.int32]:
    """For each state of a clique, the cell that it has in a table along these axes."""
    strides = {axis: math.prod(shape[later] for later in axes[at + 1 :]) for at, axis in enumerate(axes)}
    cells = np.zeros(1, np.int32)
    for axis in reversed(range(len(shape))):
        cells = (np.arange(shape[axis], dtype=np.int32)[:, None] * strides.get(axis, 0) + cells).ravel()
    return cells
