"""What is exactly true of a problem under some of its constraints."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property

import numpy as np

from tests.soak.polytope import Polytope
from tests.soak.problem import Constraint, Problem


class Oracle:
    def __init__(self, problem: Problem, numbers: Iterable[int] | None = None) -> None:
        everything = problem.constraints
        self._problem = problem
        self._constraints = everything if numbers is None else [everything[number] for number in numbers]
        lower, ones, units = problem.lower, np.ones(problem.size, object), np.eye(problem.size, dtype=object)
        spare = 1 - lower.sum()
        half_spaces = [(ones, spare), (-ones, -spare)]
        half_spaces += [(side, -side @ lower) for constraint in self._constraints for side in constraint.sides()]
        half_spaces += [(-unit, -room) for unit, room in zip(units, problem.upper - lower, strict=True) if room < spare]
        self._polytope = Polytope(problem.size, half_spaces)

    def _best(self, values: np.ndarray) -> np.ndarray:
        return self._problem.lower + self._polytope.best(values)

    @cached_property
    def is_feasible(self) -> bool:
        conditions = [constraint.condition for constraint in self._constraints if constraint.condition is not None]
        return not self._polytope.is_empty and all(self._best(given) @ given > 0 for given in conditions)

    @cached_property
    def held(self) -> np.ndarray:
        """−1 for an outcome that the constraints hold at its lower limit, +1 at its upper, and otherwise 0."""
        lower, upper = self._problem.lower, self._problem.upper
        down, up = lower < upper, (lower < upper) & (upper < math.inf)
        while True:
            before = down.sum() + up.sum()
            for suspects, sign in ((down, 1), (up, -1)):
                p = self._best((sign * suspects).astype(object))
                down &= p == lower
                up &= p == upper
            if down.sum() + up.sum() == before:
                return up.astype(int) - down

    def reach(self, moment: Constraint) -> tuple[Fraction, Fraction] | None:
        """None if its condition must have probability 0."""
        given = np.ones(self._problem.size, object) if moment.condition is None else moment.condition
        if not self._best(given) @ given:
            return None
        return -self._highest_ratio(-moment.values * given, given), self._highest_ratio(moment.values * given, given)

    def _highest_ratio(self, values: np.ndarray, given: np.ndarray) -> Fraction:
        p = self._best(given)
        while True:
            ratio = p @ values / (p @ given)
            p = self._best(values - ratio * given)
            if p @ (values - ratio * given) == 0:
                return ratio
