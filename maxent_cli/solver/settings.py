"""The solver's tolerances and budgets, each with its reason. Budgets count work, never seconds."""

from typing import Final

# Newton's method: budgets

# Interior problems take 5 to 20 steps. Past this many, it pays to look for a boundary or a conflict.
FIRST_RUN_STEPS: Final = 60
# Once those are ruled out: a probability of 1e-300 is approached by about one factor of e a step.
INTERIOR_RUN_STEPS: Final = 1500
# Steps in a row without progress before a run has stalled: at first, in the interior, and while far tails still move.
FIRST_RUN_IDLE_STEPS: Final = 5
INTERIOR_IDLE_STEPS: Final = 15
TAIL_IDLE_STEPS: Final = 800
# One step that moves only outcomes with no weight may be chance. This many in a row suggest a boundary.
DRIFTING_STEPS: Final = 2
# Past this many feature values in a pass, stop at the tolerance rather than polish to the last digit.
LARGE_PASS: Final = 2_000_000

# Newton's method: when to stop. The decrement is the root mean square of a step's change in log p.

# Residuals are aimed at this share of the tolerance, so that the verifier's own rounding cannot fail them.
TOLERANCE_SHARE: Final = 0.5
# The exact error costs a pass, so it is measured only once the scaled gradient is within this factor of the tolerance.
NEAR_TOLERANCE: Final = 1e3
# Convergence is quadratic: after a step with this decrement, the next would be about 1e-10.
POLISHED_DECREMENT: Final = 1e-5
# A small problem goes on until its error is this share of the allowance, since one more step is almost free.
POLISHED_ERROR: Final = 1e-4
# A step with a smaller decrement is idle, unless it cuts the best error so far to this share.
IDLE_DECREMENT: Final = 1e-7
IDLE_PROGRESS: Final = 0.7
# On a boundary each step lowers the leaving outcomes' log p by about 1, while the decrement vanishes with their weight.
DRIFTING_CHANGE: Final = 0.5
DRIFTING_DECREMENT: Final = 1e-4
# Until a boundary is ruled out, outcomes with less weight than this do not count as moving: they have underflowed.
FAR_TAIL: Final = 1e-200
# A dual that falls without limit keeps taking long steps, so shorter ones are spared the test.
UNBOUNDED_DECREMENT: Final = 1e-3
# The relative margin by which λ must ask more than any distribution gives. A certificate is checked afterwards.
UNBOUNDED_MARGIN: Final = 1e-9
# Within this, it asks for just the highest. The face is checked afterwards too.
SEPARATED_MARGIN: Final = 1e-13
# In a large sum, a residual below this share of the tolerance is rounding. Chasing it would keep upsetting rare cells.
NOISE_SHARE: Final = 0.01
# The mean deviations that scale the tolerance stay good enough while no log p changes by more than this.
STALE_DEVIATIONS_CHANGE: Final = 0.01

# Newton's method: inexact steps (Dembo, Eisenstat and Steihaug 1982) and reuse of the Hessian

# The forcing term is √‖gradient‖, which gives superlinear convergence, kept between these.
LEAST_FORCING: Final = 1e-4
MOST_FORCING: Final = 0.3
# The last step need only bring the error to this share of the allowance.
FINAL_FORCING: Final = 0.03
# The iteration is in its local phase when the decrement is below the first and the gradient shrinks by the second.
LOCAL_DECREMENT: Final = 0.5
LOCAL_CONTRACTION: Final = 0.3
# A step that changes no log p by more than this leaves the Hessian as good as new.
STALE_HESSIAN_CHANGE: Final = 1e-3

# The line search

# Enough halvings to go from a whole step to one that float64 cannot tell from none.
LINE_SEARCH_TRIALS: Final = 70
# The usual constants of the Wolfe conditions for Newton's method.
SUFFICIENT_DECREASE: Final = 1e-4
CURVATURE_CONDITION: Final = 0.9
# Where the dual is a broken line, any other point shows the next Hessian none of its bends, and the steps zigzag.
EXACT_CURVATURE_CONDITION: Final = 0.01
# The rounding error of the dual's value and of its slope, relative to the size of their terms.
VALUE_ROUNDING: Final = 1e-14
SLOPE_ROUNDING: Final = 1e-13
# Over so small a change in log p the quadratic model holds, and a test of it would measure only rounding.
SURELY_QUADRATIC_CHANGE: Final = 1e-4

# Conjugate gradients

