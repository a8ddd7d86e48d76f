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
# Between the points where outcomes leave their limits the dual can be straight, and Newton's step far too short.
LONGEST_STEP_UNDER_LIMITS: Final = 1e6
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

# Many problems at once

# Problems × classes in one pass: the weights stay in the processor's cache, and NumPy's overhead is shared widely.
BATCH_CELLS: Final = 2**18
# Trial points, rejected ones included. A well-behaved problem takes 5 to 10, and one with many intervals more.
BATCH_PASSES: Final = 60
# The products of pairs of columns are kept if they fit in this many cells, and enough problems share them.
BATCH_PRODUCT_CELLS: Final = 2**25
BATCH_FEWEST_FOR_PRODUCTS: Final = 4
# This share of the diagonal makes dependent columns solvable, and moves λ along their null space by only about 1e-5.
BATCH_RIDGE: Final = 1e-11
# No column's score changes by more in a first step: Newton overshoots a cell that has to grow many times over.
BATCH_FIRST_REACH: Final = 4.0
# A rejected step is cut to this share. Fewer, deeper cuts suit passes that serve only a few problems.
BATCH_BACKTRACKING: Final = 0.3
# A hard constraint whose score spans more than this is on its way to infinity, or too delicate for a batch.
BATCH_LARGEST_SCORE: Final = 500.0
# A noisy target whose score spans more than this is out of reach, and is approached along a path of shrinking σ².
BATCH_LARGEST_NOISY_SCORE: Final = 30.0
# That path starts where no score can pass 100. Each stage divides σ² by the ratio, so λ grows by no more than that.
BATCH_FIRST_VARIANCE: Final = 1e-2
BATCH_PATH_RATIO: Final = 3.0
# A stage need only end where the next one's Newton step is good.
BATCH_PATH_TOLERANCE: Final = 1.0
# Residuals are aimed at this share of the tolerance, since the batch's verifier works with a cautious bound too.
BATCH_TOLERANCE_SHARE: Final = 0.25
# A batch keeps its features as one dense matrix, and each problem's Hessian too. Larger ones are solved one at a time.
BATCH_MOST_COLUMNS: Final = 400
BATCH_MOST_FEATURE_VALUES: Final = 2**24
# Problems whose answers are held at once, which bounds the memory however many there are.
BATCH_WINDOW: Final = 2048
# Feature values × problems between two reports of progress: about a second.
BATCH_WORK: Final = 2**29
# Compiling costs about as much as two single solves.
BATCH_FEWEST_CASES: Final = 3
# A short sweep, or a few documents, takes no time alone, where every last digit is polished.
BATCH_FEWEST_POINTS: Final = 50
# Cases that are tried as a batch's model before their shape is given up. The first may have rescaled targets.
BATCH_TRIES: Final = 8
# An answer this near to flat is looked at alone, to see whether it is the uniform distribution.
BATCH_FLAT_DIVERGENCE: Final = 1e-12

# Balanced rounding

# A weight this near a whole number is that number, and an entry this small beside the rest of its direction is 0.
WHOLE_WITHIN: Final = 1e-9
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
# Newton's first run stops on a drift when the leaving outcomes hold about 1e-8, so rarer events look like none.
RARE_EVENT: Final = 1e-7

# Budgets of work. The unit is a multiplication and an addition on stored values, which takes about a nanosecond.

# What Python spends around any pass, however small.
OVERHEAD_WORK: Final = 30_000
# A margin or a sparse column has few entries an outcome, but each is a scattered access.
SPARSE_WORK_AN_OUTCOME: Final = 20
# Beside pricing the entries, a simplex iteration solves with the basis, whose factors have about this many a row.
SIMPLEX_WORK_A_ROW: Final = 100
# Iterative scaling is for teaching and comparing, so it gets as much work as a person will wait for.
SCALING_WORK: Final = 3e10
# For one question to a linear program. Every caller has a weaker but true thing to say without its answer.
LP_WORK: Final = 3e10
# For making a conflict smaller. One that is cut short is still a conflict, and says that it may not be minimal.
CONFLICT_WORK: Final = 2e10
# With its Hessian and line search, a small problem's Newton step is about this much work.
PASSES_A_STEP: Final = 30

# The linear program

# With this many entries or fewer, all outcomes go in at once, and a second opinion costs next to nothing.
LP_AT_ONCE: Final = 20_000
# A ratio whose denominator is smaller than this would show HiGHS' tolerance in its sixth digit.
LP_FAINT: Final = 1e-4
# For the second opinion on a part of a conflict. It is the default `--tol`, so that solving that part agrees.
CLASH_TOLERANCE: Final = 1e-10
# In this unit HiGHS' tolerance is a probability of 1e-14, about the finest that its arithmetic can keep.
LP_MAGNIFIED_UNIT: Final = 1e-4
