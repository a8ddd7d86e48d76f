"""Finding the face that a problem on the boundary lies in, and the constraints that force it."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.certificates import exposed_face
from maxent_cli.solver.curvature import curvature_of
from maxent_cli.solver.linear import LinearFailure, LinearProgram
from maxent_cli.solver.newton import Run
from maxent_cli.solver.program import Face, Program

_MOST_TO_THIN = 60
_THIN_BY_PROGRAM_UP_TO = 500_000


def may_hide_a_face(program: Program, run: Run) -> bool:
    """Convergence shows λ finite only along directions that move outcomes which are clearly off their limits."""
    region, loose = program.region, program.entropy.loose(run.point.state)
    if run.curvature is None or not (region.movable & ~loose).any():
        return False
    probe = np.random.default_rng(0).standard_normal(program.features.count) / run.curvature.scale
    flat = _flat_on(program, loose, probe, _pressing(program, run))
    if not flat.any():
        return False
    change = region.centred(
        program.features.scores(flat), loose.astype(np.float64) if loose.any() else region.inner_point()
    )
    return bool((np.abs(change) > 1e-6 * program.features.magnitudes(flat).max())[region.movable].any())


def face_from_drift(program: Program, run: Run) -> Face | None:
    """Newton's own steps point off to infinity. This needs no linear program, so it works at any size."""
    faces = (exposed_face(program, direction) for direction in _drifts(program, run))
    return next((face for face in faces if face), None)


def _drifts(program: Program, run: Run) -> Iterator[Floats]:
    region, state, pressing = program.region, run.point.state, _pressing(program, run)
    if run.curvature is None or not pressing.any():
        return
    change = region.centred(program.features.scores(run.last_step), state.curvature)
    staying = program.entropy.loose(state) & (np.abs(change) < 1e-2)
    spread = np.sqrt(program.features.squares(region.inner_point()))
    for guess in (run.last_step, run.point.multipliers):
        direction = _flat_on(program, staying, guess, pressing)
        size = np.abs(direction) * spread
        if size.max() > 1e-4:
            yield program.targets.admissible(direction * (size > 1e-10 * size.max()))


def _pressing(program: Program, run: Run) -> Mask:
    targets, moments = program.targets, program.features.moments(run.point.state.p)
    at_an_end = np.minimum(moments - targets.low, targets.high - moments) <= 1e-9 * (
        run.curvature.scale if run.curvature else 0
    )
    return np.asarray(targets.hard & (at_an_end | (run.point.multipliers != 0)))


def _flat_on(program: Program, outcomes: Mask, vector: Floats, free: Mask) -> Floats:
    """The part of a direction that scores all these outcomes alike, within each group."""
    weights = outcomes / max(int(outcomes.sum()), 1)
    return curvature_of(program, weights).flat_part(free, vector)


def thinned(program: Program, face: Face) -> Face:
    """The same face, or a smaller one, forced by constraints of which none can be spared."""
    involved = np.flatnonzero(face.direction)
    if not 1 < len(involved) <= _MOST_TO_THIN:
        return face
    linear = None
    for number in involved[::-1]:
        if not face.direction[number]:
            continue
        without = np.where(np.arange(len(face.direction)) == number, 0.0, face.direction)
        smaller = exposed_face(program, without)
        if not _covers(smaller, face) and program.features.size * len(involved) <= _THIN_BY_PROGRAM_UP_TO:
            with suppress(LinearFailure):
                linear = linear or LinearProgram(program)
                escape = face.down.astype(np.float64) - face.up
                smaller = exposed_face(program, linear.maximise(escape, without != 0).direction)
        if smaller and _covers(smaller, face):
            face = smaller
    return face


def _covers(face: Face | None, other: Face) -> bool:
    return face is not None and bool((face.down >= other.down).all() and (face.up >= other.up).all())


def as_one(program: Program, faces: list[Face]) -> Face | None:
    """One direction that holds down all that these do in turn. None if rounding leaves no room for it."""
    merged = faces[0]
    for face in faces[1:]:
        wanted = Face(face.direction, merged.down | face.down, merged.up | face.up)
        unit = (
            np.abs(program.features.scores(face.direction)).max()
            / np.abs(program.features.scores(merged.direction)).max()
        )
        trials = (
            exposed_face(program, weight * unit * merged.direction + face.direction)
            for weight in 4.0 ** np.arange(1, 12)
        )
        found = next((trial for trial in trials if _covers(trial, wanted)), None)
        if found is None:
            return None
        merged = found
    return merged
