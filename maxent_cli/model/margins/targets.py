"""A margin's target as typed: a nested mapping or a table, in probabilities, percents or counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from maxent_cli.diagnostics import Position, invalid, listed, suggestion
from maxent_cli.language.labels import Labels
from maxent_cli.language.writing import write_value
from maxent_cli.model.evaluation.levels import Levels, joined
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.evaluation.points import levels_of
from maxent_cli.model.margins.cells import Cells, cells_numbered
from maxent_cli.problem.nodes import Entries, Text
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table

OBSERVED = "observed"


@dataclass(frozen=True)
class Typed:
    """One entry a cell. An amount of NaN stands for `observed`."""

    codes: tuple[Indices, ...]
    amounts: Floats
    last_digits: Floats
    positions: Sequence[Position] | Table

    def position(self, cell: int) -> Position:
        return self.positions.position(cell) if isinstance(self.positions, Table) else self.positions[cell]


def from_mapping(target: Entries, keys: Sequence[Levels], names: Names) -> Typed:
    leaves = list(_leaves(target, (), len(keys)))
    codes = tuple(np.array([key.learn_typed(path[at]) for path, _ in leaves], np.intp) for at, key in enumerate(keys))
    amounts, digits = np.array([_amount(text, names) for _, text in leaves]).reshape(-1, 2).T
    return Typed(codes, amounts, digits, [text.position for _, text in leaves])


def depth_of(target: Any) -> int:
    return 1 + depth_of(next(iter(target.values()), None)) if isinstance(target, Entries) else 0


def _leaves(node: Any, path: tuple[str, ...], depth: int) -> Iterator[tuple[tuple[str, ...], Text]]:
    if len(path) == depth and isinstance(node, Text):
        yield path, node
    elif len(path) < depth and isinstance(node, Entries) and node:
        for level, inner in node.items():
            yield from _leaves(inner, (*path, level), depth)
    else:
        shape = "{level: " * depth + "number" + "}" * depth
        raise invalid("margin", f"this target needs a level for each variable: `{shape}`", node.position)


def _amount(text: Text, names: Names) -> tuple[float, float]:
    if text.text == OBSERVED:
        return np.nan, 0
    if text.is_null:
        raise invalid(
            "margin", "this level has no target", text.position, "write a decimal with a point, and no thousands marks"
        )
    bare = Text(text.text.removesuffix("%").strip(), text.position, text.quoted, text.verbatim)
    amount = names.amount(bare, "a margin's target")
    try:
        return amount, 10.0 ** min(int(Decimal(bare.text).as_tuple().exponent), 300)
    except (InvalidOperation, ValueError):
        return amount, 0


def column_name(key: Levels) -> str:
    return key.tree.word if key.tree.kind == "name" else key.tree.span.text


def from_table(table: Table, keys: Sequence[Levels], position: Position) -> Typed:
    columns = [table.require(column_name(key), position) for key in keys]
    values = _column_of_amounts(table, [name for name in table.names if name not in columns], position)
    is_observed = table.labels(values).texts() == OBSERVED
    if is_observed.any():
        table = table.replacing(values, OBSERVED, "0")
    amounts = table.amounts(values)
    if (amounts < 0).any():
        raise invalid("range", "a margin's target must be at least 0", table.position(int(amounts.argmin()), values))
    codes = tuple(_codes(table, column, key) for column, key in zip(columns, keys, strict=True))
    return Typed(codes, np.where(is_observed, np.nan, amounts), table.last_digit(values), table)


def _codes(table: Table, column: str, key: Levels) -> Indices:
    cells = table.labels(column) if isinstance(next(iter(key.values), ""), str) else table.unjudged(column)
    codes = []
    for row, level in enumerate(levels_of(cells)):
        if level is None or level != level:
            raise invalid("bad-cell", f"the value of `{column}` is missing", table.position(row, column))
        codes.append(key.learn_typed(write_value(level)))
    return np.array(codes, np.intp)


def _column_of_amounts(table: Table, others: list[str], position: Position) -> str:
    def is_numeric(name: str) -> bool:
        column = table.unjudged(name)
        return (
            any(level[:1].isdigit() for level in column.levels)
            if isinstance(column, Labels)
            else bool(np.isfinite(column).any())
        )

    numeric = [name for name in others if is_numeric(name)] if len(others) > 1 else others
    if len(numeric) != 1:
        found = f"has {listed(numeric)}" if numeric else "has none"
        raise invalid("margin", f"beside the levels, {table.source} needs one column of numbers, and {found}", position)
    return numeric[0]


def in_every_group(typed: Typed, groups: Cells) -> Typed:
    times, each = len(groups), len(typed.amounts)
    codes = (*(np.repeat(own, each) for own in groups.codes), *(np.tile(own, times) for own in typed.codes))
    return Typed(codes, np.tile(typed.amounts, times), np.tile(typed.last_digits, times), typed.positions)


def require_each_cell_once(cells: Cells, typed: Typed, held: Indices, position: Position) -> None:
    """`held` numbers the cells that hold an outcome."""
    numbers = joined(cells.codes, [*map(len, cells.keys)], position)
    first = np.unique(numbers, return_index=True)[1]
    if len(first) < len(numbers):
        again = int(np.setdiff1d(np.arange(len(numbers)), first)[0])
        raise invalid("margin", f"the target has {cells.name(again)} twice", typed.position(again))
    if len(left_out := cells_numbered(cells.keys, np.setdiff1d(held, numbers))):
        names = listed((f"`{name}`" for name in left_out.names(slice(None))), 4)
        hint = "give it a target: a number, 0 to remove its outcomes, or `observed` to keep its share"
        for key, absent, named in zip(cells.keys, left_out.codes, cells.codes, strict=True):
            levels = [*map(write_value, key.values)]
            if absent[0] not in named and (near := suggestion(levels[absent[0]], (levels[code] for code in named))):
                hint += f"; or is it the same as {near.removeprefix('did you mean ')}"
        raise invalid("level-left-out", f"the support has {names}, which the target leaves out", position, hint)
