"""The fast path: all tables of one or two variables as a single quadratic form, so that BLAS does the work.

An outcome is a column x of indicators: a constant 1, then one for each value of each variable but its first.
"""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.tables import Singles, Values
from maxent_cli.solver.arrays import Floats


class Pairs:
    def __init__(self, scopes: Scopes) -> None:
        sizes = np.array(scopes.sizes)
        self._firsts: list[int] = np.cumsum([1, *(sizes - 1)]).tolist()
        self.size = self._firsts[-1]
        self._variable_of = np.repeat(np.arange(len(sizes)), sizes - 1)
        self._value_of = np.arange(1, self.size) - np.array(self._firsts)[self._variable_of] + 1
        self._form_of_cells = self._cell_forms(scopes)
        self._cells_of_gram = self._form_of_cells.T.tocsr()
        runs = groupby(range(len(sizes)), lambda variable: (self._firsts[variable] - 1) // settings.PANEL)
        self.panels = [range(own[0], own[-1] + 1) for own in (list(run) for _, run in runs)]

    def _cell_forms(self, scopes: Scopes) -> sparse.csr_array:
        """Takes scores by cell to the flattened W with xᵀWx an outcome's total."""
        starts, levels = scopes.starts, sum(scopes.sizes)
        # A row for each value of each variable, and one for the constant: its indicator as a linear function of x.
        linear, later = np.zeros((levels + 1, self.size)), np.arange(1, self.size)
        linear[[*starts[: len(scopes.sizes)], levels], 0] = 1
        linear[starts[self._variable_of], later] = -1
        linear[starts[self._variable_of] + self._value_of, later] = 1
        cells, products = [np.arange(levels)], [levels * (levels + 1) + np.arange(levels)]
        for shape, numbers, variables in scopes.by_shape():
            if len(shape) == 2:
                left, right = starts[variables.T][:, :, None] + np.indices(shape).reshape(2, 1, -1)
                cells.append((starts[numbers, None] + np.arange(left.shape[1])).ravel())
                products.append((left * (levels + 1) + right).ravel())
        where = np.concatenate(products), np.concatenate(cells)
        picks = sparse.csr_array((np.ones(len(where[0])), where), ((levels + 1) ** 2, scopes.cell_count))
        indicator = sparse.csr_array(linear.T)
        return sparse.csr_array(sparse.kron(indicator, indicator, "csr") @ picks)

    def decoded(self, indicators: Singles) -> Values:
        """Where no variable has more than two values."""
        values = np.zeros((len(self._firsts) - 1, indicators.shape[1]), np.uint8)
        values[self._variable_of] = indicators[1:]
        return values

    def rows(self, variables: range) -> slice:
        return slice(self._firsts[variables.start], self._firsts[variables.stop])

    def encoded(self, values: Values) -> Singles:
        indicators = np.ones((self.size, values.shape[1]), np.float32)
        indicators[1:] = values[self._variable_of] == self._value_of.astype(values.dtype)[:, None]
        return indicators

    def form(self, scores: Floats) -> NDArray[np.float64]:
        return np.asarray(self._form_of_cells @ scores).reshape(self.size, self.size)

    def couplings(self, scores: Floats) -> tuple[Singles, list[Singles]]:
        """Row r times x is the gain from turning indicator r on. What lies within a panel is given apart."""
        form = self.form(scores)
        outer, inner = (form + form.T).astype(np.float32), []
        for rows in map(self.rows, self.panels):
            inner.append(outer[rows, rows].copy())
            outer[rows, rows] = 0
        return outer, inner

    def totals(self, scores: Floats, indicators: Singles) -> Floats:
        terms = self.form(scores).astype(np.float32) @ indicators
        return np.asarray(np.einsum("rc,rc->c", terms, indicators), np.float64)

    def add_grams(self, sweeps: list[Values], grams: Singles) -> None:
        """Σ xxᵀ for each batch of chains. These are whole numbers, so float32 adds them up exactly."""
        by_batch = np.concatenate([own.reshape(len(own), len(grams), -1) for own in sweeps], axis=2)
        for batch, gram in enumerate(grams):
            indicators = self.encoded(by_batch[:, batch])
            gram += indicators @ indicators.T

    def counts(self, grams: Singles) -> Floats:
        """Cells × batches."""
        return np.asarray(self._cells_of_gram @ grams.reshape(len(grams), -1).T)

    def weighted_counts(self, indicators: Singles, weights: Floats) -> Floats:
        return self.counts(((indicators * weights.astype(np.float32)) @ indicators.T)[None])[:, 0]
