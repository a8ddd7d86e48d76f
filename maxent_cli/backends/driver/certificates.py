"""What a direction in λ proves.

Along a direction d, every distribution that meets the constraints has a mean score of at least d·t, where t is the end
of each target that the sign of d picks. So d is compared with the highest mean score that any distribution has:

- If that is less than d·t, by more than the targets' radii and all rounding, d *refutes* the targets (Farkas' lemma).
- If it is equal, only the outcomes that score highest can have any probability to spare, and d *exposes* a face.

A face can also show that there is no answer, if it *starves* a condition: leaves no outcome at which that holds. Such
a proof is only as good as the face, so `starvation` in `faces.py` asks that each hold to the targets' last digits.
"""

from collections.abc import Iterable, Iterator
from typing import Final, Generic, TypeVar

import numpy as np

from maxent_cli.backends.driver.problem import FeasibleSet
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.targets import Targets

F = TypeVar("F", bound=FeasibleSet)

# Scores closer than this share of their terms are level. A direction that was found by iterating is no better.
LEVEL_SCORES: Final = 1e-12
# A face's direction is mixed into another with weights that grow by this factor, so many times. That reaches 1e24, far
# past where the other is lost in its rounding.
_MIXING_FACTOR: Final = 4.0
_MOST_MIXES: Final = 40


@entity
class Certificate:
    """The directions of a proof that no distribution meets the constraints. Whoever makes one has checked it.

    Usually it is one direction, which refutes them. If there are more, each exposes a face in turn, and the last face
    is empty, is refuted, or leaves the conditions of the `starved` columns no probability.
    """

    directions: tuple[Floats, ...]
    starved: Mask | bool = False


@entity
class Face(Generic[F]):
    """A boundary of `outer`, to which λ runs off along `direction`. It leaves `problem`, with some outcomes held."""

    outer: F
    direction: Floats
    problem: F


def _demanded(targets: Targets, direction: Floats) -> tuple[float, float]:
    """d·t and the size of its terms. It is NaN if d presses on no target, on an open end or on a noisy one."""
    ends = targets.ends(direction)
    is_admissible = direction.any() and np.isfinite(direction * ends).all() and targets.hard[direction != 0].all()
    return float(direction @ ends) if is_admissible else np.nan, float(np.abs(direction) @ np.abs(ends))


def _shortfall(problem: FeasibleSet, direction: Floats) -> float:
    """By how much every distribution surely falls short of the mean score that the targets demand."""
    demanded, size = _demanded(problem.targets, direction)
    if np.isnan(demanded):
        return -np.inf
    # The second term is for the centring of the targets, the products and their sum.
    doubt = float(np.abs(direction) @ problem.targets.radius) + 4 * ROUNDING * size
    return demanded - doubt - problem.highest(direction).ceiling


def refutes(problem: FeasibleSet, direction: Floats) -> bool:
    """Whether the direction proves that no targets within the radii of these can be met."""
    return bool(_shortfall(problem, direction) > 0)


def level_doubt(targets: Targets, direction: Floats, score: float, size: float) -> float | None:
    """How far the radii may have moved d·t, or None unless d·t is level with `score`, whose terms have this size."""
    (demanded, own_size), weights = _demanded(targets, direction), np.abs(direction)
    # At the peak, no column's mean size is more than this.
    doubt = float(weights @ targets.radius_for(size / weights))
    return doubt if abs(score - demanded) <= LEVEL_SCORES * (size + own_size) + doubt < np.inf else None


def exposed_face(problem: F, direction: Floats) -> Face[F] | None:
    """The face that the direction exposes, if only the highest mean score along it will do."""
    if np.isnan(_demanded(problem.targets, direction)[0]):
        return None
    peak = problem.highest(direction)
    doubt = level_doubt(problem.targets, direction, peak.score, peak.size)
    # Outcomes that only the radii set apart are not apart, and each of two scores may have moved by the doubt.
    if doubt is None or (face := peak.face(2 * doubt)) is None:
        return None
    return Face(problem, direction, face.with_targets(problem.targets.tightened(direction)))


def on_faces(problem: F, directions: Iterable[Floats]) -> F:
    """The problem on the face that each direction exposes in turn. One that exposes none changes nothing."""
    for direction in directions:
        if face := exposed_face(problem, direction):
            problem = face.problem
    return problem


def mixes(problem: FeasibleSet, outer: Floats, inner: Floats) -> Iterator[Floats]:
    """`inner`, which proves something on the face of `outer`, plus ever more of `outer`.

    Enough of the face's direction outweighs whatever the outcomes off the face add to the score.
    """
    outer_size, inner_size = (np.abs(each * problem.sizes).max() or 1 for each in (outer, inner))
    for power in range(_MOST_MIXES):
        yield inner + _MIXING_FACTOR**power * inner_size / outer_size * outer


def lifted(problem: FeasibleSet, outer: Floats, refutation: Floats) -> Floats | None:
    """A refutation of the problem, from one that holds on the face that `outer` exposes in it.

    The face's direction brings its radii along, so there is none if the face holds outcomes that a rare event needs.
    The shortfall is concave in that direction's weight, so the search ends once it falls.
    """
    best = -np.inf
    for mix in mixes(problem, outer, refutation):
        if (shortfall := _shortfall(problem, mix)) > 0:
            return mix
        if shortfall < best:
            break
        best = shortfall
    return None
