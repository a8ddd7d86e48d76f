"""The values that contexts have, and what their pattern says about the Hessian whatever λ is."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any, Final

import numpy as np
from scipy import sparse

from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.threads import map_in_threads

# Products are shared among threads in at most this many runs of contexts, each worth the table that it adds up.
CONTEXT_RUNS: Final = 4
LEAST_CONTEXT_RUN: Final = 4096
LEAST_ENTRIES_A_VALUE: Final = 8
# A value is nested in another if that has this share of its contexts.
NESTED_SHARE: Final = 0.9
# A contrast is worth a place in the preconditioner if it cancels all but this share of its value's contexts.
MOST_UNCANCELLED: Final = 0.25
# Single precision can give a step to this relative residual, and no better.
SINGLE_PRECISION_ACCURACY: Final = 1e-4
# The product of two is still a normal number in single precision. Subnormal ones would make every product slow.
LEAST_SINGLE_WEIGHT: Final = 1e-15
# Up to this many classes, a product with a matrix of ones sums and spreads faster than NumPy broadcasts.
FEW_CLASSES: Final = 48


@entity
class ContextValues:
    """The matrix X of contexts × values, with all that is worked out from it once for a whole run."""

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
        """Each value's variance over its mean square. A measurement and the intercept cancel all but this share."""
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
        """The contexts, in runs for threads to share."""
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
    """Values × contrasts. `shared` counts the contexts that each fine value has in common with each coarse one."""
    is_nested = shared.data >= NESTED_SHARE * counts[fine_start + shared.row]
    children, parents = fine_start + shared.row[is_nested], coarse_start + shared.col[is_nested]
    cancelled = np.bincount(parents, 2 * shared.data[is_nested] - counts[children], len(counts))
    kept = np.flatnonzero((cancelled > 0) & (cancelled >= (1 - MOST_UNCANCELLED) * counts))
    terms = np.r_[np.ones(len(kept)), -np.ones(len(children))], (np.r_[kept, children], np.r_[kept, parents])
    return sparse.csc_array(terms, shape=(len(counts), len(counts)))[:, kept]


def covariance_product(values: ContextValues, weights: Floats, shares: Floats, kind: type) -> Callable[[Any], Any]:
    """The function T ↦ covariance × T, on tables of values × classes in the precision `kind`.

    In single precision, the weights should be about 1 at most.
    """
    matrices = values.double_runs
    if kind is np.float32:
        matrices = values.single_runs
        weights, shares = (np.maximum(own.astype(kind), LEAST_SINGLE_WEIGHT) for own in (weights, shares))
    runs = [(own, own.T, weights[rows], shares[rows]) for rows, own in zip(values.runs, matrices, strict=True)]

    def times(table: Any) -> Any:
        def of_run(run: tuple[Any, ...]) -> Any:
            matrix, transposed, own_weights, own_shares = run
            change = matrix @ table
            change -= row_sums(change * own_shares)
            change *= own_weights
            return transposed @ change

        first, *others = map_in_threads(of_run, runs, values.matrix.nnz * weights.shape[1] * (len(runs) > 1))
        return sum(others, first)

    return times


def row_sums(table: Any) -> Any:
    """Each row's sum, in a shape that combines with the table."""
    classes = table.shape[1]
    return table @ np.ones((classes, classes if classes <= FEW_CLASSES else 1), table.dtype)
