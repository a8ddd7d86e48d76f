"""How far to go along a Newton step: bisection for the Wolfe conditions (Wolfe 1969)."""

import numpy as np

from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.oracle import Line, P, dual_value
from maxent_cli.solver.targets import Targets


def wolfe_search(line: Line[P], start: P, step: Floats, targets: Targets) -> tuple[float, P] | None:
    """A length of at most 1 and the point there, or None if no length lowers the dual."""

    def slope(point: P, side: float) -> float:
        """One-sided, since an interval's multiplier may sit on its corner."""
        ends = targets.ends(np.where(point.multipliers == 0, side * step, point.multipliers))
        return line.slope(point) + float(step @ (targets.variance * point.multipliers - ends * (step != 0)))

    # The slope is above 0 only by rounding.
    first_value, first_slope = dual_value(start, targets), -abs(slope(start, 1))
    terms = abs(first_value) + abs(start.value) + np.abs(start.multipliers) @ np.abs(targets.ends(start.multipliers))
    noise = settings.VALUE_ROUNDING * (1 + terms)
    curvature = settings.EXACT_CURVATURE_CONDITION if line.is_broken else settings.CURVATURE_CONDITION

    def overshoots(length: float, trial: P) -> bool:
        rise = dual_value(trial, targets) - first_value
        if line.is_broken:
            return not slope(trial, -1) <= -curvature * first_slope
        if not abs(rise) <= noise:
            return not rise <= settings.SUFFICIENT_DECREASE * length * first_slope
        if line.largest_change(-np.inf) < settings.SURELY_QUADRATIC_CHANGE:
            return False
        # The value no longer resolves progress, but the slope still shows an overshoot.
        return slope(trial, -1) > -first_slope + settings.SLOPE_ROUNDING * line.slope_size(trial)

    def is_steep(trial: P) -> bool:
        shortfall = curvature * first_slope - slope(trial, -1)
        return shortfall > 0 and shortfall > settings.SLOPE_ROUNDING * line.slope_size(trial)

    short, long, length, limit, accepted = 0.0, np.inf, min(1.0, line.longest()), line.limit(), None
    for _ in range(settings.LINE_SEARCH_TRIALS):
        trial = line.at(length)
        if overshoots(length, trial):
            long = length
        elif length < limit and is_steep(trial):
            short, accepted = length, (length, trial)
        else:
            return length, trial
        length = min(limit, 2 * length) if long == np.inf else (short + long) / 2
    return accepted
