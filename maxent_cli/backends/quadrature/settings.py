"""Quadrature's tolerances and budgets, each with its reason. A mapping goes by the number of axes."""

from typing import Final

# The ends of float64, with room for a few more operations

LARGEST: Final = 1e300
SMALLEST: Final = 1e-300
NEAR_OVERFLOW: Final = 1e290
# The solver squares features.
LARGEST_FEATURE: Final = 1e140
# A node this near its anchor, relative to the anchor's size, is evaluated as anchor + offset to keep its digits.
ANCHORED_OFFSET: Final = 2e-4

# The rule on one panel

# Gauss-Legendre nodes in a panel: enough for 1e-12 across e^±10, and fewer where a few digits will do.
ORDER: Final = 20
LOW_ORDER: Final = 12
# In three variables `where`, or a break on every axis, makes many small panels, each costing the order cubed.
ORDER_SAVED_IN_A_SOLID: Final = 8
# A panel whose far end is this many times its near end spaces its nodes on a log scale.
LOGARITHMIC_RATIO: Final = 4.5
# Fewer whole numbers than this are summed one by one: a longer run leaves room for a rule's nodes to be whole.
SHORTEST_SAMPLED: Final = 400
# Past this, neighbouring whole numbers are too close for a sum to differ from an integral.
AS_GOOD_AS_REAL: Final = 1e13
# A weightless guard node lies this share of the way from each edge to the first node.
GUARD_SHARE: Final = 1e-4
# The decay of the Legendre coefficients is extrapolated as if it were this many times slower.
DECAY_MARGIN: Final = 10.0
# A fall of this much in the log from the highest node to its neighbour is a peak that the nodes do not resolve.
STEEP_DROP: Final = 6.0
DROP_TO_NOTHING: Final = STEEP_DROP + 1
# A parabola's top lies at most a quarter of that fall above the highest node, on evenly spaced nodes.
HIDDEN_RISE: Final = 0.3

# Adaptive integration

# Rounds of cutting, enough to halve a panel down to float64's resolution; and the most work on one integral.
MOST_ROUNDS: Final = 70
MOST_PANELS: Final = 100_000
MOST_EVALUATIONS: Final = 150_000_000
# Outer nodes are taken this many at a time to bound memory, and fewer by the second factor for each further axis.
ROWS_AT_ONCE: Final = 1500
NODES_A_ROW: Final = 60
# Fewer again with many functions, since each has a value at every node.
ROW_INTEGRALS_AT_ONCE: Final = 10_000
# Nodes whose share of every integral is below this, in the log, are left out of the rule.
LOG_NEGLIGIBLE: Final = -50.0
# Error estimates are pessimistic, so panels that cannot be cut may exceed the tolerance by this factor.
LEFT_OVER_ALLOWED: Final = 100.0
# Many inner integrals add their errors, so each is held this much tighter than its own share.
SENSITIVITY_MARGIN: Final = 10.0
# The running total may still fall by this much in the log, and a tail may hold this much more than its last e-fold.
LOG_TOTAL_MARGIN: Final = 3.0
LOG_TAIL_LENGTH: Final = 3.0
# A smaller relative change along a tail is rounding: the tail is level.
LEVEL_TAIL: Final = 1e-9
# Cuts towards a pole go to 2^−(2^depth) of the panel, with the depth capped here so as not to pass its mass by.
DEEPEST_CUT: Final = 7
# Remainders are summed term by term: at most this many, and this much further out than the last that matters.
MOST_SUMMED: Final = 1.5e6
SUMMED_BEYOND: Final = 1.2
# The doubt in a moving pole's place. Nodes within the second multiple of it show the mass that the doubt loses.
POLE_ROUNDINGS: Final = 4
NEXT_TO_A_POLE: Final = 3.0
# A loss of this many times the tolerance will not be made good, so the integral stops at once.
HOPELESS_LOSS: Final = 1e5
# An endless axis is followed to this share of where its functions overflow, and for at least this many scales.
REACH_SHARE: Final = 0.9
LEAST_REACH: Final = 3.6
# Products of several coordinates overflow sooner, and every panel of one axis is paid for on the others.
FURTHEST_WITH_SEVERAL_AXES: Final = 1e25
# A distribution's middle and spread come from the quantiles at a normal's mean and one SD either side.
ONE_SD_LEVELS: Final = (0.16, 0.5, 0.84)
# Of a larger rule, an even sample of the mass gives them as well.
MOST_NODES_SORTED: Final = 20_000
# Its first panels end at these many spreads from each anchor. Its middle is an anchor if that is clear of the ends.
GRADING: Final = {1: (0.25, 1.0, 3.0, 7.0, 30.0, 1e3, 1e8), 2: (7.0,), 3: (7.0,)}
CLEAR_OF_AN_END: Final = 3.0

