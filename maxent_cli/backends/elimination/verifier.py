"""The audit of an answer on a junction tree.

It takes the tree's shape and the tables, and shares no pass with the solver: its cliques are plain arrays that combine
by broadcasting, with a last axis that runs over the cliques of a batch.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from maxent_cli.backends.driver.certificates import level_doubt
from maxent_cli.backends.driver.problem import FORM_TOLERANCE, SCORE_ROUNDING
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.cliques import CliqueBatch
from maxent_cli.backends.factors.feasible import face_margin
from maxent_cli.backends.factors.graph import FactorGraph
from maxent_cli.backends.formula import APART_SCORES
from maxent_cli.solver.arrays import TINY, Floats, Indices, Mask
from maxent_cli.solver.targets import Targets


class TreeVerifier:
    """Checks the solver's beliefs against the tables, on the outcomes that the faces so far have left."""

    def __init__(self, graph: FactorGraph, beliefs: Beliefs) -> None:
        self._graph, self._beliefs, self._matrix = graph, beliefs, graph.columns.matrix
        self._batches, self._claimed = zip(*beliefs.tree.by_batch(beliefs.conditionals), strict=True)
        # For each batch, the states that the faces have ruled out.
        self._gone: list[Mask] = [np.zeros((), bool)] * len(self._batches)

    def _scores(self, multipliers: Floats) -> tuple[Floats, Floats, float]:
        """Fλ and |F| |λ| by cell, and a bound on the size of the terms in an outcome's total."""
        terms, count = self._matrix.data * np.repeat(multipliers, np.diff(self._matrix.indptr)), self._matrix.shape[0]
        scores, sizes = (np.bincount(self._matrix.indices, own, count).astype(float) for own in (terms, np.abs(terms)))
        return scores, sizes, float(self._graph.scopes.by_table(sizes, np.maximum).sum())

    def takes_face(self, direction: Floats, targets: Targets) -> bool:
        """Whether only the highest score along the direction will do. What falls short of it is ruled out."""
        scores, sizes, size = self._scores(direction)
        highest, _ = self._upward(scores, np.maximum)
        if (doubt := level_doubt(targets, direction, highest, size)) is None:
            return False
        raised, shortfalls = self._upward(scores + APART_SCORES * sizes, np.maximum)
        margin = face_margin(self._graph.columns, direction, 2 * doubt, raised - highest)
        self._gone = [own < -margin for own in shortfalls]
        return True

    def marginals(self, multipliers: Floats) -> Floats | None:
        """Each cell's probability under the beliefs. None unless they and their log Z are those of the multipliers."""
        fixed, (scores, _, size) = self._graph.log_prior + self._graph.tilt, self._scores(multipliers)
        log_z, logs = self._upward(fixed + scores, np.logaddexp)
        allowed = FORM_TOLERANCE + SCORE_ROUNDING * (size + np.abs(fixed).max())
        pool = np.ones(self._batches[-1].messages.stop)
        for batch, claimed, own in reversed(list(zip(self._batches, self._claimed, logs, strict=True))):
            conditionals = claimed.swapaxes(1, 2).reshape(own.shape)
            given = pool[batch.messages].reshape(len(batch.variables), -1).T.reshape(own.shape[1:])
            if ((np.abs(conditionals - np.exp(own)) > allowed * conditionals + TINY) & (given > 0)).any():
                return None
            joint = conditionals * given
            joint /= _sum_over(joint, range(len(batch.shape)))
            for places, absent in _inputs(batch):
                pool[places] = _sum_over(joint, absent)
        return pool[: len(scores)] if abs(log_z - self._beliefs.log_z) <= allowed * (1 + abs(log_z)) else None

    def means(self, marginals: Floats) -> Floats:
        """Each column's mean, summed exactly."""
        terms = (marginals[self._matrix.indices] * self._matrix.data).tolist()
        return np.array([math.fsum(terms[first:last]) for first, last in pairwise(self._matrix.indptr.tolist())])

    def _upward(self, scores: Floats, combine: np.ufunc) -> tuple[float, list[Floats]]:
        """log Z and the log conditionals; or, with max for the sum, the highest score and each state's shortfall."""
        pool, shifts, logs = np.zeros(self._batches[-1].messages.stop), [], []
        pool[: len(scores)] = np.where(self._graph.has_prior, scores, -np.inf)
        for batch, gone in zip(self._batches, self._gone, strict=True):
            table = np.where(gone, -np.inf, np.zeros((*batch.shape, len(batch.variables))))
            for places, _ in _inputs(batch):
                table += pool[places]
            message = combine.reduce(table)
            logs.append(table - np.where(message > -np.inf, message, 0.0))
            message = message.reshape(-1, len(batch.variables))
            shifts += message.max(axis=0).tolist()
            pool[batch.messages] = (message - message.max(axis=0)).T.ravel()
        return math.fsum(shifts), logs


def _inputs(batch: CliqueBatch) -> Iterator[tuple[Indices, list[int]]]:
    """For each table that the cliques take: its places in the pool, shaped to broadcast, and the axes that it lacks."""
    for axes, starts in zip(batch.axes, batch.inputs.T, strict=True):
        yield batch.cells_of(axes)[..., None] + starts, [axis for axis in range(len(batch.shape)) if axis not in axes]


def _sum_over(table: Floats, axes: Sequence[int]) -> Floats:
    """One axis at a time, which is several times faster than NumPy's own way with many short ones."""
    for axis in axes:
        table = table.sum(axis=axis, keepdims=True)
    return table
