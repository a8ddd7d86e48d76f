"""Damping for inexact Newton steps, which a run adapts as it goes (Levenberg 1944, Marquardt 1963)."""

import numpy as np

from maxent_cli.solver import settings


class Damping:
    """Dependent intervals leave flat slopes, on which an undamped step would only run into corners."""

    def __init__(self) -> None:
        self._factor = settings.FIRST_DAMPING

    def share(self, scaled_gradient: float) -> float:
        """Of the diagonal. It shrinks with the gradient, or nearly flat directions would converge only linearly."""
        return float(np.clip(self._factor * scaled_gradient, *settings.DAMPING_LIMITS))

    def adapt(self, rounds: int | None) -> None:
        """To the rounds in which a step found its active set, or None if it did not."""
        if rounds is None:
            self._factor *= settings.DAMPING_RISE
        elif rounds <= settings.PRIMAL_DUAL_ROUNDS // 2:
            self._factor = max(self._factor / settings.DAMPING_FALL, settings.LEAST_DAMPING)