# Break points: where an expression changes sign or whole part

# A bounded axis is first scanned in this many even cells, beside those at every scale round its ends.
EVEN_SCAN_CELLS: Final = 128
# A number that someone typed has at most this many digits after its first.
TYPED_DECIMALS: Final = 12
# More would be a periodic expression on an endless axis, and only those nearest to 0 are kept.
MOST_BRACKETS: Final = 2000
# Each round cuts the brackets into about this many cells in all, which NumPy evaluates as quickly as it does a few.
CELLS_A_ROUND: Final = 3000
MOST_CELLS_A_BRACKET: Final = 256
# A value this small may have underflowed. If so it counts as a root only this near to 0, as a power's does.
UNDERFLOW: Final = 1e-290
UNDERFLOW_NEAR_ZERO: Final = 1e-8
# A parabola whose value at one end of a cell is a smaller share of the other's may have a second root close by.
CLEAR_OF_A_ROOT: Final = 1e-10
# Comparisons allow for rounding, so a crossing can be this many units in the last place off the typed number.
CROSSING_ULPS: Final = 12
# A break that moves with the inner variables is followed along this many edges of their box.
MOST_EDGES: Final = 16
MOST_MARKS_AN_EDGE: Final = 4
MOST_VERTICES: Final = 4

# Narrow features

# A window is searched in this many cells, and each round narrows it to three of them.
CELLS_A_WINDOW: Final = 32
# A cell stands out if its enclosure is this many times what the cells around it, or the nodes, show.
STANDS_OUT: Final = 4.0
# Below this share of its size, an expression's variation is rounding.
LEAST_VARIATION: Final = 1e-11
# An endless axis is searched this far out. A feature narrower than either limit below is a jump or a pole.
FURTHEST_FEATURE: Final = 1e30
NARROWEST_FEATURE: Final = 1e-40
NARROWEST_RELATIVE_FEATURE: Final = 1e-13
# An inner axis is searched for each outer node, so only this many times as far out as the mass lies.
FURTHEST_INNER_FEATURE: Final = 1e3
# More would be a comb on an endless axis, and only the teeth nearest to 0 are kept.
MOST_WINDOWS: Final = 400
# The first panels' nodes cannot miss a feature that is wider than this share of a bounded axis.
BROAD_FEATURE: Final = 1 / 40
# Panels end this many widths either side of a feature: past its core, and where an exponential tail is spent.
FLANKS: Final = (1.5, 10.0)
# With several axes one flank does, if no more than this share of the height is left there: as with a normal's bell.
SHORT_FLANKS: Final = (1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0)
SPENT: Final = 1e-20
# A Lorentzian's tail goes on, and gets these too while they are near on the scale of the axis.
FAR_FLANKS: Final = (300.0, 1e4, 1e6)
# A region thinner than this share of its coordinates is a surface that rounding has thickened.
THINNEST_REGION: Final = 1e-13
# The same for the face that a boundary leaves, as a share of the finest scale: nodes crowd round an isolated point.
THINNEST_FACE: Final = 1e-3

# Rare conditions, and priors whose logarithms are huge

# A query's condition that is rarer than this gets a law of its own, since the density's panels were not made for it.
RARE_CONDITION: Final = 1e-30
# A first look for where the mass is. It must be coarser than the rounding of a log density near −1e11.
LOCATING_TOLERANCE: Final = 1e-4
# Rounding in the log prior loosens the tolerance, if it is more than ordinary weights have and less than the second.
HARMLESS_NOISE: Final = 1e-12
MOST_NOISE: Final = 1e-3
# A prior with a larger logarithm where the targets lie is tempered, and its power raised by this factor a fit.
LARGEST_LOG_PRIOR: Final = 1e4
TEMPERING_FACTOR: Final = 30.0

# The first rule, before anything is known of the answer

# About as many as it has, and the memory for each: for the node itself, and for each of its features.
NODES_AN_AXIS: Final = 120
BYTES_A_NODE: Final = 200
BYTES_A_CELL: Final = 16
# Nodes in a panel, cuts from each anchor and centres on an axis, so that their product stays affordable.
SEED_ORDER: Final = {1: 20, 2: 6, 3: 4}
MOST_CUTS: Final = {1: 48, 2: 9, 3: 4}
MOST_CENTRES: Final = {1: 16, 2: 4, 3: 2}
# Each panel is about this many times as long as the last, which keeps it off the log scale.
GRADING_RATIO: Final = 4.0
# With several axes the few cuts are spent on going wider, and go finer only by this power of the width.
FINER_WITH_SEVERAL_AXES: Final = 0.25
# With one, there are always cuts from this much finer than the targets' scale to this much wider, so many of them.
CORE_GRADING: Final = (8.0, 16.0, 8)
# The scale is set by this many targets, and this many crossings of each: fewer if there are so many as to be a wave.
MOST_TARGETS_LOCATED: Final = 40
MOST_MARKS: Final = 12
ROOTS_OF_A_WAVE: Final = 4
# A fraction of the scale at which no pole or symmetry is likely to lie.
NOWHERE_SPECIAL: Final = 0.37
# Enough to tell whether a prior has room for a total.
PRIOR_SUM_TOLERANCE: Final = 1e-10

