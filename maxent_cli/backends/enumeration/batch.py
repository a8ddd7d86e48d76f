"""Many problems on the same outcomes and features, solved together and verified.

Newton's method works on classes of outcomes. The verifier makes each p afresh from λ, outcome by outcome, and shares no
sum with it. So p has the optimal form by construction, and what is left to check is that it meets the targets.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.batch_faces import BatchFaces
from maxent_cli.backends.enumeration.verifier import SUM_TOLERANCE
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, TINY, Floats, Indices, Mask
from maxent_cli.solver.grouping import group_by
from maxent_cli.solver.newton.batch import BatchRun, minimise_batch, minimise_by_stages
from maxent_cli.solver.newton.batch_partition import BatchPartition, BatchProblems, CappedPartition
from maxent_cli.solver.newton.hessian import GramHessian
from maxent_cli.solver.targets import Targets, allowance
from maxent_cli.solver.threads import map_in_threads

# Problems × classes in one pass: the weights stay in the processor's cache, and NumPy's overhead is shared widely.
_CELLS = 2**18
# Under caps the weights' sum is one of the targets, and may not be loosened with the others.
_LOOSEST_UNDER_CAPS = 1e-10


class BatchSums(NamedTuple):
    """What the verifier finds. One entry, or one row, a problem."""

    is_optimal: Mask
    # Of the features, then of the other quantities.
    means: Floats
    # These are against the normalised prior.
    log_z: Floats
    divergence: Floats
    least_ratio: Floats
    greatest_ratio: Floats
    # Σp², and how many outcomes are at the lower cap and at the upper.
    sum_of_squares: Floats
    at_caps: Floats


class BatchSolver:
    """What the problems of a batch share: their features, their prior, and the classes of outcomes that are alike."""

    def __init__(self, features: Floats, prior: Floats, others: Floats) -> None:
        """`features` is outcomes × k, and `prior` sums to 1. `others` are further columns whose means are wanted."""
        self.features, self.prior = features, prior
        self.classes = group_by(*np.ascontiguousarray(features.T))
        self._of_classes = features[self.classes.first]
        self.faces = BatchFaces(self._of_classes)
        # The verifier's own columns. A feature that is far from 0 throughout would lose its digits.
        self.centres = np.clip(0, features.min(axis=0), features.max(axis=0))
        self.centred, self.widths = features - self.centres, np.maximum(np.ptp(features, axis=0), ROUNDING)
        self.columns = np.column_stack([self.centred, self.centred**2, others, np.ones(len(prior))])

    @cached_property
    def _partition(self) -> BatchPartition:
        return BatchPartition(self._of_classes)

    @cached_property
    def _capped_partition(self) -> BatchPartition:
        return CappedPartition(self._of_classes)

    @np.errstate(all="ignore")
    def solve(
        self,
        low: Floats,
        high: Floats,
        sigma: Floats,
        tolerance: float,
        limits: Floats | None = None,
        priors: Floats | None = None,
        start: Floats | float = 0.0,
    ) -> "BatchAnswers":
        """The answers to n problems, whose targets are n × k.

        Each may have its own least and greatest p ÷ prior (n × 2), its own prior (n × outcomes), and a λ to start from.
        """
        size, count = low.shape
        priors = self.prior[None] if priors is None else priors
        log_prior = np.broadcast_to(np.log([*map(self.classes.sums, priors)]), (size, len(self.classes)))
        forced = self.faces.forced(low, high, sigma)
        targets = Targets(low, high, sigma, np.zeros(1))
        # On its face, a forced column has no target left.
        left = targets.only(forced[:, :count] == 0)
        problems = BatchProblems(left.low, left.high, sigma, log_prior, np.zeros((size, 2)))
        partition, aim = self._partition, tolerance
        if limits is not None:
            # Under caps the sum of p is one more column, with the exact target 1.
            last_column = (left.low, 1), (left.high, 1), (sigma, 0)
            ends = (np.insert(values, count, last, axis=1) for values, last in last_column)
            problems = BatchProblems._make([*ends, log_prior, np.log(limits)])
            partition, aim = self._capped_partition, min(tolerance, _LOOSEST_UNDER_CAPS)

        run = BatchRun(np.zeros(problems.low.shape), np.zeros(size, bool), np.zeros(size, np.intp))

        def improve(chosen: Indices, minimise: Callable[[BatchProblems], BatchRun]) -> None:
            def of_part(part: Indices) -> None:
                own = problems.taken(part)
                own.log_prior[self.faces.removed(forced[part])] = -np.inf
                run.record(part, minimise(own))

            parts = [chosen[part] for part in _in_parts(len(chosen), max(partition.size, count**2))]
            map_in_threads(of_part, parts, len(chosen) * self._of_classes.size)

        improve(np.arange(size), lambda own: minimise_batch(partition, own, np.broadcast_to(start, own.low.shape), aim))
        # The few whose noisy targets are out of reach take many passes, so they are gathered from all the parts.
        improve(np.flatnonzero(~run.converged & sigma.any(axis=1)), lambda own: minimise_by_stages(partition, own, aim))
        multipliers, converged, iterations = run
        alpha = multipliers[:, -1] - multipliers @ partition.centres
        caps = None if limits is None else np.column_stack([limits, alpha])
        priors = np.broadcast_to(priors, (size, len(self.prior)))
        return BatchAnswers(
            self, targets, tolerance, priors, multipliers[:, :count], forced, caps, converged, iterations
        )


def _in_parts(problems: int, cells: int) -> list[Indices]:
    """The numbers of some problems of so many cells each, as many at a time as one pass should take."""
    return np.split(np.arange(problems), range(0, problems, max(1, _CELLS // cells)))[1:]


@entity
class BatchAnswers:
    """What Newton's method claims for some problems, one row each. Only `sums.is_optimal` vouches for any."""

    solver: BatchSolver
    targets: Targets
    tolerance: float
    priors: Floats
    multipliers: Floats
    # As `BatchFaces` has it.
    forced: Floats
    # The least and greatest p ÷ prior, and the α for which that ratio is exp(λ·f + α) between them.
    caps: Floats | None
    converged: Mask
    iterations: Indices

    @cached_property
    def directions(self) -> Floats:
        """The signs of the infinite multipliers."""
        forced = self.forced * self.converged[:, None]
        faces = group_by(*forced.T)
        return np.array([*map(self.solver.faces.direction, forced[faces.first])])[faces.of_row]

    def dependent(self, number: int, among: Mask) -> Mask:
        """Those of these columns whose multipliers can be traded against each other, on one problem's face."""
        features = self.solver.features[~self.removed([number])[0]]
        centred = features - features.mean(axis=0)
        covariance, nothing = centred.T @ centred / len(centred), np.zeros(len(among))
        return GramHessian(covariance, np.diag(covariance), Targets(nothing, nothing, nothing, nothing), 1.0).dependent(
            among
        )

    def removed(self, problems: Indices | list[int]) -> Mask:
        """For each of these problems, the outcomes that its face holds at probability 0."""
        return self.solver.faces.removed(self.forced[problems])[:, self.solver.classes.of_row]

    def probabilities(self, number: int) -> Floats:
        """One problem's p. Where there are few outcomes, all the problems' take little longer than one's."""
        if self.priors.size <= _CELLS:
            return np.asarray(self._all_probabilities[number])
        return np.asarray(self._probabilities(np.array([number]))[0])

    @cached_property
    def _all_probabilities(self) -> Floats:
        return self._probabilities(np.arange(len(self.priors)))

    def verified_probabilities(self) -> tuple[Floats, Mask]:
        """All the problems' p, and whether each is optimal. It spares the other `sums`, but is not for caps."""
        p, count = self._all_probabilities, self.multipliers.shape[1]
        means, squares = np.hsplit(p @ self.solver.columns[:, : 2 * count], 2)
        return p, self._are_met(np.arange(len(p)), p, means, squares)

    def _probabilities(self, problems: Indices) -> Floats:
        weights = self._ratios(problems)[0] * self.priors[problems]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True) if self.caps is None else weights)

    def _ratios(self, problems: Indices) -> tuple[Floats, Floats]:
        """exp(λ·f) over its greatest value, or over what α says and then capped; and the log of that divisor."""
        solver, multipliers = self.solver, self.multipliers[problems]
        scores = multipliers @ solver.centred.T
        if self.forced[problems].any():
            scores[self.removed(problems)] = -np.inf
        if self.caps is None:
            scores -= (shifts := scores.max(axis=1, keepdims=True))
            return np.exp(scores, out=scores), shifts[:, 0]
        least, greatest, alpha = np.hsplit(self.caps[problems], 3)
        scores -= (shifts := -alpha - multipliers @ solver.centres[:, None])
        return np.clip(np.exp(scores, out=scores), least, greatest, out=scores), shifts[:, 0]

    @cached_property
    @np.errstate(all="ignore")
    def sums(self) -> BatchSums:
        parts = _in_parts(*self.priors.shape)
        sums = map_in_threads(self._sums, parts, len(self.priors) * self.solver.centred.size)
        return BatchSums(*map(np.concatenate, zip(*sums, strict=True)))

    def _sums(self, problems: Indices) -> BatchSums:
        solver, multipliers = self.solver, self.multipliers[problems]
        ratios, log_z = self._ratios(problems)
        weights = ratios * self.priors[problems[0] : problems[-1] + 1]
        totals = weights @ solver.columns
        mass, count = totals[:, -1], multipliers.shape[1]
        means, squares, others, _ = np.hsplit(totals / mass[:, None], [count, 2 * count, -1])
        is_optimal = self._are_met(problems, weights, means, squares)
        if self.caps is None:
            log_z, least, greatest = log_z + np.log(mass), ratios.min(axis=1) / mass, 1 / mass
            divergence, at_caps = (multipliers * means).sum(axis=1) - log_z, np.zeros((len(mass), 2))
        else:
            floor, ceiling, _ = self.caps[problems].T
            least, greatest = ratios.min(axis=1), ratios.max(axis=1)
            divergence = np.einsum("ij,ij->i", weights, np.log(np.maximum(ratios, TINY)))
            at_caps = np.column_stack([(ratios == cap[:, None]).sum(axis=1) * (cap > 0) for cap in (floor, ceiling)])
            is_optimal &= (np.abs(mass - 1) <= SUM_TOLERANCE) & (floor < 1) & (ceiling > 1)
            # No outcome can be removed from above a floor.
            is_optimal &= (floor == 0) | ~self.forced[problems].any(axis=1)
        return BatchSums(
            is_optimal,
            np.hstack([means + solver.centres, others]),
            log_z + multipliers @ solver.centres,
            np.maximum(divergence, 0),
            least,
            greatest,
            np.einsum("ij,ij->i", weights, weights) / mass**2,
            at_caps,
        )

    def _are_met(self, problems: Indices, weights: Floats, means: Floats, squares: Floats) -> Mask:
        """Whether each mean is where its multiplier needs it. One of the wrong sign picks the wrong end, and fails."""
        solver, whole, multipliers = self.solver, self.targets, self.multipliers[problems]
        low, high = whole.low[problems] - solver.centres, whole.high[problems] - solver.centres
        targets = Targets(low, high, whole.sigma[problems], np.zeros(1))
        wanted = targets.effective(multipliers, means)
        misses, sizes = np.abs(means - wanted), 2 * targets.sizes(multipliers, wanted)
        # A forced column is constant on its face, so that only the rounding of its sum is left.
        misses -= self.tolerance * solver.widths * (self.forced[problems, : len(solver.widths)] != 0)
        # The tolerance is in proportion to E|f − wanted|. Mostly its lower bound, the variance over the range, will do.
        deviations = np.maximum(squares - means**2, 0) / solver.widths
        for at in np.flatnonzero((misses > allowance(sizes, deviations, self.tolerance)).any(axis=1)):
            deviations[at] = weights[at] @ np.abs(solver.centred - wanted[at]) / weights[at].sum()
        are_met = np.isfinite(wanted) & (misses <= allowance(sizes, deviations, self.tolerance))
        return np.asarray(are_met.all(axis=1) & self.converged[problems])