# Exact arithmetic would need one step a column. Rounding loses conjugacy, and a few times as many make up for it.
CG_STEPS_A_COLUMN: Final = 4
# Past this many, a fresh Newton step is a better use of the passes.
MOST_CG_STEPS: Final = 2000
# Curvature below this share of the diagonal's is rounding.
CG_FLAT: Final = 1e-15

# Roots in one variable

# Enough to widen the search to float64's range, and then bisect to its last digit.
MOST_ROOT_STEPS: Final = 300
# The unknowns are logarithms, so the first step towards an open end goes a factor of e²; later ones go further.
FIRST_ROOT_RADIUS: Final = 2.0
ROOT_RADIUS_GROWTH: Final = 4.0

# Very large multipliers and very small probabilities

# Each σ on the path to a small one is this share of the last. λ grows by its inverse square, in about four steps.
SIGMA_SHRINKAGE: Final = 0.1
# Past this, the rounding of a noisy target's multiplier comes near the tolerance.
LARGE_MULTIPLIER: Final = 1e3
# Sums of thousands of numbers with this many bits are exact.
LEADING_BITS: Final = 40
# Below this, a probability is taken from its logarithm. Newton's own sums reach 40 decades further, so the two overlap.
UNDERFLOWING: Final = 1e-260
# A column with less variance than this is summed from denormal numbers, and Newton's method leaves it alone.
LEAST_CURVATURE: Final = 1e-305
# How much of a face's direction to try beside one that holds on the face. Past the last, its rounding swamps the other.
MIXING_WEIGHTS: Final = tuple(4.0**power for power in range(1, 16))

# `total: free`

# The padded total, in totals. Each solve shrinks the error in the total by about this factor.
FREE_TOTAL_ROOM: Final = 1e4
# Three or four are enough, after those that find room for a total far from the prior's.
FREE_TOTAL_SOLVES: Final = 12
# The part of the tolerance by which every weight may miss its optimum for the total not being quite the last one found.
FREE_TOTAL_AGREEMENT: Final = 0.01

# Facial reduction

# Each face removes a dimension, and nearly all problems need one or two. This only guards against a cycle.
MOST_FACES: Final = 200
# The first reconciliation moves the targets, and a second takes up what the active set's change left.
MOST_RECONCILIATIONS: Final = 2

# Budgets of work. The unit is a multiplication and an addition on stored values, which takes about a nanosecond.

# What Python spends around any pass, however small.
OVERHEAD_WORK: Final = 30_000
# A margin or a sparse column has few entries an outcome, but each is a scattered access.
SPARSE_WORK_AN_OUTCOME: Final = 20
# Iterative scaling is for teaching and comparing, so it gets as much work as a person will wait for.
SCALING_WORK: Final = 3e10

# Faces

# An outcome with less than this share of its group, or within the second of a cap, may be at its limit but for
# rounding.
NEGLIGIBLE_WEIGHT: Final = 1e-13
NEAR_A_CAP: Final = 1e-8
# Thinning the constraints that force a face costs a test for each.
MOST_TO_THIN: Final = 60
# A first run stops with about 1e-8 on what still moves. Outcomes below this share of the heaviest are fitted apart
# first.
LIGHT_TAIL: Final = 1e-6

# The Hessian. Its columns are scaled to a root mean square of 1.

