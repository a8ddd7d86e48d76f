"""Damping for inexact Newton steps, which a run adapts as it goes (Levenberg 1944, Marquardt 1963)."""

from typing import Final

import numpy as np

# Such a step ends after this many rounds, or once holding multipliers at 0 leaves it within this factor of that.
PRIMAL_DUAL_ROUNDS: Final = 8
# Damping, as a share of the diagonal, is a factor times the scaled gradient. A flat slope is then followed for about
# the factor's inverse. The factor rises when a step finds no active set, and falls when one is found quickly.
FIRST_DAMPING: Final = 0.3
LEAST_DAMPING: Final = 0.1
DAMPING_RISE: Final = 3.0
DAMPING_FALL: Final = 1.5
# The share's limits. Text under a weak l1 has real curvature down to about 1e-9, and less amplifies rounding.
DAMPING_LIMITS: Final = (1e-10, 0.05)


class Damping:
    """Dependent intervals leave flat slopes, on which an undamped step would only run into corners."""

    def __init__(self) -> None:
        self._factor = FIRST_DAMPING

    def share(self, scaled_gradient: float) -> float:
        """Of the diagonal. It shrinks with the gradient, or nearly flat directions would converge only linearly."""
        return float(np.clip(self._factor * scaled_gradient, *DAMPING_LIMITS))

    def adapt(self, rounds: int | None) -> None:
        """To the rounds in which a step found its active set, or None if it did not."""
        if rounds is None:
            self._factor *= DAMPING_RISE
        elif rounds <= PRIMAL_DUAL_ROUNDS // 2:
            self._factor = max(self._factor / DAMPING_FALL, LEAST_DAMPING)
