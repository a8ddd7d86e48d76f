"""How far to go along a Newton step: bisection for the Wolfe conditions (Wolfe 1969).

With φ(t) the dual at λ + t × step, a length t is taken if

    φ(t) ≤ φ(0) + SUFFICIENT_DECREASE × t × φ′(0)   and   φ′(t) ≥ CURVATURE_CONDITION × φ′(0).

Near the minimum the fall in φ is lost in its rounding, and the slope alone decides.
"""

from typing import Final

import numpy as np

from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.oracle import P, SearchLine, dual_value
from maxent_cli.solver.targets import Targets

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


def wolfe_search(line: SearchLine[P], start: P, step: Floats, targets: Targets) -> tuple[float, P] | None:
    """A length of at most `line.limit()` and the point there, or None if no length lowers the dual."""

    def slope(point: P, side: float) -> float:
        """One-sided, since an interval's multiplier may sit on its corner."""
        ends = targets.ends(np.where(point.multipliers == 0, side * step, point.multipliers))
        return line.slope(point) + float(step @ (targets.variance * point.multipliers - ends * (step != 0)))

    # The slope is above 0 only by rounding.
    first_value, first_slope = dual_value(start, targets), -abs(slope(start, 1))
    terms = abs(first_value) + abs(start.value) + np.abs(start.multipliers) @ np.abs(targets.ends(start.multipliers))
    noise = VALUE_ROUNDING * (1 + terms)
    curvature = EXACT_CURVATURE_CONDITION if line.is_broken else CURVATURE_CONDITION

    def overshoots(length: float, trial: P) -> bool:
        rise = dual_value(trial, targets) - first_value
        if line.is_broken:
            return not slope(trial, -1) <= -curvature * first_slope
        if not abs(rise) <= noise:
            return not rise <= SUFFICIENT_DECREASE * length * first_slope
        if line.largest_change(-np.inf) < SURELY_QUADRATIC_CHANGE:
            return False
        # The value no longer resolves progress, but the slope still shows an overshoot.
        return slope(trial, -1) > -first_slope + SLOPE_ROUNDING * line.slope_size(trial)

    def is_steep(trial: P) -> bool:
        shortfall = curvature * first_slope - slope(trial, -1)
        return shortfall > 0 and shortfall > SLOPE_ROUNDING * line.slope_size(trial)

    short, long, length, limit, accepted = 0.0, np.inf, min(1.0, line.longest()), line.limit(), None
    for _ in range(LINE_SEARCH_TRIALS):
        trial = line.at(length)
        if overshoots(length, trial):
            long = length
        elif length < limit and is_steep(trial):
            short, accepted = length, (length, trial)
        else:
            return length, trial
        length = min(limit, 2 * length) if long == np.inf else (short + long) / 2
    return accepted
