"""The nearest values of some params at which a query is least or greatest.

Along one param, the search steps downhill until the query rises, and closes in by Brent's method (Brent 1973). Several
params go to COBYQA (Ragonneau 2022), which needs no derivatives. Its result counts only once the query is seen to rise
on both sides of each param: a query that merely levels off has no optimum. At a kink, a simplex must fail to lower it
too.
"""

import math
from contextlib import suppress

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.writing import write_number
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats
from maxent_cli.workflows.tune.trials import REACH, SHORTEST_STEP, NoAnswer, Place, Trial, Trials, longer, moved

# Of a param, relatively: four digits and one to spare.
_ACCURACY = 1e-5
# A query rises if it does so by this share of its size, which is a hundred times what the default tolerance leaves.
_RISE = 1e-8
# Or by this share, if it rests on params that a later search has found to only so many digits.
_RISE_BESIDE_A_SEARCH = 1e-5
# COBYQA first gets near, and then starts afresh: a model that remembers steep walls stalls in the valley between them.
# Its last steps are so short that a narrow valley still gives four digits.
_NEAR_RADIUS, _LAST_RADIUS = 1e-3, 1e-7
# Beside an offset, a param moves evenly until it has lost this share, and from there by factors, to keep its sign.
_STRAIGHT_FALL = 0.9
# An optimum is checked by steps of this length.
_CHECK_STEP = 0.01
# A step of a tenth of that length gives a hundredth of the rise where the cost is smooth, and a tenth at a kink.
_KINKED_RISE = 0.03
# A first simplex is large enough to straddle a crease.
_SIMPLEX_SIDE = 0.1
# The search starts again while it travels, or a check finds a lower place. More rounds than this mean a long ridge.
_MOST_ROUNDS = 5


