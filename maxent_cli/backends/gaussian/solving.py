"""Quadratic features on the whole line give a normal, in any number of dimensions, or a reason why there is none."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import lay_out
from maxent_cli.backends.enumeration.oracle import OutcomeOracle
from maxent_cli.backends.enumeration.verifier import is_optimal
from maxent_cli.backends.gaussian import settings
from maxent_cli.backends.gaussian.answer import Normal, NormalAnswer
from maxent_cli.backends.gaussian.covariance import completed, room_for, smallest_indefinite_block
from maxent_cli.backends.gaussian.quadratics import Quadratics, coefficients, least_squares, quadratics_of
from maxent_cli.backends.gaussian.search import Candidate, feasible_normals
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.polynomials import degree
from maxent_cli.backends.quadrature.search import verdicts
from maxent_cli.language.tree import constant
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.model import Model
from maxent_cli.problem.nodes import Text
from maxent_cli.solver.arrays import Floats


def solve_normal(model: Model, request: Request) -> NormalAnswer | Failure:
    problem = quadratics_of(model)
    assert problem is not None
    found = _settled(model, problem, request.tolerance) or verdicts.no_normal(model)
    if isinstance(found, NormalAnswer):
        program = found.layout.program
        request.trace.phase("a normal, from its mean and covariance")
        request.trace.close(OutcomeOracle(program).at(found.fit.multipliers), program.targets)
    return found


def _settled(model: Model, problem: Quadratics, tolerance: float) -> NormalAnswer | Failure | None:
    """None if neither an answer nor a reason could be established this way."""
    if (known := problem.known_covariance) is not None:
        if (covariance := completed(known)) is not None:
            if answer := _verified(model, problem, _with_multipliers(problem, covariance), tolerance):
                return answer
        elif (members := smallest_indefinite_block(known)) and (clash := _clash(model, problem, known, members)):
            return clash
    if len(problem.columns) * len(problem.origin) ** 2 > settings.LARGEST_SEARCH:
        return None
    candidates = feasible_normals(problem.matrices, problem.targets)
    if loose := _loose_variables(problem):
        names = [model.support.variables[at] for at in loose]
        return verdicts.free_to_spread(model, names) if next(candidates, None) else None
    return _verified(model, problem, best, tolerance) if (best := _last(candidates)) else None


def _last(candidates: Iterator[Candidate]) -> Candidate | None:
    return next(iter(deque(candidates, maxlen=1)), None)


def _verified(model: Model, problem: Quadratics, found: Candidate, tolerance: float) -> NormalAnswer | None:
    continuum = Continuum.of(model.support, model.names)
    anchor = constant(0, Text("", model.support.position).as_name.span)
    law = Normal(continuum, problem.origin + found.mean, found.covariance, anchor)
    try:
        nodes = law.sigma_points()
    except np.linalg.LinAlgError:  # too flat for float64
        return None
    p = np.full(len(nodes), 1 / len(nodes))
    nodes = replace(nodes, log_weight=np.log(p) - law.log_density(continuum.scope(nodes)))
    layout = lay_out(model, continuum.space(nodes))
    state = layout.program.entropy.at(layout.program.features.scores(found.multipliers))
    # With p at these nodes equal, the exponent is the normal's own, and their moments are exact.
    if not (np.allclose(state.p, p, rtol=settings.SIGMA_POINT_TOLERANCE) and _is_exponent_of(law, problem, found)):
        return None
    if not is_optimal(layout.program, (), found.multipliers, p, tolerance):
        return None
    fit = Fit(found.multipliers, (), found.dependent, 0, p, state.alpha, np.ones(len(p), bool))
    return NormalAnswer(model, fit, layout, law.as_density(), law)


def _is_exponent_of(law: Normal, problem: Quadratics, found: Candidate) -> bool:
    """The sigma points all lie on one ellipsoid, so they cannot show the exponent's curvature. Its terms do."""
    curvature = np.zeros(law.covariance.shape)
    for weight, terms in zip([*found.multipliers.tolist(), 1.0], [*problem.columns, problem.tilt], strict=True):
        for monomial, value in terms.items():
            if len(monomial) == 2:
                curvature[monomial] += weight * value
    standard, size = law.root.T @ (curvature + curvature.T) @ law.root, np.abs(law.root)
    noise = settings.ROUNDING_LEVEL * (size.T @ np.abs(curvature + curvature.T) @ size)
    return bool(
        (
            np.abs(standard + np.eye(len(standard)))
            <= settings.CURVATURE_TOLERANCE + np.minimum(noise, settings.MOST_CURVATURE_ROUNDING)
        ).all()
    )


