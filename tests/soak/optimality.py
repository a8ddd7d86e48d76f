"""The optimality conditions, recomputed from the reported p and λ."""

import math

import numpy as np
from scipy.optimize import linprog

from tests.soak.problem import Constraint, Problem

TOLERANCE = 1e-10
_FORM = 1e-7
_UNDERFLOW = 1e-290


def why_not_optimal(problem: Problem, p: np.ndarray, multipliers: np.ndarray, held: np.ndarray) -> str | None:
    """`multipliers` are as reported, with NaN for null. `held` marks the outcomes on the true boundary."""
    lower, upper = problem.lower.astype(float), problem.upper.astype(float)
    if abs(p.sum() - 1) > 1e-11 or (p < lower * (1 - 1e-12)).any() or (p > upper * (1 + 1e-12)).any():
        return "p is not a distribution within its limits"
    multipliers = multipliers * [constraint.scale for constraint in problem.constraints]
    for number, (constraint, multiplier) in enumerate(zip(problem.constraints, multipliers, strict=True)):
        if not _is_met(constraint, multiplier, p):
            return f"constraint {number} is not met, or its multiplier has the wrong sign"
    return None if _has_the_form(problem, p, multipliers, (held == 0) & (lower < upper)) else "p has not the form"


def _is_met(constraint: Constraint, multiplier: float, p: np.ndarray) -> bool:
    if constraint.multiplier is not None:
        return multiplier == constraint.multiplier
    p = p if constraint.condition is None else p * constraint.condition.astype(float)
    if not p.any():
        return True  # underflow; the oracle has shown that the condition can hold
    p = p / p.sum()
    low = float(constraint.high if multiplier < 0 else constraint.low)
    high = float(constraint.low if multiplier > 0 else constraint.high)
    values = constraint.values.astype(float)
    aim = np.clip(p @ values, low, high) - (constraint.sigma**2 * multiplier if constraint.sigma else 0)
    return math.isfinite(aim) and abs(p @ (values - aim)) <= TOLERANCE * p @ np.abs(values - aim) + constraint.blur


def _exponents(problem: Problem, p: np.ndarray) -> np.ndarray:
    """The α + λ·f that gives this p."""
    log_filling = np.log(p) + np.log(problem.mapping.get("total", 1)) - np.log(problem.prior.astype(float))
    if problem.statistics == "fermi-dirac":
        return log_filling - np.log(-np.expm1(log_filling))
    return -np.logaddexp(0, -log_filling) if problem.statistics == "bose-einstein" else log_filling


@np.errstate(all="ignore")
def _has_the_form(problem: Problem, p: np.ndarray, multipliers: np.ndarray, free: np.ndarray) -> bool:
    """Whether some α, and some finite values for the null multipliers, give every free outcome its p."""
    scores, rounding, unknown = np.zeros(problem.size), np.zeros(problem.size), [np.ones(problem.size)]
    for constraint, multiplier in zip(problem.constraints, multipliers, strict=True):
        if math.isnan(multiplier):
            unknown += [side.astype(float) / (float(np.abs(side).max()) or 1) for side in constraint.sides()]
        elif multiplier:
            feature = constraint.less(constraint.low if multiplier > 0 else constraint.high).astype(float)
            scores += multiplier * feature
            rounding += abs(multiplier) * (constraint.blur + 1e-14 * np.abs(feature))
    less, more = p * (1 - _FORM), np.maximum(p * (1 + _FORM), _UNDERFLOW)
    has_floor = free & (less > np.maximum(problem.lower.astype(float), _UNDERFLOW))
    has_ceiling = free & (more < problem.upper.astype(float))
    floors, ceilings = _exponents(problem, less) - scores - rounding, _exponents(problem, more) - scores + rounding
    columns = np.array(unknown).T
    rows = np.vstack([-columns[has_floor], columns[has_ceiling]])
    if not len(rows):
        return True
    # The last variable is the worst miss.
    ends, cost = np.concatenate([-floors[has_floor], ceilings[has_ceiling]]), np.append(0 * rows[0], 1)
    bounds = [(None, None)] * len(unknown) + [(0, None)]
    found = linprog(cost, np.column_stack([rows, -np.ones(len(rows))]), ends, bounds=bounds)
    return found.status == 0 and found.fun <= _FORM
