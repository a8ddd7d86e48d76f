"""The problem at each value of its params that a search tries.

A search runs over *places*, with the start at 0. A param's place is the logarithm of its size, which keeps its sign.
For one that starts at 0 it is the inverse sinh, which is like a logarithm far out on either side.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.backend import Request
from maxent_cli.backends.choice import solve_model
from maxent_cli.diagnostics import Diagnostic, Findings, ProblemError, listed
from maxent_cli.language.tree import Node, constant
from maxent_cli.language.uses import uses
from maxent_cli.language.writing import write_number
from maxent_cli.model.binding import Binding
from maxent_cli.model.builder import bind
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import Group
from maxent_cli.model.evaluation.env import ResultScope
from maxent_cli.model.model import Model
from maxent_cli.problem.nodes import Text
from maxent_cli.results.achieved import stated_table
from maxent_cli.results.cross_validation import FoldShifts
from maxent_cli.results.figures import NamedFigures
from maxent_cli.results.mc_errors import McErrors
from maxent_cli.results.queries import answer_queries, value_or_reason

# The first step doubles the param. Later ones grow, but stay short enough not to pass over a pair of crossings.
FIRST_STEP, _STEP_GROWTH, _LONGEST_STEP = math.log(2), 1.5, math.log(100)
# A start is rarely more than twelve orders of magnitude off.
REACH = math.log(1e12)
# Towards values with no answer, such as an infeasible target, steps halve until they are this share of the first.
SHORTEST_STEP = 1e-4
# In a place, so a relative error in the param: past the digits that the answer itself has.
ACCURACY = 1e-12
# Of an optimum, which has only half the digits of its query.
OPTIMUM_DIGITS = 5
# So many values without an answer allow the outward steps, and two bisections to that accuracy.
_MOST_FAILURES = 110
# Probabilities this close are equal, at ten times the default tolerance.
_SAME_LEVEL = 1e-9

Place = tuple[float, ...]


class Trial(NamedTuple):
    """The problem at one place, and what its goal comes to: the query's value, or those of the equation's sides."""

    place: Place
    model: Model
    values: list[float]
    # An estimate's error in the value, or in the difference of the sides. A value has that of later optima too.
    doubt: float


class NoAnswer(Exception):
    """There is none at this place, or the goal has no value."""


def longer(step: float) -> float:
    """The step after this one, while nothing is in the way."""
    return math.copysign(min(_STEP_GROWTH * abs(step), _LONGEST_STEP), step)


def moved(place: Place, axis: int, to: float) -> Place:
    return (*place[:axis], to, *place[axis + 1 :])


class Trials:
    """The places that one of a model's searches has tried. Each solve starts from the one before."""

    def __init__(
        self, binding: Binding, model: Model, depth: int, request: Request, settled: Callable[[Binding, Model], Model]
    ) -> None:
        """`settled` runs the later searches on a model."""
        self._binding, self._model, self._depth, self._request, self._settled = binding, model, depth, request, settled
        self.tuning, self.is_innermost = model.tunings[depth], depth == len(model.tunings) - 1
        params = self.tuning.params
        self.origin: Place = (0.0,) * len(params)
        self.starts = [model.env.number(model.params[param]) for param in params]
        self._must_rebuild = _shapes(model, params) or _reads(model, params, dict(model.constraints.margins()))
        claims = [(at, own) for at, own in enumerate(model.constraints.groups) if isinstance(own, Claim) and own.origin]
        # The copies of a statement share their trees, so one stands for them all.
        examples = {claim.origin[0]: claim for _, claim in claims if claim.origin}
        moving = {constraint for constraint, claim in examples.items() if _reads(model, params, [claim])}
        self._moving = [at for at, claim in claims if claim.origin and claim.origin.constraint in moving]
        self.answered: dict[Place, Trial] = {}
        # For each place without an answer, what kind of thing stands in the way there, and its words.
        self._obstacles: dict[Place, tuple[object, str]] = {}
        self.failure_at_start: Failure | None = None
        self._last: Answer | None = None
        self._shifts: FoldShifts = {}

    def at(self, place: Place) -> Trial:
        """The trial at a place, which is solved only once. Raises `NoAnswer`."""
        if place not in self.answered and place not in self._obstacles:
            self._request.progress(f"trying {self.text_at(place)}")
            self._try(place)
        if place in self._obstacles:
            raise NoAnswer
        return self.answered[place]

    @property
    def tried(self) -> list[Place]:
        return [*self.answered, *self._obstacles]

    def obstacle_at(self, place: Place) -> str:
        return self._obstacles[place][1]

    def _try(self, place: Place) -> None:
        model, is_start = self._model, place == self.origin
        try:
            model = self._settled(*self._bound_at(place))
            outcome = self._solved(model)
        except ProblemError as error:
            if is_start and error.status == "invalid":
                raise
            outcome = Failure(error.status, error.diagnostics)
        if isinstance(outcome, Failure):
            cause = outcome.diagnostics[0]
            self._obstacles[place] = _kind_of(outcome, model), ": ".join(filter(None, (cause.message, cause.hint)))
            self.failure_at_start = outcome if is_start else self.failure_at_start
            return
        self._last = outcome
        if isinstance(found := self._goal_in(outcome), str):
            self._obstacles[place] = None, found
            return
        values, doubt = found
        doubt += self._doubt_from_optima(model, values[0]) if self.tuning.sense else 0
        self.answered[place] = Trial(place, model, values, doubt)

    def _doubt_from_optima(self, model: Model, value: float) -> float:
        """How far a query's value moves with the last digit of each param that a later search has optimised."""
        tuned = {param: model.env.number(model.params[param]) for param in model.tuned_params}
        doubt = 0.0
        for param in (param for later in model.tunings[self._depth + 1 :] if later.sense for param in later.params):
            with suppress(ProblemError):
                outcome = self._solved(
                    bind(self._binding_with(tuned | {param: tuned[param] + _last_digit(tuned[param])}))
                )
                if isinstance(outcome, Answer) and not isinstance(found := self._goal_in(outcome), str):
                    doubt += abs(found[0][0] - value)
        return doubt

    def _goal_in(self, outcome: Answer) -> tuple[list[float], float] | str:
        """A trial's values and their Monte Carlo error, or why the goal has no value."""
        goal = outcome.model.tunings[self._depth].goal
        trees = [goal] if self.tuning.sense else _sides(goal, outcome.model, self.tuning.params[0])
        scope = ResultScope(outcome.model.env, outcome.measure, NamedFigures(outcome, shifts=self._shifts))
        scope.announce(*outcome.model.queries.values(), *trees)
        answer_queries(outcome.model, scope, findings := Findings())
        values, reasons = zip(*(value_or_reason(tree, scope) for tree in trees), strict=True)
        if any(reasons):
            reason = next((own.hint for own in findings), None) or next(filter(None, reasons))
            return f"`{goal.span.text}` has no value: {reason}"
        errors = McErrors(outcome, outcome.batches, scope) if outcome.batches else None
        return list(values), math.hypot(*(errors.of(tree) or 0 for tree in trees)) if errors else 0.0

    def _bound_at(self, place: Place) -> tuple[Binding, Model]:
        return (self._binding, self._model) if place == self.origin else self._bound_to(self.values_at(place))

    def model_near(self, place: Place) -> Model:
        """The model at a place, with its params rounded, so that they show no digits that were not found."""
        values = {param: float(f"{value:.{OPTIMUM_DIGITS}g}") for param, value in self.values_at(place).items()}
        return self._settled(*self._bound_to(values))

    def _binding_with(self, values: Mapping[str, float]) -> Binding:
        position = self.tuning.goal.span.position
        return self._binding.with_params({param: Text(repr(value), position) for param, value in values.items()})

    def _bound_to(self, values: Mapping[str, float]) -> tuple[Binding, Model]:
        model, binding = self._model, self._binding_with(values)
        if self._must_rebuild:
            return binding, bind(binding)
        env = model.env.updated({param: np.array(value) for param, value in values.items()})
        return binding, model.with_env(env, self._moving)

    def _solved(self, model: Model) -> Answer | Failure:
        model = replace(model, queries=_needed(model, self._depth), expectations=())
        start = self._last.fit.multipliers if self._last else self._request.start
        return solve_model(model, replace(self._request, start=start, like=self._last))[1]

    def values_at(self, place: Place) -> Mapping[str, float]:
        axes = zip(self.tuning.params, self.starts, place, strict=True)
        return {param: start * math.exp(at) if start else math.sinh(at) for param, start, at in axes}

    def text_at(self, place: Place) -> str:
        return ", ".join(f"{param} = {write_number(value, 6)}" for param, value in self.values_at(place).items())

    def first_answered(self) -> tuple[Trial, float]:
        """The nearest step from the start, along any one param, that has an answer; and a step to go on from it by.

        The steps may pass over every value that has one. Those then lie between two that fail in different ways, as
        when a target is too low at one and too high at the next, and are found by bisection.
        """
        axes, distances = range(len(self.origin)), [*_outward()]
        for place in (moved(self.origin, axis, to) for to in distances for axis in axes):
            with suppress(NoAnswer):
                return self.at(place), FIRST_STEP
        brackets = [(axis, *ends) for axis in axes for ends in pairwise(sorted([0.0, *distances]))]
        for axis, low, high in brackets:  # it grows as they are halved
            kinds = [self._obstacles[moved(self.origin, axis, end)][0] for end in (low, high)]
            if kinds[0] != kinds[1] and high - low > ACCURACY and len(self._obstacles) < _MOST_FAILURES * len(axes):
                with suppress(NoAnswer):
                    return self.at(moved(self.origin, axis, (low + high) / 2)), (high - low) / 4
                brackets += [(axis, low, (low + high) / 2), (axis, (low + high) / 2, high)]
        place = next((place for place, (kind, _) in self._obstacles.items() if kind is None), self.origin)
        raise self.not_found(
            f"no value that was tried has an answer; at {self.text_at(place)}, {self.obstacle_at(place)}"
        )

    def not_found(self, reason: str) -> ProblemError:
        params, goal, sense = self.tuning
        wanted = {0: "holds", 1: "is least", -1: "is greatest"}[sense]
        message = f"found no {listed(f'`{param}`' for param in params)} at which `{goal.span.text}` {wanted}"
        error = Diagnostic("error", "not_converged", message, goal.span.position, reason)
        return ProblemError(error, status="not_converged")


