"""The values that contexts have, and what their pattern says about the Hessian whatever λ is."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations
from typing import Any, Final

import numpy as np
from scipy import sparse

from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices

# Products are shared among threads in at most this many runs of contexts, each worth the table that it adds up.
CONTEXT_RUNS: Final = 4
LEAST_CONTEXT_RUN: Final = 4096
LEAST_ENTRIES_A_VALUE: Final = 8
# A value is nested in another if that has this share of its contexts.
NESTED_SHARE: Final = 0.9
# A contrast is worth a place in the preconditioner if it cancels all but this share of its value's contexts.
MOST_UNCANCELLED: Final = 0.25


@entity
class ContextValues:
    # A CSR array, contexts × values.
    matrix: Any
    # The values of each margin.
    margins: Sequence[range]
    # The values that are measurements. The others are counts.
    numeric: Indices

    @staticmethod
    def side_by_side(parts: Sequence["ContextValues"]) -> "ContextValues":
        starts = np.cumsum([0, *(part.matrix.shape[1] for part in parts)]).tolist()
        placed = list(zip(parts, starts, strict=False))
        return ContextValues(
            sparse.hstack([part.matrix for part in parts], format="csr"),
            [range(start + own.start, start + own.stop) for part, start in placed for own in part.margins],
            np.concatenate([start + part.numeric for part, start in placed]),
        )

    def _with_entries(self, entries: Any) -> Any:
        return sparse.csr_array((entries, self.matrix.indices, self.matrix.indptr), shape=self.matrix.shape)

    @cached_property
    def by_value(self) -> Any:
        return self.matrix.tocsc()

    @cached_property
    def occurs(self) -> Any:
        return self._with_entries(np.sign(self.matrix.data) ** 2)

    @cached_property
    def squared(self) -> Any:
        return self._with_entries(self.matrix.data**2)

    @cached_property
    def measurements(self) -> Floats:
        """Numeric values × contexts."""
        return np.asarray(self.matrix[:, self.numeric].T.toarray(order="C"))

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        """Each value's contexts, and its sum of squares. They are equal for an indicator."""
        contexts = np.ones(self.matrix.shape[0])
        return self.occurs.T @ contexts, self.squared.T @ contexts

    @cached_property
    def intercept(self) -> Indices:
        """The value that is 1 in every context, if there is one."""
        is_constant = (np.array(self._totals) == self.matrix.shape[0]).all(axis=0)
        is_constant[self.numeric] = False
        return np.flatnonzero(is_constant)[:1]

    @cached_property
    def everywhere(self) -> Indices:
        """The intercept, and then the measurements."""
        return np.concatenate([self.intercept, self.numeric])

    @cached_property
    def centred_shares(self) -> Floats:
        """Of each value's mean square. Far from 0, a measurement and the intercept cancel all but this much."""
        shares = np.ones(self.matrix.shape[1])
        if len(self.numeric):
            variances = self.measurements.var(axis=1)
            squares = variances + self.measurements.mean(axis=1) ** 2
            shares[self.numeric] = np.divide(variances, squares, out=np.ones(len(squares)), where=variances > 0)
            shares[self.intercept] = shares.min()
        return shares

    @cached_property
    def whitened(self) -> tuple[Floats, Floats]:
        """Q and R, where QR is the intercept and then the measurements. Sums over Q keep the digits that R cancels."""
        columns = np.vstack([np.ones((1, self.matrix.shape[0])), self.measurements]).T
        basis, triangle = np.linalg.qr(columns)
        return basis, triangle[:, 1 - len(self.intercept) :]

    @cached_property
    def runs(self) -> list[slice]:
        contexts, values = self.matrix.shape
        count = min(max(self.matrix.nnz // (LEAST_ENTRIES_A_VALUE * values), 1), CONTEXT_RUNS)
        step = max(LEAST_CONTEXT_RUN, -(-contexts // count))
        return [slice(start, start + step) for start in range(0, contexts, step)]

    @cached_property
    def single_runs(self) -> list[Any]:
        return [self.matrix[rows].astype(np.float32) for rows in self.runs]

    @cached_property
    def double_runs(self) -> list[Any]:
        return [self.matrix[rows] for rows in self.runs]

    @cached_property
    def contrasts(self) -> tuple[Any, Any]:
        """Values × contrasts, and the square of what each contrast scores in each context.

        A contrast is a value less those of another margin that are nested in it, as words are in their suffix. It
        scores next to nothing, so its curvature is far below what the diagonal says.
        """
        counts, squares = self._totals
        indicators = [own for own in self.margins if np.array_equal(counts[own], squares[own])]
        blocks = [(own, self.by_value[:, own.start : own.stop]) for own in indicators if len(indicators) > 1]
        exclusive = [(own, block) for own, block in blocks if np.bincount(block.indices, minlength=1).max() == 1]
        found = [sparse.csc_array((len(counts), 0))]
        for (coarse, outer), (fine, inner) in permutations(exclusive, 2):
            if (len(coarse), coarse.start) < (len(fine), fine.start):
                found.append(_contrasts((inner.T @ outer).tocoo(), fine.start, coarse.start, counts))
        directions = sparse.hstack(found, format="csr")
        return directions, (self.matrix @ directions).power(2)


def _contrasts(shared: Any, fine_start: int, coarse_start: int, counts: Floats) -> Any:
    """`shared` counts the contexts that each fine value has in common with each coarse one."""
    is_nested = shared.data >= NESTED_SHARE * counts[fine_start + shared.row]
    children, parents = fine_start + shared.row[is_nested], coarse_start + shared.col[is_nested]
    cancelled = np.bincount(parents, 2 * shared.data[is_nested] - counts[children], len(counts))
    kept = np.flatnonzero((cancelled > 0) & (cancelled >= (1 - MOST_UNCANCELLED) * counts))
    terms = np.r_[np.ones(len(kept)), -np.ones(len(children))], (np.r_[kept, children], np.r_[kept, parents])
    return sparse.csc_array(terms, shape=(len(counts), len(counts)))[:, kept]
