"""The rows of `each`, solved in order."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cli.diagnostics import invalid
from maxent_cli.language.labels import Column, rows_of
from maxent_cli.model.binding import Binding
from maxent_cli.model.model import Model
from maxent_cli.model.sources.zones import ZONE_ROW, Zone
from maxent_cli.problem.mentions import EACH
from maxent_cli.results.solution import Solution
from maxent_cli.workflows.attempts import Attempts
from maxent_cli.workflows.batches.cases import Cases, solve_cases
from maxent_cli.workflows.each.empty import empty_solution, has_only_zero_counts, has_total_of_zero

# Errors that no cell of a row can cause, so that every other row would only repeat them.
_OF_THE_FILE = (
    "syntax", "unknown-name", "unknown-key", "missing-key", "ignored-key", "shape", "name-clash", "circular", "usage",
    "unsupported", "not-constant", "not-linear", "table-file", "table-corrupt", "table-sheet", "table-encoding",
    "table-empty", "table-header", "table-ragged", "table-quote", "table-shape", "table-number",
)  # fmt: skip


def solve_zones(attempts: Attempts, params: Mapping[str, str]) -> Iterator[Solution]:
    """A solution for each row of `each`, or one failure if its table cannot be opened."""
    binding = attempts.binding(params)

    def opened() -> Solution:
        if option := attempts.options.wanting_one_answer:
            hint = "write every row's answer with `-o FILE`, or keep one row's values as params"
            raise invalid("unsupported", f"`each` does not go with {option}", binding.file.position("each"), hint)
        return Solution(None if binding.zones else "invalid")

    if (opening := attempts.attempt(params, opened)).status or (zones := binding.zones) is None:
        yield opening
        return
    solutions = None
    if attempts.options.cluster:
        from maxent_cli.workflows.each.spreading import spread

        solutions = spread(attempts, params, _ZoneCases, len(zones))
    solutions = solutions or solve_cases(_ZoneCases(attempts, params, range(len(zones))))
    first = next(solutions)
    if any(found.severity == "error" and found.code in _OF_THE_FILE for found in first.diagnostics):
        yield replace(first, zone=None)
        return
    yield first
    yield from solutions


class _ZoneCases(Cases):
    """Some rows of `each`, as the cases of a batch."""

    def __init__(self, attempts: Attempts, params: Mapping[str, str], rows: range) -> None:
        zones = attempts.binding(params).zones
        assert zones is not None
        self.attempts, self.count, self._params, self._zones, self._rows = attempts, len(rows), params, zones, rows

    def columns(self, model: Model) -> Mapping[str, Column]:
        table, rows = self._zones.table, np.array(self._rows)
        found = {slot: table.find(slot.removeprefix(EACH)) for slot in model.symbols.zone_slots}
        return {ZONE_ROW: rows} | {slot: rows_of(table.column(name), rows) for slot, name in found.items() if name}

    def binding(self, case: int) -> Binding:
        return self.attempts.binding(self._params, self._rows[case])

    def solve(self, case: int) -> Solution:
        attempts, binding = self.attempts, self.binding(case)
        if not has_total_of_zero(binding):
            solution = attempts.solve(self._params, binding.row)
            if solution.status in ("solved", None) or not has_only_zero_counts(binding):
                return solution
        return attempts.attempt(self._params, lambda: empty_solution(attempts, binding), binding.row)

    def fields(self, case: int) -> dict[str, Any]:
        return {"zone": Zone(self._zones, self._rows[case])}
