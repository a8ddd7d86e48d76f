"""Weights with no sum to meet, by way of one spare outcome that takes up whatever they leave of a far larger sum.

Every feature is 0 at the spare. So the answer is w = prior × exp(λ·f) × r, where r is the spare's own weight ÷ prior.
Giving the spare its last weight as its prior brings r to 1, and w is then the optimum of Σ w log(w/prior) − w + prior.
Boundaries, caps and conflicts need nothing of their own, and the verifier sees each solve as it does any other.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.enumeration.answer import FiniteAnswer, RowsAnswer
from maxent_cli.backends.enumeration.layout import lay_out
from maxent_cli.backends.enumeration.solving import check_listed, solve_listed
from maxent_cli.backends.figures import Conflict
from maxent_cli.backends.sensitivity import Sensitivity
from maxent_cli.diagnostics import Diagnostic, Status
from maxent_cli.language.tree import Node, call, constant, guarded
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.constraints.ranges import describe_range
from maxent_cli.model.evaluation.measures import Weighted
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import Part, Points
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.model.support.space import Space
from maxent_cli.solver import settings
from maxent_cli.solver.arrays import Floats

# The variable that is false at the spare outcome. No problem file can name it.
_IS_REAL = "`real`"

# Two linear programs give the same end of a range to this share of it.
_SAME_END = 1e-6


def check_free(model: Model) -> Failure | None:
    room = _likely_total(model) * settings.FREE_TOTAL_ROOM
    first = check_listed(_padded(model, room, room))
    second = first and check_listed(_padded(model, room * settings.FREE_TOTAL_ROOM, room))
    return first and second and _at_any_total(first, second)


def solve_free(model: Model, request: Request) -> FiniteAnswer | Failure:
    total = _likely_total(model)
    room, steps, refuted = total * settings.FREE_TOTAL_ROOM, 0, None
    for _ in range(settings.FREE_TOTAL_SOLVES):
        request.trace.phase(f"the total is tried at {total:.12g}, with weights as shares of {room:.6g}")
        found = solve_listed(_padded(model, room, spare := room - total), request)
        if isinstance(found, Failure):
            if found.status != "infeasible":
                return found
            if refuted:
                return _at_any_total(refuted, found)
            refuted, room = found, room * settings.FREE_TOTAL_ROOM
            continue
        steps, request = steps + found.fit.iterations, replace(request, start=found.fit.multipliers)
        guess, total = total, room * float(found.fit.p[:-1].sum())
        if total == 0:
            return _failure(
                model, "infeasible", "only weights that are all 0 meet the constraints, and those make no distribution"
            )
        if abs(total - guess) <= settings.FREE_TOTAL_AGREEMENT * request.tolerance * spare:
            return _without_the_spare(model, found, total, steps)
        if total * math.sqrt(settings.FREE_TOTAL_ROOM) > room:
            room = total * settings.FREE_TOTAL_ROOM
    return _failure(model, "not_converged", "found no total at which the weights are optimal")


def _likely_total(model: Model) -> float:
    """The prior's sum or, if that is far too small, what would take the prior to the targets."""
    space = model.support.space
    prior, sizes = Weighted(space.scope, space.normalised_prior.p), [math.exp(space.normalised_prior.log_sum)]
    for claim, *_ in model.constraints.claims():
        if claim.total is not None and (mean := prior.mean(call("abs", claim.subject))):
            sizes.append(abs(min(max(0.0, claim.low), claim.high)) / mean)
    return max(sizes)


def _padded(model: Model, room: float, spare: float) -> Model:
    """With the spare outcome, of prior `spare`, and the total `room`."""
    limits = model.ratio_limits
    if limits:
        least, greatest = limits.least, limits.greatest
        limits = limits._replace(
            least=least and guarded(least, _is_real(least)),
            greatest=greatest
            and Node("if", greatest.span, (greatest, _is_real(greatest), constant(math.inf, greatest.span))),
        )
    claims = tuple(_padded_claim(claim, room) for claim, *_ in model.constraints.claims())
    support = replace(model.support, space=_padded_space(model.support.space, spare))
    return replace(model, support=support, constraints=ConstraintSet(claims), total=room, ratio_limits=limits)


def _is_real(near: Node) -> Node:
    return Node("name", near.span, word=_IS_REAL)