class OptimumSearch:
    """The steps of the search. It minimises a *cost*, which is the query or its negative."""

    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        self._least_rise = _RISE if trials.is_innermost else _RISE_BESIDE_A_SEARCH

    def _cost(self, place: Place) -> float:
        try:
            return self._trials.tuning.sense * self._trials.at(place).values[0]
        except NoAnswer:
            return math.inf

    def _is_above(self, place: Place, other: Place) -> bool:
        """Whether the cost at one place is surely above that at another, which has an answer."""
        base = self._cost(other)
        return self._cost(place) > base + self._least_rise * abs(base) + self._trials.at(other).doubt

    def from_trial(self, first: Trial, step: float) -> Model:
        """The model at the optimum."""
        place = first.place
        if len(place) == 1:
            return self._trials.model_near(self._along(place, 0, step))
        # A start of 0 says nothing of a param's size, so that is first sought with the others held.
        units = np.ones(len(place))
        for axis in np.flatnonzero(np.equal(self._trials.starts, 0)).tolist():
            with suppress(ProblemError):
                size = abs((place := self._along(place, axis, step))[axis])
                units[axis] = min(size, 1) or 1
        place = self._together(place, (step / 2, _NEAR_RADIUS), units)
        for _ in range(_MOST_ROUNDS):
            found = self._together(place, (_NEAR_RADIUS, _LAST_RADIUS), units)
            was_near, place = np.abs(np.subtract(found, place) / units).max() < _NEAR_RADIUS, found
            for axis, unit in enumerate(units.tolist()):
                lowest = self._bracket(found, axis, _CHECK_STEP * unit)[1]
                place = min(place, moved(found, axis, lowest), key=self._cost)
            if was_near and self._has_a_kink(found, units):
                place = min(place, self._by_simplex(found, units), key=self._cost)
            if was_near and not self._is_above(found, place):
                return self._trials.model_near(found)
        raise self._trials.not_found(f"it was still improving at {self._trials.text_at(place)}; start from there")

    def _has_a_kink(self, place: Place, units: Floats) -> bool:
        """Whether the cost rises along some param in proportion to the step, and not to its square."""
        for axis, unit in enumerate(units.tolist()):
            near, far = (moved(place, axis, place[axis] + step * unit) for step in (_NEAR_RADIUS, _CHECK_STEP))
            rises = [self._cost(own) - self._cost(place) for own in (near, far)]
            if self._is_above(near, place) and rises[0] > _KINKED_RISE * rises[1]:
                return True
        return False

    def _by_simplex(self, start: Place, units: Floats) -> Place:
        """The optimum by Nelder and Mead (1965), whose simplex can follow a crease that runs between the axes."""
        simplex = np.vstack([0 * units, _SIMPLEX_SIDE * np.eye(len(units))])
        return self._least(start, units, "Nelder-Mead", initial_simplex=simplex, xatol=_LAST_RADIUS, fatol=np.inf)

    def _together(self, start: Place, radii: tuple[float, float], units: Floats) -> Place:
        """One run of COBYQA, with its first and last radius."""
        return self._least(start, units, "COBYQA", initial_tr_radius=radii[0], final_tr_radius=radii[1])

    def _least(self, start: Place, units: Floats, method: str, **options: object) -> Place:
        """The lowest place that one of SciPy's methods finds. Each param takes steps in its own unit."""
        from scipy.optimize import minimize

        def place_at(steps: Floats) -> Place:
            return self._shifted(start, steps * units)

        # COBYQA has absolute thresholds, and would stop early on a cost of a millionth.
        size = abs(self._cost(start)) or 1
        found = minimize(lambda steps: self._cost(place_at(steps)) / size, 0 * units, method=method, options=options)
        return min(start, place_at(found.x), key=self._cost)

    def _shifted(self, start: Place, steps: Floats) -> Place:
        """The place so many steps from a start.

        If a param starts at 0, it is taken for an offset, which trades against the others along a straight line.
        Logarithms would bend that line, so steps then change each param's value evenly.
        """
        place, keeps_sign = start + steps, np.not_equal(self._trials.starts, 0)
        if steps.any() and not keeps_sign.all():
            even = np.maximum(steps, -_STRAIGHT_FALL)
            with_sign = start + np.log1p(even) + (steps - even) / (1 - _STRAIGHT_FALL)
            place = np.where(keeps_sign, with_sign, np.arcsinh(np.sinh(start) + steps * np.cosh(start)))
        return tuple(np.clip(place, -REACH, REACH).tolist())

    def _along(self, start: Place, axis: int, step: float) -> Place:
        """The optimum along one param."""
        from scipy.optimize import minimize_scalar

        bracket = self._bracket(start, axis, step)
        # Brent's accuracy is relative, so a logarithm is counted from just below the bracket's middle.
        offset = bracket[1] - 1 if self._trials.starts[axis] else 0.0
        exact = {end - offset: end for end in bracket}

        def place_at(shifted: float) -> Place:
            return moved(start, axis, exact.get(shifted, shifted + offset))

        found = minimize_scalar(lambda at: self._cost(place_at(at)), tuple(exact), options={"xtol": _ACCURACY})
        return place_at(found.x)

    def _bracket(self, start: Place, axis: int, step: float) -> tuple[float, float, float]:
        """Three places along one param, in order, with the least cost in the middle. It raises if there are none."""
        ahead = moved(start, axis, start[axis] + step)
        step = step if self._cost(ahead) < self._cost(start) else -step
        lowest = self._downhill(start, axis, step)
        if self._rise(lowest, axis, -step) is None:
            lowest = self._downhill(lowest, axis, -step)
        below, above = (self._rise(lowest, axis, side) for side in (-1, 1))
        if below is None or above is None:
            raise self._at_the_end(start, lowest, axis, -1 if below is None else 1)
        return below, lowest[axis], above

    def _downhill(self, start: Place, axis: int, first: float) -> Place:
        """The lowest place on one side, before the cost rises or the range ends."""
        lowest, last, step, is_blocked = start, start, first, False
        while abs(step) >= SHORTEST_STEP * abs(first) and last[axis] * np.sign(step) < REACH:
            place = moved(last, axis, last[axis] + step)
            if math.isinf(self._cost(place)):
                step, is_blocked = step / 2, True
            elif self._is_above(place, lowest):
                break
            else:
                lowest, last, step = min(lowest, place, key=self._cost), place, step / 2 if is_blocked else longer(step)
        return lowest

    def _beyond(self, place: Place, axis: int, side: float) -> list[Place]:
        """The places that were tried on one side of this one along a param, nearest first."""
        in_line = (own for own in self._trials.tried if moved(own, axis, place[axis]) == place)
        return sorted((own for own in in_line if (own[axis] - place[axis]) * side > 0), reverse=side < 0)

    def _rise(self, lowest: Place, axis: int, side: float) -> float | None:
        """Where the cost is first known to have risen on one side."""
        answered = (own for own in self._beyond(lowest, axis, side) if own in self._trials.answered)
        return next((own[axis] for own in answered if self._is_above(own, lowest)), None)

    def _at_the_end(self, start: Place, lowest: Place, axis: int, side: int) -> ProblemError:
        trials, beyond = self._trials, self._beyond(lowest, axis, side)
        last = [lowest, *(own for own in beyond if own in trials.answered)][-1]
        course = f"keeps {'falling' if trials.tuning.sense > 0 else 'rising'}"
        if self._rise(lowest, axis, -side) is None and not self._is_above(start, lowest):
            course = "does not change"
        value = write_number(trials.at(last).values[0], 6)
        reason = f"it {course} to the end of the range of `{trials.tuning.params[axis]}`"
        reason += f": it is {value} at {trials.text_at(last)}"
        if blocked := self._beyond(last, axis, side):
            reason += f", and beyond that {trials.obstacle_at(blocked[0])}"
        elif trials.starts[axis] and side < 0:
            reason += "; a param keeps its sign, unless it starts at 0"
        return trials.not_found(reason)
