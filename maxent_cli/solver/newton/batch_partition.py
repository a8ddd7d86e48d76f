"""The log-partitions of a *batch*: n problems that share k features, and differ in their targets, priors or caps.

Outcomes with equal features are one *class*, whose prior is the sum of theirs. Every array's first axis is the problem.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask
from maxent_cli.solver.targets import Targets

# The products of pairs of columns are kept if they fit in this many cells, and enough problems share them.
_PRODUCT_CELLS = 2**25
_FEWEST_FOR_PRODUCTS = 4
# This share of the diagonal makes dependent columns solvable, and moves λ along their null space by only about 1e-5.
_RIDGE = 1e-11
# Under caps the weights' sum is a target too, and is met this much more closely than a feature of variance 1.
_SUM_SHARE = 1e-2
# A class at a cap has no curvature. This share of it keeps a step in proportion when a whole cell is capped.
_CAPPED_CURVATURE = 1e-6
# A ratio within this share of a cap may be on it, but for the solver's tolerance.
_NEAR_A_CAP = 1e-7
# The capped classes' weight squared, over the free ones'. Beyond this, only the ridge stands in for the free ones.
_LARGEST_LEVERAGE = 1e3


class BatchProblems(NamedTuple):
    """What differs from problem to problem."""

    # The targets, n × k.
    low: Floats
    high: Floats
    sigma: Floats
    # n × classes, with −inf for a class that a face removes.
    log_prior: Floats
    # n × 2: the logs of the least and greatest p ÷ prior. Only a `CappedPartition` reads them.
    log_limits: Floats

    @property
    def targets(self) -> Targets:
        return Targets(self.low, self.high, self.sigma, np.zeros(1))

    def taken(self, problems: Indices) -> "BatchProblems":
        return BatchProblems(*(part[problems] for part in self))


class BatchPoint(NamedTuple):
    """The log-partitions A at one λ for each problem."""

    value: Floats
    # n × k: the gradient of A, and the variances that scale the tolerance.
    means: Floats
    variances: Floats
    # n × classes: dp/dscore.
    curvature: Floats


class BatchPartition:
    """A(λ) = log Σ prior × exp(λ·f), for features that are taken as (f − centre) / width, which spans at most 1."""

    def __init__(self, classes: Floats) -> None:
        """`classes` has the k features of each class."""
        self._classes, (self.size, self.count) = classes, classes.shape
        least, greatest = classes.min(axis=0), classes.max(axis=0)
        # An indicator keeps its zeros, so that its products with the other cells of a margin vanish.
        self.centres = np.where(((classes > least) & (classes < greatest)).any(axis=0), classes.mean(axis=0), least)
        self.widths = np.where(greatest > least, greatest - least, 1.0)

    def scaled(self, problems: BatchProblems) -> BatchProblems:
        """The problems with their targets in the units that the features have here."""
        low, high = ((end - self.centres) / self.widths for end in (problems.low, problems.high))
        return problems._replace(low=low, high=high, sigma=problems.sigma / self.widths)

    @cached_property
    def _scaled(self) -> Floats:
        return np.asarray((self._classes - self.centres) / self.widths)

    @cached_property
    def _powers(self) -> Floats:
        return np.hstack([self._scaled, self._scaled**2])

    def at(self, multipliers: Floats, problems: BatchProblems) -> BatchPoint:
        p = multipliers @ self._scaled.T
        p += problems.log_prior
        peaks = p.max(axis=1, keepdims=True)
        p -= peaks
        mass = np.exp(p, out=p).sum(axis=1, keepdims=True)
        p /= mass
        means, squares = np.hsplit(p @ self._powers, 2)
        return BatchPoint((peaks + np.log(mass))[:, 0], means, squares - means**2, p)

    def hessians(self, point: BatchPoint) -> Floats:
        """n × k × k: the features' covariances, with a ridge."""
        hessians = self._second_moments(point.curvature)
        hessians -= point.means[:, :, None] * point.means[:, None, :]
        return hessians

    def on_hidden_face(self, multipliers: Floats, problems: BatchProblems) -> Mask:
        """The problems that have converged at a finite λ, and yet are on a boundary. Only caps allow that."""
        return np.zeros(len(multipliers), bool)

    def _second_moments(self, weights: Floats) -> Floats:
        """n × k × k: Σ weight × f fᵀ, with a ridge."""
        if len(weights) < _FEWEST_FOR_PRODUCTS or self.size * self.count**2 > _PRODUCT_CELLS:
            moments = np.array([(self._scaled.T * own) @ self._scaled for own in weights])
        else:
            products, place = self._products
            moments = (weights @ products).take(place, axis=1)
        diagonals(moments)[:] += _RIDGE * diagonals(moments) + ROUNDING**2
        return moments

    @cached_property
    def _products(self) -> tuple[Floats, Indices]:
        """The products of the pairs of columns that overlap, then a column of 0; and each pair's place among them.

        They make all the problems' second moments one matrix product.
        """
        sizes = np.abs(self._scaled)
        left, right = np.nonzero(np.triu(sizes.T @ sizes))
        place = np.full((self.count, self.count), -1)
        place[left, right] = place[right, left] = np.arange(len(left))
        return np.column_stack([self._scaled[:, left] * self._scaled[:, right], np.zeros(self.size)]), place


