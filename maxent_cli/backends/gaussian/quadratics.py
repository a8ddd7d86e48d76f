"""Problems on the whole of ℝⁿ whose features are all quadratic. If one has an answer, that is a normal."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from maxent_cli.backends.quadrature.domain.polynomials import (
    Expansion,
    NotQuadratic,
    Polynomial,
    as_matrix,
    degree,
    mixture,
)
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Endless
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.targets import Targets


@entity
class Quadratics:
    """Each column, and the tilt of the fixed multipliers, as a polynomial in the distance from the origin."""

    # The mean, in each variable whose mean is fixed.
    origin: Floats
    has_fixed_mean: frozenset[int]
    columns: list[Polynomial]
    tilt: Polynomial
    targets: Targets

    @staticmethod
    def of(model: Model) -> "Quadratics | None":
        if not _is_plain(model):
            return None
        low, high, sigma = model.constraints.ends
        size = len(model.support.variables)
        try:
            columns, tilt = _expanded(model, np.zeros(size))
            linear = [at for at, terms in enumerate(columns) if degree(terms) <= 1 and low[at] == high[at]]
            solved = _solved([columns[at] for at in linear], low[linear], 1) or {}
            origin = _origin(means := {at: value for (at,), value in solved.items()}, [*columns, tilt], size)
            columns, tilt = _expanded(model, origin)
        except NotQuadratic:
            return None
        return Quadratics(origin, frozenset(means), columns, tilt, Targets(low, high, sigma, np.zeros(len(low))))

    def of_degree(self, order: int) -> list[int]:
        return [at for at, terms in enumerate(self.columns) if degree(terms) == order]

    @cached_property
    def known_covariance(self) -> Floats | None:
        """With NaN for the free entries. None unless fixing entries is all that the quadratic columns do."""
        if self.tilt or self.targets.is_interval.any() or not self.targets.hard.all():
            return None
        columns = [self.columns[at] for at in self.of_degree(2)]
        if any(len(term) == 1 and term[0] not in self.has_fixed_mean for terms in columns for term in terms):
            return None
        if (entries := _solved(columns, self.targets.low[self.of_degree(2)], 2)) is None:
            return None
        covariance = np.full((len(self.origin),) * 2, np.nan)
        for (first, second), value in entries.items():
            covariance[first, second] = covariance[second, first] = value
        return covariance

    @cached_property
    def matrices(self) -> Floats:
        """Each column's, then the tilt's."""
        return np.array([as_matrix(terms, len(self.origin)) for terms in (*self.columns, self.tilt)])


@lru_cache(maxsize=1)
def quadratics_of(model: Model) -> Quadratics | None:
    """Kept from the question of cost for the solve that follows it."""
    return Quadratics.of(model)


def _is_plain(model: Model) -> bool:
    support, constraints = model.support, model.constraints
    return (
        isinstance(support, Endless)
        and not (support.finite or support.where or support.prior or model.ratio_limits)
        and model.statistics == "boltzmann"
        and all(not each.step and np.isinf([each.low, each.high]).all() for each in support.intervals.values())
        and len(constraints.formulas) == len(constraints.row_of_column)
    )


def _expanded(model: Model, origin: Floats) -> tuple[list[Polynomial], Polynomial]:
    expansion = Expansion(model.names, dict(zip(model.support.variables, origin.tolist(), strict=True)))
    return (
        [expansion.of(formula.tree) for formula in model.constraints.formulas.values()],
        mixture((claim.low, expansion.of(claim.subject)) for claim in model.constraints.fixed),
    )


def _origin(means: dict[int, float], polynomials: Sequence[Polynomial], size: int) -> Floats:
    """A variable whose mean is free starts at the vertex of a parabola in it, so that (x − 1e9)² keeps its digits."""
    vertices = {
        monomial[0]: -terms[monomial[:1]] / (2 * value)
        for terms in polynomials
        for monomial, value in terms.items()
        if len(monomial) == 2 and monomial[0] == monomial[1] and monomial[:1] in terms
    }
    return np.array([means.get(at, vertices.get(at, 0.0)) for at in range(size)])


def coefficients(polynomials: Sequence[Polynomial], order: int) -> tuple[list[tuple[int, ...]], Floats]:
    """The monomials of this order that occur, and polynomials × monomials."""
    monomials = list(dict.fromkeys(monomial for terms in polynomials for monomial in terms if len(monomial) == order))
    place = {monomial: at for at, monomial in enumerate(monomials)}
    matrix = np.zeros((len(polynomials), len(monomials)))
    for row, terms in enumerate(polynomials):
        for monomial in terms.keys() & place.keys():
            matrix[row, place[monomial]] = terms[monomial]
    return monomials, matrix


def least_squares(matrix: Floats, right: Floats) -> tuple[Floats, int]:
    """The solution and the rank."""
    if (np.count_nonzero(matrix, axis=0) == 1).all() and (np.count_nonzero(matrix, axis=1) == 1).all():
        rows, columns = np.nonzero(matrix)  # the usual case, one constraint an entry, needs no factorisation
        return (right[rows] / matrix[rows, columns])[np.argsort(columns)], len(rows)
    solution, _, rank, _ = np.linalg.lstsq(matrix, right)
    return np.asarray(solution, np.float64), int(rank)


def _solved(polynomials: Sequence[Polynomial], targets: Floats, order: int) -> dict[tuple[int, ...], float] | None:
    """The mean of each monomial of this order, if the targets determine all that occur."""
    monomials, matrix = coefficients(polynomials, order)
    values, rank = least_squares(matrix, targets - [terms.get((), 0.0) for terms in polynomials])
    return dict(zip(monomials, values.tolist(), strict=True)) if rank == len(monomials) else None
