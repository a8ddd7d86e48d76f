"""After the landing: one row is rounded up and another down instead, for as long as that brings the totals nearer."""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.rounding.flight import undecided

# Rows offered on each side of a swap. Few of them usually hold a good pair; they double when none helps.
SWAP_FIRST_CANDIDATES: Final = 128
SWAP_MOST_CANDIDATES: Final = 512
# The landing leaves about one miss a column, and each takes a swap or two.
SWAPS_A_COLUMN: Final = 10
# In squared units. A smaller gain is not worth the bias of a swap.
SWAP_LEAST_GAIN: Final = 1e-3


def swap_pairs(is_raised: Mask, fractions: Floats, features: Floats, random: np.random.Generator) -> None:
    """Lowers the sum of squared misses. Rows are offered by their own chances, which keeps the bias small."""
    rows = undecided(fractions)
    misses = (is_raised - fractions) @ features
    offered: int = SWAP_FIRST_CANDIDATES
    for _ in range(SWAPS_A_COLUMN * features.shape[1]):
        rising, falling = rows[~is_raised[rows]], rows[is_raised[rows]]
        if not (len(rising) and len(falling)) or misses @ misses < SWAP_LEAST_GAIN:
            return
        up, down = _drawn(rising, fractions, offered, random), _drawn(falling, 1 - fractions, offered, random)
        raised, lowered = misses + features[up], features[down]
        costs = (raised**2).sum(axis=1)[:, None] - 2 * raised @ lowered.T + (lowered**2).sum(axis=1)
        if (least := costs.min()) < misses @ misses - SWAP_LEAST_GAIN:
            first, second = divmod(int((costs <= least + SWAP_LEAST_GAIN / 2).argmax()), len(down))
            is_raised[up[first]], is_raised[down[second]] = True, False
            misses = raised[first] - lowered[second]
        elif offered >= min(SWAP_MOST_CANDIDATES, max(len(rising), len(falling))):
            return
        else:
            offered *= 2


def _drawn(rows: Indices, chances: Floats, count: int, random: np.random.Generator) -> Indices:
    """Without replacement, in the order drawn."""
    return rows[np.argsort(random.exponential(size=len(rows)) / chances[rows])[:count]]
