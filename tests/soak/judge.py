"""The product's answer to one problem, against the truth."""

from collections.abc import Iterable, Iterator

import numpy as np

import maxent_cli
from maxent_cli.results.solution import Solution
from tests.soak.case import Fault
from tests.soak.optimality import why_not_optimal
from tests.soak.oracle import Oracle
from tests.soak.problem import Constraint, Problem
from tests.soak.rounding import hides, may_mean_no, met_exactly_by, widened


def solved(problem: Problem) -> Solution:
    return maxent_cli.solve(problem.mapping, bounds=bool(problem.queries))


def faults_of(problem: Problem, solution: Solution) -> list[Fault]:
    oracle = Oracle(problem)
    if solution.status == "solved":
        if not oracle.is_feasible:
            if not (problem.entangled and Oracle(widened(problem)).is_feasible):
                return [Fault("wrong solved", "status")]
            # The planted miss is below the targets' last digit, so the file may as well mean targets that can be met.
            return _for_the_targets_met(problem, solution)
        faults = list(_of_answer(problem, solution, oracle))
        faults = faults or list(_of_blame(problem, solution, oracle.held))
        if faults and problem.entangled and _is_lost_in_rounding(problem, solution, oracle):
            return _for_the_targets_met(problem, solution)
        return faults
    if solution.status == "infeasible":
        if not oracle.is_feasible:
            return list(_of_conflict(problem, solution))
        # A condition that only rounding leaves any room for must be refused: E[x] = 0.1, its least, and E[y | x > 0.1].
        is_excused = any(may_mean_no(problem, event, _members(solution)) for event, _ in problem.entangled)
        return [] if is_excused else [Fault("wrong infeasible")]
    if solution.status == "not_converged":
        return [Fault("not_converged", "feasible" if oracle.is_feasible else "infeasible")]
    return [Fault("internal error", solution.diagnostics[0].message)]


def _for_the_targets_met(problem: Problem, solution: Solution) -> list[Fault]:
    """The answer's faults, if the file meant the targets that it meets exactly."""
    problem = met_exactly_by(problem, _without_underflow(problem, solution))
    return list(_of_answer(problem, solution, Oracle(problem)))


def _is_lost_in_rounding(problem: Problem, solution: Solution, oracle: Oracle) -> bool:
    """Whether the file does not settle the boundary, so that the answer may be for other targets that round alike."""
    is_held, is_empty = oracle.held != 0, (solution.p == 0) & (problem.upper > 0) & solution.boundary
    missed = is_held & ~is_empty
    return hides(problem, missed) if missed.any() else bool((is_empty & ~is_held).any())


def _without_underflow(problem: Problem, solution: Solution) -> np.ndarray:
    """An answer that claims no boundary claims no zeros."""
    return solution.p if solution.boundary else np.maximum(solution.p, 5e-324 * (problem.upper > 0))


def _members(solution: Solution) -> list[int]:
    return [list(solution.constraints.names).index(name) for name in solution.conflict.constraints]


def _of_answer(problem: Problem, solution: Solution, oracle: Oracle) -> Iterator[Fault]:
    p, multipliers, held = solution.p, solution.constraints.multipliers, oracle.held
    limits = np.where(held > 0, problem.upper, problem.lower).astype(float)
    if solution.boundary != held.any():
        yield Fault("wrong boundary", f"reported {solution.boundary}")
    elif not np.allclose(p[held != 0], limits[held != 0], rtol=1e-13, atol=0):
        yield Fault("wrong boundary", "outcomes are not exactly at their limits")
    elif reason := why_not_optimal(problem, p, multipliers, held):
        yield Fault("wrong solved", reason)
    for moment, (name, query) in zip(problem.queries, solution.queries.items(), strict=True):
        if not _is_range(moment, problem, None, query.low, query.high):
            yield Fault("wrong range", f"of the {name} query")


def _of_blame(problem: Problem, solution: Solution, held: np.ndarray) -> Iterator[Fault]:
    if held.any():
        null = set(np.flatnonzero(np.isnan(solution.constraints.multipliers)).tolist())
        if (Oracle(problem, null).held != held).any():
            yield Fault("wrong boundary", "the null multipliers' constraints do not force it")
        elif any((Oracle(problem, null - {spared}).held == held).all() for spared in null):
            yield Fault("null multipliers not minimal")


def _of_conflict(problem: Problem, solution: Solution) -> Iterator[Fault]:
    members, conflict = _members(solution), solution.conflict
    needed = {need for member in members for need in problem.constraints[member].needs}
    without = {spared: Oracle(problem, set(members) - {spared}) for spared in members if spared not in needed}
    if Oracle(problem, members).is_feasible:
        yield Fault("wrong infeasible", "the conflict can hold")
    elif not all(oracle.is_feasible for oracle in without.values()):
        yield Fault("conflict not minimal")
    else:
        last = problem.constraints[members[-1]]
        if not _is_range(last, problem, members[:-1], conflict.low, conflict.high):
            yield Fault("wrong range", "of the conflict")


def _is_range(
    moment: Constraint, problem: Problem, members: list[int] | None, low: float | None, high: float | None
) -> bool:
    truth = Oracle(problem, members).reach(moment)
    if truth is None or low is None or high is None:
        return truth is low is high

    def is_within(slacks: Iterable[float]) -> bool:
        return all(
            moment.stated(end - slack) <= found <= moment.stated(end + slack)
            for end, slack, found in zip(truth, slacks, (low, high), strict=True)
        )

    slack = 1e-6 * max(float(np.ptp(moment.values)), 1) + moment.blur
    if is_within([slack, slack]):
        return True
    # The file's targets are rounded, and a rare condition magnifies that. An end may move as far as that can move it,
    # but past a hundred slacks the product must have found the face instead.
    wider = Oracle(widened(problem), members).reach(moment)
    return is_within(slack + min(float(abs(far - end)), 100 * slack) for far, end in zip(wider, truth, strict=True))
