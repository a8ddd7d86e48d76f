"""Finding the face that a problem on the boundary lies in, and the constraints that force it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from maxent_cli.backends.enumeration.feasibility import settings
from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face, mixes
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure, LinearProgram
from maxent_cli.backends.enumeration.oracle import OutcomeRun, hessian_of
from maxent_cli.backends.enumeration.program import Face, Program
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.newton.hessian import Hessian
from maxent_cli.solver.settings import MOST_TO_THIN, UNDERFLOWING


def may_hide_a_face(program: Program, run: OutcomeRun) -> bool:
    """Convergence shows λ finite only along directions that move outcomes which are clearly off their limits."""
    if run.hessian is None:
        return False
    region, state = program.region, run.point.state
    # Rounding in the targets can leave this much on outcomes that ought to have nothing.
    rounding = program.targets.rounding_allowance(run.hessian.scale) / run.hessian.scale
    most = float(rounding.max(where=run.point.multipliers != 0, initial=0))
    interior = program.entropy.interior(state) & (
        state.curvature > settings.ROUNDING_GAIN * most * region.each(region.shares)
    )
    if not (region.movable & ~interior).any():
        return False
    probe = np.random.default_rng(0).standard_normal(program.features.count) / run.hessian.scale
    flat = _hessian_on(program, interior).flat_part(_active_set(program, run), probe)
    if not flat.any():
        return False
    change = region.centred(
        program.features.scores(flat), interior.astype(np.float64) if interior.any() else region.inner_point()
    )
    return bool(
        (np.abs(change) > settings.VISIBLE_CHANGE * program.features.magnitudes(flat)[region.movable].max())[
            region.movable
        ].any()
    )


def face_from_drift(program: Program, run: OutcomeRun, among: Mask, staying: Mask | None = None) -> Face | None:
    """Newton's own steps point off to infinity. This needs no linear program, so it works at any size.

    `staying` is a first guess at the face's outcomes. By default it is those that the last step left alone.
    """
    faces = (exposed_face(program, direction) for direction in _drifts(program, run, among, staying))
    face = next((face for face in faces if face), None)
    return face and (_by_leading_columns(program, face) or face)


def _by_leading_columns(program: Program, face: Face) -> Face | None:
    """A projection spreads a direction thinly over all dependent columns, which are too many to try one by one."""
    sizes = np.abs(face.direction)
    if np.count_nonzero(sizes) <= MOST_TO_THIN or program.region.lower is not None:
        return None
    hessian = _hessian_on(program, program.region.movable & ~face.down)
    spread = program.column_sizes()
    for share in settings.LEADING_SHARES:
        direction = _without_noise(hessian, hessian.flat_part(sizes > share * sizes.max(), face.direction), spread)
        if found := _holding(program, direction, face.down, face.up):
            return found
    return None


def carrying_outcomes(program: Program, p: Floats) -> Mask:
    """The common ones, and those that a column's sum rests on, as a rare event's does."""
    deviations = program.features.deviations(p, np.zeros(program.features.count))
    shares = np.divide(1, deviations, out=np.zeros(len(deviations)), where=deviations > UNDERFLOWING)
    return (p > settings.RARE_EVENT) | (p * program.features.magnitudes(shares) > settings.CARRYING_SHARE)


def _drifts(program: Program, run: OutcomeRun, among: Mask, staying: Mask | None) -> Iterator[Floats]:
    region, state, active = program.region, run.point.state, _active_set(program, run) & among
    if run.hessian is None or not active.any():
        return
    if staying is None:
        change = region.centred(program.features.scores(run.last_step), state.curvature)
        staying = program.entropy.interior(state) & (np.abs(change) < settings.STAYING_CHANGE)
    spread = program.column_sizes()
    on_staying = _hessian_on(program, staying)
    for guess in (run.last_step, run.point.multipliers):
        level = staying
        for _ in range(settings.MOST_LEVELLINGS):
            hessian = on_staying if level is staying else _hessian_on(program, level)
            direction = hessian.flat_part(active, guess)
            if not (np.abs(direction) * spread).max() > settings.LEAST_DRIFT:
                break
            direction = _without_noise(hessian, direction, spread)
            yield program.targets.admissible(direction)
            # An outcome that looked to be leaving, but that this does not clearly lower, may not be leaving after all.
            fall = -region.centred(program.features.scores(direction), state.p * level)
            rising = region.movable & ~level & (fall < settings.LEAST_FALL * fall.max())
            if region.lower is not None or not rising.any():
                break
            level = level | rising


def _without_noise(hessian: Hessian, direction: Floats, spread: Floats) -> Floats:
    """Dropping the entries that are only noise leaves the rest a little off level, and levelling may leave more."""
    for levellings in range(settings.MOST_LEVELLINGS):
        size = np.abs(direction) * spread
        clear = size > settings.DIRECTION_NOISE * size.max()
        if levellings and not direction[~clear].any():
            break
        direction = hessian.flat_part(clear, direction)
    return direction


def _active_set(program: Program, run: OutcomeRun) -> Mask:
    targets, moments = program.targets, program.features.moments(run.point.state.p)
    at_an_end = np.minimum(moments - targets.low, targets.high - moments) <= settings.AT_AN_END * (
        run.hessian.scale if run.hessian else 0
    )
    return np.asarray(targets.hard & ~np.asarray(targets.is_loose) & (at_an_end | (run.point.multipliers != 0)))


def _hessian_on(program: Program, outcomes: Mask) -> Hessian:
    """It is flat along the directions that score all these outcomes alike, within each group."""
    return hessian_of(program, outcomes / max(int(outcomes.sum()), 1))


def fewest(program: Program, faces: list[Face]) -> list[Face]:
    """The same boundary, if possible as one face, forced by constraints of which none can be spared."""
    if not faces:
        return faces
    involved = np.any([face.direction for face in faces], axis=0)
    down, up = np.any([face.down for face in faces], axis=0), np.any([face.up for face in faces], axis=0)
    own = program.with_targets(program.targets.only(involved))
    linears = [cache(lambda: LinearProgram(own))]
    if program.region.is_simplex and program.features.size * involved.sum() <= settings.LP_AT_ONCE:
        linears.append(cache(lambda: LinearProgram(_amid_face(own, faces))))

    def forced_by(among: Mask) -> Face | None:
        """If the outcomes cannot leave their limits, the prices of trying are a direction that shows it."""
        for linear in linears if program.features.size * involved.sum() <= settings.THIN_BY_PROGRAM_UP_TO else ():
            with suppress(LinearFailure):
                if linear().work <= settings.THINNING_WORK:
                    direction = linear().maximise(down.astype(np.float64) - up, among).direction
                    if found := _holding(program, direction, down, up):
                        return found
        return None

    face = _as_one(program, faces) or forced_by(involved)
    if face is None:
        return faces
    for number in np.flatnonzero(involved)[::-1] if involved.sum() <= MOST_TO_THIN else ():
        without = np.where(np.arange(len(involved)) == number, 0.0, face.direction)
        if face.direction[number] and without.any():
            face = _holding(program, without, down, up) or forced_by(without != 0) or face
    return [face]


def _amid_face(program: Program, faces: list[Face]) -> Program:
    """With the active ends moved to the face's middle, where a rare event no longer hides a side of it."""
    on_face, targets = reduce(Program.on, faces, program), program.targets
    middle = program.features.moments(on_face.region.inner_point())
    low = np.where(targets.low == on_face.targets.high, middle, -np.inf)
    high = np.where(targets.high == on_face.targets.low, middle, np.inf)
    rounding = ROUNDING * program.features.deviations(on_face.region.inner_point(), np.zeros(len(middle)))
    return program.with_targets(replace(targets, low=low, high=high, radius=rounding))


def _holding(program: Program, direction: Floats, down: Mask, up: Mask) -> Face | None:
    """These outcomes at their limits, if the direction shows that they must be."""
    if (face := exposed_face(program, direction)) is None:
        return None
    # Under caps, holding some outcomes can leave the rest no choice.
    shown, wanted = program.region.pinned(face.down, face.up), program.region.pinned(down, up)
    return face if np.array_equal(shown.movable, wanted.movable) else None


def _as_one(program: Program, faces: list[Face]) -> Face | None:
    """One direction that holds down all that these do in turn. None if rounding leaves no room for it."""
    merged = faces[0]
    for face in faces[1:]:
        down, up = merged.down | face.down, merged.up | face.up
        trials = (_holding(program, mix, down, up) for mix in mixes(program, merged.direction, face.direction))
        if (found := next((trial for trial in trials if trial), None)) is None:
            return None
        merged = found
    return merged
