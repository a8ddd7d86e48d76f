"""Links: how the outcomes' scores s = λ·f become their probabilities.

Each link is the maximum A(s) of p·s − divergence(p) over a `Region`, and its gradient is p. With q the prior, and
z = s + tilt + α:

| Link | p | A | α |
|---|---|---|---|
| `Boltzmann` | q eᶻ | −α | −log Z, in each group |
| `Free` | q eᶻ, clipped to any limits | Σ p (1 + z − log(p / q)) | 0, since p has no sum to meet |
| `Capped` | q eᶻ, clipped | Σ p (1 + z − log(p / q)) − α | searched for, so that p sums to 1 |
| `FermiDirac` | q / (e⁻ᶻ + 1) | Σ q log(1 + eᶻ) − α | searched for |
| `BoseEinstein` | q / (e⁻ᶻ − 1) | −Σ q log(1 − eᶻ) − α | searched for |

Every array has one entry an outcome, but α has one a group. `link_on` in `enumeration/limits.py` picks a model's link.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Final, Self

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask, log_sum_exp
from maxent_cli.solver.region import Region
from maxent_cli.solver.roots import scalar_root

# A trial step may lift a weight to e³ times its group's. Further, and the next Hessian would know of no other outcome.
_LONGEST_RISE: Final = 3.0
# Beyond this distance from α, an outcome is at its limit to about 13 digits, so a longer step shows nothing new.
_LONGEST_SCORE_CHANGE: Final = 30.0
# Capped outcomes have no curvature. This much, falling with the square of their distance from the cap, keeps the Newton
# step defined when nearly all are capped, and in proportion to that distance.
_CAPPED_CURVATURE: Final = 1e-9
# An outcome with less than this share of its group, or within the second of a cap, may be at its limit but for
# rounding.
NEGLIGIBLE_WEIGHT: Final = 1e-13
_NEAR_A_CAP: Final = 1e-8


@frozen
class State:
    """A link at some scores."""

    # A(s).
    value: float
    p: Floats
    # dp/dscore, with α held. On a cap that is 0, and `_CAPPED_CURVATURE` stands in for it.
    curvature: Floats
    alpha: Floats


def capped_terms(exponents: Floats, lower: Floats | float, upper: Floats | float) -> tuple[Floats, Floats, Floats]:
    """Each outcome's term of A, its p = clip(exp(exponent), lower, upper), and dp/dexponent. Any shapes that broadcast.

    The term is p × (1 + exponent − log p): exp(exponent) between the limits, and its tangent beyond them.
    """
    unclipped = np.exp(exponents)
    p = np.minimum(np.maximum(unclipped, lower), upper)
    beyond = np.where(p > 0, exponents - np.log(p), 0.0)
    return p * (1 + beyond), p, p * ((p == unclipped) + _CAPPED_CURVATURE / (1 + beyond**2))


@frozen
class Link(ABC):
    """The formula for p on some outcomes, given their prior and the limits on them."""

    region: Region
    log_prior: Floats
    # The scores from fixed multipliers.
    tilt: Floats | float
    # Whether nearly all of p can sit within the scores' last digits of α.
    can_condense: ClassVar[bool] = False

    @staticmethod
    def log_ratio(z: Floats) -> Floats:
        """log(p / prior) before any clipping, for z = score + tilt + α of any shape."""
        return z

    @abstractmethod
    def at(self, scores: Floats, near: State | None = None) -> State:
        """The state at these scores. `near` is one at similar scores, from which to start any search for α."""

    def longest_step(self, scores: Floats, state: State, change: Floats, is_stiff: bool) -> float:
        """The largest multiple of a change in scores that is worth trying: no weight may rise far above its group's.

        The dual `is_stiff` if σ is so small that it would keep falling until one outcome had all the weight. An outcome
        then gets no more than an average one.
        """
        region = self.region
        if not len(rising := np.flatnonzero(change > _LONGEST_RISE)):
            return np.inf
        group = rising // region.width
        log_p = self._base[rising] + scores[rising] + state.alpha[group]
        # Among many contexts, a few may well have to change a lot.
        ceiling = _LONGEST_RISE - np.log(region.shares[group] / state.p.sum())
        if is_stiff:
            ceiling = np.maximum(log_p + _LONGEST_RISE, -np.log(region.size))
        return float(((ceiling - log_p) / change[rising]).min(initial=np.inf))

    def interior(self, state: State) -> Mask:
        """The outcomes that are clearly off their limits."""
        region, p = self.region, state.p
        negligible = NEGLIGIBLE_WEIGHT * region.each(region.sums(p))
        if region.lower is None or region.upper is None:
            return p > negligible
        return (p > region.lower * (1 + _NEAR_A_CAP) + negligible) & (p < region.upper * (1 - _NEAR_A_CAP))

    def far_log_p(self, scores: Floats, alpha: Floats) -> Floats:
        """log p for outcomes whose p underflows. Every link is Boltzmann's so far out."""
        return self.log_prior + self.tilt + scores + self.region.each(alpha + np.log(self.region.shares))

    def score_for(self, p: Floats) -> Floats:
        """The inverse of `at`, for the verifier: the score + α at which each outcome would have this p."""
        return np.log(p) - self.log_prior - self.tilt

    def effect(self, state: State, change: Floats) -> Floats:
        """A small change in scores, on the scale of what it does to log p."""
        return change

    def within(self, region: Region) -> Self:
        return replace(self, region=region)

    @cached_property
    def _base(self) -> Floats:
        """log p where the scores and α are 0; −∞ for an outcome that is held."""
        return np.where(self.region.movable, self.log_prior + self.tilt, -np.inf)


