"""The tables that `--table` chooses among, as sheets. Their columns are the fields of the JSON output."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxent_cli.report.base import OutputError, TableChoice
from maxent_cli.report.sheet import Sheet, solution_sheet, with_problem_columns
from maxent_cli.report.wording import problem_name, value_text
from maxent_cli.results.solution import Query, Solution
from maxent_cli.tables.arrow import from_column, from_texts


def chosen_sheets(solution: Solution, choice: TableChoice, *, has_types: bool = False) -> Iterator[Sheet]:
    """The table in one sheet, in many for a stream's rows, or in none for a problem without an answer."""
    name = choice.name
    is_empty = name != "distribution" and not getattr(solution, name)
    # An empty zone has no balance and no replicates, and must not stop the others.
    if solution.source is None or (solution.total == 0 and (choice.with_replicates or is_empty)):
        return
    if is_empty:
        raise OutputError("usage", f"`--table {name}` has nothing to write: {problem_name(solution)} has no `{name}`")
    if name == "distribution":
        more = _replicate_weights(solution) if choice.with_replicates else {}
        yield from (solution_sheet(solution, block, more, has_types=has_types) for block in solution.blocks())
        return
    fields = _fields(solution, name)
    size, columns = len(fields["name"]), {}
    for key, values in fields.items():
        if key in ("name", "group"):
            columns[key] = from_texts([*map(value_text, values)]).__getitem__
        else:  # it may be None, or hold it; as in JSON, what is not finite has no value
            floats = np.broadcast_to(np.array(values, np.float64), size)
            columns[key] = from_column(np.where(np.isfinite(floats), floats, np.nan)).__getitem__
    yield with_problem_columns(Sheet(size, columns), solution)


def _fields(solution: Solution, name: str) -> dict[str, Any]:
    """The columns of the table of constraints, balance or queries."""
    if name == "constraints" and (table := solution.constraints):
        return {"name": table.names, **table.numbers()}
    if name == "balance":
        rows = [row._asdict() for own in solution.balance for row in own.rows]
    else:
        rows = [dict(_query_cells(*entry)) for entry in solution.queries.items()]
    return {key: [row[key] for row in rows] for key in rows[0]}


def _query_cells(name: str, query: Query) -> Iterator[tuple[str, Any]]:
    yield "name", name
    for key, value in vars(query).items():
        yield from zip(("ci_low", "ci_high"), value or (None, None), strict=True) if key == "ci" else [(key, value)]


def _replicate_weights(solution: Solution) -> dict[str, Any]:
    design = solution.design
    if design and design.replicate_weights:
        return {f"weight_{number}": weights for number, weights in enumerate(design.replicate_weights(), 1)}
    if design is None:
        lack, hint = "no `design`", "name its clusters, as in `design: {cluster: psu}`"
    elif solution.is_of_table:
        lack, hint = "linearised errors", design.replicates_hint
    else:
        lack, hint = "a support of variables", "replicate weights are for the rows of a table"
    raise OutputError("usage", f"`--replicates` has nothing to write: {problem_name(solution)} has {lack}", hint)
