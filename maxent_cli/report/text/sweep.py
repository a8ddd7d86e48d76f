"""A sweep as one table, a row for each point as it is solved."""

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from maxent_cli.report.text.constraints import multiplier_texts
from maxent_cli.report.text.layout import BAD, GAP, HEADING, QUIET, aligned, asides, line, styled, table_width
from maxent_cli.report.verdict import solve_exit_code
from maxent_cli.report.wording import decimals, information_text, number, status_text, swept_value, to_error, value_text
from maxent_cli.results.solution import Solution

CELL_WIDTH = 8
MOST_MULTIPLIERS = 4
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class SweepTable:
    def __init__(self, first: Solution, width: int) -> None:
        self._problem = _identity(first)
        self._width = width
        self._swept = str(first.swept)
        # The columns come from the first point that is solved; those before it wait.
        self._waiting: list[Solution] = []
        self._header: list[str] = []
        self._multipliers = 0
        self._legend: list[str] = []

    def continues_with(self, solution: Solution) -> bool:
        return _identity(solution) == self._problem

    def add(self, solution: Solution) -> list[Text]:
        if self._header:
            return [self._row(solution)]
        if not solution.has_answer:
            self._waiting.append(solution)
            return []
        self._choose_columns(solution)
        return [*self._first_lines(), self._row(solution)]

    def last_lines(self) -> list[Text]:
        if not self._header:
            self._header = [self._swept]
            return self._first_lines()
        return [Text(), *(each for text in self._legend for each in asides(text, self._width))]

    def _choose_columns(self, solution: Solution) -> None:
        self._header = [self._swept, *(name for name, _ in _measures(solution))]
        constraints = solution.constraints
        names = () if constraints is None else constraints.labels or constraints.names
        room = (self._width - table_width(self._widths())) // (CELL_WIDTH + len(GAP))
        self._multipliers = min(len(names), max(room, 1)) if len(names) <= MOST_MULTIPLIERS else 0
        symbols = [f"λ{index + 1}".translate(SUBSCRIPTS) for index in range(self._multipliers)]
        self._header += symbols
        self._legend = [f"{symbol} belongs to {names[index]}" for index, symbol in enumerate(symbols)]
        self._legend.append("Entropy and KL are in nats. --json or -o FILE gives each point's distribution.")

    def _widths(self) -> list[int]:
        return [max(cell_len(name), CELL_WIDTH) for name in self._header]

    def _first_lines(self) -> list[Text]:
        header = aligned([styled(name, HEADING) for name in self._header], self._widths(), ">" * len(self._header))
        return [header, *map(self._row, self._waiting)]

    def _row(self, solution: Solution) -> Text:
        cells = [value_text(swept_value(solution))]
        if not solution.has_answer:
            return line(aligned([line(cells[0])], self._widths()[:1], ">"), GAP, styled(status_text(solution), BAD))
        cells += [text for _, text in _measures(solution)]
        if solution.constraints is not None:
            cells += multiplier_texts(solution, np.arange(min(self._multipliers, len(solution.constraints))))
        cells = (cells + [""] * len(self._header))[: len(self._header)]
        row = aligned([line(cell) for cell in cells], self._widths(), ">" * len(cells))
        if solve_exit_code(solution):
            return line(row, GAP, styled("expect failed", BAD))
        remarks = ["estimated"] * (solution.status == "estimated") + ["boundary"] * bool(solution.boundary)
        return line(row, GAP, styled(", ".join(remarks), QUIET)) if remarks else row


def _identity(solution: Solution) -> object:
    return solution.file, solution.position, solution.swept


def _measures(solution: Solution) -> list[tuple[str, str]]:
    measures = [
        (
            name,
            to_error(own.nats, own.mc_error) if own and own.mc_error else information_text(own.nats if own else None),
        )
        for name, own in (("entropy", solution.entropy), ("KL", solution.kl))
    ]
    for name, query in solution.queries.items():
        value, error = query.value, query.mc_error
        measures.append((name, to_error(value, error) if value is not None and error else decimals(value)))
        if solution.status == "estimated":
            measures.append(("±", to_error(error, error) if error else number(error)))
        if solution.design:
            measures.append(("se", decimals(query.se)))
        if query.low is not None or query.high is not None:
            measures += [("lowest", number(query.low)), ("highest", number(query.high))]
    return measures
