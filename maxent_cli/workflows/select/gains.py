"""What each candidate would add to the mean log-likelihood, with every other multiplier held.

Alone, a feature f with multiplier α gains α Ẽ[f] − Σₓ p̃(x) log Σᵧ p(y | x) exp(α f). That is one small concave problem
a candidate, and each Newton step is taken for all of them at once.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from maxent_cli.language.rounding import difference
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.support.space import Space
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.grouping import totals
from maxent_cli.solver.roots import increasing_root
from maxent_cli.workflows.select.candidates import sparse_columns

_FAVOURITES = 16
# Twice the gain that is left, by Newton's estimate, at which a candidate is done.
_LEAST_GAIN_LEFT = 1e-20
# A mean this close to the highest possible, relative to the feature's size, is the highest.
_AT_THE_TOP = 1e-13


class Gains(NamedTuple):
    """Each candidate column's gain, and the multiplier that gives it. One that would be infinite is 0 here."""

    gains: Floats
    multipliers: Floats


@frozen
class _CandidateContexts:
    """A *pair* is a candidate and a context in which it is not always 0. Its *entries* stand together."""

    # By entry: the feature, and p(y | x).
    values: Floats
    p: Floats
    # By pair: its entries, its candidate, its context's share, and the probability of the outcomes with no entry.
    lengths: Indices
    columns: Indices
    shares: Floats
    rest: Floats
    count: int

    @cached_property
    def _starts(self) -> Indices:
        return np.cumsum(self.lengths) - self.lengths

    def _sums(self, by_entry: Floats) -> Floats:
        return np.add.reduceat(by_entry, self._starts)

    def _each(self, by_pair: Floats) -> Floats:
        return np.repeat(by_pair, self.lengths)

    def _mean(self, by_pair: Floats) -> Floats:
        return totals(self.columns, self.shares * by_pair, self.count)

    @cached_property
    def _peaks(self) -> Floats:
        return np.maximum(np.maximum.reduceat(self.values, self._starts), np.where(self.rest > 0, 0, -np.inf))

    @cached_property
    def _drops(self) -> Floats:
        return difference(self.values, self._each(self._peaks))

    def means(self) -> Floats:
        return self._mean(self._sums(self.p * self.values))

    def signed(self, signs: Floats) -> "_CandidateContexts":
        return replace(self, values=self.values * self._each(signs[self.columns]))

    def only(self, wanted: Mask) -> "_CandidateContexts":
        kept = wanted[self.columns]
        entries = np.repeat(kept, self.lengths)
        by_pair = self.lengths[kept], self.columns[kept], self.shares[kept], self.rest[kept]
        return _CandidateContexts(self.values[entries], self.p[entries], *by_pair, self.count)

    def limit(self) -> tuple[Floats, Floats]:
        """As α grows without end: the mean, and what is left of log Z once α × that mean is taken off."""
        at_peak = self._sums(self.p * (self._drops == 0)) + self.rest * (self._peaks == 0)
        return self._mean(self._peaks), self._mean(np.log(at_peak))

    def tilted(self, multipliers: Floats) -> tuple[Floats, Floats, Floats]:
        """log Z, and the feature's mean and variance, at multipliers of at least 0."""
        own, peaks = multipliers[self.columns], self._peaks
        weights = self.p * np.exp(self._each(own) * self._drops)
        rest = self.rest * np.exp(-own * np.maximum(peaks, 0))
        z = self._sums(weights) + rest
        weights *= self._drops
        drop = (self._sums(weights) - rest * peaks) / z
        variance = np.maximum((self._sums(weights * self._drops) + rest * peaks**2) / z - drop**2, 0)
        return self._mean(np.log(z) + own * peaks), self._mean(peaks + drop), self._mean(variance)


