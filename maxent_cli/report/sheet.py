"""A distribution as named columns: what CSV and Parquet have in common."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import field, replace
from functools import partial

import numpy as np

from maxent_cli.backends.figures import Distribution
from maxent_cli.language.labels import Column, Labels
from maxent_cli.limits import require_memory
from maxent_cli.records import frozen
from maxent_cli.report.base import OutputError
from maxent_cli.report.columns import used_levels
from maxent_cli.report.wording import problem_name, swept_value
from maxent_cli.results.solution import Solution
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.arrow import Arrow, from_numpy, from_texts
from maxent_cli.tables.table import Table

NAME_PREFIX = "maxent_"
Cells = Callable[[slice], Arrow]


@frozen
class Sheet:
    size: int
    # Each column makes its cells a batch of rows at a time.
    columns: dict[str, Cells]
    # A table's headers as typed, by column: they may be empty or repeated, which names cannot be.
    headers: Mapping[str, str] = field(default_factory=dict)
    # The table that the rows come from, if any, and which of its rows they are.
    table: Table | None = None
    table_rows: Indices | None = None


def table_sheet(table: Table, rows: Indices | None = None, *, has_types: bool = False) -> Sheet:
    """`has_types` says that the sheet is for a format that tells numbers from text, as CSV does not."""
    read = table.stored if has_types else table.portable
    columns = {name: read(name) if rows is None else read(name).take(from_numpy(rows)) for name in table.names}
    cells: dict[str, Cells] = {name: column.__getitem__ for name, column in columns.items()}
    return Sheet(
        table.size if rows is None else len(rows),
        cells,
        dict(zip(table.names, table.headers, strict=True)),
        table,
        rows,
    )


def outcome_sheet(distribution: Distribution, *, has_types: bool = False) -> Sheet:
    if (table := distribution.table) is not None:
        return table_sheet(table, distribution.table_rows, has_types=has_types)
    return Sheet(distribution.size, {name: partial(_variable, distribution, name) for name in distribution.variables})


def with_problem_columns(sheet: Sheet, solution: Solution) -> Sheet:
    """Led by those that tell this problem from the others of its run."""
    columns = dict(sheet.columns)
    if solution.swept and (value := swept_value(solution)) is not None:
        columns = {free_name(solution.swept, columns): partial(_constant, value), **columns}
    if zone := solution.zone:
        columns = {free_name(zone.zones.id_column, columns): partial(_constant, zone.id), **columns}
    return replace(sheet, columns=columns)


def solution_sheet(
    solution: Solution, distribution: Distribution, more: Mapping[str, Floats], *, has_types: bool = False
) -> Sheet:
    """`more` holds columns to follow the usual ones."""
    outcomes = with_problem_columns(outcome_sheet(distribution, has_types=has_types), solution)
    columns = outcomes.columns
    for name, values in (("p", distribution.p), ("density", distribution.density), ("weight", distribution.weight)):
        if values is not None:
            columns[free_name(name, columns)] = as_arrow(values).__getitem__
    if (counts := distribution.count) is not None:
        whole = from_numpy(np.nan_to_num(counts).astype(np.int64), np.isnan(counts))
        columns[free_name("count", columns)] = whole.__getitem__
    for name, values in more.items():
        columns[free_name(name, columns)] = as_arrow(values).__getitem__
    sheet = replace(outcomes, columns=columns)
    return sheet if (rows := _rows_to_write(solution, distribution)) is None else _at_rows(sheet, rows)


def _rows_to_write(solution: Solution, distribution: Distribution) -> Indices | None:
    """None for each row once."""
    if distribution.expand and distribution.count is not None:
        counts = np.nan_to_num(distribution.count).astype(np.intp)
        require_memory(counts.itemsize * int(counts.sum()), "`--expand`", solution.position)
        return np.repeat(np.arange(len(counts)), counts)
    if solution.zone and distribution.weight is not None and (is_out := np.isnan(distribution.weight)).any():
        return np.flatnonzero(~is_out)
    return None


def _at_rows(sheet: Sheet, rows: Indices) -> Sheet:
    """`rows` are in order."""

    def taken(cells: Cells, some: slice) -> Arrow:
        first, last = rows[some][[0, -1]].tolist() if len(rows) else (0, 0)
        return cells(slice(first, last + 1)).take(from_numpy(rows[some] - first))

    columns: dict[str, Cells] = {name: partial(taken, cells) for name, cells in sheet.columns.items()}
    return replace(
        sheet, size=len(rows), columns=columns, table_rows=rows if sheet.table_rows is None else sheet.table_rows[rows]
    )


def columns_differ(solution: Solution, how: str) -> OutputError:
    message = f"the columns of {problem_name(solution)} differ from those before it: {how}"
    return OutputError("columns-differ", message, "solve the problems one at a time, or use --json")


def require_columns(solution: Solution, sheet: Sheet, names: list[str]) -> None:
    if list(sheet.columns) != names:
        raise columns_differ(solution, f"{', '.join(sheet.columns)} after {', '.join(names)}")


def free_name(name: str, taken: Collection[str]) -> str:
    """Letter case does not set names apart, in a problem file or in a database."""
    folded = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name = NAME_PREFIX + name
    return name


def _variable(distribution: Distribution, name: str, rows: slice) -> Arrow:
    return as_arrow(distribution.column(name, rows))


def _constant(value: float | str | bool, rows: slice) -> Arrow:
    size = rows.stop - rows.start
    return as_arrow(Labels(np.zeros(size, np.intp), (value,)) if isinstance(value, str) else np.full(size, value))


def as_arrow(column: Column) -> Arrow:
    if not isinstance(column, Labels):
        return from_numpy(column, np.isnan(column))
    texts, codes = used_levels(column)
    return from_texts(texts).take(from_numpy(codes))