# The search for a rule on which the fit holds

# The first rule covers this many times the targets' own scale, finer and wider, and each failure moves to the next.
WIDTHS: Final = (16.0, 64.0, 256.0, 4096.0, 1e5, 1e7, 1e10, 1e14, 1e20, 1e40, 1e80, 1e160)
# With several axes there are too few panels to spread over more than these.
WIDTHS_FOR_SEVERAL_AXES: Final = 8
# A bounded domain is first tried with a plain rule: on one axis, cut at these shares of the way from each end.
FIRST_LOOK_WIDTH: Final = 2.0
FIRST_LOOK_CUTS: Final = (0.1, 0.3)
# Wide enough for `check` to trust a moment's reach, and for bosons' crowding to be no artefact of the nodes.
TELLING_WIDTH: Final = 4096.0
# After this many fits that Newton could not finish, a wider window only makes the same fit harder.
MOST_UNDECIDED: Final = 3
# Such a fit leaves panels centred on this many of its heaviest nodes, as a failed proof does on its counterexamples.
NEW_CENTRES: Final = 4
# A fit and its rule usually agree after two or three refinements.
MOST_REFINEMENTS: Final = 14
# Successive rules alternate between these orders, so that they share no nodes.
CHECKING_ORDERS: Final = (23, 20)
# The tolerance is shared: a tenth for the fit, a hundredth for the rule, and neither below what float64 can do.
FIT_TOLERANCE_SHARE: Final = 0.1
FINEST_FIT_TOLERANCE: Final = 1e-13
RULE_TOLERANCE_SHARE: Final = 0.01
FINEST_TOLERANCE: Final = 1e-15
# A moment is surely missed, and not by the rule's error, at this many times the tolerance.
CLEAR_MISS: Final = 10.0
# Nodes within this of the fullest, in the log, are the ground state; its share must repeat to within the second.
GROUND_STATE_SPREAD: Final = 1e-6
STEADY_CONDENSATE: Final = 3e-3
# An integral's rough size may be too large by this much, in the log, and still serve as a floor for its errors.
LOG_FLOOR_MARGIN: Final = 4.0

# Certificates: whether what holds at the nodes holds between and beyond them

# A score within this share of its terms is on a face, and one within this many roundings is no counterexample.
ON_A_FACE: Final = 1e-9
SCORE_ROUNDINGS: Final = 4
# A counterexample further off than this many radii is left to the widening of the window.
NEAR_COUNTEREXAMPLE: Final = 1e3
# Under caps a proof is an integral, and is repeated at these orders.
PROVING_ORDER: Final = {1: 160, 2: 12, 3: 8}
# The random search starts from this many nodes, with this many points round each, out to this many decades.
FAR_POINTS: Final = (200, 40)
FAR_DECADES: Final = 40
# It then improves this many of the best, with this many trials each for every axis, at steps that shrink to rounding.
CLIMBERS: Final = 24
TRIALS_AN_AXIS: Final = 60
NEAR_DECADES: Final = 12
DECADES_A_STEP: Final = 0.5
DECADES_TRIED: Final = 2.0
# Leaving some axes still lets a trial follow an edge. One that would leave the domain stops at this share of the gap.
CHANCE_OF_MOVING: Final = 0.6
SHORT_OF_AN_END: Final = 1e-4

# Tails: how fast each feature grows along a ray out of the domain

# Points on a ray, evenly spaced in the log; and the combinations of the finite variables that are tried.
RAY_STEPS: Final = 9
MOST_RAY_ROWS: Final = 12
# In scales. A diagonal is shorter, so that a unit step beside it is not lost to rounding.
RAY_LENGTH: Final = 1e100
DIAGONAL_LENGTH: Final = 1e7
RAY_TO_AN_END: Final = (1e-15, 1e-30)
# Growth is the last rise over the first. A logarithm's is 1, and two within this factor are of one order.
UNBOUNDED_GROWTH: Final = 0.8
SAME_GROWTH: Final = 1.2
# A feature is bounded if its rises shrink to the first share, or its size stays within the second factor.
SETTLED: Final = 1e-3
WAVERING: Final = 10.0

