"""A solved distribution, whatever its support."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from maxent_cli.analysis.solution import Distribution, Family
from maxent_cli.diagnostics import Findings
from maxent_cli.model.measures import Measure, Weighted
from maxent_cli.model.model import Layout, Model
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.fitting import Fit

SAMPLE_BATCH = 2**16


@dataclass(frozen=True, eq=False)
class Answer(ABC):
    """`fit` is verified on `layout`: the support itself, or nodes that stand in for it."""

    model: Model
    layout: Layout
    fit: Fit

    @property
    @abstractmethod
    def measure(self) -> Measure: ...

    @abstractmethod
    def distribution(self) -> Distribution: ...

    @abstractmethod
    def draw(self, count: int, random: np.random.Generator) -> Distribution: ...

    @abstractmethod
    def log_p_of_data(self) -> Floats:
        """For each row; −inf outside the support."""

    @abstractmethod
    def family(self) -> Family | None: ...

    def log_prior_sum(self) -> float | None:
        """None if the prior has no finite sum. In a conditional model, the mean over contexts."""
        return self.layout.space.normalised_prior.value

    def log_size(self) -> float | None:
        """The entropy of the uniform distribution, if there is one."""
        space = self.layout.space
        outcomes = np.ones(space.size) if space.present is None else space.present.astype(np.float64)
        return float(space.shares @ np.log(space.region.sums(outcomes)))

    def prior_measure(self) -> Measure | None:
        return Weighted(self.layout.space.scope, self.layout.space.normalised_prior.p)

    def add_own_notes(self, findings: Findings) -> None:  # noqa: B027 (most have none)
        """Those that apply only to this kind of support."""

    def quantiles(self) -> Mapping[str, Mapping[float, float]]:
        return {}

    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        for start in range(0, max(count, 1), SAMPLE_BATCH):
            with np.errstate(all="ignore"):
                batch = self.draw(min(SAMPLE_BATCH, count - start), random)
            yield batch
