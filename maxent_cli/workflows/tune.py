"""`tune`: the value of one param at which a statement about the answer holds.

The search runs over the logarithm of the param's size, which keeps its sign. It steps outward from the start until the
two sides change places, then closes in by Brent's method (Brent 1973). Each solve starts from the one before.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.choice import solve_model
from maxent_cli.diagnostics import Diagnostic, ProblemError
from maxent_cli.language.writing import write, write_number
from maxent_cli.model.builder import rebind
from maxent_cli.model.model import Model
from maxent_cli.model.queries import Tuning
from maxent_cli.problem.nodes import Text
from maxent_cli.records import frozen
from maxent_cli.results.solution import Solution
from maxent_cli.results.summary import summarised

# The first step doubles the param. Later ones grow, but stay short enough not to pass over a pair of crossings.
_FIRST_STEP, _STEP_GROWTH, _LONGEST_STEP = math.log(2), 1.5, math.log(100)
# A start is rarely more than twelve orders of magnitude off.
_REACH = math.log(1e12)
# Towards values with no answer, such as an infeasible target, steps halve until they are this short.
_SHORTEST_STEP = 1e-4
# In the logarithm, so a relative error in the param: past the digits that the answer itself has.
_ACCURACY = 1e-12
# If the sides still differ by this share of their difference across the bracket, they jump and do not cross.
_JUMP = 1e-5
# Sides that only touch, as an entropy does its maximum, meet if they come this much nearer than at the steps beside.
_TOUCH = 1e-9
# The sides are answered as two more queries, under names that no expression can hold.
_SIDES = ("`left`", "`right`")


@frozen
class _Trial:
    """The param at exp(`place`) times its start."""

    place: float
    model: Model
    left: float
    right: float
    # The sides' Monte Carlo error, within which an estimate cannot tell them apart.
    doubt: float

    @property
    def gap(self) -> float:
        return 0.0 if abs(self.left - self.right) <= self.doubt else self.left - self.right


@dataclass
class _Front:
    """How far the search has got in one direction."""

    last: _Trial
    step: float
    is_blocked: bool = False

    @property
    def is_open(self) -> bool:
        return abs(self.step) >= _SHORTEST_STEP and abs(self.last.place) < _REACH


class _Undefined(Exception):
    """There is no answer at this value, or a side of the statement has none."""


def tuned(model: Model, request: Request) -> Model:
    """With the param at the value that was found. If no value has an answer, the model as it is."""
    assert model.tuning is not None
    search = _Search(model, model.tuning, request)
    if (first := search.first_answered()) is None:
        if isinstance(search.outcome, Failure):
            return model
        raise search.failure("a side of it has no value at any that was tried")
    return (search.root_from(first) if first.gap else first).model


class _Search:
    def __init__(self, model: Model, tuning: Tuning, request: Request) -> None:
        self._model, self._tuning, self._request = model, tuning, request
        self._start = model.env.number(model.params[tuning.param])
        self._trials: dict[float, _Trial] = {}
        self.outcome: Answer | Failure | None = None

    def at(self, place: float) -> _Trial:
        if place in self._trials:
            return self._trials[place]
        tuning, start = self._tuning, self.outcome.fit.multipliers if isinstance(self.outcome, Answer) else None
        try:
            value = Text(repr(self._value_at(place)), tuning.claim.span.position)
            model = rebind(self._model, {tuning.param: value}) if place else self._model
            assert model.tuning is not None
            claim = model.tuning.claim
            fits = start is not None and len(start) == len(model.constraints.row_of_column)
            asked = replace(
                model, queries={**model.queries, **dict(zip(_SIDES, claim.args, strict=True))}, expectations=()
            )
            _, self.outcome = solve_model(asked, replace(self._request, start=start if fits else None))
        except ProblemError:
            if not place:
                raise
            raise _Undefined from None
        if isinstance(self.outcome, Failure):
            raise _Undefined
        queries = summarised(Solution(None), self.outcome).queries
        left, right = (queries[side].value for side in _SIDES)
        if left is None or right is None:
            raise _Undefined
        doubt = math.hypot(*(queries[side].mc_error or 0.0 for side in _SIDES))
        return self._trials.setdefault(place, _Trial(place, model, left, right, doubt))

    def _value_at(self, place: float) -> float:
        return self._start * math.exp(place)

    def first_answered(self) -> _Trial | None:
        """The start or, if that has no answer, the nearest step from it that has."""
        distance, step = 0.0, _FIRST_STEP
        while distance < _REACH:
            for place in dict.fromkeys((-distance, distance)):
                with suppress(_Undefined):
                    return self.at(place)
            distance, step = distance + step, min(_STEP_GROWTH * step, _LONGEST_STEP)
        return None

    def root_from(self, first: _Trial) -> _Trial:
        """Always going on from the side where the statement is nearer to holding."""
        fronts = [_Front(first, _FIRST_STEP), _Front(first, -_FIRST_STEP)]
        while fronts := [front for front in fronts if front.is_open]:
            front = min(fronts, key=lambda front: abs(front.last.gap))
            try:
                trial = self.at(front.last.place + front.step)
            except _Undefined:
                front.step, front.is_blocked = front.step / 2, True
                continue
            if (trial.gap > 0) != (front.last.gap > 0) or not trial.gap:
                return self._closed_in(front.last, trial)
            longer = math.copysign(min(_STEP_GROWTH * abs(front.step), _LONGEST_STEP), front.step)
            front.last, front.step = trial, front.step / 2 if front.is_blocked else longer
        with suppress(_Undefined):
            if found := self._in_dip(first):
                return found
        raise self.failure(self._range_seen())

    def _in_dip(self, first: _Trial) -> _Trial | None:
        """The steps may have passed over a pair of crossings, which would lie beside the nearest miss."""
        from scipy.optimize import minimize_scalar

        trials = [self._trials[place] for place in sorted(self._trials)]
        at = min(range(len(trials)), key=lambda at: abs(trials[at].gap))
        if not 0 < at < len(trials) - 1:
            return None
        beside, sign = (trials[at - 1], trials[at + 1]), math.copysign(1, first.gap)
        ends = tuple(trial.place for trial in beside)
        least = minimize_scalar(lambda place: sign * self.at(place).gap, bounds=ends, options={"xatol": _ACCURACY})
        if abs(least.fun) <= _TOUCH * min(abs(trial.gap) for trial in beside):
            return self.at(least.x)
        nearer = min(beside, key=lambda trial: abs(trial.place))
        return self._closed_in(nearer, self.at(least.x)) if least.fun < 0 else None

    def _closed_in(self, one: _Trial, other: _Trial) -> _Trial:
        from scipy.optimize import brentq

        try:
            found = self.at(brentq(lambda place: self.at(place).gap, one.place, other.place, xtol=_ACCURACY))
        except _Undefined:
            ends = " and ".join(write_number(self._value_at(trial.place), 6) for trial in (one, other))
            raise self.failure(
                f"the sides change places between {ends}, but not every value there has an answer"
            ) from None
        if abs(found.gap) > _JUMP * abs(one.gap - other.gap):
            raise self.failure(f"the sides jump past each other at {write_number(self._value_at(found.place), 6)}")
        return found

    def _range_seen(self) -> str:
        def span(values: list[float]) -> str:
            return f"{write_number(min(values), 6)} to {write_number(max(values), 6)}"

        trials, (left, right) = self._trials.values(), self._tuning.claim.args
        sides = ((left, [trial.left for trial in trials]), (right, [trial.right for trial in trials]))
        seen = [f"{write(side)} ran from {span(values)}" for side, values in sides if min(values) < max(values)]
        tried = span([self._value_at(place) for place in self._trials])
        return f"from {self._tuning.param} = {tried}, {' and '.join(seen) or 'neither side changed'}"

    def failure(self, reason: str) -> ProblemError:
        claim = self._tuning.claim
        message = f"found no `{self._tuning.param}` at which `{claim.span.text}` holds"
        error = Diagnostic("error", "not_converged", message, claim.span.position, reason)
        return ProblemError(error, status="not_converged")
