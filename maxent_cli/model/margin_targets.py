"""A margin's target as typed: a nested mapping or a table, in probabilities, percents or counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from maxent_cli.diagnostics import Findings, Position, invalid, listed, suggestion
from maxent_cli.language.labels import Labels
from maxent_cli.language.writing import write_number, write_value
from maxent_cli.model.levels import Levels
from maxent_cli.model.names import Names
from maxent_cli.model.points import levels_of
from maxent_cli.problem.nodes import Entries, Text
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.table import Table

_MOST_RESCALING = 0.02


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
        raise invalid(
            "margin",
            f"this target must nest {depth} level(s) deep, one for each variable, and end in numbers",
            node.position,
        )


def _amount(text: Text, names: Names) -> tuple[float, float]:
    if text.text == "observed":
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


def from_table(table: Table, keys: Sequence[Levels], position: Position) -> Typed:
    columns = []
    for key in keys:
        name = key.tree.word if key.tree.kind == "name" else key.tree.span.text
        if (column := table.find(name)) is None:
            hint = suggestion(name, table.names) or f"its columns are {listed(table.names)}"
            raise invalid("unknown-name", f"{table.source} has no column `{name}`", position, hint)
        columns.append(column)
    values = _column_of_amounts(table, [name for name in table.names if name not in columns], position)
    amounts = table.amounts(values)
    if (amounts < 0).any():
        raise invalid("range", "a margin's target must be at least 0", table.position(int(amounts.argmin()), values))
    codes = tuple(_codes(table, column, key) for column, key in zip(columns, keys, strict=True))
    return Typed(codes, amounts, table.last_digit(values), table)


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


def unit_of(
    amounts: Floats, last_digits: Floats, kept: float, total: float | None, at: Position, findings: Findings
) -> float:
    """What the whole population is in the target's units: 1, 100 or `total`.

    `kept` is the share of the levels marked `observed`. The typed ones may sum to the whole, or to the rest.
    """
    typed = float(amounts.sum())
    wholes = [1.0, 100.0, *([total] if total else [])]
    gap, unit, expected = min(
        (abs(typed / (whole * part) - 1), whole, whole * part) for whole in wholes for part in {1, 1 - kept} if part > 0
    )
    if gap > 1e-9:
        sums = f"the targets of this margin sum to {write_number(typed, 10)}"
        if gap >= _MOST_RESCALING or abs(typed - expected) > last_digits.sum() / 2 * (1 + 1e-9):
            counts = f"`total` ({write_number(total, 10)})" if total else "`total`, which is not set"
            raise invalid("margin-sum", sums, at, f"they must sum to 1, to 100, or to {counts}")
        findings.note(
            "rescaled", f"{sums}, within their rounding, and were rescaled to {write_number(expected, 10)}", at
        )
    return unit
