"""The product's answer to one problem, against the truth."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

import maxent_cli
from maxent_cli.results.solution import Solution
from tests.soak.case import Fault
from tests.soak.optimality import why_not_optimal
from tests.soak.oracle import Oracle
from tests.soak.problem import Constraint, Problem


def solved(problem: Problem) -> Solution:
    return maxent_cli.solve(problem.mapping, bounds=bool(problem.queries))


def faults_of(problem: Problem, solution: Solution) -> list[Fault]:
    oracle = Oracle(problem)
    if solution.status == "solved":
        return list(_of_answer(problem, solution, oracle)) if oracle.is_feasible else [Fault("wrong solved", "status")]
    if solution.status == "infeasible":
        return [Fault("wrong infeasible")] if oracle.is_feasible else list(_of_conflict(problem, solution))
    if solution.status == "not_converged":
        return [Fault("not_converged", "feasible" if oracle.is_feasible else "infeasible")]
    return [Fault("internal error", solution.diagnostics[0].message)]


def _of_answer(problem: Problem, solution: Solution, oracle: Oracle) -> Iterator[Fault]:
    p, multipliers, held = solution.p, solution.constraints.multipliers, oracle.held
    limits = np.where(held > 0, problem.upper, problem.lower).astype(float)
    if solution.boundary != held.any():
        yield Fault("wrong boundary", f"reported {solution.boundary}")
    elif not np.allclose(p[held != 0], limits[held != 0], rtol=1e-13, atol=0):
        yield Fault("wrong boundary", "outcomes are not exactly at their limits")
    elif reason := why_not_optimal(problem, p, multipliers, held):
        yield Fault("wrong solved", reason)
    elif held.any():
        null = set(np.flatnonzero(np.isnan(multipliers)).tolist())
        if (Oracle(problem, null).held != held).any():
            yield Fault("wrong boundary", "the null multipliers' constraints do not force it")
        elif any((Oracle(problem, null - {spared}).held == held).all() for spared in null):
            yield Fault("null multipliers not minimal")
    for moment, (name, query) in zip(problem.queries, solution.queries.items(), strict=True):
        if not _is_range(moment, problem, None, query.low, query.high):
            yield Fault("wrong range", f"of the {name} query")


def _of_conflict(problem: Problem, solution: Solution) -> Iterator[Fault]:
    names, conflict = list(solution.constraints.names), solution.conflict
    members = [names.index(name) for name in conflict.constraints]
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
    # The file's targets are rounded, and a rare condition magnifies that. Half a last digit of each is allowed.
    rounded = [
        replace(each, low=each.low - Fraction(each.blur / 16), high=each.high + Fraction(each.blur / 16))
        for each in problem.constraints
    ]
    wider = Oracle(replace(problem, constraints=rounded), members).reach(moment)
    return is_within(slack + min(float(abs(far - end)), 100 * slack) for far, end in zip(wider, truth, strict=True))