# A smaller gradient along a flat direction is rounding.
FLAT_NOISE: Final = 1e-11
# A step along a flat direction changes scores by this much, which revives even an outcome that has underflowed.
FLAT_STEP: Final = 1e3
# A column with more rounding than this is scaled down, so that it takes up any disagreement and hides no true
# direction.
MOST_SCALED_ROUNDING: Final = 1e-10
# A few hundred roundings. A Gram matrix has its own at the scale of the eigenvalues, after sums over all outcomes.
LEAST_SINGULAR_VALUE: Final = 1e-13
LEAST_EIGENVALUE: Final = 1e-11
# A σ² this near that rounding is added to the covariance's square root, of which the second is the least eigenvalue
# kept.
SWAMPED_VARIANCE: Final = 1e-10
LEAST_EIGENVALUE_BESIDE_NOISE: Final = 1e-13
# From this many columns, it pays to show by a Cholesky factor that no eigenvalue is small, and skip finding them.
WORTH_FACTORING: Final = 100
# Eigenvectors cost about as much as this many solves by elimination, and then serve any number.
SOLVES_BY_ELIMINATION: Final = 4
# An entry below this share of a step's largest is the eigenvectors' rounding.
STEP_NOISE: Final = 1e-14
# A column with more than this share of its square in the null space is dependent.
DEPENDENT_SHARE: Final = 1e-9
# An eigenvalue or singular value decomposition takes about this many times k³.
DECOMPOSITION_WORK: Final = 10
# One step may spend this on its active set, in rounds between the least and a few for each column. The next step goes
# on.
ACTIVE_SET_WORK: Final = 1e9
LEAST_ACTIVE_SET_ROUNDS: Final = 6
SPARE_ACTIVE_SET_ROUNDS: Final = 20
# For a step with intervals by conjugate gradients. More would be lost when the next corner is met.
ACTIVE_SET_ACCURACY: Final = 0.1
# Such a step ends after this many rounds, or once holding multipliers at 0 leaves it within this factor of that.
PRIMAL_DUAL_ROUNDS: Final = 8
PRIMAL_DUAL_SLACK: Final = 2.0
# Making up for a corner need only cost little of what the step gains: the residual may be this times the gain's root.
CORRECTION_ACCURACY: Final = 3e-3
# Held multipliers are let go only in a round in which no more than this many cross, since sooner they would cycle.
FEW_CROSSING: Final = 3
# This share of the intervals may enter at once. More would fill the flat directions, and have to leave one by one.
ENTERING_SHARE: Final = 0.05
# Damping, as a share of the diagonal, is a factor times the scaled gradient. A flat slope is then followed for about
# the factor's inverse. The factor rises when a step finds no active set, and falls when one is found quickly.
FIRST_DAMPING: Final = 0.3
LEAST_DAMPING: Final = 0.1
DAMPING_RISE: Final = 3.0
DAMPING_FALL: Final = 1.5
# The share's limits. Text under a weak l1 has real curvature down to about 1e-9, and less amplifies rounding.
DAMPING_LIMITS: Final = (1e-10, 0.05)
# For projecting on the null space in rounds, with a damping of the second times their squares.
PROJECTION_ACCURACIES: Final = (1e-8, 1e-4, 1e-2)
PROJECTION_DAMPING: Final = 1e-2
# The rounding of a product with the scaled Hessian, relative to the vector: about 20 ε.
PRODUCT_ROUNDING: Final = 4e-15
# The square root is the safest form. It is always taken below the first; below the second if there are fewer outcomes
# than columns; and below the last if the Gram matrix loses a direction. The third is for a conditional model's Gram
# matrix.
CHEAP_ROOT_WORK: Final = 2e7
WIDE_ROOT_WORK: Final = 2e8
CONDITIONAL_GRAM_WORK: Final = 2e9
AFFORDABLE_ROOT_WORK: Final = 2e10
# Past these, a decomposition costs more than the passes of conjugate gradients, which are dearer on dense features.
MOST_GRAM_COLUMNS: Final = 1000
MOST_DENSE_GRAM_COLUMNS: Final = 3000
# Entries that are made dense at a time: 16 MB.
HESSIAN_CHUNK_CELLS: Final = 2**21
# An outcome that is almost sure of its context still gives the preconditioner this much, to keep it bounded.
LEAST_VARIANCE_SHARE: Final = 1e-6
# More variance than this along a flat direction is real: rounding leaves about 1e-30.
GENTLE_CURVATURE: Final = 1e-20
# A round lets in at least this many violated intervals, or twice the active set, so a large set is reached in a few.
FEWEST_ENTERING: Final = 30
# At the model's minimum, a smaller scaled violation is rounding.
VIOLATION_NOISE: Final = 1e-15
# A projected step that is still too long after this many halvings gains little on stopping at the first corner.
CORNER_HALVINGS: Final = 12

# Entropies and limits

# A trial step may lift a weight to e³ times its group's. Further, and the next Hessian would know of no other outcome.
LONGEST_RISE: Final = 3.0
# Beyond this distance from α, an outcome is at its limit to about 13 digits, so a longer step shows nothing new.
LONGEST_SCORE_CHANGE: Final = 30.0
# Capped outcomes have no curvature. This much, falling with the square of their distance from the cap, keeps the Newton
# step defined when nearly all are capped, and in proportion to that distance.
CAPPED_CURVATURE: Final = 1e-9
# Limits come from the prior's logarithm, and are good to about this share. Those that miss the total by less meet it.
TOTAL_ROUNDING: Final = 1e-13
# A log prior past the first would cost the scores three digits, so its peak comes off before they are added. Past the
# second it has no fraction left to keep.
LARGE_LOG_PRIOR: Final = 1e3
WHOLE_LOG_PRIOR: Final = 1e15
# A level this roomy never fills, and sums of such capacities do not overflow.
LARGEST_LOG_CAPACITY: Final = 600
# A level of fermions this near to full has only rounding for its holes.
FULL_LEVEL: Final = 1e-15
# Probabilities that agree to this, ten times the default tolerance, are named as uniform.
UNIFORM_SPREAD: Final = 1e-9

