"""Moves of all binary variables at once, between modes that single flips would take very long to connect.

Neurons with a shared input have such a mode: pairwise couplings can imitate the input only by a rare state in which
most cells fire. Each chain is offered an outcome from a mixture of mean-field approximations, and takes it by the rule
of Hastings (1970). So a poor mixture costs time, but not correctness.
"""

import numpy as np
from scipy.special import entr, expit, softmax

from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.tables import Singles
from maxent_cli.solver.arrays import Floats

# Chances are whole numbers of this, so that the generator's bits can be compared with them as they come.
_GRAIN = 2**16


class Mixture:
    """Of independent indicators, for the quadratic form of `Pairs`."""

    def __init__(self, form: Floats) -> None:
        means = _mean_fields(form)
        self._thresholds = np.clip(np.rint(means[1:] * _GRAIN), 1, _GRAIN - 1).astype(np.uint16)
        p = self._thresholds / _GRAIN
        bounds = np.einsum("rc,rc->c", form @ means, means) + (entr(p) + entr(1 - p)).sum(axis=0)
        # A rare mode is offered far more often than it is taken, or no chain would find it.
        self._weights = (softmax(bounds) + 1 / len(bounds)) / 2
        constants = np.log(self._weights) + np.log1p(-p).sum(axis=0)
        self._log_linear = np.vstack([constants, np.log(p / (1 - p))]).T.astype(np.float32)

    def draw(self, count: int, random: np.random.Generator) -> Singles:
        thresholds = self._thresholds.take(random.choice(len(self._weights), count, p=self._weights), axis=1)
        bits = random.bit_generator.random_raw(thresholds.size // 4 + 1).view(np.uint16)[: thresholds.size]
        indicators = np.ones((len(thresholds) + 1, count), np.float32)
        indicators[1:] = bits.reshape(thresholds.shape) < thresholds
        return indicators

    def log_p(self, indicators: Singles) -> Singles:
        logs = self._log_linear @ indicators
        logs -= (peaks := logs.max(axis=0))
        return np.asarray(peaks + np.log(np.exp(np.maximum(logs, -settings.WALL)).sum(axis=0)))


def _mean_fields(form: Floats) -> Floats:
    """Indicators × approximations, from starts between all off and all on.

    Half are left early, and cover the ground between the modes. The rest go on until they reach one.
    """
    couplings, levels = form + form.T, np.linspace(0, 1, settings.MEAN_FIELD_STARTS) ** 2
    means = np.vstack([np.ones(len(levels)), np.tile(levels, (len(form) - 1, 1))])
    found = []
    for passes in settings.MEAN_FIELD_PASSES:
        for _ in range(passes):
            means[1:] += settings.MEAN_FIELD_STEP * (expit(couplings[1:] @ means) - means[1:])
        found.append(np.vstack([means[:1], expit(couplings[1:] @ means)]))
    return np.hstack(found)