class CappedPartition(BatchPartition):
    """A batch's log-partitions where p = prior × clip(exp(λ·f + α)), which no division can normalise.

    So α is one more multiplier, of a last column of ones with the target 1. The dual has a gradient everywhere, and the
    curvature of the classes that are off their limits.
    """

    def __init__(self, classes: Floats) -> None:
        super().__init__(np.column_stack([classes, np.ones(len(classes))]))
        self.centres[-1] = 0

    def _weights(self, multipliers: Floats, log_prior: Floats, log_limits: Floats) -> tuple[Floats, Floats]:
        """p, and how far each score is beyond its limit.

        This is `links.capped_terms` for limits that are one multiple of the prior. Clipping the scores in place spares
        a logarithm for each class, which is a fifth of a batch's time.
        """
        beyond = multipliers @ self._scaled.T
        weights = np.clip(beyond, log_limits[:, :1], log_limits[:, 1:])
        beyond -= weights
        weights += log_prior
        return np.exp(weights, out=weights), beyond

    def at(self, multipliers: Floats, problems: BatchProblems) -> BatchPoint:
        p, beyond = self._weights(multipliers, problems.log_prior, problems.log_limits)
        means, squares = np.hsplit(p @ self._powers, 2)
        mass = means[:, -1]
        variances = squares - means**2 / mass[:, None]
        variances[:, -1] = _SUM_SHARE
        value = mass + np.einsum("ij,ij->i", p, beyond)
        return BatchPoint(value, means, variances, p * np.where(beyond == 0, 1, _CAPPED_CURVATURE))

    def hessians(self, point: BatchPoint) -> Floats:
        return self._second_moments(point.curvature)

    def on_hidden_face(self, multipliers: Floats, problems: BatchProblems) -> Mask:
        """The problems whose hard targets' multipliers can move the classes at their limits alone.

        A random mix of those classes' features then lies outside the span of the other classes'.
        """
        narrowed = problems.log_limits + _NEAR_A_CAP * np.array([1, -1])
        p, beyond = self._weights(multipliers, problems.log_prior, narrowed)
        mix = (p * (beyond != 0)) * np.random.default_rng(0).uniform(-1, 1, self.size) @ self._scaled
        gram = self._second_moments(p * np.where(beyond == 0, 1, _RIDGE))
        binding = (problems.sigma == 0) & ((problems.low == problems.high) | (multipliers != 0))
        return np.asarray(~((mix * solved_on(binding, gram, mix)).sum(axis=1) < _LARGEST_LEVERAGE))


def diagonals(matrices: Floats) -> Floats:
    """A view of each matrix's diagonal, which can be written to."""
    return np.asarray(np.einsum("ijj->ij", matrices))


def solved_on(free: Mask, hessians: Floats, right: Floats) -> Floats:
    """For each problem, the x with H x = right on its free columns and 0 on the others."""
    if not free.all():
        hessians = np.where(free[:, :, None] & free[:, None, :], hessians, np.eye(free.shape[1]))
    columns = (right * free)[:, :, None]
    try:
        return np.asarray(np.linalg.solve(hessians, columns)[:, :, 0], np.float64)
    except np.linalg.LinAlgError:  # one singular matrix fails them all
        return np.asarray((np.linalg.pinv(np.nan_to_num(hessians)) @ columns)[:, :, 0])
