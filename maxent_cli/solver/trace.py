"""The path that a solve takes, for `--trace`."""

import numpy as np

from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.newton.oracle import Evaluation, dual_gradient, dual_value
from maxent_cli.solver.targets import Targets

# More multipliers than this would not fit on a line.
MOST_MULTIPLIERS = 6


@frozen
class TraceLine:
    """One step of a solve: the dual's value and the largest residual that it reached."""

    dual: float
    residual: float
    # The share of the Newton step that led here; None where a run starts.
    step: float | None
    # One for each of the user's constraints, if they are few.
    multipliers: tuple[float, ...]
    # The change of phase that this line opens.
    note: str | None
    # The step's number, where steps have been left out before it.
    number: int | None = None


class Trace:
    """Where a solve reports each step. This base class keeps nothing."""

    def phase(self, text: str) -> None:
        """Says why the next line starts afresh."""

    def skip_to(self, number: int) -> None:
        """Says which step the next line is, for a method that has too many to show."""

    def record(self, point: Evaluation, targets: Targets, step: float | None = None) -> None:
        pass

    def close(self, point: Evaluation, targets: Targets) -> None:
        """Makes sure that the answer is the last line."""


NO_TRACE = Trace()


class KeptTrace(Trace):
    """A trace that keeps its lines, for the report."""

    def __init__(self, row_of_column: Indices, units: Floats) -> None:
        """A *row* is a constraint as the user sees it, and `units` takes its mean to the units of its target."""
        self._row_of_column, self._units = row_of_column, units
        self._note: str | None = None
        self._number: int | None = None
        self.lines: list[TraceLine] = []

    def phase(self, text: str) -> None:
        self._note = text

    def skip_to(self, number: int) -> None:
        self._number = number

    def record(self, point: Evaluation, targets: Targets, step: float | None = None) -> None:
        residual = np.abs(dual_gradient(point, targets) * self._units[self._row_of_column]).max(initial=0)
        by_row = np.bincount(self._row_of_column, point.multipliers, len(self._units)) + 0.0
        shown = tuple(by_row.tolist()) if len(by_row) <= MOST_MULTIPLIERS else ()
        self.lines.append(TraceLine(dual_value(point, targets), float(residual), step, shown, self._note, self._number))
        self._note = self._number = None

    def close(self, point: Evaluation, targets: Targets) -> None:
        if not self.lines or self.lines[-1].dual != dual_value(point, targets):
            self.record(point, targets)
        self._note = None
