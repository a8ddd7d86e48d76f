"""From quadratic constraints to a verified normal, or a reason why there is none."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.driver.conflicts import infeasible, range_hints
from maxent_cli.backends.driver.solving import verifies
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.weighted_answer import Fit
from maxent_cli.backends.gaussian.answer import Normal, NormalAnswer, NormalDensity
from maxent_cli.backends.gaussian.covariance import completed, indefinite_block, room_for
from maxent_cli.backends.gaussian.quadratics import Quadratics, Terms, least_squares, quadratics_of
from maxent_cli.backends.gaussian.search import NormalFit, feasible_normals
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.polynomials import as_matrix, mixture
from maxent_cli.backends.quadrature.search.verdicts import with_a_word_on_ends
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats

# Constraints × variables², past which the general search is not tried.
_LARGEST_SEARCH = 10**7
# A singular value below the first share is 0, and a variable with less than the second of its vector is not in it.
_NULL_SINGULAR_VALUE = 1e-15
_LEAST_COMPONENT = 1e-9


def solve_quadratic(model: Model, request: Request) -> NormalAnswer | Failure:
    """The normal that meets a model: by completing the covariance if its entries are fixed, or else by a search."""
    problem = quadratics_of(model)
    assert problem is not None
    found: NormalAnswer | Failure | None = None
    if (known := problem.known_covariance()) is not None:
        if members := indefinite_block(known):
            found = _clash(model, problem, known, members)
        elif not np.isnan(np.trace(known)) and (covariance := completed(known)) is not None:
            found = _verified(model, request, problem, _with_multipliers(problem, covariance))
    if not found and len(problem.columns) * len(problem.origin) ** 2 <= _LARGEST_SEARCH:
        found = _searched(model, request, problem)
    message = "found no normal that meets these constraints with the most entropy, and no proof that there is none"
    hint = "check that some positive definite covariance matrix meets them, and that they limit every variance"
    return found or Failure.of("not_converged", message, model.support.position, hint)


def _searched(model: Model, request: Request, problem: Quadratics) -> NormalAnswer | Failure | None:
    matrices = np.array([as_matrix(terms, len(problem.origin)) for terms in (*problem.columns, problem.tilt)])
    loose, best = [model.support.variables[at] for at in _loose_variables(matrices[:, 1:, 1:])], None
    for best in feasible_normals(matrices, problem.targets):  # noqa: B007 (the last is the best)
        if loose:
            listed = " and ".join(f"`{name}`" for name in loose) + (" together" if loose[1:] else "")
            hint = f"add a bound to the domain, a prior that falls off, or a variance, such as `Var[{loose[0]}] = 1`"
            message = f"the entropy has no maximum: nothing limits the spread of {listed}"
            return Failure.of("no_maximum", message, model.support.position, hint)
    return best and _verified(model, request, problem, best)


def _verified(model: Model, request: Request, problem: Quadratics, found: NormalFit) -> NormalAnswer | None:
    """The answer, if the driver's verifier passes the multipliers on the normal's *sigma points*.

    Those are its centre and ±√(n + ½) along n orthogonal directions. Equally likely, they give the exact mean of any
    cubic. The directions are random, so that only the normal's own exponent makes them equally likely.
    """
    continuum, size = Continuum.of(model.support), len(problem.origin)
    law = Normal(continuum, problem.origin + found.mean, found.covariance)
    directions = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size)))[0]
    with suppress(np.linalg.LinAlgError):
        nodes = law.nodes_at(math.sqrt(size + 0.5) * np.hstack([directions, -directions, np.zeros((size, 1))]))
        p = np.full(len(nodes), 1 / len(nodes))
        nodes = replace(nodes, log_weight=np.log(p) - law(continuum.scope(nodes)))
        listed = ListedProblem.of(model, continuum.space(nodes))
        point = listed.at(found.multipliers)
        point.state = replace(point.state, p=p)
        if verifies(listed, (), point, request.tolerance):
            request.trace.phase("a normal, from its mean and covariance")
            request.trace.close(point, listed.targets)
            fit = Fit(found.multipliers, (), found.dependent, 0, p, point.alpha, p > 0)
            return NormalAnswer(model, fit, listed, law.density(NormalDensity), law)
    return None


def _with_multipliers(problem: Quadratics, covariance: Floats) -> NormalFit:
    """The quadratic columns make up −zᵀΣ⁻¹z / 2, and the linear ones cancel what else those bring."""
    columns, precision = problem.columns, np.linalg.inv(covariance)
    multipliers, dependent = np.zeros(len(columns)), np.zeros(len(columns), bool)
    wanted = {pair: -precision[pair] * len(set(pair)) / 2 for pair in problem.second_order.monomials}
    for terms in (problem.second_order, Terms(columns, 1)):
        coefficients = np.array([wanted.get(monomial, 0.0) for monomial in terms.monomials])
        multipliers[terms.columns], rank = least_squares(terms.matrix.T, coefficients)
        dependent[terms.columns] = rank < len(terms.columns)
        wanted = mixture(zip(-multipliers, columns, strict=True))
    return NormalFit(np.zeros(len(covariance)), covariance, multipliers, dependent)


def _loose_variables(curvatures: Floats) -> list[int]:
    """The variables of a direction in which more variance changes none of these quadratic forms."""
    if len(unsquared := np.flatnonzero(~np.einsum("kii->ki", curvatures).any(axis=0))):
        return [unsquared[0]]
    rows = curvatures[curvatures.any(axis=2)]
    rows /= np.abs(rows).max(axis=1, keepdims=True)
    _, sizes, directions = np.linalg.svd(np.linalg.qr(rows / np.abs(rows).max(axis=0), mode="r"))
    is_loose = len(sizes) < len(directions) or sizes[-1] < _NULL_SINGULAR_VALUE * sizes[0]
    return list(np.flatnonzero(np.abs(directions[-1]) > _LEAST_COMPONENT)) if is_loose else []


def _clash(model: Model, problem: Quadratics, known: Floats, members: list[int]) -> Failure | None:
    """The conflict of a block of the covariance that is not positive definite, with the range of its last entry."""
    if not (columns := _columns_fixing(problem, members)):
        return None
    constraints, terms = model.constraints, problem.columns[columns[-1]]
    *_, row = own = constraints.row_of_column[columns].tolist()
    rows = np.flatnonzero(constraints.with_needs(np.isin(np.arange(len(constraints)), own)))
    claim, pair = constraints.locate(row)[0], max(terms, key=len)
    assert isinstance(claim, Claim)
    means = (terms[pair] * end + terms.get((), 0.0) for end in room_for(known, members, *pair))
    low, high = sorted(float(claim.as_stated(mean)) for mean in means)
    hints = range_hints(constraints, rows, row, (low, high))
    return with_a_word_on_ends(model, infeasible(model, rows, row, (low, high), hints), row)


def _columns_fixing(problem: Quadratics, members: list[int]) -> list[int] | None:
    """The fewest columns that determine a block, with an entry's last. None unless each entry has one to itself."""
    within = np.array([set(members).issuperset(sum(terms, ())) for terms in problem.columns])
    entries, means = Terms(problem.columns, 2, within), Terms(problem.columns, 1, within).columns
    if {*entries.matrix.shape, np.count_nonzero(entries.matrix)} != {math.comb(len(members) + 1, 2)}:
        return None
    if not any(len(term) == 1 for at in entries.columns for term in problem.columns[at]):
        return entries.columns
    # A moment about some other point, such as E[x²], clashes with the mean, unless no mean would do.
    if len(members) > 1 or len(means) != 1:
        return None
    [at], [column] = members, entries.columns
    constant, slope, square = (problem.columns[column].get((at,) * power, 0.0) for power in range(3))
    above_vertex = (problem.targets.low[column] - constant) / square + (slope / square / 2) ** 2
    return [*means, column] if above_vertex > 0 else None
