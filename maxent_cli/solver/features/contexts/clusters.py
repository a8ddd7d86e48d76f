"""A block-diagonal preconditioner, whose blocks are clusters of strongly correlated cells.

Rare words that share their one uncertain context cancel, but for contexts that are almost sure. Text has hundreds of
such directions, with curvatures over many decades, and each lies within a few cells. Clusters are found as aggregates
are in algebraic multigrid (Vaněk, Mandel and Brezina 1996): by the strength of each connection.
"""

from typing import Any, Final, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from maxent_cli.solver.arrays import TINY, Floats, Indices, Mask

# Cells are joined from the first of these correlations. Below it, clusters run together into one.
STRONG_CORRELATIONS: Final = (0.5, 0.75, 0.9, 0.99)
# Blocks are inverted anew for each set of free cells.
LARGEST_CLUSTER: Final = 48
# About this many contexts of each cell are enough to tell a strong correlation.
SAMPLED_CONTEXTS: Final = 8


class _Entries(NamedTuple):
    context: Indices
    own_class: Indices
    cell: Indices
    amount: Floats

    def only(self, kept: Mask) -> "_Entries":
        index = np.flatnonzero(kept)
        return _Entries(self.context[index], self.own_class[index], self.cell[index], self.amount[index])


class Clusters:
    def __init__(self, counts: Any, classes: Indices, weights: Floats, shares: Floats) -> None:
        """`counts` is a CSC array of contexts × cells, and `classes` has each cell's class."""
        self._weights, self._shares, self._cells = weights, shares, len(classes)
        cell = np.repeat(np.arange(self._cells), np.diff(counts.indptr))
        entries = _Entries(counts.indices.astype(np.intp), classes[cell], cell, counts.data)
        labels = _labels(self._sampled_correlations(entries))
        sizes = np.bincount(labels)[labels]
        entries = entries.only(sizes[cell] > 1)
        # With a copy of each context for each cluster, different clusters have nothing in common.
        within = self._covariance(entries, labels[entries.cell] * len(weights) + entries.context)
        self._single, self._blocks = np.flatnonzero(sizes == 1), _dense_blocks(within, labels, sizes)

    def inverse(self, free: Mask, diagonal: Floats, ridge: Floats, flat: Floats) -> Any:
        """Of the blocks, with the ridge, among the free cells. Less curvature than `flat` is only rounding."""
        rows, columns, values = [self._single], [self._single], [(free / diagonal)[self._single]]
        for members, blocks in self._blocks:
            size, scale = members.shape[1], (free / np.sqrt(diagonal))[members]
            both = scale[:, :, None] * scale[:, None]
            added = np.where(free, ridge / diagonal, 1)[members, None] * np.eye(size)
            curvatures, vectors = np.linalg.eigh(blocks * both + added)
            # A flat direction is left as the diagonal would have it.
            least = np.einsum("bc,bcv->bv", (flat / diagonal)[members], vectors**2)
            vectors /= np.sqrt(np.where(curvatures > least, curvatures, 1))[:, None]
            values.append((vectors @ vectors.transpose(0, 2, 1) * both).ravel())
            rows.append(np.repeat(members, size))
            columns.append(np.tile(members, size).ravel())
        places = np.concatenate(rows), np.concatenate(columns)
        return sparse.csr_array((np.concatenate(values), places), shape=(self._cells, self._cells))

    def _sampled_correlations(self, entries: _Entries) -> Any:
        """From a few of each cell's contexts, drawn by their share of its variance, with one draw for all cells."""
        variances = entries.amount**2 * (self._weights * (1 - self._shares))[entries.context, entries.own_class]
        totals = np.maximum(np.bincount(entries.cell, variances, self._cells), TINY)
        chances = np.minimum(SAMPLED_CONTEXTS * variances / totals[entries.cell], 1)
        is_drawn = chances > np.random.default_rng(0).random(len(self._weights))[entries.context]
        drawn = entries.only(is_drawn)
        covariance = self._covariance(drawn._replace(amount=drawn.amount / np.sqrt(chances[is_drawn])), drawn.context)
        scale = np.sqrt(np.maximum(covariance.diagonal(), TINY))
        covariance.data = np.abs(covariance.data) / scale[covariance.row] / scale[covariance.col]
        return covariance

    def _covariance(self, entries: _Entries, group: Indices) -> Any:
        """A COO array, in which entries covary if they have the same `group`."""
        weights, shares = (own[entries.context, entries.own_class] for own in (self._weights, self._shares))

        def gram(keys: Indices, values: Floats) -> Any:
            distinct, row = np.unique(keys, return_inverse=True)
            root = sparse.csr_array((values, (row, entries.cell)), shape=(len(distinct), self._cells))
            return root.T @ root

        scaled = entries.amount * np.sqrt(weights)
        outcome = group * self._weights.shape[1] + entries.own_class
        return (gram(outcome, scaled) - gram(group, scaled * np.sqrt(shares))).tocoo()


def _labels(correlations: Any) -> Indices:
    """Each cell's cluster. One that is too large is split by asking for a higher correlation."""
    row, column, cells = correlations.row, correlations.col, correlations.shape[0]
    labels, is_open = np.zeros(cells, np.intp), np.ones(cells, bool)
    for least in (*STRONG_CORRELATIONS, np.inf):
        is_edge = (correlations.data >= least) & is_open[row] & is_open[column]
        graph = sparse.csr_array((correlations.data[is_edge], (row[is_edge], column[is_edge])), shape=(cells, cells))
        labels = np.where(is_open, labels.max() + 1 + connected_components(graph, directed=False)[1], labels)
        if not (is_open := np.bincount(labels)[labels] > LARGEST_CLUSTER).any():
            break
    return labels


def _dense_blocks(matrix: Any, labels: Indices, sizes: Indices) -> list[tuple[Indices, Floats]]:
    """For each size of cluster, the clusters' cells and their blocks of the matrix."""
    order, place, found = np.argsort(labels, kind="stable"), np.zeros(len(labels), np.intp), []
    for size in np.unique(sizes[sizes > 1]).tolist():
        members, own = order[sizes[order] == size], sizes[matrix.row] == size
        place[members], blocks = np.arange(len(members)), np.zeros((len(members), size))
        blocks[place[matrix.row[own]], place[matrix.col[own]] % size] = matrix.data[own]
        found.append((members.reshape(-1, size), blocks.reshape(-1, size, size)))
    return found
