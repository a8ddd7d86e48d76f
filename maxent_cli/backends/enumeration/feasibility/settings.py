"""The thresholds of linear programs, conflicts, ranges and faces, each with its reason."""

from typing import Final

# Facial reduction

# Newton's first run stops on a drift when the leaving outcomes hold about 1e-8, so rarer events look like none.
RARE_EVENT: Final = 1e-7

# Budgets of work. The unit is a multiplication and an addition on stored values, which takes about a nanosecond.

# Beside pricing the entries, a simplex iteration solves with the basis, whose factors have about this many a row.
SIMPLEX_WORK_A_ROW: Final = 100
# For one question to a linear program. Every caller has a weaker but true thing to say without its answer.
LP_WORK: Final = 3e10
# The simplex method takes a few pivots for each row and column. With this many, rounding has made it cycle.
LP_PIVOTS_A_VARIABLE: Final = 30
# The search for a face gets less, beside its rounds of pricing: without one, Newton's method may still converge.
LP_FACE_WORK: Final = 1e9
LP_FACE_PASSES: Final = 200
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
# The finest that HiGHS accepts.
LP_TOLERANCE: Final = 1e-10
# Rounding below the first changes nothing that HiGHS can see, and an amount above the second is clear to it.
LP_UNSEEN: Final = LP_TOLERANCE / 100
LP_CLEAR: Final = 10 * LP_TOLERANCE
# Rows are scaled so that, where their entries allow, their rounding stays below this.
LP_SCALED_ROUNDING: Final = LP_TOLERANCE / 10
# HiGHS drops smaller entries, and cannot be set to keep them.
LP_LEAST_ENTRY: Final = 1e-12
# Under caps, probability is counted in typical weights; a smaller unit would put the rows' rounding past the tolerance.
LP_LEAST_UNIT: Final = 1e-4
# Rows share the slack by their rounding, but none has less than this share of the widest, or the basis is ill-
# conditioned.
LP_LEAST_SLACK_SHARE: Final = 1e-3
# A price below this share of the largest is rounding, and would put an innocent constraint in a conflict.
LP_PRICE_NOISE: Final = 1e-11
# Otherwise column generation starts from two outcomes a row, within these limits, and adds at least the third at a
# time.
LP_MOST_FIRST_OUTCOMES: Final = 2000
LP_LEAST_FIRST_OUTCOMES: Final = 50
LP_LEAST_BATCH: Final = 20
# Past this, the rows are a margin's cells, and prices alone would take hundreds of rounds to give each an outcome.
LP_MANY_ROWS: Final = 500
# A program with more rows, or constraints × contexts, would use up its budget before its first answer.
LP_MOST_ROWS: Final = 100_000
LP_MOST_CROSSED: Final = 20_000_000
# Entries that are made dense at a time: 32 MB.
LP_CHUNK_CELLS: Final = 2**22

# Ranges of moments

# Dinkelbach's method visits a new vertex in each round, and takes under ten in practice.
MOST_RATIO_ROUNDS: Final = 60
# The linear program cannot tell a rarer condition from an impossible one.
LEAST_RESOLVED_CHANCE: Final = 1e-11
# A bound below this share of its terms is the program's rounding of 0.
BOUND_NOISE: Final = 1e-13
# Any typical value will do as a centre, so it is the median of this many.
CENTRE_SAMPLE: Final = 1000
# Under caps the simplex method moves one outcome a pivot. Past this many, a warm start from Newton's method pays.
MOST_TO_PIVOT: Final = 10_000
# That start tilts the entropy this often, each time harder, up to about 200 standard deviations. It need not be exact.
TILTS: Final = 3
TILT_GROWTH: Final = 6.0
TILT_TOLERANCE: Final = 1e-4
# Under caps each moment's exact range takes a sort. With more feature values than this, a wider bound is used.
EXACT_RANGES_UP_TO: Final = 2_000_000

# Faces

# Relative to the size of their terms, scores closer than the first are level, and further than the second are apart. A
# direction that was found by iterating is good to about the first.
LEVEL_SCORES: Final = 1e-12
APART_SCORES: Final = 1e-7
# Rounded targets can leave this many times their rounding on outcomes that ought to have nothing.
ROUNDING_GAIN: Final = 100
# A flat direction that changes no score by this share of its terms is only a dependence among the features.
VISIBLE_CHANGE: Final = 1e-6
# A leaving outcome's log p falls by about 1 a step, and a staying one's by less than this.
STAYING_CHANGE: Final = 1e-2
# Once a run has settled, an outcome with this share of a column's sum is needed there. Leaving ones have far less.
CARRYING_SHARE: Final = 1e-2
# A direction that moves no score by more than this is what was left of convergence, not a drift.
LEAST_DRIFT: Final = 1e-4
# An outcome that falls by less than this share of the steepest may be staying.
LEAST_FALL: Final = 1e-9
# A wide direction is tried without its entries below each of these shares of its largest.
LEADING_SHARES: Final = (1e-2, 1e-3)
# An entry below this share of a direction's largest is left over from the last Newton step.
DIRECTION_NOISE: Final = 1e-7
# A mean this many standard deviations from an end of its interval may be active, though its multiplier is 0.
AT_AN_END: Final = 1e-9
# Each projection adds outcomes to the level ones or drops noise. Two or three are usual, and each costs a Hessian.
MOST_LEVELLINGS: Final = 12
# Thinning the constraints that force a face costs a linear program for each, up to this many entries.
THIN_BY_PROGRAM_UP_TO: Final = 500_000
# The answer does not wait long on those programs, since they only shorten the list of infinite multipliers.
THINNING_WORK: Final = 2e9
