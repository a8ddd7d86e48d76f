"""From what a problem file writes after `target` or `margins`, to typed amounts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from maxent_cli.diagnostics import invalid
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.margins.target_columns import amounts_in, column_name, learnt
from maxent_cli.model.margins.target_tables import TargetTable, labels_in
from maxent_cli.model.margins.targets import OBSERVED, Typed, depth_of, from_mapping
from maxent_cli.model.sources.table_cache import TableSpec
from maxent_cli.model.support.building import name_node
from maxent_cli.model.support.kinds import Support
from maxent_cli.problem.nodes import Document, Entries, Items, Text
from maxent_cli.problem.schema import TableFile, names_a_table
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.excerpt import excerpt
from maxent_cli.tables.table import Table


class Opener(Protocol):
    def __call__(self, spec: TableSpec, wanted: Sequence[str], *, keep_totals: bool = False) -> Table: ...


@frozen
class Targets:
    names: Names
    support: Support
    open_table: Opener

    def typed(self, target: Document, keys: tuple[Levels, ...], by: int) -> Typed:
        """For all the keys if the target has the `by` variables too, otherwise for the margin's own."""
        if isinstance(target, Entries) and not is_table(target):
            return from_mapping(target, keys if depth_of(target) == len(keys) else keys[by:], self.names)
        table = self.open_table(table_spec(target), [*map(column_name, keys)], keep_totals=True)
        variables = [*self.support.space.points.names, *self.names.features]
        found = TargetTable(
            table, target.position, variables, lambda name: self._levels_of(Text(name, target.position))
        )
        return found.read(keys if all(map(found.has, keys[:by])) else keys[by:])

    def _levels_of(self, name: Text) -> Levels | None:
        space = self.support.space
        if not (name.text in self.names.features or space.points.locate(name.text)):
            return None
        key = Levels(name_node(name))
        key.codes(self.support.around(key.tree).scope, learn=True, may_be_missing=True)
        return key

    def listed_in(self, written: Document) -> Iterator[tuple[Text, Callable[[tuple[Levels, ...], int], Typed]]]:
        """Each variable of a table of many margins, and the way to read its target."""
        table = self.open_table(table_spec(written), (), keep_totals=True)
        columns = table.variables if len(table.variables) >= 3 else table.names
        if len(columns) != 3:
            message = f"`margins` takes a table of three columns, and {table.source} has {len(columns)}"
            raise invalid("margin", message, written.position, "they are the variable, the level and the amount")
        variables = table.labels(columns[0])
        if (variables.codes < 0).any():
            place = table.position(int(variables.codes.argmin()), columns[0])
            raise invalid("bad-cell", "this row names no variable", place)
        for code in dict.fromkeys(variables.codes.tolist()):
            rows = np.flatnonzero(variables.codes == code)
            name = Text(variables.levels[code], table.position(int(rows[0]), columns[0]))
            yield name, partial(_one_of_many, table, rows, columns[1:])


def _one_of_many(table: Table, rows: Indices, columns: Sequence[str], keys: tuple[Levels, ...], by: int) -> Typed:
    own, (levels, amounts) = excerpt(table, rows, columns), columns
    return replace(amounts_in(own, amounts), codes=(learnt(keys[-1], labels_in(own, levels, keys[-1])),))


def is_table(target: Document) -> bool:
    if isinstance(target, Entries):
        return names_a_table(target) and set(target) <= set(TableFile.model_fields)
    return not (isinstance(target, Text) and target.text == OBSERVED)


def table_spec(target: Document) -> TableSpec:
    """The schema leaves a target's shape open, since its keys are levels."""
    if isinstance(target, Entries):
        if "table" not in target or not set(target) <= set(TableFile.model_fields):
            raise invalid(
                "shape", "this must be a table: a file name, a list of rows, or `{table: …}`", target.position
            )
        if not all(isinstance(target.get(key), Text | None) for key in ("sheet", "encoding")):
            raise invalid("shape", "`sheet` and `encoding` are single values", target.position)
        return TableFile.model_construct(**{**target, "table": table_spec(target["table"])})
    if isinstance(target, Items) and not all(
        isinstance(row, Entries) and all(isinstance(cell, Text) for cell in row.values()) for row in target
    ):
        raise invalid("margin", "a target names its levels", target.position, "write `{level: share, …}`")
    return target
