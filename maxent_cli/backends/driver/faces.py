"""Finding the face that a problem on the boundary lies in, and the fewest constraints that force it.

Holding outcomes at their limits, one face after another, is facial reduction (Borwein and Wolkowicz 1981). The
functions here only suggest directions: `certificates.py` decides what each proves.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Final

import numpy as np

from maxent_cli.backends.driver.certificates import Certificate, F, Face, exposed_face, mixes, refutes
from maxent_cli.backends.driver.linear import LinearProgram
from maxent_cli.backends.driver.problem import FeasibleSet, Problem, Undecidable
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.newton.hessian import Hessian
from maxent_cli.solver.newton.oracle import P

# Newton's first run stops on a drift when the leaving outcomes hold about 1e-8, so rarer events look like none.
RARE_EVENT: Final = 1e-7
# Thinning the constraints that force a face costs a test for each, and a linear program too if a pass is this cheap.
MOST_TO_THIN: Final = 60
_THIN_BY_PROGRAM_UP_TO: Final = 1e6
# The answer does not wait long on those programs, since they only shorten the list of infinite multipliers.
_THINNING_WORK: Final = 2e9
# An entry below this share of a direction's largest is left over from the last Newton step.
_DIRECTION_NOISE: Final = 1e-7
# Each levelling drops noise or adds outcomes to the level ones. Two or three are usual, and each costs a solve.
MOST_LEVELLINGS: Final = 12
# Past this many mixes, the rounding of one face's direction swamps the next.
_MOST_MERGING_MIXES: Final = 16

# Each lies in the one before it.
Faces = Sequence[Face[Problem[P]]]


def _rounding_and_width(problem: FeasibleSet) -> tuple[Floats, Floats, Floats]:
    """The rounding in the lower and in the upper end of each column's range, and a finite measure of its width."""
    least, greatest, rounding = problem.reach
    below, above = (ROUNDING * np.abs(np.where(np.isfinite(end), end, 0)) + rounding for end in (least, greatest))
    width = greatest - least
    return below, above, width if np.isfinite(width).all() else np.where(np.isfinite(width), width, problem.sizes)


def beyond_reach(problem: FeasibleSet) -> Floats:
    """A direction with +1 where a hard target is clearly above its column's range, and −1 where it is below."""
    (least, greatest, _), targets = problem.reach, problem.targets
    doubt = targets.radius + 8 * ROUNDING * np.minimum(np.abs(targets.low), np.abs(targets.high))
    is_above, is_below = targets.low - doubt > greatest, targets.high + doubt < least
    return (is_above.astype(np.float64) - is_below) * targets.hard


def beyond_reach_alone(problem: FeasibleSet) -> Iterator[Floats]:
    """That direction for one such column at a time."""
    beyond = beyond_reach(problem)
    return (beyond * (np.arange(len(beyond)) == column) for column in np.flatnonzero(beyond))


def plain_refutation(problem: FeasibleSet) -> Floats | None:
    """A checked refutation by the first target that is outside its own column's range, if there is one."""
    direction = next(beyond_reach_alone(problem), None)
    return direction if direction is not None and refutes(problem, direction) else None


def is_sure(face: Face[F], with_worst_cases: Mask | bool = False) -> bool:
    """Whether the targets lie on a face to their last digits. `exposed_face` asks only for twelve.

    A worst-case radius vanishes with its column's condition, so it counts only in the columns `with_worst_cases`.
    """
    targets = face.outer.targets
    strict = replace(targets, radius=np.where(with_worst_cases, targets.radius, targets.radius_for(0.0)))
    is_refuted = plain_refutation(face.problem) is not None or refutes(face.problem, -face.direction)
    return not is_refuted and exposed_face(face.outer.with_targets(strict), face.direction) is not None


def starvation(faces: Sequence[Face[F]], starved: Mask) -> Certificate | None:
    """The certificate that these faces leave the `starved` columns' conditions no probability, if all are sure."""
    is_proved = starved.any() and all(is_sure(face, with_worst_cases=~starved) for face in faces)
    return Certificate(tuple(face.direction for face in faces), starved) if is_proved else None


def at_their_ends(problem: FeasibleSet, *, exactly: bool = False) -> Floats:
    """A direction that presses on every hard target at the end of its column's range, or within rounding of it."""
    (least, greatest, _), targets = problem.reach, problem.targets
    below, above, width = _rounding_and_width(problem)
    varies = targets.hard & (width > below + above)
    at_top = targets.low >= greatest - (0 if exactly else above)
    at_bottom = targets.high <= least + (0 if exactly else below)
    return np.where(varies, (at_top.astype(np.float64) - at_bottom) / width, 0.0)


