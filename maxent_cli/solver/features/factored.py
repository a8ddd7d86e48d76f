"""Features on a product grid that each touch a few of its axes. The matrix itself is never built."""

import math
from functools import cache, cached_property, reduce
from typing import Any, Final, NamedTuple

import numpy as np
from scipy import sparse

from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.features.sparse import Sparse, SparseColumn

# A table of the products of pairs of this many terms is 72 MB.
MOST_FACTOR_TERMS: Final = 3000
# Short axes are merged up to this length, since NumPy is slow along each of them.
MERGED_AXIS: Final = 32


Axes = tuple[int, ...]
# A set of axes, and columns over the cells of their product.
Factor = tuple[Axes, list[SparseColumn]]


class _Branch(NamedTuple):
    """A fork on the way along the axes, at which some tables keep the next axis and the others sum it out."""

    # Of the table that has no later axis, if there is one.
    cells: slice | None
    length: int
    keeping: "_Branch | None"
    dropping: "_Branch | None"


class Factored(Sparse):
    """The outcomes are the points of a grid of this `shape`, in C order. Each factor's columns are a small table.

    Moments come from the weights' margins on the factors' axes, and scores from adding the tables up over the grid.
    """

    def __init__(self, shape: tuple[int, ...], factors: list[Factor]) -> None:
        self._shape = shape
        self._cells: dict[Axes, slice] = {}
        columns: list[SparseColumn] = []
        used = 0
        for axes, local in factors:
            if axes not in self._cells:
                self._cells[axes] = slice(used, used := used + math.prod(shape[axis] for axis in axes))
            columns += [(where + self._cells[axes].start, values) for where, values in local]
        super().__init__(columns, used)
        self.size, self._root = math.prod(shape), self._branch(list(self._cells), 0)

    def _collect(self, weights: Floats) -> Floats:
        """Sums out one axis at a time, so that margins share the work on their leading axes."""
        by_cell = np.empty(self._matrix.shape[0])
        # Each table is (cells of the axes kept so far) × (cells from the branch's axis on).
        pending = [(weights.reshape(1, -1), self._root)]
        while pending:
            table, (cells, length, keeping, dropping) = pending.pop()
            if cells:
                by_cell[cells] = table.sum(axis=1)
            if dropping:
                pending.append((table.reshape(len(table), length, -1).sum(axis=1), dropping))
            if keeping:
                pending.append((table.reshape(len(table) * length, -1), keeping))
        return by_cell

    def _spread(self, by_cell: Floats) -> Floats:
        def summed(branch: _Branch, kept: int, later: int) -> Floats:
            """The reverse of `_collect`: `kept` × `later` cells, or `kept` × 1 if the later axes play no part."""
            cells, length, keeping, dropping = branch
            if not (keeping or dropping):
                return by_cell[cells].reshape(kept, 1)
            parts = [by_cell[cells].reshape(kept, 1, 1)] if cells else []
            if dropping:
                parts.append(summed(dropping, kept, later // length).reshape(kept, 1, -1))
            if keeping:
                parts.append(summed(keeping, kept * length, later // length).reshape(kept, length, -1))
            total, full = reduce(np.add, parts), (kept, length, later // length)
            return (total if total.shape == full else np.broadcast_to(total, full)).reshape(kept, -1)

        return np.require(summed(self._root, 1, self.size), requirements="W").ravel()

    def _branch(self, wanted: list[Axes], axis: int) -> "_Branch":
        """The way from this axis on to the tables over these sets of axes, which agree on all earlier ones."""
        ended = [self._cells[axes] for axes in wanted if axes[-1] < axis]
        keeping = [axes for axes in wanted if axis in axes]
        dropping = [axes for axes in wanted if axes[-1] > axis and axis not in axes]
        # Axes that no table holds are summed out together.
        following = axis + 1 if keeping else min((own for axes in dropping for own in axes if own > axis), default=axis)
        branches = (self._branch(own, following) if own else None for own in (keeping, dropping))
        return _Branch(ended[0] if ended else None, math.prod(self._shape[axis:following]), *branches)

    def rows(self, index: Indices) -> Floats:
        place = np.unravel_index(index, self._shape)
        cells = [
            span.start + np.ravel_multi_index([place[axis] for axis in axes], [self._shape[axis] for axis in axes])
            for axes, span in self._cells.items()
        ]
        starts = np.arange(len(index) + 1) * len(cells)
        held = (np.ones(starts[-1]), np.stack(cells, axis=1).ravel(), starts)
        return np.asarray((sparse.csr_array(held, shape=(len(index), self._matrix.shape[0])) @ self._matrix).toarray())

    def gram(self, weights: Floats) -> Floats:
        """Bᵀ M B, where B writes the features in terms, and M holds the mean of the product of each two terms."""
        if self._terms is None:
            return self.cross(self, weights)
        coefficients, products, exists = self._terms
        of_products = self._moments_of_all_terms(weights)[products] * exists
        return np.asarray(coefficients.T @ (coefficients.T @ of_products).T)

    @cached_property
    def _terms(self) -> tuple[Any, Indices, Floats] | None:
        """The features in a basis of *terms*, and the term that each two terms multiply to, if any.

        A term is a product of indicators "this axis is at level l > 0". It is numbered like the outcome that has
        those levels and 0 elsewhere.
        """
        strides = [math.prod(self._shape[axis + 1 :]) for axis in range(len(self._shape))]
        numbers, changes = [], []
        for axes in self._cells:
            numbers.append(np.ravel(reduce(np.add.outer, [np.arange(self._shape[a]) * strides[a] for a in axes])))
            changes.append(_differences_along(tuple(self._shape[axis] for axis in axes)))
        terms, term_of_cell = np.unique(np.concatenate(numbers), return_inverse=True)
        if len(terms) > MOST_FACTOR_TERMS:
            return None
        merge = sparse.csr_array((np.ones(len(term_of_cell)), (term_of_cell, np.arange(len(term_of_cell)))))
        products = np.zeros((len(terms), len(terms)), np.intp)
        exists = np.ones(products.shape, bool)
        for level, stride in zip(np.unravel_index(terms, self._shape), strides, strict=True):
            products += np.maximum.outer(level * stride, level * stride)
            exists &= np.equal.outer(level, level) | (np.minimum.outer(level, level) == 0)
        return merge @ sparse.block_diag(changes, format="csr") @ self._matrix, products, exists.astype(np.float64)

    def _moments_of_all_terms(self, weights: Floats) -> Floats:
        """Σ w × term for every term, in the order of the outcomes.

        Along each axis in turn, level 0 becomes the sum of all levels. Short axes go together, as one matrix product.
        """
        table, lengths = weights, list(self._shape)
        while lengths:
            merged = [lengths.pop(0)]
            while lengths and math.prod(merged) * lengths[0] <= MERGED_AXIS:
                merged.append(lengths.pop(0))
            leading = table.reshape(math.prod(merged), -1).T
            if merged[0] > MERGED_AXIS:
                table = leading.copy()
                table[:, 0] = leading.sum(axis=1)
            else:
                table = leading @ reduce(np.kron, [np.c_[np.ones(n), np.eye(n)[:, 1:]] for n in merged])
        return table.ravel()


@cache
def _differences_along(lengths: tuple[int, ...]) -> Any:
    return reduce(sparse.kron, map(_differences, lengths))


def _differences(length: int) -> Any:
    """The matrix that takes a function of one axis to its value at level 0 and its differences from that."""
    later = np.arange(1, length)
    first_column = sparse.csr_array((np.ones(length - 1), (later, later * 0)), shape=(length, length))
    return sparse.eye_array(length) - first_column
