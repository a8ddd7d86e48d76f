"""The points of a long sweep, as cases of one problem."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from maxent_cli.language.labels import Column
from maxent_cli.model.binding import Binding
from maxent_cli.model.support.domains import numeral
from maxent_cli.results.solution import Solution
from maxent_cli.workflows.attempts import Attempts
from maxent_cli.workflows.batches.cases import Cases, solve_cases


def solve_points(attempts: Attempts, swept: str, points: Sequence[Mapping[str, str]]) -> Iterator[Solution]:
    """Each point gives every param that is overridden."""
    values = np.array([numeral(params[swept]) for params in points], np.float64)
    return (
        map(attempts.solve, points) if np.isnan(values).any() else solve_cases(_Points(attempts, swept, points, values))
    )


class _Points(Cases):
    def __init__(self, attempts: Attempts, swept: str, points: Sequence[Mapping[str, str]], values: Column) -> None:
        self.attempts, self.count, self._swept, self._points, self._values = (
            attempts,
            len(points),
            swept,
            points,
            values,
        )

    def column(self, name: str) -> Column | None:
        return self._values if name == self._swept else None

    def binding(self, case: int) -> Binding:
        return self.attempts.binding(self._points[case])

    def solve(self, case: int) -> Solution:
        return self.attempts.solve(self._points[case])