def rare_targets(problem: FeasibleSet, chance: float = RARE_EVENT) -> Mask:
    """The targets that only an event rarer than this keeps from an end of their column's range."""
    (least, greatest, _), targets = problem.reach, problem.targets
    return np.asarray(
        np.minimum(targets.high - least, greatest - targets.low) < chance * _rounding_and_width(problem)[2]
    )


def faces_by_program(problem: F) -> list[Face[F]]:
    """All the faces that a feasible problem lies in, outermost first, where there is no run to show them."""
    faces = []
    while face := exposed_face(problem, at_their_ends(problem)) or exposed_face(
        problem, problem.linear().tightest_direction()
    ):
        faces.append(face)
        problem = face.problem
    return faces


def without_noise(hessian: Hessian, direction: Floats, sizes: Floats) -> Floats:
    """A flat direction of the Hessian, with 0 for the entries that are only noise.

    Dropping those leaves the rest a little off level, and levelling it again may leave more.
    """
    for levellings in range(MOST_LEVELLINGS):
        size = np.abs(direction) * sizes
        clear = size > _DIRECTION_NOISE * size.max()
        if levellings and not direction[~clear].any():
            break
        direction = hessian.flat_part(clear, direction)
    return direction


def fewest(whole: Problem[P], faces: Faces[P]) -> Faces[P]:
    """The same boundary, if possible as one face that is forced by constraints of which none can be spared."""
    with suppress(Undecidable):
        return _thinned(whole, faces) if faces else faces
    return faces


def _thinned(whole: Problem[P], faces: Faces[P]) -> Faces[P]:
    directions, last = np.array([face.direction for face in faces]), faces[-1].problem
    involved = np.asarray(directions.any(axis=0))
    linear = cache(lambda: _program_amid(whole, last, directions))
    hessian = cache(lambda: last.at(np.zeros(len(involved))).hessian(last.targets))

    def forced_by(among: Mask) -> Face[Problem[P]] | None:
        """If the held outcomes cannot leave their limits, the prices of trying are a direction that shows it."""
        with suppress(Undecidable):
            if whole.work <= _THIN_BY_PROGRAM_UP_TO and linear().work <= _THINNING_WORK:
                prices = linear().maximise(whole.held - last.held, among).direction
                # HiGHS' prices may be too coarse beside a rare event, and are then levelled on the face.
                if face := same_face(whole, prices, last):
                    return face
                levelled = hessian().flat_part(prices != 0, prices)
                return same_face(whole, without_noise(hessian(), levelled, whole.sizes), last)
        return None

    face = _as_one(whole, faces) or forced_by(involved)
    if face is None:
        return faces
    for column in np.flatnonzero(involved)[::-1] if involved.sum() <= MOST_TO_THIN else ():
        without = face.direction.copy()
        without[column] = 0
        if face.direction[column] and without.any():
            face = same_face(whole, without, last) or forced_by(without != 0) or face
    return [face]


def _program_amid(whole: F, face: F, directions: Floats) -> LinearProgram:
    """The program with each active end moved to the face's middle, where no rare event hides a side of the face."""
    targets, middle = whole.targets, face.inner_means()
    low = np.where((directions > 0).any(axis=0) | ~targets.is_interval, middle, -np.inf)
    high = np.where((directions < 0).any(axis=0) | ~targets.is_interval, middle, np.inf)
    amid = replace(targets, low=low, high=high, radius=targets.radius + ROUNDING * face.sizes)
    return whole.with_targets(amid.only(np.any(directions, axis=0))).linear()


def same_face(whole: F, direction: Floats, known: F) -> Face[F] | None:
    """The face that the direction exposes, if it holds the same outcomes as a known one."""
    face = exposed_face(whole, direction)
    return face if face and np.array_equal(face.problem.held, known.held) else None


def _as_one(whole: F, faces: Sequence[Face[F]]) -> Face[F] | None:
    """One direction that holds all that these do in turn. None if rounding leaves no room for it."""
    merged: Face[F] | None = faces[0]
    for face in faces[1:]:
        trials = islice(mixes(whole, merged.direction, face.direction), _MOST_MERGING_MIXES) if merged else ()
        merged = next(filter(None, (same_face(whole, mix, face.problem) for mix in trials)), None)
    return merged
