"""The tolerances and budgets of the search for a normal, each with its reason."""

from typing import Final

# Fitting a covariance whose entries are given

# An eigenvalue below this share of the largest is rounding, as is a miss below this share of an entry's scale.
ROUNDING_LEVEL: Final = 1e-14
# Proportional fitting converges linearly. One this slow is near a singular matrix, which the general search handles.
MOST_SWEEPS: Final = 3000

# The general search

# Constraints × variables², past which it is not tried.
LARGEST_SEARCH: Final = 10**7
# A variance changes by a bounded factor a step, and may have hundreds of decades to go.
MOST_STEPS: Final = 400
# No whole step leaves less than this of the variance in any direction.
LEAST_VARIANCE_KEPT: Final = 0.2
# A longer step would overflow when squared.
LONGEST_STEP: Final = 1e150
# Convergence is quadratic, so a step below this that does not halve the last is rounding.
STALLED_STEP: Final = 1e-7
# Changes of the active set in a step, for each constraint.
ACTIVE_SET_CHANGES: Final = 4
# An interval that is missed by this share becomes active, and a step that misses by the second cannot meet them all.
ACTIVATING_MISS: Final = 1e-13
INCONSISTENT_MISS: Final = 1e-12
# A singular value below the first share is 0, and a variable with less than the second of its vector is not in it.
NULL_SINGULAR_VALUE: Final = 1e-15
LEAST_COMPONENT: Final = 1e-9

# Checking and using the normal

# The fitted formula must give equal sigma points equal probabilities, and the normal's curvature, this closely.
SIGMA_POINT_TOLERANCE: Final = 1e-7
CURVATURE_TOLERANCE: Final = 1e-9
# An ill-conditioned covariance excuses a larger miss in the curvature, but never more than this.
MOST_CURVATURE_ROUNDING: Final = 1e-3
# A quadratic is a squared radius if its standardised matrix is a projection to within this.
PROJECTION_ROUNDING: Final = 1e-13
# Draws that show quadrature where the mass is. They set only its first panels.
LOCATING_DRAWS: Final = 2000
# Standard deviations either side that are drawn, which leaves out about as much as for any other density.
DRAWN_SPREADS: Final = 3.5
