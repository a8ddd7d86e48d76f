"""Quadrature's tolerances and budgets, each with its reason. A mapping goes by the number of axes."""

from typing import Final

# Break points: where an expression changes sign or whole part

# More would be a periodic expression on an endless axis, and only those nearest to 0 are kept.
MOST_BRACKETS: Final = 2000
# Each round cuts the brackets into about this many cells in all, which NumPy evaluates as quickly as it does a few.
CELLS_A_ROUND: Final = 3000
MOST_CELLS_A_BRACKET: Final = 256
# A value this small may have underflowed. If so it counts as a root only this near to 0, as a power's does.
UNDERFLOW: Final = 1e-290
UNDERFLOW_NEAR_ZERO: Final = 1e-8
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
# A Lorentzian's tail goes on, and gets these too while they are near on the scale of the axis.
FAR_FLANKS: Final = (300.0, 1e4, 1e6)
# A region thinner than this share of its coordinates is a surface that rounding has thickened.
THINNEST_REGION: Final = 1e-13
# The same for the face that a boundary leaves, as a share of the finest scale: nodes crowd round an isolated point.
THINNEST_FACE: Final = 1e-3

# Rare conditions, and priors whose logarithms are huge

# The log of a probability whose leading terms are about to lose their digits to underflow.
LOG_UNDERFLOWING: Final = -600.0
# Boosted conditions lie below this log probability, each this far below the last, which makes it negligible there.
LOG_FIRST_BOOSTED: Final = -150.0
LOG_BOOST_GAP: Final = 50.0
# A fit can make its condition underflow again, by some 400 in the log each time.
MOST_BOOSTS: Final = 30
# A query's condition that is rarer than this gets a law of its own, since the density's panels were not made for it.
RARE_CONDITION: Final = 1e-30
# A first look for where the mass is. It must be coarser than the rounding of a log density near −1e11.
LOCATING_TOLERANCE: Final = 1e-4
LOCATING_ORDER: Final = 12
# A fit is not confirmed if rounding leaves its density less exact than this.
MOST_NOISE: Final = 1e-3
# A prior with a larger logarithm where the targets lie is tempered, and its power raised by this factor a fit.
LARGEST_LOG_PRIOR: Final = 1e4
TEMPERING_FACTOR: Final = 30.0

# The search for a rule on which the fit holds

# The first rule covers this many times the targets' own scale, finer and wider, and each failure moves to the next.
WIDTHS: Final = (16.0, 64.0, 256.0, 4096.0, 1e5, 1e7, 1e10, 1e14, 1e20, 1e40, 1e80, 1e160)
# With several axes there are too few panels to spread over more than these.
WIDTHS_FOR_SEVERAL_AXES: Final = 8
# A bounded domain is first tried with the plainest rule, which is usually enough.
FIRST_LOOK_WIDTH: Final = 2.0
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

# Queries

# A mean below this share of the mean size is what the rule's rounding leaves of a symmetric integrand.
SYMMETRY_ROUNDING: Final = 1e-14
