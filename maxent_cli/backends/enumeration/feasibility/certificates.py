"""What a direction in λ proves. Any distribution that meets the constraints has a mean score of at least d · ends."""

from collections.abc import Iterator

import numpy as np

from maxent_cli.backends.enumeration.feasibility import settings
from maxent_cli.backends.enumeration.program import Face, Program
from maxent_cli.solver import directions
from maxent_cli.solver.arrays import ROUNDING, Floats


def _is_admissible(program: Program, direction: Floats) -> bool:
    ends = program.targets.ends(direction)
    return bool(np.isfinite(direction * ends).all() and not direction[~program.targets.hard].any())


def refutes(program: Program, direction: Floats) -> bool:
    """Whether no distribution reaches that mean score, by more than rounding."""
    if not _is_admissible(program, direction):
        return False
    features, targets = program.features, program.targets
    ends = targets.ends(direction)
    demanded = direction @ ends - np.abs(direction) @ (targets.rounding + 4 * ROUNDING * np.abs(ends))
    scores = features.scores(direction) + 4 * ROUNDING * features.magnitudes(direction)
    return bool(program.region.ceiling(scores) < demanded)


def lifted(program: Program, face: Face, refutation: Floats) -> Floats | None:
    """A certificate for the program, from one that holds on a face of it.

    Enough of the face's direction outweighs whatever the outcomes off it could add. But it brings its rounding along,
    so this fails if the face holds down outcomes that a rare event needs.
    """
    return next((mix for mix in mixes(program, face.direction, refutation) if refutes(program, mix)), None)


def mixes(program: Program, outer: Floats, inner: Floats) -> Iterator[Floats]:
    return directions.mixes(outer, inner, lambda direction: np.abs(program.features.scores(direction)).max())


def exposed_face(program: Program, direction: Floats) -> Face | None:
    """If only the highest possible mean score will do, the outcomes that this holds at their limits."""
    if not direction.any() or not _is_admissible(program, direction):
        return None
    features, targets, region = program.features, program.targets, program.region
    scores, magnitudes, ends = features.scores(direction), features.magnitudes(direction), targets.ends(direction)
    best, level = region.best(scores)
    noise = settings.LEVEL_SCORES * (best @ magnitudes + np.abs(direction) @ np.abs(ends))
    if not abs(best @ scores - direction @ ends) <= noise + np.abs(direction) @ targets.rounding:
        return None
    # That test was of all groups together, so it says nothing of one in which the direction is only noise.
    typical = np.maximum(region.sums(best * magnitudes) / region.shares, best @ magnitudes)
    margin = settings.APART_SCORES * (magnitudes + region.each(typical))
    margin += 2 * np.abs(direction) @ targets.rounding  # nor are outcomes apart that only rounding sets apart
    above = scores - region.each(level)
    down, up = region.movable & (above < -margin), region.movable & (above > margin)
    return Face(direction, down, up) if down.any() or up.any() else None


def on_faces(program: Program, *directions: Floats) -> Program:
    """On the face that each direction exposes in turn. One that exposes none changes nothing."""
    for direction in directions:
        program = program.on(face) if (face := exposed_face(program, direction)) else program
    return program
