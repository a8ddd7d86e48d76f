"""A table of targets that has one variable's levels as its headers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.writing import write_number
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.margins.target_columns import amounts_in, is_numeric, learnt
from maxent_cli.model.margins.targets import SUM_WITHIN, Typed, rounding_of
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.table import Table
from maxent_cli.tables.totals import says_total


def is_total(label: str | None, key: Levels | None) -> bool:
    """A level of the support is never one, whatever it is called."""
    return label is not None and says_total(label) and not (key and key.knows(label))


def from_crosstab(table: Table, across: Levels, down: dict[str, Levels | None], others: Sequence[str]) -> Typed:
    """An entry for each cell, in row order, with its row as its origin and the code of its level across.

    `down` has the columns that label the rows. The table's own totals are checked, and left out.
    """
    headed = [name for name in others if across.knows(name) or is_numeric(table, name)]
    total_columns = [name for name in headed if is_total(name, across)]
    levels = [name for name in headed if name not in total_columns]
    labels = [[is_total(text, key) for text in table.labels(name).texts()] for name, key in down.items()]
    is_total_row = np.array(labels, bool).reshape(-1, table.size).any(axis=0)
    rows = np.flatnonzero(~is_total_row)
    columns = {name: amounts_in(table, name) for name in headed}
    parts = [columns[name] for name in levels]
    whole = replace(
        parts[0],
        codes=(np.tile(learnt(across, levels), table.size),),
        amounts=np.column_stack([part.amounts for part in parts]).ravel(),
        last_digits=np.column_stack([part.last_digits for part in parts]).ravel(),
        leeway=np.column_stack([part.leeway for part in parts]).ravel(),
        are_percents=any(part.are_percents for part in parts),
        origins=np.repeat(np.arange(table.size), len(parts)),
    )
    places = np.arange(len(whole.amounts)).reshape(table.size, -1)
    # In a table of each row's shares the Total row is their mean, and no sum. Likewise for columns.
    body = whole.taken(places[rows].ravel())
    by_row, by_column = (body.sums_to_one_whole(parts, (1, 100)) for parts in (body.origins, body.codes[0]))
    for name in () if by_column else total_columns:
        for row in range(table.size):
            _check(whole.taken(places[row]), columns[name], row, table.position(row, name))
    for row in () if by_row else np.flatnonzero(is_total_row).tolist():
        summed = _rows_under(table, row, rows, [name for name, own in zip(down, labels, strict=True) if not own[row]])
        for name in levels:
            _check(columns[name].taken(summed), columns[name], row, table.position(row, name))
    return body


def _rows_under(table: Table, total: int, rows: Indices, other_labels: list[str]) -> Indices:
    """A subtotal has the labels of its rows in its other columns, where a grand total has none."""
    for name in other_labels:
        labels = table.labels(name)
        rows = rows[labels.codes[rows] == labels.codes[total]] if labels.codes[total] >= 0 else rows
    return rows


def _check(addends: Typed, totals: Typed, row: int, position: Position) -> None:
    stated, found = totals.amounts[row], addends.amounts.sum()
    slack = rounding_of(addends.last_digits.sum() + totals.last_digits[row]) + SUM_WITHIN * stated
    if found > stated + totals.leeway[row] + slack or stated > found + addends.leeway.sum() + slack:
        message = f"this total is {write_number(stated, 10)}, but its cells sum to {write_number(found, 10)}"
        raise invalid("table-totals", message, position, "mend the table, or delete its totals")
