"""The rows of `each` as one summary: how many were solved, the worst misses and the failures. It keeps only those."""

import heapq
import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from rich.text import Text

from maxent_cli.diagnostics import counted
from maxent_cli.report.text.layout import BAD, GOOD, HEADING, QUIET, Cell, asides, grid, line, paragraphs, styled
from maxent_cli.report.verdict import solve_exit_code
from maxent_cli.report.wording import ABSENT, number, precise, problem_name, sweep_point
from maxent_cli.results.solution import Constraints, Solution
from maxent_cli.solver.arrays import Floats

# With no more rows than this, each has a line.
FEW_ROWS = 12
MOST_MISSES, MOST_FAILURES = 5, 10
# A miss that is a smaller share of its target is the solver's tolerance.
_NO_MISS = 1e-8
# And a noisy target is met within this many standard deviations.
_NOISE_WITHIN = 2


@dataclass
class _Range:
    least: tuple[float, str] = (math.inf, "")
    greatest: tuple[float, str] = (-math.inf, "")
    sum: float = 0.0
    count: int = 0

    def add(self, value: float, name: str) -> None:
        self.sum, self.count = self.sum + value, self.count + 1
        if value < self.least[0]:
            self.least = value, name
        if value > self.greatest[0]:
            self.greatest = value, name


@dataclass
class _Misses:
    """The worst miss of each of the worst rows, with the cells that show it."""

    worst: list[tuple[float, int, list[str]]] = field(default_factory=list)
    rows: int = 0
    is_noisy: bool = False

    def add(self, name: str, table: Constraints, achieved: Floats) -> None:
        targets = np.minimum(np.maximum(achieved, table.low), table.high)
        gaps = np.abs(achieved - targets)
        self.is_noisy = self.is_noisy or bool((table.sigma > 0).any())
        unremarkable = np.fmax(_NO_MISS * np.maximum(np.abs(targets), 1), _NOISE_WITHIN * table.sigma)
        if not (is_missed := gaps > unremarkable).any():
            return
        self.rows += 1
        # In standard deviations where there is noise, otherwise as a count's Poisson noise would have it.
        scales = np.where(table.sigma > 0, table.sigma, np.sqrt(np.maximum(np.abs(targets), 1)))
        sizes = np.where(is_missed, gaps / scales, 0)
        size = float(sizes[at := int(sizes.argmax())])
        if len(self.worst) < MOST_MISSES or size > self.worst[0][0]:
            miss = number(achieved[at] - targets[at], 3) + (f" ({number(size, 2)} σ)" if table.sigma[at] > 0 else "")
            cells = [table.label(at), name, precise(targets[at]), precise(achieved[at]), miss]
            self.worst = heapq.nlargest(MOST_MISSES, [*self.worst, (size, -self.rows, cells)])[::-1]

    def lines(self, heading: str, id_column: str, width: int) -> list[Text]:
        header = [heading, id_column, "target", "achieved", "miss"]
        return grid(header, [cells for *_, cells in self.worst[::-1]], "<<>>>", width) if self.worst else []


