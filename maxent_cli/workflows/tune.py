"""`tune`: the value of one param at which an equation about the answer holds.

The search runs over the logarithm of the param's size, which keeps its sign; a *place* is that logarithm, counted from
the start. It finds a place with an answer, steps outward from there until the two sides change places, and closes in
by Brent's method (Brent 1973). Each solve starts from the one before.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.answer import Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.choice import solve_model
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.language.writing import write, write_number
from maxent_cli.model.binding import Binding
from maxent_cli.model.builder import bind
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import Group
from maxent_cli.model.model import Model
from maxent_cli.model.queries import Tuning
from maxent_cli.problem.nodes import Text
from maxent_cli.results.achieved import stated_table
from maxent_cli.results.solution import Solution
from maxent_cli.results.summary import summarised

# The first step doubles the param. Later ones grow, but stay short enough not to pass over a pair of crossings.
_FIRST_STEP, _STEP_GROWTH, _LONGEST_STEP = math.log(2), 1.5, math.log(100)
# A start is rarely more than twelve orders of magnitude off.
_REACH = math.log(1e12)
# Towards values with no answer, such as an infeasible target, steps halve until they are this share of the first.
_SHORTEST_STEP = 1e-4
# In the logarithm, so a relative error in the param: past the digits that the answer itself has.
_ACCURACY = 1e-12
# So many values without an answer allow the outward steps, and two bisections to that accuracy.
_MOST_FAILURES = 110
# If the sides still differ by this share of their difference across the bracket, they jump and do not cross.
_JUMP = 1e-5
# Sides that only touch, as an entropy does its maximum, meet if they come this much nearer than at the steps beside.
_TOUCH = 1e-9
# The sides are answered as two more queries, under names that no expression can hold.
_SIDES = ("`left`", "`right`")


class _Trial(NamedTuple):
    """The problem at one place, and what the equation's sides come to."""

    place: float
    model: Model
    sides: list[float]
    # Left less right; 0 within an estimate's Monte Carlo error.
    gap: float


@dataclass
class _Front:
    """How far the search has got in one direction."""

    last: _Trial
    step: float
    is_blocked: bool = False


class _NoAnswer(Exception):
    """There is none at this place, or a side of the equation has no value."""


def tuned(binding: Binding, model: Model, tuning: Tuning, request: Request) -> Model:
    """The model with the param at the value found; or as it is, if it fails whatever the param's value."""
    search = _ParamSearch(binding, model, tuning, request)
    with suppress(_NoAnswer):
        return search.root_from(search.at(0.0), _FIRST_STEP).model
    if (failure := search.failure_at_start) and not may_be_mended(model, tuning.param, failure):
        return model
    return search.root_from(*search.first_answered()).model


def may_be_mended(model: Model, param: str, failure: Failure) -> bool:
    """Whether another value of the param might have an answer: whether anything that the failure rests on reads it."""
    constraints = model.constraints
    groups = constraints.groups
    if failure.conflict and (members := set(failure.conflict.constraints)):
        groups = tuple(constraints.locate(row)[0] for row, name in enumerate(constraints.names) if name in members)
    return _is_read(model, param, groups) or param in model.env.reads(*(model.ratio_limits or ())[:2]).slots


def _is_read(model: Model, param: str, groups: Iterable[Group]) -> bool:
    """Whether the outcomes, the features, the total or these constraints' targets depend on the param."""
    trees = [model.env.total]
    for group in groups:
        if isinstance(group, Claim):
            trees += group.origin.constraint.trees if group.origin else ()
        elif target := group.target:
            trees += [*target.amounts.expressions, target.within, target.sigma]
    return param in model.shaping or param in model.env.reads(*trees).slots