def _padded_claim(claim: Claim, room: float) -> Claim:
    is_real = _is_real(claim.subject)
    if claim.condition:
        return replace(
            claim, condition=Node("and", claim.condition.span, (claim.condition, is_real), operators=("and",))
        )
    padded = replace(claim, subject=guarded(claim.subject, is_real))
    if claim.total is None:
        return padded
    # The solver's objective is the one in weights, divided by their sum.
    moment = Node("moment", claim.span, (claim.subject,), "Total")
    return replace(padded, total=room, sigma=claim.sigma * math.sqrt(room), moment=moment)


def _padded_space(space: Space, spare: float) -> Space:
    """The spare is a copy of an outcome at which every expression is defined."""
    size = space.size
    points = space.points.take(np.append(np.arange(size), space.log_prior.argmax()))
    is_real = Part({_IS_REAL: np.arange(size + 1) < size})
    return replace(
        space,
        scope=PointScope(space.scope.names, Points(points.shape, (is_real, *points.parts))),
        log_prior=np.append(space.log_prior, math.log(spare)),
        present=None if space.present is None else np.append(space.present, True),
        ties=None if space.ties is None else np.append(space.ties, space.ties.max() + 1),
    )


def _without_the_spare(model: Model, found: FiniteAnswer, total: float, steps: int) -> FiniteAnswer:
    """From here on the total is known, as if it had been written."""
    names = copy.copy(model.names)
    names.total, names.is_total_free = lambda: total, False
    claims = (claim if claim.total is None else replace(claim, total=total) for claim, *_ in model.constraints.claims())
    model = replace(model, names=names, total=total, constraints=ConstraintSet(tuple(claims)))
    layout, fit = lay_out(model, model.support.space), found.fit
    p = fit.p[:-1] / fit.p[:-1].sum()
    for before, after in zip(found.layout.program.region.limits, layout.program.region.limits, strict=True):
        p = np.where((fit.p == before)[:-1], after, p) if model.ratio_limits else p
    alpha = np.array([fit.multipliers @ layout.centres - math.log(total)])
    kind = FreeRowsAnswer if isinstance(model.support, Rows) else FreeAnswer
    return kind(model, replace(fit, p=p, alpha=alpha, movable=fit.movable[:-1], iterations=steps), layout)


class FreeAnswer(FiniteAnswer):
    def range_of(self, form: object) -> None:
        """Its layout has the total at one value, and would give too narrow a range."""

    def sensitivity(self, tilts: Callable[[], Sequence[Node]]) -> Sensitivity:
        from maxent_cli.backends.enumeration.sensitivity import FreeSensitivity

        return FreeSensitivity(self.model, self.layout, self.fit, tilts())

    def refitted(self, models: Iterator[Model], tolerance: float) -> Iterator[Model]:
        return models


class FreeRowsAnswer(FreeAnswer, RowsAnswer):
    def _before(self) -> Floats:
        """With the prior's own sum, where a stated total would have scaled it."""
        model, scaled = self.model, super()._before()
        growth = math.exp(self.layout.space.normalised_prior.log_sum) / (model.total or 1)
        return scaled * [1.0 if claim.total is None else growth for claim, *_ in model.constraints.claims()]


def _at_any_total(first: Failure, second: Failure) -> Failure:
    """An end of a range that moved with the room is no limit."""
    if not (first.conflict and second.conflict) or first.diagnostics == second.diagnostics:
        return first
    pairs = (first.conflict.low, second.conflict.low), (first.conflict.high, second.conflict.high)
    low, high = (
        end if end is not None and other is not None and math.isclose(end, other, rel_tol=_SAME_END) else None
        for end, other in pairs
    )
    hint = None
    if first.conflict.constraints == second.conflict.constraints and (low, high) != (None, None):
        ends = -math.inf if low is None else low, math.inf if high is None else high
        hint = "whatever the total, " + describe_range(f"the left side of `{first.conflict.constraints[-1]}`", *ends)
    diagnostics = tuple(replace(each, hint=None if at else hint) for at, each in enumerate(first.diagnostics))
    return replace(first, diagnostics=diagnostics, conflict=replace(first.conflict, low=low, high=high))


def _failure(model: Model, status: Status, message: str) -> Failure:
    conflict = Conflict((), None, None) if status == "infeasible" else None
    return Failure(status, (Diagnostic("error", status, message, model.total_position),), conflict)
