"""A density on -1..1 by a root finder over adaptive quadrature. Argument: its moments."""

import math
import sys

from scipy.integrate import quad
from scipy.optimize import root
from timed_call import read_json, time_call


def integrand(x, power, highest_first):
    # Plain floats: NumPy on one point at a time is several times slower.
    exponent = 0.0
    for multiplier in highest_first:
        exponent = exponent * x + multiplier
    return x**power * math.exp(min(exponent, 700))


def solve(moments):
    def residuals(multipliers):
        highest_first = multipliers[::-1].tolist()
        return [quad(integrand, -1, 1, (power, highest_first))[0] - m for power, m in enumerate([1, *moments])]

    uniform = [math.log(0.5)] + [0] * len(moments)
    return root(residuals, uniform, tol=1e-12).x[1:]


time_call(solve, ([0.1],), (read_json(sys.argv[1]),))
