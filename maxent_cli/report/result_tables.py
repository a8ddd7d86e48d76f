"""The tables that `--table` chooses among, as sheets. Their columns are the fields of the JSON output."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from maxent_cli.report.base import OutputError, TableChoice
from maxent_cli.report.sheet import Sheet, solution_sheet, with_problem_columns
from maxent_cli.report.wording import problem_name, value_text
from maxent_cli.results.solution import Solution
from maxent_cli.tables.arrow import from_column, from_texts


def chosen_sheet(solution: Solution, choice: TableChoice, *, has_types: bool = False) -> Sheet | None:
    """None for a problem without an answer."""
    has_rows = {"constraints": solution.constraints, "balance": solution.balance}.get(choice.name, True)
    if solution.total == 0 and (choice.with_replicates or not has_rows):  # an empty zone must not stop the others
        return None
    if choice.name != "distribution":
        is_answered = solution.source is not None
        return with_problem_columns(_TABLES[choice.name](solution), solution) if is_answered else None
    if (distribution := solution.distribution) is None:
        return None
    more = _replicate_weights(solution) if choice.with_replicates else {}
    return solution_sheet(solution, distribution, more, has_types=has_types)


def chosen_sheets(solution: Solution, choice: TableChoice, *, has_types: bool = False) -> Iterator[Sheet]:
    """The same in parts, which a streamed table has too."""
    if not solution.is_streamed or choice.name != "distribution":
        return filter(None, [chosen_sheet(solution, choice, has_types=has_types)])
    more = _replicate_weights(solution) if choice.with_replicates else {}
    return (solution_sheet(solution, block, more, has_types=has_types) for block in solution.blocks())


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


def _sheet(texts: Mapping[str, Sequence[str]], numbers: Mapping[str, Any]) -> Sheet:
    """A column of numbers may be None, or hold it. As in JSON, what is not finite has no value."""
    size, columns = len(texts["name"]), {key: from_texts(list(values)) for key, values in texts.items()}
    for key, values in numbers.items():
        floats = np.broadcast_to(np.array(values, np.float64), size)
        columns[key] = from_column(np.where(np.isfinite(floats), floats, np.nan))
    return Sheet(size, {key: column.__getitem__ for key, column in columns.items()})


def _by_field(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {key: [row[key] for row in rows] for key in rows[0]}


def _none_in(solution: Solution, key: str) -> OutputError:
    return OutputError("usage", f"`--table {key}` has nothing to write: {problem_name(solution)} has no `{key}`")


def _constraints(solution: Solution) -> Sheet:
    if not solution.constraints:
        raise _none_in(solution, "constraints")
    return _sheet({"name": solution.constraints.names}, solution.constraints.numbers())


def _queries(solution: Solution) -> Sheet:
    if not solution.queries:
        raise _none_in(solution, "queries")
    numbers = {}
    for key, values in _by_field([*map(vars, solution.queries.values())]).items():
        if key == "ci":
            numbers["ci_low"], numbers["ci_high"] = ([ends and ends[side] for ends in values] for side in (0, 1))
        else:
            numbers[key] = values
    return _sheet({"name": list(solution.queries)}, numbers)


def _balance(solution: Solution) -> Sheet:
    if not solution.balance:
        raise _none_in(solution, "balance")
    fields = _by_field([row._asdict() for table in solution.balance for row in table.rows])
    return _sheet({"name": fields.pop("name"), "group": [*map(value_text, fields.pop("group"))]}, fields)


_TABLES: dict[str, Callable[[Solution], Sheet]] = {
    "constraints": _constraints,
    "queries": _queries,
    "balance": _balance,
}
