"""The fast path of the sampler: all tables of one or two variables as one quadratic form, so that BLAS does the work.

An outcome is a column x of *indicators*: a constant 1, then one for each value of each variable but its first. Its
total score in those tables is xᵀWx, and the cells' counts over many outcomes follow from the Gram matrix Σ xxᵀ.
"""

from itertools import groupby

import numpy as np
from scipy.special import entr, expit, softmax

from maxent_cli.backends.factors.columns import sparse_from
from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.backends.sampling.lookups import ChainValues, Singles
from maxent_cli.solver.arrays import Floats

# In a sweep, one matrix product gives the fields of this many indicators. They are then corrected one at a time.
_PANEL = 16
# Mean-field iterations run from so many starts, and are taken as they stand after a few passes and after many more.
_MEAN_FIELD_STARTS, _MEAN_FIELD_PASSES = 12, (2, 20)
# The share of each iteration that is taken. Whole ones would oscillate under negative couplings.
_MEAN_FIELD_STEP = 0.7
# The mixture's chances are whole numbers of 1 in this, so that the generator's bits can be compared with them.
_GRAIN = 2**16
# Exponentials are cut off here, since float32's are slow once they underflow.
_LEAST_EXPONENT = -60.0


class QuadraticForm:
    """W = Lᵀ S L, where S has the score of each pair of levels, and L x is 1 at the levels that the outcome has.

    Likewise L (Σ xxᵀ) Lᵀ has the count of each pair of levels.
    """

    def __init__(self, scopes: Scopes) -> None:
        others = np.array(scopes.sizes) - 1
        firsts = np.cumsum([1, *others])
        self._firsts: list[int] = firsts.tolist()
        self.size = self._firsts[-1]
        self._variable_of = np.repeat(np.arange(len(others)), others)
        self._value_of = np.arange(1, self.size) - firsts[self._variable_of] + 1
        runs = groupby(range(len(others)), lambda variable: (self._firsts[variable] - 1) // _PANEL)
        # The variables of each panel, with their indicators.
        self.panels = [(own, slice(firsts[own[0]], firsts[own[-1] + 1])) for own in (list(run) for _, run in runs)]

        # L has a row for each level, and the last for the constant: its indicator as a linear function of x.
        one, later, first_levels = scopes.levels.stop, np.arange(1, self.size), scopes.starts[: len(others)]
        own_firsts = first_levels[self._variable_of]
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
        indicators[1:] = values[self._variable_of] == self._value_of.astype(values.dtype)[:, None]
        return indicators

    def decoded(self, indicators: Singles) -> ChainValues:
        """The inverse of `encoded`, where no variable has more than two values."""
        values = np.zeros((len(self._firsts) - 1, indicators.shape[1]), np.uint8)
        values[self._variable_of] = indicators[1:]
        return values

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

    def totals(self, scores: Floats, indicators: Singles) -> Floats:
        """xᵀWx for each outcome."""
        terms = self.matrix(scores).astype(np.float32) @ indicators
        return np.asarray(np.einsum("rc,rc->c", terms, indicators), np.float64)

    def counts(self, indicators: Singles, weights: Floats | None) -> Floats:
        """For each cell, the number of outcomes that have it, which is exact, or the sum of their weights."""
        weighted = indicators if weights is None else indicators * weights.astype(np.float32)
        by_pair = self._linear @ (self._linear @ (weighted @ indicators.T)).T
        return np.append(by_pair, 0.0).take(self._places)


class MeanFieldMixture:
    """A mixture of independent binary variables that approximates p(x) ∝ exp(xᵀWx), with a part near each mode.

    Single flips can take very long to connect the modes. Neurons with a shared input are an example: pairwise couplings
    can imitate the input only by a rare state in which most cells fire. So each chain is offered whole outcomes from
    this mixture, and takes them by the rule of Hastings (1970). A poor mixture then costs time, but not correctness.
    """

    def __init__(self, matrix: Floats) -> None:
        means = _mean_fields(matrix)
        self._thresholds = np.clip(np.rint(means[1:] * _GRAIN), 1, _GRAIN - 1).astype(np.uint16)
        p = self._thresholds / _GRAIN
        bounds = np.einsum("rc,rc->c", matrix @ means, means) + (entr(p) + entr(1 - p)).sum(axis=0)
        # A rare mode is offered far more often than it is taken, or no chain would find it.
        self._weights = (softmax(bounds) + 1 / len(bounds)) / 2
        constants = np.log(self._weights) + np.log1p(-p).sum(axis=0)
        self._log_linear = np.vstack([constants, np.log(p / (1 - p))]).T.astype(np.float32)

    def draw(self, count: int, random: np.random.Generator) -> Singles:
        """Indicators × outcomes."""
        thresholds = self._thresholds.take(random.choice(len(self._weights), count, p=self._weights), axis=1)
        bits = random.bit_generator.random_raw(thresholds.size // 4 + 1).view(np.uint16)[: thresholds.size]
        indicators = np.ones((len(thresholds) + 1, count), np.float32)
        indicators[1:] = bits.reshape(thresholds.shape) < thresholds
        return indicators

    def log_p(self, indicators: Singles) -> Singles:
        logs = self._log_linear @ indicators
        peaks = logs.max(axis=0)
        return np.asarray(peaks + np.log(np.exp(np.maximum(logs - peaks, _LEAST_EXPONENT)).sum(axis=0)))


def _mean_fields(matrix: Floats) -> Floats:
    """Iterates of m = expit((W + Wᵀ) m), as indicators × approximations, from starts between all off and all on.

    Half are left early, and cover the ground between the modes. The rest go on until they reach one.
    """
    couplings, levels = (matrix + matrix.T)[1:], np.linspace(0, 1, _MEAN_FIELD_STARTS) ** 2
    means = np.vstack([np.ones(len(levels)), np.tile(levels, (len(couplings), 1))])
    found = []
    for passes in _MEAN_FIELD_PASSES:
        for _ in range(passes):
            means[1:] += _MEAN_FIELD_STEP * (expit(couplings @ means) - means[1:])
        found.append(np.vstack([means[:1], expit(couplings @ means)]))
    return np.hstack(found)
