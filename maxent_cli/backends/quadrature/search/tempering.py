"""Newton's method cannot cross a log prior of −1e10 from λ = 0. It can follow prior^β as β rises to 1."""

import math
from dataclasses import replace

import numpy as np

from maxent_cli.backends.enumeration.fitting import Infeasible, fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.estimates import Unresolved
from maxent_cli.solver.arrays import ROUNDING, Floats
from maxent_cli.solver.links import Boltzmann
from maxent_cli.solver.trace import Trace


def tempered_start(layout: Layout, log_prior_size: float, trace: Trace) -> tuple[Floats | None, int]:
    """Multipliers to start from, and the steps taken. Raises `Unresolved` if rounding would swamp the whole prior."""
    space, factor = layout.space, settings.TEMPERING_FACTOR
    start, iterations = None, 0
    for power in factor ** np.arange(-math.ceil(math.log(log_prior_size, factor)), 0):
        trace.phase(f"the prior raised to the power {power:.3g}")
        log_prior = power * (space.log_prior - space.log_volume) + space.log_volume
        entropy = Boltzmann(space.region, log_prior, power * layout.program.entropy.tilt)
        outcome = fit(replace(layout.program, link=entropy), settings.MOST_NOISE, start, trace=trace)
        if isinstance(outcome, Infeasible):
            return None, iterations
        start, iterations = factor * outcome.multipliers, iterations + outcome.iterations
        next_noise = factor * ROUNDING * (outcome.p @ np.where(outcome.p > 0, np.abs(log_prior), 0))
        if start.any() and next_noise > settings.MOST_NOISE:
            raise Unresolved
    return start, iterations
