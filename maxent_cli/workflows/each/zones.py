"""The rows of `each`, solved in order."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from maxent_cli.model.sources.zones import Zone
from maxent_cli.results.solution import Solution
from maxent_cli.workflows.attempts import Attempts

# Errors that no cell of a row can cause, so that every other row would only repeat them.
_OF_THE_FILE = (
    "syntax", "unknown-name", "unknown-key", "missing-key", "ignored-key", "shape", "name-clash", "circular", "usage",
    "unsupported", "not-constant", "not-linear", "table-file", "table-corrupt", "table-sheet", "table-encoding",
    "table-empty", "table-header", "table-ragged", "table-quote", "table-totals", "table-shape", "table-number",
)  # fmt: skip


def solve_zones(attempts: Attempts, params: Mapping[str, str]) -> Iterator[Solution]:
    binding = attempts.binding(params)
    opening = attempts.attempt(params, lambda: Solution(None if binding.zones else "invalid"))
    if opening.status or (zones := binding.zones) is None:
        yield opening
        return
    for row in range(len(zones)):
        solution = attempts.solve(params, row)
        if not row and any(found.severity == "error" and found.code in _OF_THE_FILE for found in solution.diagnostics):
            yield solution
            return
        yield replace(solution, zone=Zone(zones, row))
