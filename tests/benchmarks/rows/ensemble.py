"""Reweighting the frames of a simulation to a measured scattering curve, whose points are nearly dependent."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import entr

from tests.benchmarks.answers import printed, saved, tilt
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import maxent, script
from tests.benchmarks.rows.dense import save_as_arrays
from tests.benchmarks.scripts import offset_search, theta_loop

POINTS, BEADS, NOISE = 320, 12, 0.002
OBSERVABLES = 50


def make_curves(inputs: Inputs, frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Debye's formula for random chains; a noisy curve from a more compact ensemble; and its σ."""
    rng = inputs.rng
    beads = (4 * rng.standard_normal((frames, BEADS, 3))).cumsum(axis=1)
    first, second = np.triu_indices(BEADS, 1)
    distances = np.linalg.norm(beads[:, first] - beads[:, second], axis=2)
    angles = np.linspace(0.01, 0.5, POINTS)
    curves = np.column_stack([BEADS + 2 * np.sinc(angle * distances / np.pi).sum(axis=1) for angle in angles])
    size = distances.mean(axis=1, keepdims=True)
    measured = tilt(size, np.array([-2 / size.std()])) @ curves
    return curves, measured * (1 + NOISE * rng.standard_normal(POINTS)), NOISE * measured


def _write_observables(inputs: Inputs, frames: int, scale: float = 1, offset: float = 0) -> tuple[Path, Path]:
    """Skewed observables of a few hidden coordinates, measured in an ensemble that has other means of those."""
    rng, count = inputs.rng, OBSERVABLES
    hidden = rng.standard_normal((frames, 8)) + 1.5 * (rng.random((frames, 1)) < 0.3)
    features = 5 * np.exp(0.1 * hidden @ rng.standard_normal((8, count)) + 0.1 * rng.standard_normal((frames, count)))
    sigma = features.std(axis=0) * rng.uniform(0.05, 0.2, count)
    values = scale * tilt(hidden, rng.normal(0, 0.2, 8)) @ features + offset + sigma * rng.standard_normal(count)
    names, files = [f"j{at}" for at in range(count)], (inputs.folder / "frames.csv", inputs.folder / "measured.csv")
    pd.DataFrame(features, columns=names).round(4).to_csv(files[0], index=False)
    pd.DataFrame({"name": names, "value": values, "error": sigma}).round(4).to_csv(files[1], index=False)
    return files


def scale_and_offset(inputs: Inputs) -> Case:
    """The instrument reads a multiple of each observable, plus a background."""
    files = _write_observables(inputs, frames := inputs.size(20_000, least=500), 1.2, -0.5)
    problem = {
        "params": {"scale": 1, "offset": 0},
        "support": "frames.csv",
        "regularize": {"theta": offset_search.THETA},
        "constraints": [
            'E[scale * column(name) + offset] ~ normal(value, error) for name, value, error in "measured.csv"'
        ],
        "queries": {"cost": f"{offset_search.THETA} * kl + chi2 / 2"},
        "tune": {"scale": "minimise cost", "offset": "minimise cost"},
    }

    def check(output: Path) -> Quality:
        params = printed(output)[0]["params"]
        # Rounded, since the params are given to only five digits.
        return Quality(objective=round(offset_search.cost_for(*files)((params["scale"], params["offset"])), 5))

    return Case(
        f"A scale and an offset, {frames:,} frames × {OBSERVABLES} measurements",
        Side("maxent", maxent("solve", inputs.write_problems(problem), "--json", "--summary"), check),
        (Side("Nelder and Mead over NumPy Newton", script("offset_search", *files), check),),
        goal=2,
    )


def cross_validation(inputs: Inputs) -> Case:
    files = _write_observables(inputs, frames := inputs.size(20_000, least=500))
    problem = {
        "params": {"theta": 10},
        "support": "frames.csv",
        "regularize": {"theta": "theta"},
        "constraints": ['E[column(name)] ~ normal(value, error) for name, value, error in "measured.csv"'],
        "tune": {"theta": "minimise cv(chi2, 5)"},
    }

    def check(output: Path) -> Quality:
        theta = printed(output)[0]["params"]["theta"]
        return Quality(objective=float(theta_loop.held_out_misfits(*theta_loop.read(*files), [theta])[0]))

    return Case(
        f"θ by five-fold cross-validation, {frames:,} frames × {OBSERVABLES} measurements",
        Side("maxent", maxent("solve", inputs.write_problems(problem), "--json", "--summary"), check),
        (Side("A NumPy loop over 20 values", script("theta_loop", *files), check),),
        goal=3,
    )


def case(inputs: Inputs, bias: float) -> Case:
    """`bias` is a smooth error in the measured curve, such as no ensemble can follow."""
    curves, targets, sigma = make_curves(inputs, inputs.size(6000, least=500))
    targets *= 1 + bias * np.sin(np.linspace(0, 6, POINTS))

    def check(output: Path) -> Quality:
        p = saved(output)
        return Quality(objective=float(np.square((p @ curves - targets) / sigma).sum() / 2 - entr(p).sum()))

    constraints = [f"E[f{at}] ~ normal({target}, {sigma[at]})" for at, target in enumerate(targets)]
    matrix, problem = save_as_arrays(inputs, curves), inputs.write_json("problem.json", {"constraints": constraints})
    files = matrix, inputs.write_json("targets.json", targets.tolist()), inputs.write_json("sigma.json", sigma.tolist())
    return Case(
        f"{len(curves):,} frames × {POINTS} nearly dependent features, σ at 0.2%, biased by {bias:.0%}, call only",
        Side("maxent", script("maxent_arrays", matrix, problem), check),
        (Side("Textbook NumPy Newton", script("textbook_newton", *files), check),),
        goal=2,
    )
