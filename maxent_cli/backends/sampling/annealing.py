"""log Z by annealed importance sampling (Neal 2001), from independent variables to the model."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.gibbs import Chains, Gibbs
from maxent_cli.backends.sampling.program import batch_errors
from maxent_cli.solver.arrays import Floats, Mask


def log_z_by_batch(
    gibbs: Gibbs,
    scores: Floats,
    allowed: Mask,
    log_p: Floats,
    random: np.random.Generator,
    progress: Callable[[str], None],
    *,
    are_marginals: bool = False,
) -> Floats | None:
    """Their mean is the estimate. None if the weights stay too uneven to trust.

    `log_p` is the independent start. If those `are_marginals` of the model, the chains must end with them too.
    """
    steps = settings.FIRST_ANNEALING_STEPS
    while True:
        progress(f"estimating log Z in {steps:,} steps")
        logs, chains = _annealed(gibbs, scores, allowed, log_p, steps, random)
        log_z = float(logsumexp(logs)) - math.log(len(logs))
        weights = np.exp(logs - log_z)
        by_batch = log_z + weights.reshape(settings.BATCHES, -1).mean(axis=1) - 1
        effective, p = len(logs) / np.square(weights).mean(), np.exp(log_p)
        gaps = gibbs.weighted_counts(chains, weights / len(logs))[: len(p)] - p
        errors = np.sqrt(p * (1 - p) / effective) + 1 / effective
        is_sound = effective >= settings.LEAST_EFFECTIVE_SHARE * len(logs) and not (
            are_marginals and (np.abs(gaps) > settings.MOST_ANNEALING_MISS * errors).any()
        )
        steps *= 4
        is_last = steps > settings.MOST_ANNEALING_STEPS or steps * len(logs) * gibbs.work > settings.BUDGET / 2
        if is_last or (is_sound and batch_errors(by_batch) <= settings.LOG_Z_ERROR):
            return by_batch if is_sound else None


def _annealed(
    gibbs: Gibbs, scores: Floats, allowed: Mask, log_p: Floats, steps: int, random: np.random.Generator
) -> tuple[Floats, Chains]:
    """Each chain's log-weight, and where it ended."""
    chains = gibbs.chains(gibbs.independent(log_p, settings.ANNEALING_CHAINS, random))
    start, starts = np.pad(log_p, (0, len(scores) - len(log_p))), gibbs.scopes.starts
    never = start == -np.inf
    peaks = np.maximum.reduceat(np.where(allowed, scores, -np.inf), starts[:-1])
    start, end = np.where(never, 0.0, start), np.where(allowed, scores - np.repeat(peaks, np.diff(starts)), 0.0)
    wall = settings.WALL - 4 * min(start.min(), end.min())

    def at(share: float) -> Floats:
        """A forbidden cell's weight falls evenly to nothing: a wall that rose evenly would do it all in one step."""
        fall = 2 * math.log1p(-share) if share < 1 else -wall
        return start + share * (end - start) + np.where(never, -wall, np.where(allowed, 0.0, fall))

    logs, here = np.full(len(chains), peaks.sum()), at(0.0)
    for step in range(1, steps + 1):
        before, here = here, at(step / steps)
        logs += gibbs.totals(here - before, chains)
        gibbs.sweeper(here, random)(chains)
    return logs, chains
