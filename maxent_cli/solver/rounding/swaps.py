"""After the landing: one row is rounded up and another down instead, for as long as that brings the totals nearer."""

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.rounding import settings
from maxent_cli.solver.rounding.flight import undecided


def swap_pairs(is_raised: Mask, fractions: Floats, features: Floats, random: np.random.Generator) -> None:
    """Lowers the sum of squared misses. Rows are offered by their own chances, which keeps the bias small."""
    rows = undecided(fractions)
    misses = (is_raised - fractions) @ features
    offered: int = settings.SWAP_FIRST_CANDIDATES
    for _ in range(settings.SWAPS_A_COLUMN * features.shape[1]):
        rising, falling = rows[~is_raised[rows]], rows[is_raised[rows]]
        if not (len(rising) and len(falling)) or misses @ misses < settings.SWAP_LEAST_GAIN:
            return
        up, down = _drawn(rising, fractions, offered, random), _drawn(falling, 1 - fractions, offered, random)
        raised, lowered = misses + features[up], features[down]
        costs = (raised**2).sum(axis=1)[:, None] - 2 * raised @ lowered.T + (lowered**2).sum(axis=1)
        if (least := costs.min()) < misses @ misses - settings.SWAP_LEAST_GAIN:
            first, second = divmod(int((costs <= least + settings.SWAP_LEAST_GAIN / 2).argmax()), len(down))
            is_raised[up[first]], is_raised[down[second]] = True, False
            misses = raised[first] - lowered[second]
        elif offered >= min(settings.SWAP_MOST_CANDIDATES, max(len(rising), len(falling))):
            return
        else:
            offered *= 2


def _drawn(rows: Indices, chances: Floats, count: int, random: np.random.Generator) -> Indices:
    """Without replacement, in the order drawn."""
    return rows[np.argsort(random.exponential(size=len(rows)) / chances[rows])[:count]]
