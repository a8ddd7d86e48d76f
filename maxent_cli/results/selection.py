"""What feature induction found."""

from dataclasses import dataclass
from typing import Literal

from maxent_cli.diagnostics import Diagnostic

Stop = Literal["max", "holdout", "no-gain", "exhausted"]


@dataclass(frozen=True)
class Likelihoods:
    """Means per observation."""

    data: float
    holdout: float | None


@dataclass(frozen=True)
class Step:
    name: str
    # With the other multipliers held. The likelihoods are those after the refit.
    gain: float
    likelihoods: Likelihoods
    # The candidates that had to come with it, as a variance needs its mean.
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    title: str | None
    candidates: int
    observations: float
    is_regularized: bool
    start: Likelihoods
    steps: tuple[Step, ...]
    stop: Stop
    # The step that the holdout turned down.
    rejected: Step | None
    diagnostics: tuple[Diagnostic, ...]
