"""What feature induction found."""

from typing import Literal

from maxent_cli.diagnostics import Diagnostic
from maxent_cli.records import frozen

Stop = Literal["max", "holdout", "no-gain", "exhausted"]


@frozen
class Likelihoods:
    """Means per observation."""

    data: float
    holdout: float | None


@frozen
class Step:
    name: str
    # With the other multipliers held. The likelihoods are those after the refit.
    gain: float
    likelihoods: Likelihoods
    # The candidates that had to come with it, as a variance needs its mean.
    needs: tuple[str, ...] = ()


@frozen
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
