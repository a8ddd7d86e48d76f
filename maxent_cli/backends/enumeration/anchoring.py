"""Scores as differences from one outcome's, for when only the last digits of large scores decide p.

That is so in a Bose condensate, whose levels lie within 1/N of α, and where noisy targets cannot be met: λ is then
the misfit over σ², and cancels on the outcomes that stay.
"""

import numpy as np

from maxent_cli.backends.enumeration.program import Program
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats


def needs_anchor(program: Program, multipliers: Floats) -> bool:
    if len(program.region.shares) > 1 or not program.entropy.is_normalised:
        return False
    if program.entropy.can_condense or not program.targets.is_noisy:
        return program.entropy.can_condense
    return bool(np.abs(multipliers[~program.targets.hard]).max() > settings.LARGE_MULTIPLIER)


def anchored_scores(program: Program, multipliers: Floats, anchor: int | None = None) -> tuple[Floats, float]:
    """F λ less the anchor's score, and that score. By default the anchor is the outcome with the highest.

    λ's leading bits are taken apart (as in Dekker 1971), since their sums over a margin's cells are exact.
    """
    grid = np.ldexp(1.0, np.frexp(np.abs(multipliers).max(initial=0))[1] - settings.LEADING_BITS)
    leading = np.rint(multipliers / grid) * grid
    coarse, fine = program.features.scores(leading), program.features.scores(multipliers - leading)
    if anchor is None:
        anchor = int(np.where(program.region.movable, coarse + fine, -np.inf).argmax())
    return (coarse - coarse[anchor]) + (fine - fine[anchor]), float(coarse[anchor] + fine[anchor])