def _last_digit(optimum: float) -> float:
    """The size of the last digit that an optimum is given to."""
    return 10.0 ** (math.floor(math.log10(abs(optimum))) + 1 - OPTIMUM_DIGITS) if optimum else 0.0


def _outward() -> Iterator[float]:
    """Places ever further from the start, on each side in turn."""
    distance = step = FIRST_STEP
    while distance < REACH:
        yield from (-distance, distance)
        step = longer(step)
        distance += step


def _needed(model: Model, depth: int) -> dict[str, Node]:
    """The queries that a goal rests on, in order. The others may be costly, and have no bearing on the search."""
    names = {node.word for node in uses(model.tunings[depth].goal).results if node.kind == "query"}
    for name, tree in reversed([*model.queries.items()]):
        if name in names:
            names.update(node.word for node in uses(tree).results if node.kind == "query")
    return {name: tree for name, tree in model.queries.items() if name in names}


def _sides(equation: Node, model: Model, param: str) -> list[Node]:
    """An equation's sides. If it sets the param to a quantile, that side is the nearest value that is one.

    Where the outcomes up to some value have just the level's probability, any value up to the next outcome is a
    quantile. The least of them would jump past the param there.
    """
    sides = [model.queries[side.word] if side.kind == "query" else side for side in equation.args]
    for at, (quantile, other) in enumerate((sides, sides[::-1])):
        if quantile.is_call("quantile") and (other.kind, other.word) == ("slot", param):
            subject, level, *given = quantile.args
            levels = np.clip(model.env.number(level) + np.array([-_SAME_LEVEL, _SAME_LEVEL]), 0, 1).tolist()
            least, greatest = (quantile.with_args([subject, constant(own, level.span), *given]) for own in levels)
            above_least = Node("call", other.span, (other, least), "max")
            sides[at] = Node("call", other.span, (above_least, greatest), "min")
    return sides


