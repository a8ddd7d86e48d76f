"""θ by five-fold cross-validation over a grid, with warm-started Newton steps. Arguments: frames and measurements."""

import json
import sys

import numpy as np
import pandas as pd

from tests.benchmarks.scripts.dual_newton import fit


def held_out_misfits(features, targets, sigma, thetas):
    """The mean squared miss of the left-out measurements, at each θ."""
    misses = np.zeros((len(thetas), len(targets)))
    for fold in range(5):
        kept = np.arange(len(targets)) % 5 != fold
        own, multipliers = np.ascontiguousarray(features[:, kept]), np.zeros(kept.sum())
        for at, theta in enumerate(thetas):
            multipliers, p = fit(own, targets[kept], theta * sigma[kept] ** 2, multipliers)
            misses[at, ~kept] = ((p @ features - targets) / sigma)[~kept]
    return np.square(misses).mean(axis=1)


def read(frames, measurements):
    measured = pd.read_csv(measurements)
    return pd.read_csv(frames)[measured.name].to_numpy(), measured.value.to_numpy(), measured.error.to_numpy()


if __name__ == "__main__":
    features, targets, sigma = read(*sys.argv[1:])
    thetas = np.geomspace(1e4, 0.1, 20)
    theta = thetas[held_out_misfits(features, targets, sigma, thetas).argmin()]
    fit(features, targets, theta * sigma**2, np.zeros(len(targets)))
    print(json.dumps({"params": {"theta": theta}}))