# Rounding in the typed numbers

# Where a target's rounding is only a worst case, it excuses at most this share of the feature's spread.
MOST_ROUNDING_ALLOWANCE: Final = 1e-6
# Float64 holds every whole number up to the first. Past the second, a target may be whole only by rounding.
LARGEST_EXACT_WHOLE: Final = 2**53
COARSE_TARGET: Final = 2**40
# Its square, summed over many outcomes, is still finite.
LARGEST_FEATURE: Final = 1e150
# A centre up to this many times its distance from the nearer end costs no digits that matter.
HARMLESS_OFFSET: Final = 10

# The verifier

# Scores are summed along Newton's path, so p may stray from its formula by this share, far more than one rounding.
FORM_TOLERANCE: Final = 1e-9
# And by this many roundings of a score's terms, one for each step that changed it much.
ROUNDINGS_IN_A_SCORE: Final = 16
# Near this, a probability has lost its digits.
LEAST_VERIFIED_P: Final = 1e-300
# How closely p must sum to 1. Its terms may be millions, each rounded.
SUM_TOLERANCE: Final = 1e-11

# Iterative scaling

# A check costs about two steps.
SCALING_STEPS_A_CHECK: Final = 10
# Each level of the features' sum costs a pass, and more than this hardly tighten the bound.
MOST_SCALING_LEVELS: Final = 8
# Sums that are below the first, or agree to the second's decimals, differ only by rounding.
LEAST_SCALING_LEVEL: Final = 1e-9
SCALING_LEVEL_DECIMALS: Final = 12
# One step changes no log p by more than the first, nor aims a mean below the second share of itself, so all stays
# finite.
LONGEST_SCALING_RISE: Final = 30.0
LEAST_SCALING_RATIO: Final = 1e-12
# The step minimises only a bound, so more digits would save no steps.
SCALING_ROOT_ACCURACY: Final = 1e-3

# Storage and passes. These change the speed, and no verdict.

# Columns this long are used where they lie, since a copy would double the memory.
TALL_ROWS: Final = 2**16
# Rows that fit the cache: for work on one column at a time, and on all at once.
LONG_BLOCK: Final = 2**17
SHORT_BLOCK: Final = 2**13
# A block of a pass fits the cache, but has enough rows for Python's overhead not to show.
BLOCK_CELLS: Final = 2**16
LEAST_BLOCK_ROWS: Final = 512
# On fewer values, handing out the work takes as long as doing it.
WORTH_THREADS: Final = 2_000_000
# A task on fewer values holds the interpreter's lock nearly throughout, so threads would only wait for each other.
LEAST_CELLS_A_TASK: Final = 4096
# A matrix product makes about this many multiplications in the time that a pass takes to read one value.
PRODUCTS_A_READ: Final = 32
# Fixed, so that sums do not depend on the machine's number of cores.
THREAD_SHARES: Final = 8
# NumPy reduces a last axis up to this long more slowly than a loop over it does.
NARROW_GROUP: Final = 32
# `bincount` adds in sequence. Over this many rows, its rounding stays far below the tolerance.
COUNTED_RUN: Final = 4096
# A cell with more than this share is the total less the others, whose digits its own rounding would swamp.
DOMINANT_CELL: Final = 0.99
# From this many rows, small margins share a pass through their crosstab, as long as that fits the first-level cache.
WORTH_JOINING: Final = 50_000
MOST_JOINED_CELLS: Final = 1700
MOST_JOINED_COLUMNS: Final = 100
# A table of the products of pairs of this many terms is 72 MB.
MOST_FACTOR_TERMS: Final = 3000
# Short axes are merged up to this length, since NumPy is slow along each of them.
MERGED_AXIS: Final = 32
# A product with this many columns takes about as long as summing the axes out one by one.
MOST_CROSSING: Final = 200
# The verifier takes a grid's axes in this many runs, so that hundreds of small features share a few passes.
RUNS_OF_AXES: Final = 4
# Its rows at a time, so many that threads seldom wait for the interpreter, and about how many operations a value takes.
VERIFIED_BLOCK: Final = 2**17
VERIFIED_OPERATIONS: Final = 8
