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
