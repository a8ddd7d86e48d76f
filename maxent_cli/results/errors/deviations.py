"""An estimate's *deviations*: a vector, linear in the estimate, whose squared length is its variance.

It has an entry for each cluster or replicate, and every row may be a cluster. Written out for each group of a table,
it would cost groups × rows. So it is kept as a sum, d = own + Σ amounts · vectors, of the influence of a group's own
rows and of vectors that the groups share. Its length then comes from their inner products, each found once.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from maxent_cli.diagnostics import Position
from maxent_cli.limits import require_memory
from maxent_cli.model.design.design import Clusters
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices

# A length from inner products keeps ten digits, as long as it is this share of the lengths of its terms.
_LEAST_UNCANCELLED = 1e-3
# Each two of them cost a product. A longer sum is written out.
_MOST_TERMS = 4
# The rows, their matrix, that scaled, and its factorisation.
_COPIES_IN_A_TEST = 4


class SharedVectors:
    """A matrix whose rows are deviations written out in full."""

    def __init__(self, rows: Floats) -> None:
        # Stored cluster by cluster, so that a group's part is quickly picked out.
        self.rows = np.asfortranarray(rows)
        self._products = WeakKeyDictionary[SharedVectors, Floats]()

    def products(self, other: "SharedVectors") -> Floats:
        """The inner product of each of its rows with each of the other's."""
        if other not in self._products:
            self._products[other] = self.rows @ other.rows.T
        return self._products[other]


@entity
class Deviations:
    """An estimate's deviations, as a sum of terms. They can be added, and multiplied by a number."""

    # How much of each shared vector it holds.
    amounts: Mapping[SharedVectors, Floats] = field(default_factory=dict)
    # Its own part, if any: the influence of some of the table's rows, as `Clusters.deviations` takes it.
    clusters: Clusters | None = None
    rows: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    influence: Floats = field(default_factory=lambda: np.zeros(0))
    # An entry more for each independent study that it uses, by the name of that figure.
    published: Mapping[str, float] = field(default_factory=dict)

    @staticmethod
    def of(vector: Floats) -> "Deviations":
        return Deviations({SharedVectors(vector[None]): np.ones(1)} if vector.any() else {})

    def __add__(self, other: "Deviations") -> "Deviations":
        amounts = dict(self.amounts)
        for shared, more in other.amounts.items():
            amounts[shared] = amounts.get(shared, 0) + more
        rows, influence = np.append(self.rows, other.rows), np.append(self.influence, other.influence)
        studies = {**self.published, **other.published}
        published = {name: self.published.get(name, 0) + other.published.get(name, 0) for name in studies}
        total = Deviations(amounts, self.clusters or other.clusters, rows, influence, published)
        return total if len(amounts) <= _MOST_TERMS else replace(Deviations.of(total._in_full()), published=published)

    def __mul__(self, factor: float) -> "Deviations":
        amounts = {shared: factor * amount for shared, amount in self.amounts.items()}
        published = {name: factor * entry for name, entry in self.published.items()}
        return Deviations(amounts, self.clusters, self.rows, factor * self.influence, published)

    @cached_property
    def length(self) -> float:
        """The standard error."""
        return math.hypot(self._length_in_sample(), *self.published.values())

    def _length_in_sample(self) -> float:
        square = terms = 0.0
        for (first, left), (second, right) in product(self.amounts.items(), repeat=2):
            square += float(left @ first.products(second) @ right)
        for shared, amounts in self.amounts.items():
            terms += np.abs(amounts) @ np.sqrt(shared.products(shared).diagonal())
        if self.clusters:
            touched, totals, own_square = self.clusters.scaled_totals(self.influence, self.rows)
            square += own_square
            terms += math.sqrt(totals @ totals)
            # A shared vector is centred in each stratum already, so it is blind to the centring of the own part.
            for shared, amounts in self.amounts.items():
                square += 2 * float(totals @ shared.rows.T.take(touched, axis=0) @ amounts)
        return (
            math.sqrt(square) if square > (_LEAST_UNCANCELLED * terms) ** 2 else float(np.linalg.norm(self._in_full()))
        )

    @staticmethod
    def written_out(several: "Sequence[Deviations]", position: Position) -> Floats:
        """A matrix with a row for each."""
        studies = dict.fromkeys(name for each in several for name in each.published)
        rows: list[Floats] = []
        for each in several:
            rows.append(each._in_full())
            require_memory(_COPIES_IN_A_TEST * rows[-1].nbytes * len(several), "this test", position)
        published = [[each.published.get(name, 0) for name in studies] for each in several]
        return np.column_stack([np.broadcast_arrays(*rows), published])

    def _in_full(self) -> Floats:
        own = self.clusters.deviations(self.influence, self.rows) if self.clusters else np.zeros(1)
        return sum((amounts @ shared.rows for shared, amounts in self.amounts.items()), own)
