"""Intervals and a cap on the weights: the usual reason to reach for a general convex solver."""

from pathlib import Path

import numpy as np

from tests.benchmarks.answers import judge, saved
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import script
from tests.benchmarks.rows import dense

INTERVALS = 10
CAP = 2.5


def case(inputs: Inputs) -> Case:
    features, _ = dense.make_table(inputs, inputs.size(20_000, dense.LEAST_ROWS), INTERVALS)
    rows = len(features)
    # Weights of mean 1 that stay under the cap, so the intervals around their means are feasible.
    score = features @ inputs.rng.normal(size=INTERVALS)
    planted = np.where(score > np.quantile(score, 0.7), 6.0, 1.0)
    centre = np.average(features, axis=0, weights=planted)
    half_width = 0.05 * np.abs(features - centre).mean(axis=0)
    low, high = centre - half_width, centre + half_width

    def check(output: Path) -> Quality:
        p = saved(output) / saved(output).sum()
        quality = judge(features, np.clip(p @ features, low, high), p)
        return Quality(max(quality.residual, p.max() * rows / CAP - 1), quality.objective)

    matrix = dense.save_as_arrays(inputs, features)
    constraints = [f"{low[index]} <= E[f{index}] <= {high[index]}" for index in range(INTERVALS)]
    problem = inputs.write_json("problem.json", {"constraints": constraints, "weight_ratio": {"max": CAP}})
    limits = inputs.write_json("limits.json", {"low": low.tolist(), "high": high.tolist(), "cap": CAP})
    return Case(
        f"{rows:,} rows, {INTERVALS} intervals and a weight cap, call only",
        Side("maxent", script("maxent_arrays", matrix, problem), check),
        (Side("CVXPY with Clarabel", script("cvxpy_capped", matrix, limits), check),),
        goal=30,
    )
