"""A sweep as one table, with a row for each point as soon as it is solved."""

from maxent_cli.report.text.constraints import multiplier_text
from maxent_cli.report.text.page import BAD, GAP, HEADING, QUIET, Page, Screen, aligned, length, styled
from maxent_cli.report.verdict import solve_exit_code
from maxent_cli.report.wording import (
    MC_ERROR_KEY,
    SUBSCRIPTS,
    decimals,
    information_text,
    number,
    status_text,
    swept_value,
    to_error,
    value_text,
)
from maxent_cli.results.solution import Solution

CELL_WIDTH = 8
MOST_MULTIPLIERS = 4


class SweepTable:
    """The columns come from the first point that has an answer; the points before it wait."""

    def __init__(self, first: Solution, screen: Screen) -> None:
        self._problem, self._screen = _identity(first), screen
        self._header = [str(first.swept)]
        self._waiting: list[Solution] = []
        self._multipliers = 0
        # What the columns mean. It is empty until they are chosen.
        self._legend = Page(screen.width)

    def continues_with(self, solution: Solution) -> bool:
        return _identity(solution) == self._problem

    def add(self, solution: Solution) -> None:
        if self._legend.lines:
            self._screen.show([self._row(solution)])
            return
        self._waiting.append(solution)
        if solution.has_answer:
            self._choose_columns(solution)
            self._start()

    def finish(self) -> None:
        if self._legend.lines:
            self._screen.show(["", *self._legend.lines])
        else:
            self._start()

    def _choose_columns(self, solution: Solution) -> None:
        self._header += [title for title, _ in _figures(solution)]
        if (table := solution.constraints) and len(table) <= MOST_MULTIPLIERS:
            room = (self._screen.width - length(self._aligned(self._header))) // (CELL_WIDTH + len(GAP))
            self._multipliers = min(len(table), max(room, 1))
            for row in range(self._multipliers):
                self._header.append(f"λ{SUBSCRIPTS[row]}")
                self._legend.aside(f"λ{SUBSCRIPTS[row]} belongs to {table.label(row)}")
        if "±" in self._header:
            self._legend.aside(MC_ERROR_KEY)
        self._legend.aside("Entropy and KL are in nats. --json or -o FILE gives each point's distribution.")

    def _start(self) -> None:
        self._screen.show(["", styled(self._aligned(self._header), HEADING), *map(self._row, self._waiting)])

    def _aligned(self, cells: list[str]) -> str:
        return aligned(cells, [max(length(title), CELL_WIDTH) for title in self._header])

    def _row(self, solution: Solution) -> str:
        cells = [value_text(swept_value(solution))]
        if not solution.has_answer:
            return self._aligned(cells) + GAP + styled(status_text(solution), BAD)
        cells += [text for _, text in _figures(solution)]
        cells += [
            multiplier_text(solution, row) for row in range(min(self._multipliers, len(solution.constraints or ())))
        ]
        facts = {"estimated": solution.status == "estimated", "boundary": solution.boundary}
        remark = styled(", ".join(name for name, is_so in facts.items() if is_so), QUIET)
        if solve_exit_code(solution):
            remark = styled("expect failed", BAD)
        return self._aligned(cells + [""] * len(self._header)) + GAP + remark


def _identity(solution: Solution) -> object:
    return solution.file, solution.position, solution.swept


def _figures(solution: Solution) -> list[tuple[str, str]]:
    """A point's cells, each with its column's title."""
    figures = []
    for title, own in ("entropy", solution.entropy), ("KL", solution.kl):
        figures.append((title, to_error(own.nats, own.mc_error, information_text) if own else number(None)))
    for name, query in solution.queries.items():
        figures.append((name, to_error(query.value, query.mc_error)))
        if solution.status == "estimated":
            figures.append(("±", to_error(query.mc_error, query.mc_error)))
        if solution.design:
            figures.append(("se", decimals(query.se)))
        if query.low is not None:
            figures += [("lowest", number(query.low)), ("highest", number(query.high))]
    return figures
