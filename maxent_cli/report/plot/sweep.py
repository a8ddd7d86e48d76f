"""Curves across a sweep."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from maxent_cli.report.plot.canvas import label, name_ticks, panels
from maxent_cli.report.wording import ENTROPY_NAMES, swept_value, value_text
from maxent_cli.results.solution import Solution
from maxent_cli.solver.arrays import Floats

MOST_MULTIPLIERS = 6
MOST_QUERIES = 7
MOST_MARKERS = 40


class SweepCurves:
    """Keeps a few numbers from each point, not its solution."""

    def __init__(self, swept: str) -> None:
        self._swept = swept
        self._points: list[float | str | bool | None] = []
        self._entropy_name = "entropy"
        # Curve → the number of a point → its value there. A point without one is a gap.
        self._entropy: dict[int, float] = {}
        self._multipliers: dict[int, dict[int, float]] = defaultdict(dict)
        self._names: list[str] = []
        self._constraint_count = 0
        self._queries: dict[str, dict[int, tuple[float | None, float | None, float | None]]] = defaultdict(dict)
        self._intervals: dict[str, dict[int, tuple[float, float]]] = defaultdict(dict)

    def add(self, solution: Solution) -> None:
        point = len(self._points)
        self._points.append(swept_value(solution))
        if not solution.has_answer or solution.entropy is None:
            return
        self._entropy_name = ENTROPY_NAMES[solution.entropy.kind]
        self._entropy[point] = solution.entropy.nats
        if (constraints := solution.constraints) is not None:
            self._constraint_count = max(self._constraint_count, len(constraints))
            for index, multiplier in enumerate(constraints.multipliers[:MOST_MULTIPLIERS]):
                self._multipliers[index][point] = multiplier
                if index == len(self._names):
                    self._names.append(constraints.label(index))
        for name, query in list(solution.queries.items())[:MOST_QUERIES]:
            self._queries[name][point] = query.value, query.low, query.high
            if query.ci:
                self._intervals[name][point] = query.ci

    def draw(self, figure: Figure) -> None:
        remaining = iter(panels(figure, 1 + bool(self._multipliers) + len(self._queries)))
        self._curve(self._panel(next(remaining), f"{self._entropy_name} (nats)"), self._entropy)
        if self._multipliers:
            axes = self._panel(next(remaining), "λ")
            lines = [self._curve(axes, values) for values in self._multipliers.values()]
            axes.legend(lines, map(label, self._names), fontsize="small")
            if len(self._names) < self._constraint_count:
                axes.set_title(f"The first {len(self._names)} of {self._constraint_count:,}")
        for name, found in self._queries.items():
            axes = self._panel(next(remaining), label(name))
            value, low, high = ({point: each[part] for point, each in found.items()} for part in range(3))
            self._curve(axes, value)
            if np.isfinite(self._series(high) - self._series(low)).any():
                axes.fill_between(self._places(), self._series(low), self._series(high), alpha=0.15, linewidth=0)
                axes.set_title("Shaded: what the constraints allow")
            if intervals := self._intervals[name]:
                below, above = (self._series({at: ends[side] for at, ends in intervals.items()}) for side in (0, 1))
                axes.vlines(self._places(), below, above)
                axes.set_title(". ".join(filter(None, (axes.get_title(), "Bars: 95% intervals"))))

    def _panel(self, axes: Axes, quantity: str) -> Axes:
        axes.set(xlabel=label(self._swept), ylabel=quantity)
        if not self._is_numeric():
            name_ticks(axes.xaxis, [value_text(point) for point in self._points])
        elif self._is_geometric():
            axes.set_xscale("log")
        return axes

    def _curve(self, axes: Axes, values: Mapping[int, float | None]) -> Line2D:
        marker = "o" if len(self._points) <= MOST_MARKERS else ""
        return axes.plot(self._places(), self._series(values), marker=marker, markersize=4)[0]

    def _is_numeric(self) -> bool:
        return not any(isinstance(point, str | bool) for point in self._points)

    def _is_geometric(self) -> bool:
        places = self._places()
        is_positive = len(places) > 2 and bool((places > 0).all())
        return is_positive and np.allclose(places[1:] / places[:-1], places[1] / places[0])

    def _places(self) -> Floats:
        return np.array(self._points if self._is_numeric() else range(len(self._points)), dtype=np.float64)

    def _series(self, values: Mapping[int, float | None]) -> Floats:
        series = np.array([values.get(point) for point in range(len(self._points))], dtype=np.float64)
        return np.where(np.isfinite(series), series, np.nan)
