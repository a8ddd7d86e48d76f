"""One problem under many values of some names: the rows of `each`, a sweep's points, or similar documents.

Cases that differ only in their targets are solved together. Whatever a batch cannot finish is solved alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from maxent_cli.language.labels import Column
from maxent_cli.model.binding import Binding
from maxent_cli.results.solution import Solution
from maxent_cli.workflows.attempts import Attempts

Ready = Callable[[], Solution]


class Cases(ABC):
    attempts: Attempts
    count: int

    @abstractmethod
    def column(self, name: str) -> Column | None:
        """A name's value in each case, or None unless it varies."""

    @abstractmethod
    def binding(self, case: int) -> Binding: ...

    @abstractmethod
    def solve(self, case: int) -> Solution:
        """Alone."""

    def as_its_own(self, case: int, solution: Solution) -> Solution:
        """The last touches to a solution from a batch."""
        return solution

    def fields(self, case: int) -> dict[str, Any]:
        """Those of a solution that say which case it is, beyond its params."""
        return {}


def solve_cases(cases: Cases) -> Iterator[Solution]:
    """In order. Only one window of them is held at a time."""
    yield from map(cases.solve, range(cases.count))