def may_be_mended(model: Model, failure: Failure) -> bool:
    """Whether other values of the tuned params might have an answer: whether what the failure rests on reads them."""
    constraints, params = model.constraints, model.tuned_params
    groups = constraints.groups
    if failure.conflict and (members := set(failure.conflict.constraints)):
        groups = tuple(constraints.locate(row)[0] for row, name in enumerate(constraints.names) if name in members)
    penalties = model.penalties[:2] if failure.conflict else model.penalties  # noise is never part of a conflict
    limits = model.env.reads(*(model.ratio_limits or ())[:2], *penalties).slots
    return _shapes(model, params) or _reads(model, params, groups) or not limits.keys().isdisjoint(params)


def _shapes(model: Model, params: Iterable[str]) -> bool:
    """Whether the outcomes, the features or the total depend on any of these params."""
    return not {*model.shaping, *model.env.reads(model.env.total).slots}.isdisjoint(params)


def _reads(model: Model, params: Iterable[str], groups: Iterable[Group]) -> bool:
    """Whether these constraints' targets depend on any of these params."""
    trees: list[Node | None] = []
    for group in groups:
        if isinstance(group, Claim):
            trees += group.origin.constraint.trees if group.origin else ()
        elif target := group.target:
            trees += [*target.amounts.expressions, target.within, target.sigma]
    return not model.env.reads(*trees).slots.keys().isdisjoint(params)


def _kind_of(failure: Failure, model: Model) -> object:
    """What stands in the way: the error or, for a conflict, its members and whether the last target is too high."""
    if not (conflict := failure.conflict) or not conflict.constraints:
        return failure.diagnostics[0].code
    table = stated_table(model.constraints)
    target = table.low[list(table.names).index(conflict.constraints[-1])]
    return conflict.constraints, conflict.high is not None and target > conflict.high
