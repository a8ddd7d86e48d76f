"""Roots of increasing functions of one variable, many at once: Newton's method, safeguarded by bisection."""

from collections.abc import Callable

import numpy as np

from maxent_cli.solver.arrays import EPSILON, Floats, Mask

# Takes the points, and which of them are still sought. Gives the values and slopes; at the others, any will do.
Increasing = Callable[[Floats, Mask], tuple[Floats, Floats]]

# Enough to widen the search to float64's range, and then bisect to its last digit.
_MOST_ROOT_STEPS = 300
# The unknowns are logarithms, so the first step towards an open end goes a factor of e²; later ones go further.
_FIRST_ROOT_RADIUS = 2.0
_ROOT_RADIUS_GROWTH = 4.0


def increasing_root(
    function: Increasing,
    guess: Floats,
    below: Floats | float = -np.inf,
    above: Floats | float = np.inf,
    *,
    unit: Floats | float = 1.0,
    accuracy: float = EPSILON,
) -> Floats:
    """Each root between `below` and `above`. Where there is none, the end that is nearest to being one.

    A root is found once its value is 0 or NaN, or a step is within `accuracy` of the larger of the root and `unit`.
    Towards an open end, steps start at a few units and grow, since a slope near 0 would send Newton's far astray.
    """
    root, sought = guess, np.ones(np.shape(guess), bool)
    radius = _FIRST_ROOT_RADIUS * unit
    for _ in range(_MOST_ROOT_STEPS):
        values, slopes = function(root, sought)
        sought = sought & (np.abs(values) > 0)
        if not sought.any():
            break
        is_low = values < 0
        below, above = np.where(is_low, root, below), np.where(is_low, above, root)
        step = -values / np.where((slopes > 0) & (slopes < np.inf), slopes, 0.0)
        resolution = accuracy * np.maximum(np.abs(root), unit)
        is_last = np.abs(step) <= resolution
        if (is_open := np.isinf(above - below)).any():
            step = np.where(is_open, np.minimum(np.maximum(step, -radius), radius), step)
            radius = radius * _ROOT_RADIUS_GROWTH
        trial = root + step
        is_inside = is_last | is_open | ((below < trial) & (trial < above))
        root = np.where(sought, np.where(is_inside, trial, (below + above) / 2), root)
        sought = sought & ~is_last & (above - below > 2 * resolution)
        if not sought.any():
            break
    return root


def scalar_root(function: Callable[[float], tuple[float, float]], guess: float) -> float:
    """The root of one increasing function, which is scaled so that a value within float64's precision of 0 is 0."""

    def at(point: Floats, _: Mask) -> tuple[Floats, Floats]:
        value, slope = function(float(point))
        return np.asarray(value if abs(value) > EPSILON else 0.0), np.asarray(slope)

    return float(increasing_root(at, np.asarray(guess)))
