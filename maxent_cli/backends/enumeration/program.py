"""The one convex problem behind every kind of file: minimise A(Fλ) + ψ(λ)."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.enumeration.entropy import Entropy
from maxent_cli.backends.enumeration.witness import Witness
from maxent_cli.records import frozen
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.features.base import Features
from maxent_cli.solver.features.low_rank import LowRank
from maxent_cli.solver.region import Region
from maxent_cli.solver.targets import Targets


@frozen
class Face:
    """λ runs off to infinity along `direction`, and that holds some outcomes at their limits."""

    direction: Floats
    down: Mask
    up: Mask


@frozen
class Program:
    features: Features
    entropy: Entropy
    targets: Targets
    witness: Witness
    # A cheaper stand-in for the features' covariance, while no σ is less than these targets'.
    low_rank: LowRank | None = None

    @property
    def region(self) -> Region:
        return self.entropy.region

    @property
    def pass_work(self) -> int:
        """Of one product with the features, in the units of the budgets."""
        per_outcome = self.features.count if self.features.is_dense else settings.SPARSE_WORK_AN_OUTCOME
        return settings.OVERHEAD_WORK + self.features.size * per_outcome

    def means(self, p: Floats) -> Floats:
        """Dividing by the sum keeps its last digits out of a feature that is nearly constant."""
        return self.features.moments(p) / float(p.sum())

    def column_sizes(self) -> Floats:
        """Each column's root mean square, under a distribution that is strictly within the region."""
        return np.sqrt(self.features.squares(self.region.inner_point()))

    def on(self, face: Face) -> "Program":
        entropy = self.entropy.within(self.region.pinned(face.down, face.up))
        return replace(self, entropy=entropy, targets=self.targets.tightened(face.direction))

    def with_targets(self, targets: Targets) -> "Program":
        return replace(self, targets=targets)
