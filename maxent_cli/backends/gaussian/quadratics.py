"""A model on the whole of ℝⁿ whose features are all linear or quadratic. If it has an answer, that is a normal."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from maxent_cli.backends.quadrature.domain.polynomials import Expansion, NotQuadratic, Polynomial, degree, mixture
from maxent_cli.model.model import Model
from maxent_cli.model.support.domains import Interval
from maxent_cli.model.support.kinds import Endless
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.targets import Targets


class Terms:
    """The terms of one degree in the columns of that degree: `matrix` is those columns × the monomials that occur."""

    def __init__(self, columns: Sequence[Polynomial], order: int, among: Mask | None = None) -> None:
        self.columns = [
            at for at, terms in enumerate(columns) if degree(terms) == order and (among is None or among[at])
        ]
        own = [columns[at] for at in self.columns]
        self.monomials = list(dict.fromkeys(monomial for terms in own for monomial in terms if len(monomial) == order))
        self._constants = [terms.get((), 0.0) for terms in own]
        place = {monomial: at for at, monomial in enumerate(self.monomials)}
        self.matrix = np.zeros((len(own), len(place)))
        for row, terms in enumerate(own):
            for monomial in terms.keys() & place.keys():
                self.matrix[row, place[monomial]] = terms[monomial]

    def means(self, targets: Floats) -> dict[tuple[int, ...], float]:
        """The mean of each monomial, if the targets determine them all. If not, of none."""
        values, rank = least_squares(self.matrix, targets[self.columns] - self._constants)
        return dict(zip(self.monomials, values.tolist(), strict=True)) if rank == len(values) else {}


def least_squares(matrix: Floats, right: Floats) -> tuple[Floats, int]:
    """The solution and the rank. The usual case, with one constraint to each entry, needs no factorisation."""
    rows, columns = np.nonzero(matrix)
    if len(rows) == len(matrix) == len(matrix.T) == len(set(rows)) == len(set(columns)):
        return (right / matrix[rows, columns])[np.argsort(columns)], len(rows)
    solution, _, rank, _ = np.linalg.lstsq(matrix, right)
    return np.asarray(solution, np.float64), int(rank)


@entity
class Quadratics:
    """Each column, and the tilt of the fixed multipliers, as a polynomial in the distance from the origin."""

    # The mean, in each variable whose mean is fixed.
    origin: Floats
    fixed_means: frozenset[tuple[int, ...]]
    columns: list[Polynomial]
    tilt: Polynomial
    targets: Targets

    @cached_property
    def second_order(self) -> Terms:
        return Terms(self.columns, 2)

    def known_covariance(self) -> Floats | None:
        """The covariance, with NaN for the free entries. None unless fixing entries is all that the quadratics do."""
        if self.tilt or self.targets.is_noisy or not self.targets.are_points:
            return None
        linear = {term for at in self.second_order.columns for term in self.columns[at] if len(term) == 1}
        if not (linear <= self.fixed_means and (entries := self.second_order.means(self.targets.low))):
            return None
        covariance = np.full((len(self.origin),) * 2, np.nan)
        for pair, value in entries.items():
            covariance[pair] = covariance[pair[::-1]] = value
        return covariance


@lru_cache(maxsize=1)
def quadratics_of(model: Model) -> Quadratics | None:
    """A model's columns as quadratics, or None if they are not.

    It is kept from the question of cost for the solve that follows.
    """
    support, constraints = model.support, model.constraints
    assert isinstance(support, Endless)
    if support.finite or support.where or support.prior or model.ratio_limits or model.statistics != "boltzmann":
        return None
    if any(constraints.margins()) or any(each != Interval(-np.inf, np.inf) for each in support.intervals.values()):
        return None

    def expanded(origin: Floats) -> list[Polynomial]:
        expansion = Expansion(dict(zip(support.variables, origin.tolist(), strict=True)))
        tilt = mixture((claim.low, expansion.of(claim.subject)) for claim in constraints.fixed)
        return [*(expansion.of(formula.tree) for formula in constraints.formulas.values()), tilt]

    (low, high, sigma), origin = constraints.ends, np.zeros(len(support.variables))
    try:
        polynomials = expanded(origin)
    except NotQuadratic:
        return None
    # A variable whose mean is free starts at the vertex of a parabola in it, so that (x − 1e9)² keeps its digits.
    for terms in polynomials:
        for [at] in (term for term in terms if len(term) == 1 and 2 * term in terms):
            origin[at] = -terms[at,] / (2 * terms[at, at])
    means = Terms(polynomials[:-1], 1, low == high).means(low)
    for monomial, mean in means.items():
        origin[monomial] = mean
    *columns, tilt = expanded(origin)
    return Quadratics(origin, frozenset(means), columns, tilt, Targets(low, high, sigma, np.zeros(len(low))))
