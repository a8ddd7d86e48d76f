"""Faces from Newton's own steps, which on a boundary point off to infinity. This works at any size.

The direction of a face scores alike all the outcomes that stay on it. So it is the part of a step along which the
covariance C of the features, on those outcomes alone, is flat. *Levelling* a step s projects it there: d = s − C⁺C s.
A back end shows its outcomes as `Atoms`.

All of this is guessing, and `certificates.py` judges each guess.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, Final

import numpy as np

from maxent_cli.backends.driver.certificates import exposed_face, refutes
from maxent_cli.backends.driver.faces import MOST_LEVELLINGS, MOST_TO_THIN, RARE_EVENT, same_face, without_noise
from maxent_cli.backends.driver.problem import Atoms, Problem
from maxent_cli.solver.arrays import UNDERFLOWING, Floats, Mask
from maxent_cli.solver.newton.loop import Run
from maxent_cli.solver.targets import Targets

# Rounded targets can leave this many times their radius on outcomes that ought to have nothing.
_RADIUS_GAIN: Final = 100
# A flat direction that changes no score by this share of its terms is only a dependence among the features.
_VISIBLE_CHANGE: Final = 1e-6
# Below this share it is mostly one, which costs a face two of the digits that it is judged by.
_MOSTLY_DEPENDENCE: Final = 1e-2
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


def may_hide_a_face(problem: Problem[Any], run: Run[Any]) -> bool:
    """Whether a run that has converged may still be on a boundary, which its outcomes were too light to show.

    Convergence shows λ finite only along directions that move outcomes which are clearly off their limits.
    """
    if run.hessian is None or (atoms := problem.atoms(run)) is None:
        return False
    scale, spreads = run.hessian.scale, run.hessian.scale * run.hessian.unit
    doubt = (problem.targets.radius_for(spreads) / spreads).max(where=run.point.multipliers != 0, initial=0)
    interior = atoms.interior(_RADIUS_GAIN * doubt)
    if not (atoms.movable & ~interior).any():
        return False
    # A random vector has a part in every flat direction, so one projection shows whether any moves an outcome.
    probe = np.random.default_rng(0).standard_normal(len(scale)) / scale
    flat = atoms.hessian_on(interior).flat_part(_active(problem, run, scale), probe)
    return bool(flat.any()) and _is_visible(atoms, flat, _VISIBLE_CHANGE)


def _is_visible(atoms: Atoms, direction: Floats, share: float) -> bool:
    """Whether a direction sets some outcome's score apart by this share of the largest terms."""
    change = np.abs(atoms.change(direction, atoms.movable))[atoms.movable]
    return bool(change.max(initial=0) > share * atoms.magnitudes(direction)[atoms.movable].max(initial=0))


def drifts(problem: Problem[Any], run: Run[Any], among: Mask, has_rare_events: bool) -> Iterator[Floats]:
    """Guesses at the direction of a face in these columns, each from a guess at the outcomes that stay on it.

    With `has_rare_events` the run has met their targets, so an outcome that a column's sum rests on is staying.
    """
    if run.hessian is None or (atoms := problem.atoms(run)) is None:
        return
    if not (active := _active(problem, run, run.hessian.scale) & among).any():
        return
    guesses = [atoms.interior(0.0) & (np.abs(atoms.change(run.last_step)) < _STAYING_CHANGE)]
    if has_rare_events and not atoms.has_caps:
        guesses.insert(0, _carrying(run, atoms))
    for staying in guesses:
        for direction in _levelled(problem, run, atoms, active, staying):
            yield from _by_leading_columns(problem, atoms, direction)
            yield direction


def _levelled(problem: Problem[Any], run: Run[Any], atoms: Atoms, active: Mask, staying: Mask) -> Iterator[Floats]:
    """The parts of the last step, and then of λ, that score the staying outcomes alike.

    Each is tried again without the intervals that it wrongly presses on, or else with more outcomes kept level.
    """
    on_staying, on_all = atoms.hessian_on(staying), cache(lambda: atoms.hessian_on(atoms.movable))
    for guess in (run.last_step, run.point.multipliers):
        level, among = staying, active
        for _ in range(MOST_LEVELLINGS):
            hessian = on_staying if level is staying else atoms.hessian_on(level)
            direction = hessian.flat_part(among, guess)
            if not (_is_visible(atoms, direction, _MOSTLY_DEPENDENCE) or refutes(problem, direction)):
                # A dependence among the features would lend the rest its rounding, and pass a near face for one.
                direction = direction - on_all().flat_part(among, direction)
            if not (np.abs(direction) * problem.sizes).max() > _LEAST_DRIFT:
                break
            direction = without_noise(hessian, direction, problem.sizes)
            yield problem.targets.admissible(direction)
            fall = -atoms.change(direction, level) * atoms.movable
            is_idle = _presses_far_end(problem.targets, run.point.means, direction)
            # The multipliers that make an event rare swamp the drift, so its sign may be wrong, or an interval's part.
            steepest_fall, steepest_rise = fall.max(), -fall.min()
            if is_idle.any() or steepest_fall < _LEAST_FALL * steepest_rise:
                yield problem.targets.admissible(-direction)
            if is_idle.any() and (among := among & ~is_idle).any():
                continue
            # An outcome that looked to be leaving, but that this does not clearly lower, may not be leaving after all.
            rising = atoms.movable & ~level & (fall < _LEAST_FALL * steepest_fall)
            if atoms.has_caps or not rising.any():
                break
            level = level | rising


def _presses_far_end(targets: Targets, means: Floats, direction: Floats) -> Mask:
    """The intervals that a direction presses on at the end that their means are further from."""
    is_nearer_low = means - targets.low < targets.high - means
    return np.asarray(targets.is_interval & np.where(is_nearer_low, direction < 0, direction > 0))


def _by_leading_columns(problem: Problem[Any], atoms: Atoms, direction: Floats) -> Iterator[Floats]:
    """The same face by fewer columns. Levelling spreads a direction over too many to try in turn."""
    sizes = np.abs(direction)
    if np.count_nonzero(sizes) > MOST_TO_THIN and not atoms.has_caps and (face := exposed_face(problem, direction)):
        hessian = atoms.hessian_on(atoms.movable & (face.problem.held == 0))
        for share in _LEADING_SHARES:
            leading = without_noise(hessian, hessian.flat_part(sizes > share * sizes.max(), direction), problem.sizes)
            if same_face(problem, leading, face.problem):
                yield leading


def _carrying(run: Run[Any], atoms: Atoms) -> Mask:
    """The common outcomes, and those that a column's sum rests on, as a rare event's does."""
    deviations = run.point.deviations(np.zeros(len(run.last_step)))
    weights = np.where(deviations > UNDERFLOWING, 1 / deviations, 0.0)
    return atoms.interior(RARE_EVENT) | (atoms.carried(weights) > _CARRYING_SHARE)


def _active(problem: Problem[Any], run: Run[Any], scale: Floats) -> Mask:
    """The hard targets that press on the run's point, and so may force a face."""
    targets, means = problem.targets, run.point.means
    at_an_end = np.minimum(means - targets.low, targets.high - means) <= _AT_AN_END * scale
    return np.asarray(targets.hard & ~np.asarray(targets.is_loose) & (at_an_end | (run.point.multipliers != 0)))
