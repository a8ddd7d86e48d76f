"""The tolerances and budgets of solving many problems at once, each with its reason."""

from typing import Final

# Problems × classes in one pass: the weights stay in the processor's cache, and NumPy's overhead is shared widely.
CELLS: Final = 2**18
# Trial points, rejected ones included. A well-behaved problem takes 5 to 10, and one pressed on its caps many more.
PASSES: Final = 200
# The products of pairs of columns are kept if they fit in this many cells, and enough problems share them.
PRODUCT_CELLS: Final = 2**25
FEWEST_FOR_PRODUCTS: Final = 4
# This share of the diagonal makes dependent columns solvable, and moves λ along their null space by only about 1e-5.
RIDGE: Final = 1e-11
# No column's score changes by more in a first step: Newton overshoots a cell that has to grow many times over.
FIRST_RADIUS: Final = 4.0
# A rejected step is cut to this share. Fewer, deeper cuts suit passes that serve only a few problems.
BACKTRACKING: Final = 0.3
# A hard constraint whose score spans more than this is on its way to infinity, or too delicate for a batch.
LARGEST_SCORE: Final = 500.0
# A noisy target whose score spans more than this is out of reach, and is approached along a path of shrinking σ².
LARGEST_NOISY_SCORE: Final = 30.0
# That path starts where no score can pass 100. Each stage divides σ² by the ratio, so λ grows by no more than that.
FIRST_VARIANCE: Final = 1e-2
PATH_RATIO: Final = 3.0
# A stage need only end where the next one's Newton step is good.
PATH_TOLERANCE: Final = 1.0
# Residuals are aimed at this share of the tolerance, since the batch's verifier works with a cautious bound too.
TOLERANCE_SHARE: Final = 0.25
# Under caps the weights' sum is a target too, and is met this much more closely than a feature of variance 1.
SUM_SHARE: Final = 1e-2
# An outcome at a cap has no curvature. This share of it keeps a step in proportion when a whole cell is capped.
CAPPED_CURVATURE: Final = 1e-6
# A ratio within this share of a cap may be on it, but for the solver's tolerance.
NEAR_A_CAP: Final = 1e-7
# The capped outcomes' weight squared, over the free ones'. Beyond this, only the ridge stands in for the free ones.
LARGEST_LEVERAGE: Final = 1e3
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
