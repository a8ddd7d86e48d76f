"""A table's rows as a support, shared among the zones and the sweep's points that are built on that table."""

from collections.abc import Hashable
from dataclasses import replace

from maxent_cli.diagnostics import Position
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.points import Part, Points, PointScope
from maxent_cli.model.support.kinds import Rows
from maxent_cli.model.support.large_grid import require_room
from maxent_cli.model.support.space import Space, space_of
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.table import Table

# Zones that split a table among them keep it about once over. Overlapping ones must not keep it without limit.
_MOST_COPIES_OF_A_TABLE = 2


class SharedSupports:
    """Keeps each support for the next problem with the same `where` and `prior`, and each table's index of groups."""

    def __init__(self) -> None:
        self._whole: dict[Table, PointScope] = {}
        self._spaces: dict[Hashable, Space] = {}
        self._rows = 0

    def of(self, table: Table, where: Node | None, prior: Node | None, position: Position) -> Rows:
        require_room(table.size, position)
        if (space := self._spaces.get(key := (table, where, prior))) is None:
            space = self._spaces[key] = self._space(table, where, prior)
            self._rows += space.size
        while self._rows > _MOST_COPIES_OF_A_TABLE * table.size:
            self._rows -= self._spaces.pop(next(iter(self._spaces))).size
        return Rows(table.names, space, where, prior, position, True, table)

    def candidates(self, table: Table, where: Node | None) -> Indices | None:
        """Rows outside which `where` fails, or None for all. So `zone = each.id` costs each zone only its own."""
        whole = self._whole.setdefault(table, PointScope(Points((table.size,), (Part(table),))))
        found = whole.subgroups.holding(where) if where else None
        return found.rows if found else None

    def _space(self, table: Table, where: Node | None, prior: Node | None) -> Space:
        rows = self.candidates(table, where)
        space = space_of(Points((table.size if rows is None else len(rows),), (Part(table, rows=rows),)), where, prior)
        return replace(space, rows=space.points.parts[0].rows)
