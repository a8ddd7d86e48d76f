"""Arithmetic that treats values within rounding error as equal, and whole numbers as exact."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cli.solver.arrays import ROUNDING

# float64 or bool, of any shape that broadcasts, a NumPy scalar included.
Numbers = NDArray[Any]

_LARGEST_EXACT = 2.0**53


def is_whole(values: Numbers) -> Numbers:
    """Where a value is a whole number that a float holds exactly."""
    whole: Numbers = (values == np.rint(values)) & (np.abs(values) <= _LARGEST_EXACT)
    return whole


def snapped(result: Numbers, left: Numbers, right: Numbers) -> Numbers:
    """The result of adding or subtracting, with 0 where it is only what rounding left over."""
    # On a few values, `np.size` and `any` would take longer than the arithmetic.
    smaller = right if getattr(right, "size", 1) < getattr(left, "size", 1) else left
    noise = np.abs(result) < ROUNDING * np.abs(smaller)
    if not np.count_nonzero(noise):
        return result
    noise = noise & (result != 0)
    if not np.count_nonzero(noise):
        return result
    return np.where(noise & ~(is_whole(left) & is_whole(right)), 0.0, result)


def difference(left: Numbers, right: Numbers) -> Numbers:
    return snapped(left - right, left, right)


def to_nearby_whole(values: Numbers) -> Numbers:
    """The values, with each that is within rounding of a whole number made that number."""
    nearest = np.rint(values)
    return np.where(np.abs(values - nearest) <= ROUNDING * np.abs(values), nearest, values)


def round_half_even(values: Numbers, digits: Numbers | float = 0.0) -> Numbers:
    scale = 10.0**digits
    rounded: Numbers = np.rint(to_nearby_whole(2 * values * scale) / 2) / scale
    return rounded


def quotient_and_remainder(left: Numbers, right: Numbers) -> tuple[Numbers, Numbers]:
    """`//` and `%`, with a remainder within rounding of 0 or of the divisor taken as 0, so that 0.3 % 0.1 is 0."""
    quotient, remainder = np.divmod(left, right)
    noise = np.where(is_whole(left) & is_whole(right), 0.0, ROUNDING * np.abs(left))
    wraps = np.abs(remainder - right) < noise
    return quotient + wraps, np.where(wraps | (np.abs(remainder) < noise), 0.0, remainder)
