"""The fast path of the sampler: all tables of one or two variables as one quadratic form, so that BLAS does the work.

An outcome is a column x of *indicators*: a constant 1, then one for each value of each variable but its first. Its
total score in those tables is xᵀWx, and the cells' counts over many outcomes follow from the Gram matrix Σ xxᵀ.
"""

from itertools import groupby

import numpy as np

from maxent_cli.backends.factors.columns import sparse_from
from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.backends.sampling.lookups import ChainValues, Singles
from maxent_cli.solver.arrays import Floats

# In a sweep, one matrix product gives the fields of this many indicators. They are then corrected one at a time.
_PANEL = 16


class QuadraticForm:
    """W = Lᵀ S L, where S has the score of each pair of levels, and L x is 1 at the levels that the outcome has.

    Likewise L (Σ xxᵀ) Lᵀ has the count of each pair of levels.
    """

    def __init__(self, scopes: Scopes) -> None:
        others = np.array(scopes.sizes) - 1
        firsts = np.cumsum([1, *others])
        self._firsts: list[int] = firsts.tolist()
        self.size = self._firsts[-1]
        self.variable_of = np.repeat(np.arange(len(others)), others)
        self._value_of = np.arange(1, self.size) - firsts[self.variable_of] + 1
        # Variables × indicators, but for the constant: 1 where the indicator is the variable's.
        self.owners = sparse_from([(1, self.variable_of, np.arange(self.size - 1))], len(others), self.size - 1).tocsr()
        self._is_binary = bool((others == 1).all())
        runs = groupby(range(len(others)), lambda variable: (self._firsts[variable] - 1) // _PANEL)
        # The variables of each panel, with their indicators.
        self.panels = [(own, slice(firsts[own[0]], firsts[own[-1] + 1])) for own in (list(run) for _, run in runs)]

        # L has a row for each level, and the last for the constant: its indicator as a linear function of x.
        one, later, first_levels = scopes.levels.stop, np.arange(1, self.size), scopes.starts[: len(others)]
        own_firsts = first_levels[self.variable_of]
        entries = (1, np.append(first_levels, one), 0), (-1, own_firsts, later), (1, own_firsts + self._value_of, later)
        self._linear = sparse_from(entries, one + 1, self.size)
        self._transposed = self._linear.T
        # Where each cell lies in S. A variable's own cell is the constant times its level; other tables' have no place.
        self._places = np.full(scopes.cell_count, (one + 1) ** 2)
        self._places[:one] = one * (one + 1) + np.arange(one)
        for group in scopes.groups:
            if len(group.shape) == 2:
                self._places[group.cells] = group.levels[0] * (one + 1) + group.levels[1]

    def encoded(self, values: ChainValues) -> Singles:
        """The outcomes as indicators × outcomes."""
        indicators = np.ones((self.size, values.shape[1]), np.float32)
        indicators[1:] = values[self.variable_of] == self._value_of.astype(values.dtype)[:, None]
        return indicators

    def decoded(self, indicators: Singles) -> ChainValues:
        """The inverse of `encoded`."""
        return indicators[1:] if self._is_binary else self.owners @ (indicators[1:] * self._value_of[:, None])

    def over_variable(self, by_indicator: Floats) -> Floats:
        """For each indicator but the constant, the sum of the rows of all its variable's."""
        return by_indicator if self._is_binary else np.asarray((self.owners @ by_indicator)[self.variable_of])

    def matrix(self, scores: Floats) -> Floats:
        """W."""
        side = self._linear.shape[0]
        by_pair = np.zeros(side**2 + 1)
        by_pair[self._places] = scores
        return np.asarray(self._transposed @ (self._transposed @ by_pair[:-1].reshape(side, side)).T)

    def couplings(self, scores: Floats) -> list[tuple[Singles, Singles]]:
        """For each panel, its rows of W + Wᵀ, in two parts: what lies outside the panel, and what lies within.

        Row r times x is the *field* on indicator r: the gain in score from turning it on.
        """
        matrix = self.matrix(scores)
        outer, parts = (matrix + matrix.T).astype(np.float32), []
        for _, rows in self.panels:
            parts.append((outer[rows], outer[rows, rows].copy()))
            outer[rows, rows] = 0
        return parts

    @staticmethod
    def totals(matrix: Floats, indicators: Singles) -> Floats:
        """xᵀWx for each outcome, given W."""
        terms = matrix.astype(np.float32) @ indicators
        return np.asarray(np.einsum("rc,rc->c", terms, indicators), np.float64)

    def counts(self, indicators: Singles, weights: Floats | None) -> Floats:
        """For each cell, the number of outcomes that have it, which is exact, or the sum of their weights."""
        weighted = indicators if weights is None else indicators * weights.astype(np.float32)
        by_pair = self._linear @ (self._linear @ (weighted @ indicators.T)).T
        return np.append(by_pair, 0.0).take(self._places)