# The range of a moment: linear programs on ever wider rules

LIMIT_WIDTHS: Final = (1e2, 1e4, 1e6)
# High powers can span more than a linear program resolves. It is then given this power of each width.
NARROWER_LIMIT: Final = 0.4
# Of the answer's nodes, this many are added so that the constraints can be met.
FEASIBLE_NODES_KEPT: Final = 3000
# The extreme distribution sits on a few atoms. Points are added round them, at these decades of distance in turn.
MOST_ATOMS: Final = 60
POINTS_ROUND_AN_ATOM: Final = 100
CLOSER_LOOKS: Final = ((-2.5, 0.0), (-4.0, -1.2), (-5.5, -2.4), (-7.0, -3.6))
# About where a panel's first node lies, as a share of its length.
NEAREST_NODE: Final = 3e-3
# The digits that this gives, of which the last two are in doubt.
RANGE_DIGITS: Final = {1: 7, 2: 5, 3: 5}
DIGITS_UNDER_CAPS: Final = 3
DOUBTFUL_DIGITS: Final = 2
RANGE_ROUNDING: Final = 1e-13
# An end has a limit if each widening moves it less than this share of the last; none if it still moves by the second.
CONVERGING: Final = 0.6
SURELY_GROWING: Final = 0.01
# In a message: a target this near the end of its range is at it, and a moment this small beside its target is 0.
AT_THE_END_OF_A_RANGE: Final = 1e-6
SHOWN_AS_ZERO: Final = 1e-9

# Queries, quantiles and draws

QUERY_TOLERANCE: Final = {1: 1e-12, 2: 1e-12, 3: 1e-10}
# A mean below this share of the mean size is what the rule's rounding leaves of a symmetric integrand.
SYMMETRY_ROUNDING: Final = 1e-14
# A marginal's quantile is corrected if it misses by less than this share of its tail: what is left is about the square.
QUANTILE_MISS: Final = 1e-7
# That share of a smaller tail would be lost in the rounding of the cumulative sum.
LEAST_INVERTED_TAIL: Final = 1e-4
# At a density so low that the tail would take this many spreads, the correction's own rounding would show.
LONGEST_INVERTED_TAIL: Final = 100.0
# Otherwise its first bracket is this share of its tail either way. At a jump, Brent's method only bisects.
QUANTILE_BRACKET: Final = 0.3
QUANTILE_ACCURACY: Final = 1e-14
QUANTILE_STEPS: Final = 300
# An atom whose cumulative probability should just meet a level may miss it by the integrals' error.
ATOM_SLACK: Final = 1e-11
# A gap is this many times longer than the stretch before it that holds so much. Where a density is x^k, it is about k.
GAP_STEPS: Final = 100
# The report's quantiles need fewer digits than a query, and no feasible number of draws could detect the second.
CDF_TOLERANCE_FACTOR: Final = 100.0
SAMPLING_TOLERANCE: Final = 1e-7
# Newton's last step on a panel's cumulative polynomial leaves about the square of this.
INVERSE_ACCURACY: Final = 1e-9
# Even a draw this many times further out than the sample's rarest has its next variable well resolved.
DRAW_SENSITIVITY: Final = 1e3
# A mixture's quantiles pool this many of its components' in all, and at least this many of each.
POOLED_QUANTILES: Final = 200_000
LEAST_POOLED: Final = 200
# A value in the data is on an endless range's grid if it is within this share of a step.
NEARLY_WHOLE: Final = 1e-9

# Listing and naming the answer

# An endless range is listed until this much mass is left, or for this many rows.
TAIL_LEFT_OUT: Final = 1e-12
MOST_ROWS: Final = 10**6
# A density is drawn without this much in each tail, unless the domain ends within this many times what is drawn.
TAIL_NOT_DRAWN: Final = 5e-4
NEAR_AN_END: Final = 1.5
# Enough for a smooth plot, and few enough to print.
GRID_POINTS: Final = {1: 201, 2: 61, 3: 21}
MOST_GRID_POINTS: Final = 20_000
MOST_COUNTS_DRAWN: Final = 200
# A family's formula must fit the log density to this, plus rounding, at more nodes than any family has terms.
FAMILY_MISFIT: Final = 1e-8
FAMILY_ROUNDING: Final = 1e-14
FEWEST_FAMILY_NODES: Final = 5
# A term that moves the log density by less than this is absent, and a location below this share of the scale is 0.
LEAST_FAMILY_TERM: Final = 1e-3
LOCATION_ROUNDING: Final = 1e-11
