"""The tolerances and budgets of balanced rounding, each with its reason."""

from typing import Final

# A weight this near a whole number is that number, and an entry this small beside the rest of its direction is 0.
WHOLE_WITHIN: Final = 1e-9
# Weights are cut to multiples of this before they are rounded: far above the solver's error, and far below a count.
ROUNDING_GRAIN: Final = 2**-22
# A cell's total is met to the solver's tolerance, which for a population of 1e7 leaves about this much.
WHOLE_TOTAL_WITHIN: Final = 1e-3
# The null spaces of the groups that walk side by side take this many cells at most.
ROUNDING_CELLS: Final = 2**21
# Distinct rows × constraints²: about a minute of the flight phase.
MOST_ROUNDING_WORK: Final = 3e10
# Rows offered on each side of a swap. Few of them usually hold a good pair; they double when none helps.
SWAP_FIRST_CANDIDATES: Final = 128
SWAP_MOST_CANDIDATES: Final = 512
# The landing leaves about one miss a column, and each takes a swap or two.
SWAPS_A_COLUMN: Final = 10
# In squared units. A smaller gain is not worth the bias of a swap.
SWAP_LEAST_GAIN: Final = 1e-3
# A miss in a margin that was already exact counts as this many elsewhere, more than any swap gains.
SWAP_EMPHASIS: Final = 100.0
