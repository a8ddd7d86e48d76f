"""All pairs of many neurons, by sampling. The answer is judged by a plain Gibbs sampler that shares no code with it."""

import math
from pathlib import Path

import numpy as np

from tests.benchmarks.answers import printed_multipliers
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import maxent
from tests.benchmarks.rows.large_grids import pairwise_problem, shared_input_spikes

# Single flips take a hundred sweeps or so to reach the state in which most cells fire, and to leave it.
CHAINS, BURN_IN, SWEEPS = 2000, 500, 3000


def _second_moments(couplings: np.ndarray, starts: np.ndarray, sweeps: int, rng: np.random.Generator) -> np.ndarray:
    """`couplings` is symmetric, with the fields on its diagonal."""
    fields, others = np.diag(couplings), (couplings - np.diag(np.diag(couplings))).astype(np.float32)
    states, total = np.array(starts.T, np.float32, order="C"), np.zeros(couplings.shape)
    for sweep in range(-BURN_IN, sweeps):
        uniform = np.maximum(rng.random(states.shape, np.float32), 2.0**-25)
        thresholds = np.log(uniform / (1 - uniform)) - fields[:, None].astype(np.float32)
        for cell, own in enumerate(others):
            states[cell] = own @ states > thresholds[cell]
        total += states @ states.T if sweep >= 0 else 0
    return total / (sweeps * len(starts))


def case(inputs: Inputs) -> Case:
    count = round(math.sqrt(inputs.size(100**2, least=28**2)))
    spikes, upper = shared_input_spikes(inputs.rng, count), np.triu_indices(count)
    targets = (spikes.T @ spikes / len(spikes))[upper]

    def check(output: Path) -> Quality:
        multipliers = np.nan_to_num(printed_multipliers(output), nan=-800)
        couplings = np.zeros((count, count))
        couplings[np.triu_indices(count, 1)] = multipliers[count:]
        couplings += couplings.T + np.diag(multipliers[:count])
        found = _second_moments(couplings, spikes[:CHAINS], max(round(SWEEPS * inputs.scale), 100), inputs.rng)[upper]
        variances = np.maximum(targets * (1 - targets), 1 / len(spikes)) / len(spikes)
        return Quality(math.sqrt(np.mean((found - targets) ** 2 / variances)))

    command = maxent("solve", inputs.write_problems(pairwise_problem(inputs, spikes)), "--json", "--summary")
    work = f"All pairs of {count} neurons in {len(spikes):,} bins, by sampling; residual in the data's standard errors"
    return Case(work, Side("maxent", command, check), (), goal=1, seconds_goal=10, most_residual=1)
