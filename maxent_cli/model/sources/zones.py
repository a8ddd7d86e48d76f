"""The table under `each`. A *zone* is one of its rows, whatever that stands for."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Position, ProblemError, invalid
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.tree import Node
from maxent_cli.language.values import Value
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.excerpt import excerpt
from maxent_cli.tables.table import Table

PREFIX = "each."
Id = int | str


class Zones:
    def __init__(self, table: Table, id_column: str) -> None:
        self.table, self.id_column = table, id_column
        labels = table.labels(id_column)
        if (absent := labels.codes == MISSING).any():
            position = table.position(int(absent.argmax()), id_column)
            raise invalid("bad-cell", f"the id `{id_column}` is missing", position, "every row of `each` needs one")
        self._texts: list[str] = labels.texts().tolist()
        self._refuse_repeats(labels.codes)
        # With the tables that have been narrowed to a zone, and so differ from zone to zone.
        self.rows_by_zone: dict[Table, tuple[Indices, Indices]] = {}
        # What `has_counts_by_zone` has decided.
        self.counted_margins: dict[Hashable, set[str]] = {}

    def __len__(self) -> int:
        return self.table.size

    def _refuse_repeats(self, codes: Indices) -> None:
        _, first, same = np.unique(codes, return_index=True, return_inverse=True)
        if (repeats := first[same] != np.arange(len(codes))).any():
            row = int(repeats.argmax())
            here, earlier = (self.table.position(int(at), self.id_column) for at in (row, first[same[row]]))
            message = f"the id `{self.id_column}` is {self._texts[row]} in two rows"
            hint = "ids are unique; for another column, write `each: {table: …, id: …}`"
            raise ProblemError(Diagnostic("error", "repeated-id", message, here, hint, (earlier,)))

    @cached_property
    def ids(self) -> Sequence[Id]:
        """Whole numbers if all are written so, otherwise text: 01001 keeps its 0."""
        is_whole = all(text.isascii() and text.isdigit() and len(text) < 16 for text in self._texts)
        if is_whole and not any(text[0] == "0" and text[1:] for text in self._texts):
            return [*map(int, self._texts)]
        return self._texts

    def column_for(self, name: Node) -> str:
        return self.table.require(name.word.removeprefix(PREFIX), name.span.position)

    def zone_of_rows(self, other: Table, column: str) -> Indices:
        """For each row of another table, the zone whose id it has, or `MISSING`. Failing the same text, 1 finds 001."""
        theirs = other.labels(column)
        zone_of = {_bare(text): zone for zone, text in enumerate(self._texts)}
        if len(zone_of) < len(self):
            zone_of = {}
        zone_of |= {text: zone for zone, text in enumerate(self._texts)}
        found = [zone_of.get(text, zone_of.get(_bare(text), MISSING)) for text in theirs.levels]
        return np.array([*found, MISSING], np.intp)[theirs.codes]

    def rows_for(self, zone: int, other: Table, column: str) -> Indices:
        if other not in self.rows_by_zone:
            zones = self.zone_of_rows(other, column)
            order = np.argsort(zones, kind="stable")
            self.rows_by_zone[other] = order, np.searchsorted(zones[order], np.arange(len(self) + 1))
        order, starts = self.rows_by_zone[other]
        return order[starts[zone] : starts[zone + 1]]


def _bare(text: str) -> str:
    """A whole number without the zeros that one program pads it with and another drops."""
    digits = text.removesuffix(".0")
    return digits.lstrip("0") or "0" if digits.isdigit() else text


@frozen
class Zone:
    zones: Zones
    row: int
    # Whether nobody is in it, so that its cells may be blank and its params undefined.
    is_empty: bool = False

    @property
    def id(self) -> Id:
        return self.zones.ids[self.row]

    @property
    def position(self) -> Position:
        return self.zones.table.position(self.row, self.zones.id_column)

    def cell(self, name: Node) -> Value:
        """What `each.NAME` stands for."""
        table, column = self.zones.table, self.zones.column_for(name)
        values = table.column(column)
        if isinstance(values, Labels) and (code := values.codes[self.row]) != MISSING:
            is_number = values.readings is not None and not np.isnan(values.readings[code])
            return values.with_codes(np.array(code)) if is_number else str(values.levels[code])
        if isinstance(values, Labels) or np.isnan(values[self.row]):
            if self.is_empty:
                return np.array(np.nan)
            message, cell = f"the value of `{column}` is missing", table.position(self.row, column)
            raise ProblemError(Diagnostic("error", "bad-cell", message, cell, None, (name.span.position,)))
        return np.array(values[self.row])

    def narrowed(self, table: Table, wanted: Sequence[str]) -> Table:
        """A table that has the id column, as this zone's rows alone."""
        if (column := table.find(self.zones.id_column)) is None:
            return table
        if not len(rows := self.zones.rows_for(self.row, table, column)):
            raise invalid("no-data", f"{table.source} has no row whose `{column}` is {self.id}", self.position)
        keeps_id = column in map(table.find, wanted)
        return excerpt(table, rows, [name for name in table.names if keeps_id or name != column])
