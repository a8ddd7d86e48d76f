"""Linear programming in exact arithmetic: a planted fault of 1e-8 is below what a float solver can judge."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

# A row of coefficients, and the least that its product with the point may be.
HalfSpace = tuple[np.ndarray, Fraction]


def exact(values) -> np.ndarray:
    return np.array([Fraction(value) for value in np.asarray(values).tolist()], object)


def _whole(values) -> list[int]:
    multiple = math.lcm(*(Fraction(value).denominator for value in values))
    return [int(value * multiple) for value in values]


class Polytope:
    """The points ≥ 0 in some half-spaces, which must bound them. The simplex method, with integer pivots.

    Each row of the table reads: divisor × a basic variable = constant + coefficients · the other variables.
    """

    def __init__(self, size: int, half_spaces: Sequence[HalfSpace]) -> None:
        self._size, self._divisor = size, 1
        rows = [_whole([-least, *row]) for row, least in half_spaces]
        self._table = np.array([*rows, [0] * (size + 1)], object)  # the objective comes last
        self._others, self._basic = list(range(size)), list(range(size, size + len(rows)))
        self.is_empty = not self._find_a_vertex()

    def _find_a_vertex(self) -> bool:
        while len(broken := np.flatnonzero(self._table[:-1, 0] < 0)):
            row = min(broken, key=self._basic.__getitem__)
            if (column := self._first_rising(row)) is None:
                return False
            self._pivot(row, column)
        return True

    def _first_rising(self, row: int) -> int | None:
        """Bland's rule, which cannot cycle."""
        rising = np.flatnonzero(self._table[row, 1:] > 0) + 1
        return min(rising, key=lambda column: self._others[column - 1], default=None)

    def _pivot(self, row: int, column: int) -> None:
        old, pivot = self._table, self._table[row, column]
        new = (old * pivot - np.outer(old[:, column], old[row])) // self._divisor
        new[row], new[:, column] = -old[row], old[:, column]
        new[row, column] = self._divisor
        self._table, self._divisor = (new if pivot > 0 else -new), abs(pivot)
        self._basic[row], self._others[column - 1] = self._others[column - 1], self._basic[row]

    def best(self, values: np.ndarray) -> np.ndarray:
        """A vertex with the highest product with these values."""
        gains = _whole(values) + [0] * len(self._basic)
        self._table[-1] = [0, *(gains[variable] * self._divisor for variable in self._others)]
        self._table[-1] += np.array([gains[variable] for variable in self._basic], object) @ self._table[:-1]
        while (column := self._first_rising(-1)) is not None:
            table = self._table
            blocking = np.flatnonzero(table[:-1, column] < 0)
            row = min(blocking, key=lambda row: (Fraction(table[row, 0], -table[row, column]), self._basic[row]))
            self._pivot(row, column)
        point = exact(np.zeros(self._size, int))
        for row, variable in enumerate(self._basic):
            if variable < self._size:
                point[variable] = Fraction(self._table[row, 0], self._divisor)
        return point
