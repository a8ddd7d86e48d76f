"""Faces from Newton's own steps, which on a boundary point off to infinity. This works at any size.

The direction of a face scores alike all the outcomes that stay on it. So it is the part of a step along which the
covariance of the features, on those outcomes alone, is flat.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

import numpy as np

from maxent_cli.backends.driver.certificates import exposed_face
from maxent_cli.backends.driver.faces import MOST_LEVELLINGS, MOST_TO_THIN, RARE_EVENT, same_face, without_noise
from maxent_cli.backends.enumeration.covariance import hessian_of
from maxent_cli.backends.enumeration.oracle import OutcomeRun
from maxent_cli.solver.arrays import UNDERFLOWING, Floats, Mask
from maxent_cli.solver.newton.hessian import Hessian

if TYPE_CHECKING:
    from maxent_cli.backends.enumeration.problem import ListedProblem

# Rounded targets can leave this many times their radius on outcomes that ought to have nothing.
_RADIUS_GAIN: Final = 100
# A flat direction that changes no score by this share of its terms is only a dependence among the features.
_VISIBLE_CHANGE: Final = 1e-6
# A leaving outcome's log p falls by about 1 a step, and a staying one's by less than this.
_STAYING_CHANGE: Final = 1e-2
# Once rare events have met their targets, an outcome with this share of a column's sum is needed there.
_CARRYING_SHARE: Final = 1e-2
# A direction that moves no score by more than this is what was left of convergence, and no drift.
_LEAST_DRIFT: Final = 1e-4
# An outcome that falls by less than this share of the steepest may be staying.
_LEAST_FALL: Final = 1e-9
# A wide direction is tried without its entries below each of these shares of its largest.
_LEADING_SHARES: Final = (1e-2, 1e-3)
# A mean this many standard deviations from an end of its interval may be active, though its multiplier is 0.
_AT_AN_END: Final = 1e-9


def may_hide_a_face(problem: "ListedProblem", run: OutcomeRun) -> bool:
    """Convergence shows λ finite only along directions that move outcomes which are clearly off their limits."""
    if run.hessian is None:
        return False
    features, region, state, scale = problem.features, problem.region, run.point.state, run.hessian.scale
    doubt = (problem.targets.radius_for(scale) / scale).max(where=run.point.multipliers != 0, initial=0)
    interior = problem.link.interior(state) & (state.curvature > _RADIUS_GAIN * doubt * region.each(region.shares))
    if not (region.movable & ~interior).any():
        return False
    probe = np.random.default_rng(0).standard_normal(features.count) / scale
    flat = _hessian_on(problem, interior).flat_part(_active(problem, run, scale), probe)
    if not flat.any():
        return False
    change = region.centred(features.scores(flat), interior * 1.0 if interior.any() else region.inner_point())
    return bool(
        np.abs(change[region.movable]).max() > _VISIBLE_CHANGE * features.magnitudes(flat)[region.movable].max()
    )


def directions(problem: "ListedProblem", run: OutcomeRun, among: Mask, has_rare_events: bool) -> Iterator[Floats]:
    """Guesses at a face's direction, each from a guess at the outcomes that stay on it."""
    region, state = problem.region, run.point.state
    if run.hessian is None or not (active := _active(problem, run, run.hessian.scale) & among).any():
        return
    change = region.centred(problem.features.scores(run.last_step), state.curvature)
    guesses = [problem.link.interior(state) & (np.abs(change) < _STAYING_CHANGE)]
    if has_rare_events and region.lower is None:
        guesses.insert(0, _carrying(problem, state.p))
    for staying in guesses:
        for direction in _levelled(problem, run, active, staying):
            yield from _by_leading_columns(problem, direction)
            yield direction


def _levelled(problem: "ListedProblem", run: OutcomeRun, active: Mask, staying: Mask) -> Iterator[Floats]:
    """The parts of the last step, and then of λ, that score the staying outcomes alike."""
    region, on_staying = problem.region, _hessian_on(problem, staying)
    for guess in (run.last_step, run.point.multipliers):
        level = staying
        for _ in range(MOST_LEVELLINGS):
            hessian = on_staying if level is staying else _hessian_on(problem, level)
            direction = hessian.flat_part(active, guess)
            if not (np.abs(direction) * problem.sizes).max() > _LEAST_DRIFT:
                break
            direction = without_noise(hessian, direction, problem.sizes)
            yield problem.targets.admissible(direction)
            # An outcome that looked to be leaving, but that this does not clearly lower, may not be leaving after all.
            fall = -region.centred(problem.features.scores(direction), run.point.state.p * level)
            rising = region.movable & ~level & (fall < _LEAST_FALL * fall.max())
            if region.lower is not None or not rising.any():
                break
            level = level | rising


def _by_leading_columns(problem: "ListedProblem", direction: Floats) -> Iterator[Floats]:
    """The same face by fewer columns. Levelling spreads a direction over too many to try in turn."""
    sizes = np.abs(direction)
    is_wide = np.count_nonzero(sizes) > MOST_TO_THIN and problem.region.lower is None
    if is_wide and (face := exposed_face(problem, direction)):
        hessian = _hessian_on(problem, face.problem.region.movable)
        for share in _LEADING_SHARES:
            leading = without_noise(hessian, hessian.flat_part(sizes > share * sizes.max(), direction), problem.sizes)
            if same_face(problem, leading, face.problem):
                yield leading


def _carrying(problem: "ListedProblem", p: Floats) -> Mask:
    """The common outcomes, and those that a column's sum rests on, as a rare event's does."""
    features, region = problem.features, problem.region
    deviations = features.deviations(p, np.zeros(features.count))
    weights = np.where(deviations > UNDERFLOWING, 1 / deviations, 0.0)
    return (p > RARE_EVENT * region.each(region.sums(p))) | (p * features.magnitudes(weights) > _CARRYING_SHARE)


def _active(problem: "ListedProblem", run: OutcomeRun, scale: Floats) -> Mask:
    """The hard targets that press on the run's point, and so may force a face."""
    targets, means = problem.targets, run.point.means
    at_an_end = np.minimum(means - targets.low, targets.high - means) <= _AT_AN_END * scale
    return np.asarray(targets.hard & ~np.asarray(targets.is_loose) & (at_an_end | (run.point.multipliers != 0)))


def _hessian_on(problem: "ListedProblem", outcomes: Mask) -> Hessian:
    """A Hessian that is flat along the directions that score all these outcomes alike, within each group."""
    return hessian_of(problem, outcomes / max(int(outcomes.sum()), 1))
