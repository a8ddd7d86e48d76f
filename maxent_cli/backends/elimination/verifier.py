"""The only code here that may call an answer optimal.

It takes the tree's shape and the tables, and shares no arithmetic with the solver: its cliques are plain arrays that
combine by broadcasting. The tables themselves are compared with the expressions as written, at a few outcomes.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.program import Face
from maxent_cli.backends.elimination.tree import Batch, JunctionTree
from maxent_cli.backends.factors.graph import FactorGraph
from maxent_cli.backends.factors.outcomes import tables_agree
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.targets import Targets, allowance


class Verifier:
    def __init__(self, model: Model, graph: FactorGraph, tree: JunctionTree, tolerance: float) -> None:
        self._model, self._graph, self._tree, self._tolerance = model, graph, tree, tolerance
        self._entries = graph.columns.matrix.tocoo()

    def is_optimal(
        self, faces: Sequence[Face], multipliers: Floats, log_z: float, outcomes: Indices, within_rounding: bool
    ) -> bool:
        """`log_z` is what the solver claims, and `outcomes` are drawn from its answer.

        `within_rounding` claims only that it is optimal for targets that round to the typed ones.
        """
        graph, targets = self._graph, self._graph.targets
        barred = np.where(graph.has_prior, 0.0, -np.inf)
        # For each batch, the states that the faces have ruled out.
        gone = [np.zeros((), bool)] * len(self._tree.batches)
        for face in faces:
            if not self._narrows(face, targets, barred, gone):
                return False
            targets = targets.tightened(face.direction)
        if not np.isfinite(multipliers).all():
            return False
        own_log_z, logs = self._upward(
            barred + graph.log_prior + graph.tilt + self._scores(multipliers), gone, summing=True
        )
        means, deviations = self._moments(self._downward(logs))
        effective = targets.effective(multipliers, means)
        allowed = allowance(targets.sizes(multipliers, effective), deviations, self._tolerance)
        allowed += targets.rounding_allowance(deviations) * within_rounding
        return bool(
            np.isfinite(targets.ends(multipliers)).all()
            and (np.abs(means - effective) <= allowed).all()
            and abs(own_log_z - log_z)
            <= settings.AGREEMENT * (1 + abs(log_z) + np.abs(self._scores(multipliers)).max())
            and tables_agree(self._model, graph, outcomes)
        )

    def _scores(self, multipliers: Floats) -> Floats:
        entries = self._entries
        return np.bincount(entries.row, entries.data * multipliers[entries.col], entries.shape[0]).astype(np.float64)

    def _narrows(self, face: Face, targets: Targets, barred: Floats, gone: list[Mask]) -> bool:
        """Whether only the highest score will do for the targets. If so, it adds what falls short to `gone`."""
        direction, ends = face.direction, targets.ends(face.direction)
        highest, logs = self._upward(barred + self._scores(direction), gone, summing=False)
        gone[:] = [own < -face.margin for own in logs]
        is_admissible = np.isfinite(direction @ ends) and not direction[~targets.hard].any()
        size = np.abs(direction) @ np.abs(ends) + np.abs(self._entries.data) @ np.abs(direction)[self._entries.col]
        noise = settings.LEVEL * size + np.abs(direction) @ targets.rounding
        return bool(is_admissible and abs(highest - direction @ ends) <= min(noise, face.margin))

    def _upward(self, scores: Floats, gone: Sequence[Mask], *, summing: bool) -> tuple[float, list[Floats]]:
        """log Z and the log conditionals, or the highest score and how far each state falls short of it.

        A batch's array has the clique's axes, and then one that runs over the cliques.
        """
        pool, shifts, logs = np.append(scores, np.zeros(self._tree.pool_size - len(scores))), [], []
        for batch, own_gone in zip(self._tree.batches, gone, strict=True):
            table = np.where(own_gone, -np.inf, np.zeros((*batch.shape, len(batch.variables))))
            for places, _ in _inputs(batch):
                table += pool[places]
            message = np.logaddexp.reduce(table) if summing else table.max(axis=0)
            logs.append(table - np.where(message > -np.inf, message, 0.0))
            message = message.reshape(batch.message_size, -1)
            shifts.append(message.max(axis=0))
            pool[batch.messages] = (message - shifts[-1]).T.ravel()
        return math.fsum(np.concatenate(shifts).tolist()), logs

    def _downward(self, logs: list[Floats]) -> Floats:
        """Each cell's probability."""
        pool = np.ones(self._tree.pool_size)
        for batch, own in zip(self._tree.batches[::-1], logs[::-1], strict=True):
            joint = np.exp(own) * pool[batch.messages].reshape(-1, batch.message_size).T.reshape(own.shape[1:])
            joint /= _sum_over(joint, range(len(batch.shape)))
            for places, absent in _inputs(batch):
                pool[places] = _sum_over(joint, absent)
        return pool[: self._tree.scopes.cell_count]

    def _moments(self, marginals: Floats) -> tuple[Floats, Floats]:
        """Each feature's mean, and its mean deviation as if its tables were independent."""
        entries, scopes = self._entries, self._tree.scopes
        p, values, count = marginals[entries.row], entries.data, entries.shape[1]
        table_of = np.repeat(np.arange(len(scopes)), scopes.lengths)[entries.row]
        pieces, piece_of = np.unique(entries.col.astype(np.intp) * len(scopes) + table_of, return_inverse=True)
        own_means = np.bincount(piece_of, p * values)
        # Twice the mean excess on the side of the mean that is away from 0, where no cell is stored.
        excess = np.maximum((values - own_means[piece_of]) * np.where(own_means > 0, 1, -1)[piece_of], 0)
        deviations = np.zeros(count)
        np.hypot.at(deviations, pieces // len(scopes), 2 * np.bincount(piece_of, p * excess))
        terms, ends = (p * values).tolist(), np.searchsorted(entries.col, np.arange(count + 1)).tolist()
        return np.array([math.fsum(terms[ends[at] : ends[at + 1]]) for at in range(count)]), deviations


def _inputs(batch: Batch) -> Iterator[tuple[Indices, list[int]]]:
    """For each table that the cliques take: its places in the pool, shaped to broadcast, and the axes that it lacks."""
    for axes, starts in zip(batch.axes, batch.inputs.T, strict=True):
        shape = [batch.shape[axis] for axis in axes]
        absent = [axis for axis in range(len(batch.shape)) if axis not in axes]
        cells = np.arange(math.prod(shape)).reshape(shape).transpose(np.argsort(axes))
        yield np.expand_dims(cells, (*absent, len(batch.shape))) + starts, absent


def _sum_over(table: Floats, axes: Sequence[int]) -> Floats:
    """One axis at a time, which is several times faster than NumPy's own way with many short ones."""
    for axis in axes:
        table = table.sum(axis=axis, keepdims=True)
    return table
