"""The log-partition on listed outcomes, at one λ and along a line.

Sometimes only the last digits of large scores decide p. That is so in a Bose condensate, whose levels lie within 1/N of
α, and where noisy targets cannot be met: λ is then the misfit over σ², and cancels on the outcomes that stay. Scores
are then kept as differences from those of one outcome, the *anchor*.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Final

import numpy as np

from maxent_cli.backends.driver.problem import Atoms
from maxent_cli.backends.enumeration.covariance import hessian_for_steps, hessian_of
from maxent_cli.solver.arrays import Floats, Mask, leading_part
from maxent_cli.solver.links import State
from maxent_cli.solver.newton.hessian import Hessian
from maxent_cli.solver.newton.loop import Run
from maxent_cli.solver.newton.oracle import Point, SearchLine
from maxent_cli.solver.targets import Targets

if TYPE_CHECKING:
    from maxent_cli.backends.enumeration.problem import ListedProblem

# Past this, the rounding of a noisy target's multiplier comes near the tolerance.
_LARGE_MULTIPLIER: Final = 1e3
# Sums of thousands of numbers with this many bits are exact.
_LEADING_BITS: Final = 40


def point_at(problem: "ListedProblem", multipliers: Floats) -> "OutcomePoint":
    """The point at these multipliers, with its scores worked out afresh."""
    offset = 0.0
    if not multipliers.any():
        scores = np.zeros(problem.features.size)
    elif _needs_anchor(problem, multipliers):
        scores, offset = _anchored_scores(problem, multipliers)
    else:
        scores = problem.features.scores(multipliers)
    return OutcomePoint(problem, multipliers, scores, offset, problem.link.at(scores))


class OutcomePoint(Point):
    """The log-partition at one λ, with each outcome's score and probability there."""

    def __init__(
        self, problem: "ListedProblem", multipliers: Floats, scores: Floats, offset: float, state: State
    ) -> None:
        """λ·f is `scores` + `offset`, and `state` is at `scores`."""
        self.problem, self.multipliers, self.state, self.value = problem, multipliers, state, state.value + offset
        # Added up step by step rather than recomputed, so that later steps correct the rounding of earlier ones.
        self.scores, self.offset = scores, offset

    @property
    def alpha(self) -> Floats:
        return self.state.alpha - self.offset

    @cached_property
    def means(self) -> Floats:
        """Dividing by the sum keeps its last digits out of a feature that is nearly constant."""
        return self.problem.features.moments(self.state.p) / (self.mass if self.problem.region.has_sums else 1)

    @cached_property
    def mass(self) -> float:
        """The sum of p, which is 1 but for rounding unless the total is free."""
        return float(self.state.p.sum())

    def hessian(self, targets: Targets) -> Hessian:
        return hessian_for_steps(self, targets)

    def deviations(self, centres: Floats) -> Floats:
        return self.problem.features.deviations(self.state.p, centres * self.problem.region.has_sums)

    def highest_score(self) -> float:
        return self.problem.region.highest(self.scores) + self.offset

    def along(self, step: Floats) -> "_ScoreLine":
        return _ScoreLine(self, step)


OutcomeRun = Run[OutcomePoint]


class OutcomeAtoms(Atoms):
    """The outcomes at a point, as the driver looks for a face among them."""

    def __init__(self, point: OutcomePoint) -> None:
        self._problem, self._state, self._region = point.problem, point.state, point.problem.region
        self.movable, self.has_caps = self._region.movable, self._region.lower is not None

    def interior(self, least: float) -> Mask:
        region, state = self._region, self._state
        # The curvature is less than p for a level of fermions that is nearly full, and more for a crowd of bosons.
        room = np.minimum(state.curvature, state.p)
        return self._problem.link.interior(state) & (room > least * region.each(region.sums(state.p)))

    def change(self, direction: Floats, among: Mask | None = None) -> Floats:
        weights = self._state.curvature if among is None else among.astype(np.float64)
        return self._region.centred(self._problem.features.scores(direction), weights)

    def magnitudes(self, direction: Floats) -> Floats:
        return self._problem.features.magnitudes(direction)

    def carried(self, direction: Floats) -> Floats:
        return self._state.p * self.magnitudes(direction)

    def hessian_on(self, among: Mask) -> Hessian:
        return hessian_of(self._problem, among / max(int(among.sum()), 1))


class _ScoreLine(SearchLine[OutcomePoint]):
    """Scores are linear in λ, so no trial touches the feature matrix."""

    def __init__(self, start: OutcomePoint, step: Floats) -> None:
        problem, weights = start.problem, start.state.curvature
        self._start, self._step = start, step
        self._scores, self._offset, self._offset_change = start.scores, start.offset, 0.0
        # Whether σ is so small that the dual would keep falling until one outcome had all the weight.
        self._is_stiff = False
        if _needs_anchor(problem, step):
            anchor, self._is_stiff = int(weights.argmax()), not problem.link.can_condense
            self.is_broken = self._is_stiff and problem.region.lower is not None
            self._change, self._offset_change = _anchored_scores(problem, step, anchor)
            self._scores, self._offset = start.scores - start.scores[anchor], start.offset + start.scores[anchor]
        else:
            self._change = problem.features.scores(step)
        self._centred = problem.region.centred(self._change, weights)
        self._in_log_p = problem.link.effect(start.state, self._centred)
        self.decrement = float(np.sqrt(weights * self._centred @ self._in_log_p / start.mass))

    def largest_change(self, least_weight: float) -> float:
        counts = self._start.state.curvature > least_weight
        return float(max(self._in_log_p.max(where=counts, initial=0), -self._in_log_p.min(where=counts, initial=0)))

    def longest(self) -> float:
        return self._start.problem.link.longest_step(
            self._start.scores, self._start.state, self._centred, self._is_stiff
        )

    def limit(self) -> float:
        return min(1.0, self.longest()) if self._is_stiff and not self.is_broken else 1.0

    def at(self, length: float) -> OutcomePoint:
        start = self._start
        scores, offset = self._scores + length * self._change, self._offset + length * self._offset_change
        state = start.problem.link.at(scores, start.state)
        return OutcomePoint(start.problem, start.multipliers + length * self._step, scores, offset, state)

    def slope(self, point: OutcomePoint) -> float:
        return float(point.state.p @ self._change) + self._offset_change

    def slope_size(self, point: OutcomePoint) -> float:
        return float(point.state.p @ np.abs(self._change)) + abs(self._offset_change)


def _needs_anchor(problem: "ListedProblem", multipliers: Floats) -> bool:
    if not problem.region.has_one_sum:
        return False
    if problem.link.can_condense or not problem.targets.is_noisy:
        return problem.link.can_condense
    return bool(np.abs(multipliers[~problem.targets.hard]).max() > _LARGE_MULTIPLIER)


def _anchored_scores(problem: "ListedProblem", multipliers: Floats, anchor: int | None = None) -> tuple[Floats, float]:
    """F λ less the anchor's score, and that score. By default the anchor is the outcome that breaks even.

    λ's leading bits are taken apart (as in Dekker 1971), since their sums over a margin's cells are exact.
    """
    leading = leading_part(multipliers, _LEADING_BITS)
    coarse, fine = problem.features.scores(leading), problem.features.scores(multipliers - leading)
    if anchor is None:
        scores, region = coarse + fine, problem.region
        anchor = int(np.where(region.movable, np.abs(scores - region.best(scores)[1]), np.inf).argmin())
    return (coarse - coarse[anchor]) + (fine - fine[anchor]), float(coarse[anchor] + fine[anchor])
