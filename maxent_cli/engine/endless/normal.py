"""Means and covariances on the whole line give a normal, in any number of dimensions."""

import math
from dataclasses import dataclass, replace

import numpy as np

from maxent_cli.analysis.endless.normal import Normal, NormalAnswer
from maxent_cli.analysis.notes import named
from maxent_cli.analysis.solution import Conflict
from maxent_cli.diagnostics import Diagnostic
from maxent_cli.engine.finite import Failure
from maxent_cli.language.tree import constant
from maxent_cli.model.claims import Claim
from maxent_cli.model.continuum.continuum import Continuum
from maxent_cli.model.continuum.polynomials import Expansion, NotQuadratic, Polynomial, degree
from maxent_cli.model.model import Model
from maxent_cli.model.ranges import describe_range
from maxent_cli.model.support import name_node
from maxent_cli.problem.nodes import Text
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.covariance import completed, room_for, smallest_indefinite_block
from maxent_cli.solver.fitting import Fit
from maxent_cli.solver.verifier import is_optimal


@dataclass(frozen=True)
class Moments:
    """The mean, and the entries of the covariance that the constraints fix; the others are NaN."""

    mean: Floats
    covariance: Floats
    # Each column as a polynomial in the distance from the mean.
    polynomials: list[Polynomial]


def fixed_moments(model: Model) -> Moments | None:
    """None unless the problem is one of exact first and second moments on the whole of ℝⁿ."""
    support, constraints = model.support, model.constraints
    low, high, sigma = constraints.ends
    is_plain = (
        not (support.finite or support.where or support.prior or model.ratio_limits) and model.statistics == "boltzmann"
    )
    is_everywhere = all(not i.step and np.isinf([i.low, i.high]).all() for i in (support.intervals or {}).values())
    if (
        not (is_plain and is_everywhere and len(constraints.formulas) == len(constraints) == len(low))
        or sigma.any()
        or (low != high).any()
    ):
        return None
    size = len(support.variables)
    try:
        polynomials = _expanded(model, np.zeros(size))
        linear = [at for at, terms in enumerate(polynomials) if degree(terms) <= 1]
        if (means := _solved([polynomials[at] for at in linear], low[linear], 1)) is None:
            return None
        mean = np.array([means.get((at,), 0.0) for at in range(size)])
        polynomials = _expanded(model, mean)
    except NotQuadratic:
        return None
    quadratic = [at for at, terms in enumerate(polynomials) if degree(terms) == 2]
    if (entries := _solved([polynomials[at] for at in quadratic], low[quadratic], 2)) is None:
        return None
    covariance = np.full((size, size), np.nan)
    for (first, second), value in entries.items():
        covariance[first, second] = covariance[second, first] = value
    return Moments(mean, covariance, polynomials)


def _expanded(model: Model, origin: Floats) -> list[Polynomial]:
    expansion = Expansion(model.names, dict(zip(model.support.variables, origin.tolist(), strict=True)))
    return [expansion.of(formula.tree) for formula in model.constraints.formulas.values()]


def _system(polynomials: list[Polynomial], order: int) -> tuple[list[tuple[int, ...]], Floats]:
    monomials = list(dict.fromkeys(monomial for terms in polynomials for monomial in terms if len(monomial) == order))
    place = {monomial: at for at, monomial in enumerate(monomials)}
    matrix = np.zeros((len(polynomials), len(monomials)))
    for row, terms in enumerate(polynomials):
        for monomial in terms.keys() & place.keys():
            matrix[row, place[monomial]] = terms[monomial]
    return monomials, matrix


def _least_squares(matrix: Floats, right: Floats) -> tuple[Floats, int]:
    if (np.count_nonzero(matrix, axis=0) == 1).all() and (np.count_nonzero(matrix, axis=1) == 1).all():
        rows, columns = np.nonzero(matrix)  # the usual case, one constraint an entry, needs no factorisation
        return (right[rows] / matrix[rows, columns])[np.argsort(columns)], len(rows)
    solution, _, rank, _ = np.linalg.lstsq(matrix, right)
    return np.asarray(solution, np.float64), int(rank)


def _solved(polynomials: list[Polynomial], targets: Floats, order: int) -> dict[tuple[int, ...], float] | None:
    """The mean of each monomial of this order, if the targets determine all that occur."""
    monomials, matrix = _system(polynomials, order)
    values, rank = _least_squares(matrix, targets - [terms.get((), 0.0) for terms in polynomials])
    return dict(zip(monomials, values.tolist(), strict=True)) if rank == len(monomials) else None


