"""Entropies whose outcomes have limits of their own: capped weights, fermions and bosons.

None can be normalised by a division, so each finds its α by a search, which leaves the same shape of problem as
`Boltzmann` for the Newton solver.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.entropy import Entropy, State
from maxent_cli.records import frozen
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import ROUNDING, Floats, Indices, Mask
from maxent_cli.solver.logs import log_sum_exp
from maxent_cli.solver.roots import scalar_root


@frozen
class _Searched(Entropy):
    @cached_property
    def _free(self) -> Indices | slice:
        return slice(None) if self.region.movable.all() else np.flatnonzero(self.region.movable)

    @cached_property
    def _pinned(self) -> Floats:
        return np.where(self.region.movable, 0.0, self.region.limits[0])

    @cached_property
    def _budget(self) -> float:
        return float(1 - self._pinned.sum())

    def _break_even(self, scores: Floats) -> float:
        """The score of the last outcome to be filled, if the highest go first."""
        everywhere = np.zeros(self.region.size)
        everywhere[self._free] = scores
        return float(self.region.best(everywhere)[1][0])

    @abstractmethod
    def _settle(self, scores: Floats, alpha: float | None) -> State:
        """The state of the movable outcomes alone."""

    def at(self, scores: Floats, near: State | None = None) -> State:
        p, curvature = self._pinned.copy(), np.zeros(self.region.size)
        value = float(p @ scores)
        if not self.region.movable.any():
            return State(value, p, curvature, np.full(1, np.nan))
        free = self._settle((scores + self.tilt)[self._free], float(near.alpha[0]) if near else None)
        p[self._free], curvature[self._free] = free.p, free.curvature
        return State(value + free.value, p, curvature, free.alpha)

    def longest_step(self, scores: Floats, state: State, change: Floats, is_stiff: bool) -> float:
        """No outcome may go far beyond the other side of α."""
        far = np.flatnonzero(self.region.movable & (np.abs(change) > settings.LONGEST_SCORE_CHANGE))
        distance = np.abs((scores + self.tilt)[far] + state.alpha)
        return float(((settings.LONGEST_SCORE_CHANGE + 2 * distance) / np.abs(change[far])).min(initial=np.inf))

    def interior(self, state: State) -> Mask:
        lower, upper = self.region.limits
        return (state.p > lower * (1 + settings.NEAR_A_CAP) + settings.NEGLIGIBLE_WEIGHT) & (
            state.p < upper * (1 - settings.NEAR_A_CAP)
        )


@frozen
class Capped(_Searched):
    """p = prior × exp(score + α), clipped to the region's limits."""

    def _settle(self, scores: Floats, alpha: float | None) -> State:
        lower, upper = (limit[self._free] for limit in self.region.limits)
        exponents = scores + self.log_prior[self._free]

        def clipped(alpha: float) -> tuple[Floats, Floats]:
            unclipped = np.exp(np.minimum(exponents + alpha, 1))
            p = np.minimum(np.maximum(unclipped, lower), upper)
            return p, p * ((p == unclipped) & (p < np.e))

        def excess(alpha: float) -> tuple[float, float]:
            p, inside = clipped(alpha)
            over, slope = float(p.sum() - self._budget), float(inside.sum())
            # Until an outcome meets a limit, the sum is linear in exp(α): this slope makes Newton's step exact.
            return over, over / -np.log1p(-over / slope) if 0 < abs(over) < slope else slope

        if (
            np.ptp(scores) > settings.LONGEST_SCORE_CHANGE
        ):  # the sum is then a staircase, and the last α may be far along it
            over, slope = (1.0, 0.0) if alpha is None else excess(alpha)
            alpha = alpha if abs(over) < slope else -self._break_even(scores)
        alpha = scalar_root(excess, -float(log_sum_exp(exponents)) if alpha is None else alpha)
        p, inside = clipped(alpha)
        held = p > 0
        beyond = np.where(held, exponents + alpha - np.log(p), 0.0)
        value = p @ (1 + beyond) - alpha * self._budget
        return State(float(value), p, inside + settings.CAPPED_CURVATURE * p / (1 + beyond**2), np.array([alpha]))


@frozen
class FermiDirac(_Searched):
    """p = capacity / (exp(−score − α) + 1), where the prior is the capacity."""

    def _settle(self, scores: Floats, alpha: float | None) -> State:
        log_capacity, capacity = self.log_prior[self._free], self.region.limits[1][self._free]

        def imbalance(alpha: float) -> tuple[float, float]:
            """Particles above the Fermi level against holes below it, in logs: their plain sum hides both."""
            below = scores + alpha > 0
            distance = np.abs(scores + alpha)
            logs = log_capacity - np.logaddexp(0, distance)
            surplus = float(capacity[below].sum() - self._budget)
            surplus *= abs(surplus) > ROUNDING
            sides = [
                float(log_sum_exp(np.append(logs[side], np.log(max(extra, 0)))))
                for side, extra in ((~below, surplus), (below, -surplus))
            ]
            slopes = np.exp(logs - np.where(below, sides[1], sides[0])) / (1 + np.exp(-distance))
            return sides[0] - sides[1], float(slopes.sum())

        alpha = scalar_root(imbalance, -self._break_even(scores))
        z = scores + alpha
        p = capacity * np.exp(-np.logaddexp(0, -z))
        value = capacity @ np.logaddexp(0, z) - alpha * self._budget
        return State(float(value), p, p * np.exp(-np.logaddexp(0, z)), np.array([alpha]))

    def score_for(self, p: Floats) -> Floats:
        return np.asarray(np.log(p) - np.log(self.region.limits[1] - p) - self.tilt)


@frozen
class BoseEinstein(_Searched):
    """p = prior / (exp(−score − α) − 1)."""

    can_condense = True

    def _settle(self, scores: Floats, alpha: float | None) -> State:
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
