"""A density on an interval, from its first moments."""

from pathlib import Path

import numpy as np

from tests.benchmarks.answers import judge, saved, tilt
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import script


def case(inputs: Inputs, order: int) -> Case:
    x, weights = np.polynomial.legendre.leggauss(200)
    features = x[:, None] ** np.arange(1, order + 1)
    centres = inputs.rng.normal([-0.4, 0.4], 0.05)
    widths = inputs.rng.uniform(0.2, 0.3, 2)
    two_peaks = np.exp(-0.5 * ((x[:, None] - centres) / widths) ** 2).sum(axis=1)
    targets = np.average(features, axis=0, weights=weights * two_peaks)

    def check(output: Path) -> Quality:
        # An entropy on these nodes would not be the density's, so only the residual counts.
        return Quality(judge(features, targets, weights * tilt(features, saved(output))).residual)

    target_file = inputs.write_json("targets.json", targets.tolist())
    return Case(
        f"A density from {order} moments, call only",
        Side("maxent", script("maxent_density", target_file), check),
        (Side("scipy `root` over `quad`", script("root_over_quad", target_file), check),),
        goal=2 if order < 10 else 10,
        must_match_accuracy=True,
    )
