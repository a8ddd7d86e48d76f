"""Improved iterative scaling (Della Pietra, Della Pietra and Lafferty 1997), for exact targets.

Each step moves every multiplier by the δ that solves Σ p f exp(δ sign(f) f#) = target, where f# = Σ |f| over the
columns, each scaled to at most 1. That minimises a bound on the dual, so no step overshoots; but there may be very
many.
"""

from dataclasses import replace
from itertools import count
from typing import Final

import numpy as np

from maxent_cli.backends.answer import Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.driver.solving import Verified, misses, verifies
from maxent_cli.backends.enumeration.oracle import OutcomePoint
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.stopping import TOLERANCE_SHARE
from maxent_cli.solver.roots import increasing_root

# Scaling is for teaching and comparing, so it gets as many multiplications as a person will wait for.
_WORK: Final = 3e10
# A check costs about two steps, so after the first few only some steps have one.
_STEPS_A_CHECK: Final = 10
# Each level of f# costs two passes, and more than this hardly tighten the bound. Sums that agree to so many decimals
# differ only by rounding.
_MOST_LEVELS: Final = 8
_LEVEL_DECIMALS: Final = 12
# One step changes no log p by more than this, so that all stays finite.
_LONGEST_RISE: Final = 30.0
# The step minimises only a bound, so more digits would save no steps.
_ROOT_ACCURACY: Final = 1e-3


def scaled(
    model: Model, whole: ListedProblem, newtons: Verified[OutcomePoint], request: Request
) -> Verified[OutcomePoint] | Failure:
    """The optimum again, by scaling from λ = 0 on the faces that Newton's method found."""
    problem, trace = newtons.point.problem, request.trace
    targets, point, bound = problem.targets, problem.at(0 * newtons.multipliers), _Bound(problem)
    trace.phase("by iterative scaling")
    for steps in count():
        # The trace shows the first ten steps, then every tenth up to 100, and so on.
        if steps % 10 ** (len(str(steps)) - 1) == 0:
            trace.skip_to(steps)
            trace.record(point, targets, 1.0 if steps else None)
        if steps < _STEPS_A_CHECK or steps % _STEPS_A_CHECK == 0:
            worst = misses(targets, point, request.tolerance).max(initial=0)
            if not worst > TOLERANCE_SHARE or steps * bound.work > _WORK:
                break
        point = problem.at(point.multipliers + bound.best_step(point.state.p))
    point = problem.with_tails_fitted(point, request.tolerance)
    if verifies(whole, newtons.directions, point, request.tolerance):
        trace.skip_to(steps)
        trace.close(point, targets)
        return replace(newtons, multipliers=point.multipliers, iterations=steps, point=point)
    message = f"iterative scaling did not reach the tolerance in {steps:,} steps"
    hint = "it crawls where features are correlated: use `--method newton`"
    return Failure.of("not_converged", message, model.support.position, hint, iterations=steps)


class _Bound:
    """The bound that a step minimises, with the outcomes gathered at a few levels of f#."""

    def __init__(self, problem: ListedProblem) -> None:
        self._features, self._targets, movable = problem.features, problem.targets.low, problem.region.movable
        least, greatest = self._features.extremes(problem.space.region.movable if not movable.any() else movable)
        # A column that is constant moves nothing, if α takes it up.
        self._scale = np.nan_to_num(1 / np.maximum(-least, greatest), posinf=0)
        self._scale *= (greatest > least) | (not problem.region.has_sums)
        sums = self._features.magnitudes(self._scale)
        levels = np.setdiff1d(sums[movable].round(_LEVEL_DECIMALS), 0)
        if len(levels) > _MOST_LEVELS:
            levels = np.linspace(levels[0], levels[-1], _MOST_LEVELS)
        self._levels = levels if len(levels) else np.ones(1)
        # An outcome between two levels is shared between them. As exp is convex, the bound still holds.
        self._memberships = [np.interp(sums, self._levels, unit) for unit in np.eye(len(self._levels))]
        self.work = problem.work * (2 * len(self._levels) + 1)

    def best_step(self, p: Floats) -> Floats:
        """δ for each column, from the sums of its positive and of its negative values at each level."""
        features, levels, longest = self._features, self._levels, _LONGEST_RISE / self._levels[-1]
        moments = np.array([features.moments(p * own) for own in self._memberships])
        sizes = np.array([features.deviations(p * own, 0 * self._targets) for own in self._memberships])
        above, below = np.maximum(sizes + moments, 0) / 2, np.maximum(sizes - moments, 0) / 2
        residual = moments.sum(axis=0) - self._targets

        def excess(root: Floats, _: Mask) -> tuple[Floats, Floats]:
            up, down = above * np.expm1(np.outer(levels, root)), below * np.expm1(-np.outer(levels, root))
            return residual + (up - down).sum(axis=0), levels @ (above + up + below + down)

        root = increasing_root(excess, 0 * residual, -longest, longest, unit=0.0, accuracy=_ROOT_ACCURACY)
        return np.asarray(root * self._scale)