@frozen
class Boltzmann(Link):
    """p ∝ prior × exp(score) in each group, and A = Σ share × log Z."""

    def at(self, scores: Floats, near: State | None = None) -> State:
        region = self.region
        p, log_z = region.softmax(self._base, scores)
        # Pairwise: over many like contexts a dot product's rounding adds up, and the line search takes it for a rise.
        return State(float((region.shares * log_z).sum()), p, p, -log_z)


@frozen
class Free(Link):
    """Weights with no sum to meet. The divergence is Σ (p log(p / prior) − p), so that without limits A = Σ p."""

    def at(self, scores: Floats, near: State | None = None) -> State:
        terms, p, curvature = capped_terms(self.log_prior + self.tilt + scores, *self.region.limits)
        return State(float(terms.sum()), p, curvature * self.region.movable, np.zeros(1))

    def longest_step(self, scores: Floats, state: State, change: Floats, is_stiff: bool) -> float:
        """An outcome with an upper limit cannot rise far, however long the step."""
        return super().longest_step(scores, state, change * np.isinf(self.region.limits[1]), is_stiff)


@frozen
class _Searched(Link):
    """A link that no division can normalise. A search for α leaves Newton's method the same task as any other."""

    @cached_property
    def _free(self) -> Indices | slice:
        return slice(None) if self.region.movable.all() else np.flatnonzero(self.region.movable)

    @cached_property
    def _held(self) -> Floats:
        """The p of the outcomes that are held, and 0 for the others."""
        return np.where(self.region.movable, 0.0, self.region.limits[0])

    @cached_property
    def _budget(self) -> float:
        """What the movable outcomes must sum to."""
        return float(1 - self._held.sum())

    def _break_even(self, scores: Floats) -> float:
        """The score of the last outcome to be filled, if the highest go first."""
        everywhere = np.zeros(self.region.size)
        everywhere[self._free] = scores
        return float(self.region.best(everywhere)[1][0])

    @abstractmethod
    def _of_movable(self, scores: Floats, alpha: float | None) -> State:
        """The state of the movable outcomes alone, from their scores with the tilt and any guess at α."""

    def at(self, scores: Floats, near: State | None = None) -> State:
        p, curvature = self._held.copy(), np.zeros(self.region.size)
        value = float(p @ scores)
        if not self.region.movable.any():
            return State(value, p, curvature, np.full(1, np.nan))
        free = self._of_movable((scores + self.tilt)[self._free], float(near.alpha[0]) if near else None)
        p[self._free], curvature[self._free] = free.p, free.curvature
        return State(value + free.value, p, curvature, free.alpha)

    def longest_step(self, scores: Floats, state: State, change: Floats, is_stiff: bool) -> float:
        """No outcome may go far beyond the other side of α."""
        far = np.flatnonzero(self.region.movable & (np.abs(change) > _LONGEST_SCORE_CHANGE))
        distance = np.abs((scores + self.tilt)[far] + state.alpha)
        return float(((_LONGEST_SCORE_CHANGE + 2 * distance) / np.abs(change[far])).min(initial=np.inf))