class _ParamSearch:
    """The places tried so far, and the steps of the search."""

    def __init__(self, binding: Binding, model: Model, tuning: Tuning, request: Request) -> None:
        self._binding, self._model, self._request = binding, model, request
        self._param, self._equation = tuning
        self._start = model.env.number(model.params[self._param])
        self._moves_only_claims = not _is_read(model, self._param, dict(model.constraints.margins()))
        self._trials: dict[float, _Trial] = {}
        # For each place without an answer, what kind of thing stands in the way there.
        self._obstacles: dict[float, object] = {}
        self.failure_at_start: Failure | None = None

    def at(self, place: float) -> _Trial:
        """The trial at a place, which is solved only once. Raises `_NoAnswer`."""
        if place not in self._trials and place not in self._obstacles:
            self._try(place)
        if place in self._obstacles:
            raise _NoAnswer
        return self._trials[place]

    def _try(self, place: float) -> None:
        model = self._model
        try:
            model = self._model_at(self._value_at(place)) if place else model
            assert model.tuning
            queries = {**model.queries, **dict(zip(_SIDES, model.tuning.claim.args, strict=True))}
            _, outcome = solve_model(replace(model, queries=queries, expectations=()), self._request)
        except ProblemError as error:
            if not place and error.status == "invalid":
                raise
            outcome = Failure(error.status, error.diagnostics)
        if isinstance(outcome, Failure):
            self._obstacles[place] = _kind_of(outcome, model)
            self.failure_at_start = self.failure_at_start if place else outcome
            return
        self._request = replace(self._request, start=outcome.fit.multipliers)
        left, right = map(summarised(Solution(None), outcome).queries.__getitem__, _SIDES)
        if left.value is None or right.value is None:
            self._obstacles[place] = None
            return
        gap, doubt = left.value - right.value, math.hypot(left.mc_error or 0, right.mc_error or 0)
        self._trials[place] = _Trial(place, model, [left.value, right.value], gap if abs(gap) > doubt else 0.0)

    def _model_at(self, value: float) -> Model:
        if self._moves_only_claims:
            return self._model.with_env(self._model.env.updated({self._param: np.array(value)}))
        return bind(self._binding.with_params({self._param: Text(repr(value), self._equation.span.position)}))

    def _value_at(self, place: float) -> float:
        return self._start * math.exp(place)

    def _text_at(self, place: float) -> str:
        return write_number(self._value_at(place), 6)

    def first_answered(self) -> tuple[_Trial, float]:
        """The nearest step from the start that has an answer, and a step to go on from it by.

        The steps may pass over every value that has one. Those then lie between two that fail in different ways, as
        when a target is too low at one and too high at the next, and are found by bisection.
        """
        distance = step = _FIRST_STEP
        while distance < _REACH:
            for place in (-distance, distance):
                with suppress(_NoAnswer):
                    return self.at(place), _FIRST_STEP
            step = min(_STEP_GROWTH * step, _LONGEST_STEP)
            distance += step
        brackets = list(pairwise(sorted(self._obstacles)))
        for low, high in brackets:  # it grows as they are halved
            if (
                self._obstacles[low] != self._obstacles[high]
                and high - low > _ACCURACY
                and len(self._obstacles) < _MOST_FAILURES
            ):
                with suppress(_NoAnswer):
                    return self.at((low + high) / 2), (high - low) / 4
                brackets += pairwise((low, (low + high) / 2, high))
        if None in self._obstacles.values() or not self.failure_at_start:
            raise self._not_found("a side of it has no value at any that was tried")
        cause = self.failure_at_start.diagnostics[0]
        reason = ": ".join(filter(None, (cause.message, cause.hint)))
        raise self._not_found(f"no value that was tried has an answer; at {self._text_at(0)}, {reason}")

    def root_from(self, first: _Trial, step: float) -> _Trial:
        """The trial at which the equation holds, going on always from the side where it is nearer to holding."""
        if not first.gap:
            return first
        fronts = [_Front(first, step), _Front(first, -step)]
        while fronts := [
            own for own in fronts if abs(own.step) >= _SHORTEST_STEP * step and abs(own.last.place) < _REACH
        ]:
            front = min(fronts, key=lambda own: abs(own.last.gap))
            try:
                trial = self.at(front.last.place + front.step)
            except _NoAnswer:
                front.step, front.is_blocked = front.step / 2, True
                continue
            if np.sign(trial.gap) != np.sign(first.gap):
                return self._closed_in(front.last, trial)
            longer = math.copysign(min(_STEP_GROWTH * abs(front.step), _LONGEST_STEP), front.step)
            front.last, front.step = trial, front.step / 2 if front.is_blocked else longer
        with suppress(_NoAnswer):
            if found := self._in_dip():
                return found
        raise self._not_found(self._range_seen())

    def _in_dip(self) -> _Trial | None:
        """A root beside the nearest miss, where the steps may have passed over a pair of crossings."""
        from scipy.optimize import minimize_scalar

        trials = sorted(self._trials.values())
        at = int(np.argmin([abs(trial.gap) for trial in trials]))
        if not 0 < at < len(trials) - 1:
            return None
        below, nearest, above = trials[at - 1 : at + 2]
        sign, ends = np.sign(nearest.gap), (below.place, above.place)
        least = minimize_scalar(lambda place: sign * self.at(place).gap, bounds=ends, options={"xatol": _ACCURACY})
        if abs(least.fun) <= _TOUCH * min(abs(below.gap), abs(above.gap)):
            return self.at(least.x)
        return self._closed_in(self.at(min(ends, key=abs)), self.at(least.x)) if least.fun < 0 else None

    def _closed_in(self, one: _Trial, other: _Trial) -> _Trial:
        """The root between two trials whose gaps have opposite signs."""
        from scipy.optimize import brentq

        try:
            found = self.at(brentq(lambda place: self.at(place).gap, one.place, other.place, xtol=_ACCURACY))
        except _NoAnswer:
            ends = f"{self._text_at(one.place)} and {self._text_at(other.place)}"
            raise self._not_found(
                f"the sides change places between {ends}, but not every value there has an answer"
            ) from None
        if abs(found.gap) > _JUMP * abs(one.gap - other.gap):
            raise self._not_found(f"the sides jump past each other at {self._text_at(found.place)}")
        return found

    def _range_seen(self) -> str:
        def span(values: list[float]) -> str:
            return f"{write_number(min(values), 6)} to {write_number(max(values), 6)}"

        by_side = np.array([trial.sides for trial in self._trials.values()]).T.tolist()
        sides = zip(self._equation.args, by_side, strict=True)
        seen = " and ".join(f"{write(side)} ran from {span(values)}" for side, values in sides if np.ptp(values))
        return f"from {self._param} = {span([*map(self._value_at, self._trials)])}, {seen or 'neither side changed'}"

    def _not_found(self, reason: str) -> ProblemError:
        message = f"found no `{self._param}` at which `{self._equation.span.text}` holds"
        error = Diagnostic("error", "not_converged", message, self._equation.span.position, reason)
        return ProblemError(error, status="not_converged")


def _kind_of(failure: Failure, model: Model) -> object:
    """What stands in the way: the error or, for a conflict, its members and whether the last target is too high."""
    if not (conflict := failure.conflict) or not conflict.constraints:
        return failure.diagnostics[0].code
    table = stated_table(model.constraints)
    target = table.low[list(table.names).index(conflict.constraints[-1])]
    return conflict.constraints, conflict.high is not None and target > conflict.high