class ZoneSummary:
    def __init__(self, first: Solution) -> None:
        assert first.zone is not None
        self._first, self._zones = first, first.zone.zones
        # By status: the rows without an answer, and those with one.
        self._statuses: Counter[str] = Counter()
        self._answered: Counter[str] = Counter()
        self._ranges: dict[str, _Range] = {}
        self._few: list[tuple[str, dict[str, str]]] = []
        self._failures: list[list[Cell]] = []
        self._failed, self._is_rounded = 0, False
        self._misses, self._whole_misses = _Misses(), _Misses()

    def continues_with(self, solution: Solution) -> bool:
        return solution.zone is not None and solution.zone.zones is self._zones and solution.zone.row > 0

    def add(self, solution: Solution) -> None:
        name = str(solution.each)
        (self._answered if solution.has_answer else self._statuses)[str(solution.status).replace("_", " ")] += 1
        if solve_exit_code(solution):
            self._add_failure(name, solution)
        if not solution.has_answer:
            return
        figures = _figures(solution)
        for figure, value in figures.items():
            if value is not None:
                (self._ranges.get(figure) or self._ranges.setdefault(figure, _Range())).add(value, name)
        if len(self._zones) <= FEW_ROWS:
            errors = {
                key: f" ± {number(error, 3)}"
                for key, query in solution.queries.items()
                if (error := query.mc_error or query.se) is not None
            }
            self._few.append((name, {key: _shown(value) + errors.get(key, "") for key, value in figures.items()}))
        if (table := solution.constraints) is not None:
            self._misses.add(name, table, table.achieved)
            if table.achieved_integer is not None:
                self._is_rounded = True
                self._whole_misses.add(name, table, table.achieved_integer)

    def _add_failure(self, name: str, solution: Solution) -> None:
        self._failed += 1
        if len(self._failures) < MOST_FAILURES:
            status = "expect failed" if solution.has_answer else str(solution.status).replace("_", " ")
            reason = next((found.message for found in solution.diagnostics if found.severity == "error"), "")
            self._failures.append([name, styled(status, BAD), reason])

    def lines(self, width: int) -> list[Text]:
        id_column = self._zones.id_column
        failures = [
            line("  ", f"{id_column} {name}: ", status, ": ", reason) for name, status, reason in self._failures
        ]
        if self._failed > MOST_FAILURES:
            failures += asides(f"And {self._failed - MOST_FAILURES:,} more; --json lists them all.", width)
        return paragraphs(
            self._heading(),
            self._figure_lines(width),
            self._miss_lines(self._misses, "worst misses", "The weights", width),
            self._miss_lines(self._whole_misses, "worst misses of counts", "The counts", width) * self._is_rounded,
            failures,
        )

    def _heading(self) -> list[Text]:
        solved, first = self._answered.total(), self._first
        verdict = f"{solved:,} of {counted(len(self._zones), 'row')} {' or '.join(self._answered) or 'solved'}"
        others = [styled(f" · {count:,} {status}", BAD) for status, count in self._statuses.items()]
        lines = [
            styled(problem_name(first), HEADING),
            line(styled(verdict, GOOD if solved == len(self._zones) else BAD), *others),
        ]
        return [*lines, styled(f"at {point}", QUIET)] if (point := sweep_point(first)) else lines

    def _figure_lines(self, width: int) -> list[Text]:
        for name in self._first.params:  # only one that moves, as a tuned one does, is worth a column
            if (
                (seen := self._ranges.get(name))
                and seen.least[0] == seen.greatest[0]
                and name not in self._first.queries
            ):
                del self._ranges[name]
        if not self._ranges:
            return []
        if self._few:
            names = [name for name in _figures_in_order(self._few) if name in self._ranges]
            rows = [[zone, *(own.get(name, ABSENT) for name in names)] for zone, own in self._few]
            return grid([self._zones.id_column, *names], rows, "<" + ">" * len(names), width)
        ranges: list[list[Cell]] = [
            [name, *_placed(*seen.least), _shown(seen.sum / seen.count), *_placed(*seen.greatest)]
            for name, seen in self._ranges.items()
        ]
        return grid(["", "least", "", "mean", "greatest", ""], ranges, "<><>><", width)

    def _miss_lines(self, misses: _Misses, heading: str, subject: str, width: int) -> list[Text]:
        if not (solved := self._answered.total()):
            return []
        verdict = (
            f"miss a target in {misses.rows:,} of {counted(solved, 'solved row')}"
            if misses.rows
            else "meet every target"
        )
        remark = f"{subject} {verdict}" + (
            f", allowing {_NOISE_WITHIN} σ where there is noise." if misses.is_noisy else "."
        )
        return [*misses.lines(heading, self._zones.id_column, width), *asides(remark, width)]


def _figures(solution: Solution) -> dict[str, float | None]:
    weights = solution.weights
    figures = {"total": solution.total}
    if weights and solution.is_of_table:
        figures["effective size"] = weights.ess
    else:
        figures["entropy"] = solution.entropy.nats if solution.entropy else None
    figures |= {name: value for name, value in solution.params.items() if isinstance(value, float)}
    return figures | {name: query.value for name, query in solution.queries.items()}


def _figures_in_order(rows: list[tuple[str, dict[str, str]]]) -> list[str]:
    return list(dict.fromkeys(name for _, own in sorted(rows, key=lambda row: row[1]["total"] == "0") for name in own))


def _placed(value: float, zone: str) -> list[Cell]:
    return [_shown(value), styled(zone, QUIET)]


def _shown(value: float | None) -> str:
    return number(value, 5)
