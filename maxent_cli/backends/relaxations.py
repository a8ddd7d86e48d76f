"""Constraints that a back end sees only in a looser, linear form, and what makes its answer hold for them as written.

A variance is the least of E[(x − m)²] over all m. So a floor on it is a floor on that mean for every m, and an answer
for one m that has m as its mean is the answer for them all. A ratio that was multiplied out also holds at 0 / 0.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.figures import Conflict
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import call, times
from maxent_cli.model.constraints.claims import Claim, Divisor
from maxent_cli.model.constraints.spreads import centred_on
from maxent_cli.model.evaluation.measures import Measure, NeverHolds
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import ROUNDING, Floats

# A mean is only as good as the tolerance. Within this many times that, it is not told from a centre, or from 0.
_MEAN_ERROR = 100
# Each variance takes five to ten solves to centre.
_SOLVES_A_CENTRE = 60

Solve = Callable[[Model, Request], tuple[str, Answer | Failure]]


class _Ended(Exception):
    """The search for the centres is over."""


def solved_as_written(model: Model, request: Request, solve: Solve) -> tuple[str, Answer | Failure]:
    floors = model.constraints.floors
    backend, outcome = _with_centres_found(model, floors, request, solve) if floors else solve(model, request)
    if isinstance(outcome, Failure):
        return backend, without_relaxed_ranges(model, outcome)
    return backend, _undefined_ratio(outcome, request.tolerance) or outcome


def _with_centres_found(
    model: Model, floors: list[Claim], request: Request, solve: Solve
) -> tuple[str, Answer | Failure]:
    """The verdict once each floor is about its own mean.

    That is sought by Powell's hybrid method, in units of each floor's own standard deviation.
    """
    from scipy.optimize import root

    origins = np.array([claim.free_centre for claim in floors])
    scales = np.sqrt([max(claim.as_mean(claim.low), 0) or 1.0 for claim in floors])
    tried: list[tuple[str, Answer | Failure]] = []

    def gaps(shifts: Floats) -> Floats:
        centres = origins + scales * (shifts - 1)  # from 1, since the method's first steps are relative
        moved = {id(claim): centred_on(claim, centre) for claim, centre in zip(floors, centres.tolist(), strict=True)}
        groups = tuple(moved.get(id(group), group) for group in model.constraints.groups)
        request.trace.phase("the floors on spreads are taken about " + ", ".join(f"{at:.10g}" for at in centres))
        tried[:] = [solve(replace(model, constraints=replace(model.constraints, groups=groups)), request)]
        if isinstance(answer := tried[0][1], Failure):
            raise _Ended
        means = [answer.measure.mean_given(claim.operand, claim.condition) for claim in floors]
        if (np.abs(means - centres) <= _MEAN_ERROR * request.tolerance * scales + ROUNDING * np.abs(centres)).all():
            raise _Ended
        return np.asarray((means - centres) / scales)

    try:
        root(gaps, np.ones(len(floors)), options={"xtol": 0, "maxfev": _SOLVES_A_CENTRE * len(floors)})
    except _Ended:
        return tried[0]
    message = f"found no mean at which `{floors[0].name}` holds, and no proof that there is none"
    hint = "fix the mean with a constraint of its own"
    return tried[0][0], Failure.of("not_converged", message, floors[0].span.position, hint)


def without_relaxed_ranges(model: Model, failure: Failure) -> Failure:
    """What cannot hold about one centre cannot hold at all, but its range there is not the spread's own."""
    conflict = failure.conflict
    if conflict is None or not any(claim.name in conflict.constraints for claim in model.constraints.floors):
        return failure
    hint = "no distribution that the rest allows is spread that widely"
    diagnostics = tuple(replace(found, hint=hint) for found in failure.diagnostics)
    return replace(failure, diagnostics=diagnostics, conflict=Conflict(conflict.constraints))


def _undefined_ratio(answer: Answer, tolerance: float) -> Failure | None:
    """The failure of the first ratio that holds only as it was multiplied out, if there is one."""
    for claim, *_ in answer.model.constraints.claims():
        try:
            if claim.divisor is None or _is_off_zero(claim.divisor, answer.measure, tolerance):
                continue
        except NeverHolds:
            message, hint = f"no distribution meets `{claim.name}`", "the constraints hold its denominator at 0"
            failure = Failure.of("infeasible", message, claim.span.position, hint)
            return replace(failure, conflict=Conflict((claim.name,)))
        message = f"multiplied out, `{claim.name}` is met best where its denominator is 0 or has changed sign"
        hint = "keep the denominator off 0 with a constraint of its own"
        return Failure.of("not_converged", message, claim.span.position, hint)
    return None


def _is_off_zero(divisor: Divisor, measure: Measure, tolerance: float) -> bool:
    """Whether a denominator's mean is surely not 0, and has its sign. It raises `NeverHolds` if it is 0 everywhere."""
    feature, sign = divisor

    def passes(mean: float, size: float) -> bool:
        return (sign * mean if sign else abs(mean)) > _MEAN_ERROR * tolerance * size

    # A tree has the mean square of any sum, but not always its law. A heavy tail may have only the absolute mean.
    with suppress(ProblemError):
        if passes(measure.mean(feature), math.sqrt(abs(measure.mean(times(feature, feature))))):
            return True
    try:
        return passes(*(measure.mean_given(tree, divisor.nonzero) for tree in (feature, call("abs", feature))))
    except NeverHolds:
        raise
    except ProblemError:
        return False
