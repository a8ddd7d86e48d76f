"""Two-way margins by mbi's mirror descent, until no cell is 1e-6 off. Arguments: the rows, and the pairs."""

import json
import sys
from pathlib import Path

import jax
import numpy as np

jax.config.update("jax_enable_x64", True)

from mbi import Domain, LinearMeasurement, estimation  # noqa: E402 (it reads the precision as it is imported)

ITERATIONS_AT_A_TIME = 250
MOST_ROUNDS = 40

rows = np.loadtxt(sys.argv[1], int, delimiter=",", skiprows=1)
sizes = (rows.max(axis=0) + 1).tolist()
domain = Domain([f"v{at}" for at in range(len(sizes))], sizes)
measurements = [
    LinearMeasurement(
        np.bincount(rows[:, a] * sizes[b] + rows[:, b], minlength=sizes[a] * sizes[b]) / len(rows), (f"v{a}", f"v{b}")
    )
    for a, b in json.loads(Path(sys.argv[2]).read_text())
]
targets, model = np.concatenate([each.noisy_measurement for each in measurements]), None
for _ in range(MOST_ROUNDS):
    model = estimation.MirrorDescent().estimate(domain, measurements, 1.0, iters=ITERATIONS_AT_A_TIME, warm_start=model)
    fitted = np.concatenate([model.project(each.clique).datavector() for each in measurements])
    if np.abs(fitted - targets).max() <= 1e-6:
        break
np.save("answer.npy", fitted)
