"""A problem with the values that it is bound to: all that it takes to build its model, again or elsewhere."""

from collections.abc import Mapping
from dataclasses import replace

from maxent_cli.model.sources.table_cache import TableCache
from maxent_cli.model.sources.zones import Zone, Zones
from maxent_cli.problem.nodes import Text
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.records import entity


@entity
class Binding:
    """A problem file with its params, its tables and its row of `each`. `builder.bind` makes a `Model` of it."""

    file: ProblemFile
    tables: TableCache
    # These override the file's.
    params: Mapping[str, Text]
    # Tables from the command line, which replace the file's own.
    support: str | None = None
    data: str | None = None
    # Which row of `each`, and whether nobody is in that zone.
    row: int | None = None
    is_row_empty: bool = False

    def with_params(self, params: Mapping[str, Text]) -> "Binding":
        """The same binding with some params changed. Its tables, and its support if that stays the same, are shared."""
        return replace(self, params={**self.params, **params})

    @property
    def zones(self) -> Zones | None:
        return self.tables.zones(self.file)

    @property
    def zone(self) -> Zone | None:
        if self.row is None or (zones := self.zones) is None:
            return None
        return Zone(zones, self.row, self.is_row_empty)