def solve_normal(model: Model, moments: Moments, tolerance: float) -> NormalAnswer | None:
    """None unless the closed form exists and the verifier accepts it."""
    if (covariance := completed(moments.covariance)) is None:
        return None
    continuum = Continuum.of(model.support, model.names)
    law = Normal(continuum, moments.mean, covariance, constant(0, name_node(Text("", model.support.position)).span))
    nodes = law.sigma_points()
    p = np.full(len(nodes), 1 / len(nodes))
    nodes = replace(nodes, log_weight=np.log(p) - law.log_density(continuum.scope(nodes)))
    layout = model.lay_out(continuum.space(nodes))
    multipliers, dependent = _multipliers(moments.polynomials, np.asarray(np.linalg.inv(covariance), np.float64))
    state = layout.program.entropy.at(layout.program.features.scores(multipliers))
    # With p at these nodes equal, the exponent is the normal's own, and their moments are exact.
    if not np.allclose(state.p, p, rtol=1e-7) or not is_optimal(layout.program, (), multipliers, p, tolerance):
        return None
    fit = Fit(multipliers, p, state.alpha, (), np.ones(len(p), bool), dependent, 0)
    return NormalAnswer(model, layout, fit, law.as_density(), law)


def _multipliers(polynomials: list[Polynomial], precision: Floats) -> tuple[Floats, Mask]:
    """The quadratic features make up −z'Λz/2, and the linear ones cancel what else those bring."""
    multipliers, dependent = np.zeros(len(polynomials)), np.zeros(len(polynomials), bool)
    for order in (2, 1):
        own = [at for at, terms in enumerate(polynomials) if degree(terms) == order]
        monomials, matrix = _system([polynomials[at] for at in own], order)
        if order == 2:
            wanted = [-precision[pair] / (2 if pair[0] == pair[1] else 1) for pair in monomials]
        else:
            wanted = [-multipliers @ [terms.get(monomial, 0.0) for terms in polynomials] for monomial in monomials]
        multipliers[own], rank = _least_squares(matrix.T, np.array(wanted))
        dependent[own] = rank < len(own)
    return multipliers, dependent


def why_no_normal(model: Model, moments: Moments) -> Failure | None:
    """For more dimensions than quadrature could look into."""
    variables, constraints = model.support.variables, model.constraints
    if members := smallest_indefinite_block(moments.covariance):
        touching = [
            row
            for row, terms in enumerate(moments.polynomials)
            if degree(terms) == 2 and all(set(m) <= set(members) for m in terms)
        ]
        rows = np.flatnonzero(constraints.with_needs(np.isin(np.arange(len(constraints)), touching)))
        claim, terms = constraints.locate(int(rows[-1]))[0], moments.polynomials[rows[-1]]
        stated, hint = [-math.inf, math.inf], "their covariance matrix is not positive definite"
        if isinstance(claim, Claim) and len(pairs := [monomial for monomial in terms if len(monomial) == 2]) == 1:
            room = room_for(moments.covariance, members, *pairs[0])
            stated = sorted(claim.as_stated(terms[pairs[0]] * end + terms.get((), 0.0)) for end in room)
            hint = f"with {named(model, rows[:-1])}, {describe_range(claim.quantity, *stated)}"
        ends = [end if math.isfinite(end) else None for end in stated]
        positions = tuple(dict.fromkeys(constraints.position(row) for row in rows.tolist()))
        error = Diagnostic(
            "error", "infeasible", "these constraints cannot hold together", positions[-1], hint, positions[:-1]
        )
        return Failure("infeasible", (error,), Conflict(tuple(constraints.names[row] for row in rows.tolist()), *ends))
    loose = np.flatnonzero(np.isnan(np.diag(moments.covariance)))
    rest = np.setdiff1d(np.arange(len(variables)), loose)
    if len(loose) and (not len(rest) or completed(moments.covariance[np.ix_(rest, rest)]) is not None):
        name = variables[loose[0]]
        message = f"the entropy has no maximum: nothing limits the spread of `{name}`"
        return Failure(
            "no_maximum",
            (Diagnostic("error", "no_maximum", message, model.support.position, f"add `Var[{name}] = …`"),),
        )
    return None
