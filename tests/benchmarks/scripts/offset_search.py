"""A scale and an offset by Nelder and Mead, over warm-started Newton steps. Arguments: frames and measurements."""

import json
import sys

import numpy as np
from scipy.optimize import minimize
from scipy.special import xlogy

from tests.benchmarks.scripts.dual_newton import fit
from tests.benchmarks.scripts.theta_loop import read

THETA = 10


def cost_for(frames, measurements):
    """θ × KL + χ²/2, as a function of the scale and the offset."""
    features, targets, sigma = read(frames, measurements)
    multipliers = np.zeros(len(targets))

    def cost(params):
        predicted = params[0] * features + params[1] - targets
        multipliers[:], p = fit(predicted, 0 * targets, THETA * sigma**2, multipliers)
        return float(THETA * xlogy(p, p * len(p)).sum() + np.square(p @ predicted / sigma).sum() / 2)

    return cost


if __name__ == "__main__":
    found = minimize(cost_for(*sys.argv[1:]), [1, 0], method="Nelder-Mead", options={"xatol": 1e-5, "fatol": 1e-9})
    print(json.dumps({"params": dict(zip(("scale", "offset"), found.x.tolist(), strict=True))}))
