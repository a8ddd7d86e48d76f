"""The budgets of solving many problems at once, each with its reason."""

from typing import Final

# A batch keeps its features as one dense matrix, and each problem's Hessian too. Larger ones are solved one at a time.
MOST_COLUMNS: Final = 400
MOST_FEATURE_VALUES: Final = 2**24
# Problems whose answers are held at once, which bounds the memory however many there are.
WINDOW: Final = 2048
# Feature values × problems between two reports of progress: about a second.
WORK: Final = 2**29
# Compiling costs about as much as two single solves.
FEWEST_CASES: Final = 3
# A short sweep, or a few documents, takes no time alone, where every last digit is polished.
FEWEST_POINTS: Final = 50
# Cases that are tried as a batch's model before their shape is given up. The first may have rescaled targets.
TRIES: Final = 8
# An answer this near to flat is looked at alone, to see whether it is the uniform distribution.
FLAT_DIVERGENCE: Final = 1e-12