def _with_multipliers(problem: Quadratics, covariance: Floats) -> Candidate:
    """The quadratic features make up −z'Λz/2, and the linear ones cancel what else those bring."""
    columns, precision = problem.columns, np.linalg.inv(covariance)
    multipliers, dependent = np.zeros(len(columns)), np.zeros(len(columns), bool)
    for order in (2, 1):
        own = problem.of_degree(order)
        monomials, matrix = coefficients([columns[at] for at in own], order)
        if order == 2:
            wanted = [-precision[pair] / (2 if pair[0] == pair[1] else 1) for pair in monomials]
        else:
            wanted = [-multipliers @ [terms.get(monomial, 0.0) for terms in columns] for monomial in monomials]
        multipliers[own], rank = least_squares(matrix.T, np.array(wanted))
        dependent[own] = rank < len(own)
    return Candidate(np.zeros(len(covariance)), covariance, multipliers, dependent)


def _loose_variables(problem: Quadratics) -> list[int]:
    """Those of a direction in which more variance changes no constraint."""
    curvatures = problem.matrices[:, 1:, 1:]
    if len(unsquared := np.flatnonzero(~np.diagonal(curvatures, axis1=1, axis2=2).any(axis=0))):
        return [int(unsquared[0])]
    rows = curvatures[curvatures.any(axis=2)]
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    _, sizes, directions = np.linalg.svd(np.linalg.qr(rows / np.abs(rows).max(axis=0), mode="r"))
    is_loose = len(sizes) < len(directions) or sizes[-1] < settings.NULL_SINGULAR_VALUE * sizes[0]
    return np.flatnonzero(np.abs(directions[-1]) > settings.LEAST_COMPONENT).tolist() if is_loose else []


def _clash(model: Model, problem: Quadratics, known: Floats, members: list[int]) -> Failure | None:
    """For a block of the covariance that is not positive definite."""
    constraints = model.constraints
    if not (columns := _columns_fixing(problem, members)):
        return None
    rows = constraints.with_needs(np.isin(np.arange(len(constraints)), constraints.row_of_column[columns]))
    row, terms = int(constraints.row_of_column[columns[-1]]), problem.columns[columns[-1]]
    claim, pair = constraints.locate(row)[0], max(terms, key=len)
    assert isinstance(claim, Claim)
    room = room_for(known, members, *pair)
    low, high = sorted(claim.as_stated(terms[pair] * end + terms.get((), 0.0)) for end in room)
    return verdicts.out_of_reach(model, np.flatnonzero(rows), row, claim.quantity, (low, high))


def _columns_fixing(problem: Quadratics, members: list[int]) -> list[int] | None:
    """The fewest that make this block what it is, with an entry's last. None unless each entry has one to itself."""
    inside = set(members)
    within = [at for at, terms in enumerate(problem.columns) if terms and all(set(term) <= inside for term in terms)]
    entries = [at for at in within if degree(problem.columns[at]) == 2]
    pairs, matrix = coefficients([problem.columns[at] for at in entries], 2)
    if not len(entries) == len(pairs) == np.count_nonzero(matrix) == math.comb(len(members) + 1, 2):
        return None
    if not any(len(term) == 1 for at in entries for term in problem.columns[at]):
        return entries
    # A moment about some other point, such as E[x²], clashes with the mean, unless no mean would do.
    means, terms = [at for at in within if degree(problem.columns[at]) == 1], problem.columns[entries[0]]
    if len(members) > 1 or len(means) != 1:
        return None
    square, slope = terms[pairs[0]], terms[pairs[0][:1]]
    above_vertex = (problem.targets.low[entries[0]] - terms.get((), 0.0)) / square + (slope / square / 2) ** 2
    return [*means, *entries] if above_vertex > 0 else None