@frozen
class Capped(_Searched):
    """p = prior × exp(score + tilt + α), clipped to the region's limits."""

    def _of_movable(self, scores: Floats, alpha: float | None) -> State:
        # No probability passes 1, so a limit a little above that keeps a wild trial from overflowing.
        lower, upper = (np.minimum(limit[self._free], np.e) for limit in self.region.limits)
        exponents = scores + self.log_prior[self._free]

        def excess(shift: float) -> tuple[float, float]:
            unclipped = np.exp(exponents + shift)
            p = np.minimum(np.maximum(unclipped, lower), upper)
            over, slope = float(p.sum() - self._budget), float((p * (p == unclipped)).sum())
            # Until an outcome meets a limit, the sum is linear in exp(α): this slope makes Newton's step exact.
            return over, over / -np.log1p(-over / slope) if 0 < abs(over) < slope else slope

        # Over so wide a range of scores the sum is a staircase, and the last α may be far along it.
        if np.ptp(scores) > _LONGEST_SCORE_CHANGE:
            over, slope = (1.0, 0.0) if alpha is None else excess(alpha)
            if not abs(over) < slope:  # under floors alone the heaviest outcomes set α, however low their scores
                alpha = -self._break_even(scores) if (upper < 1).any() else None
        # The search is for a change in α: the last digit of a large α would show in the sum of p.
        guess = -float(log_sum_exp(exponents)) if alpha is None else alpha
        exponents += guess
        shift = scalar_root(excess, 0.0)
        alpha, (terms, p, curvature) = guess + shift, capped_terms(exponents + shift, lower, upper)
        return State(float(terms.sum() - alpha * self._budget), p, curvature, np.array([alpha]))


@frozen
class FermiDirac(_Searched):
    """p = capacity / (exp(−score − tilt − α) + 1), where the prior is the capacity."""

    @staticmethod
    def log_ratio(z: Floats) -> Floats:
        return -np.logaddexp(0, -z)

    def _of_movable(self, scores: Floats, alpha: float | None) -> State:
        log_capacity, capacity = self.log_prior[self._free], self.region.limits[1][self._free]

        def imbalance(alpha: float) -> tuple[float, float]:
            """Particles above the Fermi level against holes below it, in logs: their plain sum hides both."""
            below = scores + alpha > 0
            distance = np.abs(scores + alpha)
            logs = log_capacity + self.log_ratio(-distance)
            surplus = float(capacity[below].sum() - self._budget)
            surplus *= abs(surplus) > ROUNDING
            sides = [
                float(log_sum_exp(np.append(logs[side], np.log(max(extra, 0)))))
                for side, extra in ((~below, surplus), (below, -surplus))
            ]
            slopes = np.exp(logs - np.where(below, sides[1], sides[0])) / (1 + np.exp(-distance))
            return sides[0] - sides[1], float(slopes.sum())

        alpha = scalar_root(imbalance, -self._break_even(scores))
        p, log_empty = capacity * np.exp(self.log_ratio(scores + alpha)), self.log_ratio(-scores - alpha)
        return State(float(-capacity @ log_empty - alpha * self._budget), p, p * np.exp(log_empty), np.array([alpha]))

    def score_for(self, p: Floats) -> Floats:
        return np.asarray(np.log(p) - np.log(self.region.limits[1] - p) - self.tilt)


@frozen
class BoseEinstein(_Searched):
    """p = prior / (exp(−score − tilt − α) − 1)."""

    can_condense = True

    @staticmethod
    def log_ratio(z: Floats) -> Floats:
        return np.where(z >= 0, np.inf, z - np.log(-np.expm1(z)))

    def _of_movable(self, scores: Floats, alpha: float | None) -> State:
        states = np.exp(self.log_prior[self._free])
        ground = float(scores.max())
        above = ground - scores

        # The unknown is the gap below the ground level: α + score would cancel when particles are many.
        def shortfall(log_gap: float) -> tuple[float, float]:
            occupancy = 1 / np.expm1(above + np.exp(log_gap))
            total = states @ occupancy
            return float(-np.log(total)), float(states @ (occupancy * ((1 + occupancy) * np.exp(log_gap))) / total)

        gap = float(np.exp(scalar_root(shortfall, float(np.log(np.log1p(states[above == 0].sum()))))))
        occupancy = 1 / np.expm1(above + gap)
        p = states * occupancy
        value = states @ np.log1p(occupancy) + ground + gap
        return State(float(value), p, p * (1 + occupancy), np.array([-ground - gap]))

    def score_for(self, p: Floats) -> Floats:
        return -np.logaddexp(0, self.log_prior - np.log(p)) - self.tilt

    def effect(self, state: State, change: Floats) -> Floats:
        return change * state.curvature / np.where(state.p > 0, state.p, 1)


# By the problem file's `statistics`.
LINKS: Final[dict[str, type[Link]]] = {"boltzmann": Boltzmann, "fermi-dirac": FermiDirac, "bose-einstein": BoseEinstein}
