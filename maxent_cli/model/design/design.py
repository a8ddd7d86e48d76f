"""A sampling design, and the variance that it gives to any estimator.

Every method ends in an estimate's *deviations*: a vector, linear in the estimate, whose squared length is its variance.
The formulas are those of Wolter, Introduction to Variance Estimation, chapters 4 and 6.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from maxent_cli.diagnostics import Position
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices

T = TypeVar("T")


@entity
class Clusters:
    """The units that were drawn, with replacement but for a finite-population correction."""

    # For each row of the table; None if each row is a cluster.
    of_row: Indices | None
    # For each cluster.
    strata: Indices
    # For each stratum: how many clusters were drawn, and the share of its population that was not.
    drawn: Floats
    unsampled: Floats
    name: Callable[[int], str]
    # For rows that stand for several draws each: how many.
    repeats: Floats | None = None

    def __len__(self) -> int:
        return len(self.strata)

    @property
    def df(self) -> int:
        return int(self.drawn.sum()) - len(self.drawn)

    @cached_property
    def _scales(self) -> Floats:
        scales = np.sqrt(self.unsampled * self.drawn / (self.drawn - 1))[self.strata]
        return scales if self.repeats is None else np.where(self.repeats > 0, scales / np.sqrt(self.repeats), 0.0)

    def deviations(self, influence: Floats) -> Floats:
        """From each row's influence: the derivative of the estimate with respect to the log of its base weight."""
        totals = influence if self.of_row is None else np.bincount(self.of_row, influence, len(self))
        if len(self.drawn) == 1:
            means = totals.sum() / self.drawn
        else:
            means = (np.bincount(self.strata, totals) / self.drawn)[self.strata]
        return np.asarray(self._scales * (totals - (means if self.repeats is None else means * self.repeats)))

    def one_row_of(self, cluster: int) -> Floats:
        """1 at one of its rows, and 0 at every other row."""
        of_row = np.arange(len(self)) if self.of_row is None else self.of_row
        return np.asarray(np.arange(len(of_row)) == (of_row == cluster).argmax(), np.float64)

    def direction(self, deviations: Floats) -> Floats:
        """The change in each row's log base weight that moves any estimate by its own deviations times these."""
        changes = self._scales * deviations
        return changes if self.of_row is None else changes[self.of_row]


class Replicates(ABC):
    """Other base weights for the same rows."""

    # Each one's factor in the variance.
    scales: Floats
    df: int

    def __len__(self) -> int:
        return len(self.scales)

    @abstractmethod
    def factors(self, replicate: int) -> Floats:
        """What each row's base weight is multiplied by."""

    @abstractmethod
    def name(self, replicate: int) -> str: ...

    def deviations(self, estimates: Floats, full_estimate: float) -> Floats:
        return np.sqrt(self.scales) * (estimates - full_estimate)


class Jackknife(Replicates):
    """Each replicate drops a cluster, and lets the rest of its stratum make up for it."""

    def __init__(self, clusters: Clusters) -> None:
        self._clusters = clusters
        self.scales = (clusters.unsampled * (clusters.drawn - 1) / clusters.drawn)[clusters.strata]
        self.df = clusters.df

    def factors(self, replicate: int) -> Floats:
        clusters = self._clusters
        stratum = clusters.strata[replicate]
        factors = np.where(clusters.strata == stratum, clusters.drawn[stratum] / (clusters.drawn[stratum] - 1), 1.0)
        factors[replicate] = 0
        return factors if clusters.of_row is None else factors[clusters.of_row]

    def name(self, replicate: int) -> str:
        return f"the replicate without {self._clusters.name(replicate)}"


class ReplicateColumns(Replicates):
    def __init__(self, columns: dict[str, Floats], base_weights: Floats, scale: float) -> None:
        self._names, self._columns = list(columns), list(columns.values())
        self._divisors = np.where(base_weights > 0, base_weights, np.inf)
        self.scales, self.df = np.full(len(columns), scale), len(columns) - 1

    def factors(self, replicate: int) -> Floats:
        return self._columns[replicate] / self._divisors

    def name(self, replicate: int) -> str:
        return f"the replicate `{self._names[replicate]}`"


@entity
class Design:
    """Errors come from `replicates` if there are any. Failing those, and if there are `clusters`, by linearisation."""

    position: Position
    # Of the table that it describes.
    rows: int
    # Whether that table is the support, and whether it is the data. It may be both.
    is_of_support: bool
    is_of_data: bool
    clusters: Clusters | None
    replicates: Replicates | None
    # Whether the file asked for these replicates, so that nothing may stand in for them.
    is_method_stated: bool = False

    is_streamed: ClassVar[bool] = False

    def settled(self, calculate: Callable[[], T]) -> T:
        """For a stream's sake, as with `Answer.settled`."""
        return calculate()

    def on_all_rows(self, values: Floats, rows: Indices | None) -> Floats:
        """From the rows that a `where` kept, with 0 for the others."""
        if rows is None:
            return values
        everywhere = np.zeros(self.rows)
        everywhere[rows] = values
        return everywhere


def at_rows(values: Floats, rows: Indices | None) -> Floats:
    return values if rows is None else values[rows]
