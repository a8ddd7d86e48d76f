"""The whole distribution of a long sum whose terms lie on a lattice, from its characteristic function."""

import math
from fractions import Fraction

import numpy as np

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask

# Steps finer than a millionth of the largest would make too many values in any case.
_FINEST = 10**6


def law_of_sum(beliefs: Beliefs, possible: Mask, by_cell: Floats) -> tuple[Floats, Floats] | None:
    """The values of the total over an outcome's cells, and their probabilities. None if there are too many."""
    stages, scopes = beliefs.stages, beliefs.stages.tree.scopes
    floors = np.minimum.reduceat(np.where(possible, by_cell, np.inf), scopes.starts[:-1])
    rises = np.where(possible, by_cell - np.repeat(floors, np.diff(scopes.starts)), 0.0)
    if (step := _common_step(rises, float(np.abs(by_cell).max()))) is None:
        return None
    counts = np.rint(rises / step)
    least, most = (round(sign * stages.highest(sign * counts, beliefs.live)[0]) for sign in (-1, 1))
    size = most - least + 1
    if size * stages.state_count > settings.MOST_LAW_COST:
        return None
    roots, frequencies = np.exp(-2j * np.pi * np.arange(size) / size), np.arange(size // 2 + 1)
    blocks = np.array_split(frequencies, math.ceil(len(frequencies) * stages.state_count / settings.BLOCK_CELLS))
    transform = [
        beliefs.mean_product(roots[np.outer(counts.astype(np.intp), own) % size]) for own in blocks if len(own)
    ]
    p = np.roll(np.fft.irfft(np.concatenate(transform), size), -least)
    return math.fsum(floors.tolist()) + step * np.arange(least, most + 1), np.where(p > settings.LAW_FLOOR, p, 0.0)


def _common_step(rises: Floats, size: float) -> float | None:
    if not len(distinct := np.unique(rises[rises > ROUNDING * size])):
        return 1.0
    parts = 1
    for share in (distinct / distinct[-1]).tolist():
        if (parts := math.lcm(parts, Fraction(share).limit_denominator(_FINEST).denominator)) > _FINEST:
            return None
    step = float(distinct[-1]) / parts
    return step if (np.abs(distinct - step * np.rint(distinct / step)) <= 4 * ROUNDING * size).all() else None
