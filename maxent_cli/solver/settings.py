"""The solver's tolerances and budgets, each with its reason. Budgets count work, never seconds."""

from typing import Final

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
# A block of a pass fits the cache, but has enough rows for Python's overhead not to show.
BLOCK_CELLS: Final = 2**16
LEAST_BLOCK_ROWS: Final = 512
# On fewer values, handing out the work takes as long as doing it.
WORTH_THREADS: Final = 2_000_000
# A task on fewer values holds the interpreter's lock nearly throughout, so threads would only wait for each other.
LEAST_CELLS_A_TASK: Final = 4096
# Fixed, so that sums do not depend on the machine's number of cores.
THREAD_SHARES: Final = 8
# NumPy reduces a last axis up to this long more slowly than a loop over it does.
NARROW_GROUP: Final = 32
# `bincount` adds in sequence. Over this many rows, its rounding stays far below the tolerance.
COUNTED_RUN: Final = 4096
# The verifier takes a grid's axes in this many runs, so that hundreds of small features share a few passes.
RUNS_OF_AXES: Final = 4
# Its rows at a time, so many that threads seldom wait for the interpreter, and about how many operations a value takes.
VERIFIED_BLOCK: Final = 2**17
VERIFIED_OPERATIONS: Final = 8
