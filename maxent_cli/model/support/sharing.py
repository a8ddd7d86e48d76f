"""A table's support, kept for the next binding of its problem that leaves `where` and `prior` as they were."""

from collections.abc import Hashable
from dataclasses import replace

from maxent_cli.diagnostics import Position
from maxent_cli.language.tree import Node, walk
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.support.building import table_support
from maxent_cli.model.support.kinds import Support
from maxent_cli.tables.table import Table

# Zones that split a table among them keep it about once over. Overlapping ones must not keep it without limit.
_MOST_COPIES_OF_A_TABLE = 2


class SharedSupports:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Support] = {}
        self._rows = 0

    def of(self, table: Table, names: Names, where: Node | None, prior: Node | None, position: Position) -> Support:
        if (meanings := _meanings(names, where, prior)) is None:
            return table_support(table, names, where, prior, position)
        if (kept := self._kept.get(key := (table, where, prior, meanings))) is not None:
            space = replace(kept.space, scope=PointScope(names, kept.space.points))
            return replace(kept, space=space, where=where, prior=prior, position=position)
        support = self._kept[key] = table_support(table, names, where, prior, position)
        self._rows += support.space.size
        while self._rows > _MOST_COPIES_OF_A_TABLE * table.size:
            self._rows -= self._kept.pop(next(iter(self._kept))).space.size
        return support


def _meanings(names: Names, *trees: Node | None) -> Hashable | None:
    """What each name in the trees stands for. None if they ask for more than columns and constants."""
    meanings: dict[str, Hashable] = {}
    pending = [tree for tree in trees if tree]
    while pending:
        for node in walk(pending.pop()):
            if node.is_call("observed", "column") or (node.kind == "name" and node.word == "total"):
                return None
            if node.kind == "name" and node.word not in meanings:
                definition = names.features.get(node.word) or names.params.get(node.word)
                meanings[node.word] = names.level(node) if names.is_of_zone(node.word) else definition
                pending += [definition] if definition else []
    return tuple(meanings.items())