class Appraiser:
    """Works out the gains of a fixed set of candidates, beside one fitted p after another."""

    def __init__(self, candidates: ConstraintSet, space: Space, seen: Floats) -> None:
        """`seen` is each point's share of the data."""
        self._candidates, self._region = candidates, space.region
        matrix, self._centres = sparse_columns(candidates, space)
        low, high, sigma = candidates.ends
        self._low, self._high = difference(low, self._centres), difference(high, self._centres)
        self._variance = sigma**2
        self._matrix = matrix
        self._pattern = sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
        self._observed = self._matrix @ seen
        self._is_penalised = candidates.penalised[candidates.row_of_column]
        least, greatest = (ends(axis=1).toarray().ravel() for ends in (matrix.min, matrix.max))
        self._sizes = np.maximum(greatest, -least)
        self._favours_one = (least >= 0) & _has_one_outcome_a_context(matrix, space.region.width)

    def leading_gains(self, p: Floats, offered: Mask) -> Gains:
        """The `gains` of a few likely winners, and of every candidate that a cheap bound cannot put behind them.

        The others get 0. Among the words of a text classifier, that leaves an eighth of the work.
        """
        slopes = self._observed - self._matrix @ p
        promise = offered * np.nan_to_num((slopes / self._sizes) ** 2 / (self._pattern @ p + self._candidates.l2))
        favourites = np.zeros(len(offered), bool)
        favourites[np.argsort(promise)[-_FAVOURITES:]] = True
        to_beat = self.gains(p, offered & favourites).gains.max()
        is_behind = self._favours_one & (self._cost_of_moving(p, slopes) < 0.99 * to_beat)
        return self.gains(p, offered & (favourites | ~is_behind))

    def _cost_of_moving(self, p: Floats, slopes: Floats) -> Floats:
        """A bound on the gain of a feature that is positive on one outcome a context. `slopes` are Ẽ[f] − E[f].

        The gain is the least divergence from p that meets the data's mean, so it is at most the χ² of one way to
        meet it: moving the same fraction of probability to that outcome, or from it, in every context where it is
        neither certain nor ruled out.
        """
        shares = self._region.each(self._region.shares)
        rest = shares - p
        can_move = (p > 0) & (rest > 0)
        rising, falling = (
            (slopes / (self._matrix @ (source * can_move))) ** 2
            * (self._pattern @ np.where(can_move, shares * source / sink, 0))
            for source, sink in ((rest, p), (p, rest))
        )
        return np.asarray(np.where(slopes > 0, rising, falling))

    def gains(self, p: Floats, offered: Mask) -> Gains:
        """The gains of the `offered` columns at the multipliers that meet their targets, less `regularize`'s charge."""
        pairs = self._pairs(p, offered)
        if not len(pairs.columns):
            return Gains(np.zeros(pairs.count), np.zeros(pairs.count))
        means = pairs.means()
        # Each feature is turned so that its multiplier has to rise.
        signs = np.select([~offered, means < self._low, means > self._high], [0.0, 1.0, -1.0])
        aims = signs * np.where(signs > 0, self._low, np.where(signs < 0, self._high, 0.0))
        observed, pairs = signs * self._observed, pairs.signed(signs)
        top, log_at_top = pairs.limit()
        noise = _AT_THE_TOP * (self._sizes + np.abs(self._centres))
        is_endless = (self._variance == 0) & (aims >= top - noise)
        multipliers, log_z = self._solve(pairs, aims, (signs != 0) & ~is_endless)
        candidates = self._candidates
        charge = multipliers * (candidates.l1 + candidates.l2 * multipliers / 2)
        gains = multipliers * observed - log_z - charge * self._is_penalised
        # An infinite multiplier rules outcomes out, and the data must have none of those.
        in_the_limit = np.where((observed >= top - noise) & (aims <= top + noise), -log_at_top, -np.inf)
        return Gains(np.where(signs == 0, 0.0, np.where(is_endless, in_the_limit, gains)), signs * multipliers)

    def _pairs(self, p: Floats, offered: Mask) -> _CandidateContexts:
        """The offered columns' pairs, without the outcomes that p rules out."""
        region, wanted = self._region, np.flatnonzero(offered)
        entries = self._matrix[wanted]
        live = p[entries.indices] > 0
        columns, points = np.repeat(wanted, np.diff(entries.indptr))[live], entries.indices[live]
        contexts = points // region.width
        starts = np.flatnonzero(np.diff(columns * len(region.shares) + contexts, prepend=-1))
        lengths, own = np.diff(starts, append=len(points)), p[points] / region.shares[contexts]
        is_whole = lengths == region.sums((p > 0).astype(np.float64))[contexts[starts]]
        # Subtraction cannot tell a small rest from none, but counting can.
        rest = np.where(is_whole, 0.0, np.maximum(1 - np.add.reduceat(own, starts), 1e-17))
        shares = region.shares[contexts[starts]]
        return _CandidateContexts(entries.data[live], own, lengths, columns[starts], shares, rest, len(offered))

    def _solve(self, pairs: _CandidateContexts, aims: Floats, active: Mask) -> tuple[Floats, Floats]:
        """The multipliers, and log Z at each."""
        log_z, held = np.zeros(pairs.count), np.inf

        def excess(multipliers: Floats, sought: Mask) -> tuple[Floats, Floats]:
            nonlocal pairs, held
            sought = sought & active
            if (working := int(np.count_nonzero(sought))) < 0.7 * held:
                pairs, held = pairs.only(sought), working
            if not len(pairs.columns):
                return np.zeros(pairs.count), np.ones(pairs.count)
            new_log_z, means, variances = pairs.tilted(multipliers)
            log_z[sought] = new_log_z[sought]
            gaps, slopes = means + self._variance * multipliers - aims, variances + self._variance
            return np.where(sought & (gaps**2 > _LEAST_GAIN_LEFT * slopes), gaps, 0.0), slopes

        return increasing_root(excess, np.zeros(pairs.count), 0.0, unit=2 / self._sizes), log_z


def _has_one_outcome_a_context(matrix: Any, width: int) -> Mask:
    """For each row of a CSR array, whether it has at most one entry in each run of `width` points."""
    contexts = matrix.indices // width
    repeats = np.flatnonzero(contexts[1:] == contexts[:-1])
    columns = np.searchsorted(matrix.indptr, repeats, side="right") - 1
    is_within_a_column = repeats + 1 < matrix.indptr[columns + 1]
    return np.asarray(np.bincount(columns[is_within_a_column], minlength=matrix.shape[0]) == 0)
