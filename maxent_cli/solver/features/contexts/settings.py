"""The thresholds of a conditional model's linear algebra. They change the cost of a step, never the answer."""

from typing import Final

# Outcomes × columns from which a statement's factors are stored apart. Below, a plain matrix is as fast.
WORTH_SEPARATING: Final = 250_000
# Contexts × columns² of an exact Hessian: about 50 ms, or as much as the products of one inexact step.
ROOT_WORK: Final = 2e9
# A direction of the whitened Gram matrix with less than this is rounding.
LEAST_EIGENVALUE: Final = 1e-13
# The same for a class's square root, whose rounding is not squared.
LEAST_SINGULAR_VALUE: Final = 1e-12
# The preconditioner on whole tables relies on a ridge, so it takes over once this share of the cells have a σ.
RIDGED_SHARE: Final = 0.5
# Products are shared among threads in at most this many runs of contexts, each worth the table that it adds up.
CONTEXT_RUNS: Final = 4
LEAST_CONTEXT_RUN: Final = 4096
LEAST_ENTRIES_A_VALUE: Final = 8
# Single precision can give a step to this relative residual, if the ridge is at least this share of the diagonal.
SINGLE_PRECISION_ACCURACY: Final = 1e-4
SINGLE_PRECISION_RIDGE: Final = 1e-7
# The product of two is still a normal number in single precision. Subnormal ones would make every product slow.
LEAST_SINGLE_WEIGHT: Final = 1e-15
# Up to this many classes, a product with a matrix of ones sums and spreads faster than NumPy broadcasts.
FEW_CLASSES: Final = 48
# A value is nested in another if that has this share of its contexts.
NESTED_SHARE: Final = 0.9
# A contrast is worth a place in the preconditioner if it cancels all but this share of its value's contexts.
MOST_UNCANCELLED: Final = 0.25
# A contrast with less than this share of its terms' curvature is flat, and amplifying it would amplify rounding.
FLAT_CONTRAST: Final = 1e-9
# The same for adding one number to a value's multipliers in every class.
FLAT_SHIFT: Final = 1e-12
# The most that a count's own gradient and curvature may ask of its multiplier in one step: a factor of e³ in the odds.
LONGEST_OWN_STEP: Final = 3.0
# A smaller scaled gradient along such a shift is noise. A larger one says that the targets do not add up.
LEVEL_SLOPE: Final = 1e-9

# With no ridge to speak of

# Each cell gets this share of Σ w f², or conjugate gradients would follow rounding along flat directions without end.
LEAST_COUNT_RIDGE: Final = 1e-12
# Undamped, a direction with less than this share moves only outcomes that have all but left. Amplifying it would
# bring them back by surprise, and cut every step short.
FLAT_COUNTS: Final = 1e-6
# A step along a flat slope is the slope over the damping. With more than this, its product survives single precision.
SINGLE_PRECISION_DAMPING: Final = 1e-6
# Finding clusters takes about as long as this many steps of conjugate gradients.
STEPS_BEFORE_CLUSTERS: Final = 40
# Cells are joined from the first of these correlations. Below it, clusters run together into one.
STRONG_CORRELATIONS: Final = (0.5, 0.75, 0.9, 0.99)
# Blocks are inverted anew for each set of free cells.
LARGEST_CLUSTER: Final = 48
# About this many contexts of each cell are enough to tell a strong correlation.
SAMPLED_CONTEXTS: Final = 8
