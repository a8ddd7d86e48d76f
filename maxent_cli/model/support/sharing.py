"""A table's support, kept for the next binding of its problem that leaves `where` and `prior` as they were."""

from collections.abc import Hashable
from dataclasses import replace

from maxent_cli.diagnostics import Position
from maxent_cli.language.tree import Node
from maxent_cli.model.support.building import table_support
from maxent_cli.model.support.kinds import Rows
from maxent_cli.tables.table import Table

# Zones that split a table among them keep it about once over. Overlapping ones must not keep it without limit.
_MOST_COPIES_OF_A_TABLE = 2


class SharedSupports:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Rows] = {}
        self._rows = 0

    def of(self, table: Table, where: Node | None, prior: Node | None, position: Position) -> Rows:
        if (kept := self._kept.get(key := (table, where, prior))) is not None:
            return replace(kept, where=where, prior=prior, position=position)
        support = self._kept[key] = table_support(table, where, prior, position)
        self._rows += support.space.size
        while self._rows > _MOST_COPIES_OF_A_TABLE * table.size:
            self._rows -= self._kept.pop(next(iter(self._kept))).space.size
        return support
