"""The same problem, solved in the primal by CVXPY."""

import warnings

import cvxpy
import numpy as np

from tests.soak.problem import Problem


def peer_answer(problem: Problem) -> np.ndarray | None:
    """For Boltzmann statistics. None if CVXPY is not sure of its answer."""
    possible = problem.prior > 0
    prior, lower, upper = (each[possible].astype(float) for each in (problem.prior, problem.lower, problem.upper))
    p = cvxpy.Variable(len(prior))
    cost = cvxpy.sum(cvxpy.rel_entr(p, prior / prior.sum()))
    rules = [cvxpy.sum(p) == 1, p >= lower, p <= np.minimum(upper, 1)]
    for constraint in problem.constraints:
        mean = constraint.values[possible].astype(float) @ p
        if constraint.sigma:
            cost += cvxpy.square((mean - float(constraint.low)) / constraint.sigma) / 2
        elif constraint.multiplier is not None:
            cost -= constraint.multiplier * mean
        means = [(side / (np.abs(side).max() or 1))[possible].astype(float) @ p for side in constraint.sides()]
        rules += [means[0] == 0] if means and constraint.low == constraint.high else [mean >= 0 for mean in means]
    primal = cvxpy.Problem(cvxpy.Minimize(cost), rules)
    with warnings.catch_warnings(action="ignore"):
        try:
            primal.solve(cvxpy.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
        except cvxpy.SolverError:
            return None
    if primal.status != cvxpy.OPTIMAL:
        return None
    everywhere = np.zeros(problem.size)
    everywhere[possible] = p.value
    return everywhere
