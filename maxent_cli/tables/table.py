"""What every kind of table offers."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from maxent_cli.diagnostics import Diagnostic, Position, ProblemError, invalid, listed, suggestion
from maxent_cli.language.families import spellings
from maxent_cli.language.labels import Column, Labels, rows_of
from maxent_cli.solver.arrays import Floats, Indices

# What R and pandas call a column of row names that came without a heading.
_NO_HEADING = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.1")


def loose(name: str) -> str:
    """What is left of a name once letter case, and `_` for a space, are ignored."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


class Table(ABC):
    """Rows in their input order. A column is read, and judged, only when it is asked for.

    `names` are distinct. `headers` are the same columns as the source has them, empty or repeated as they may be.
    Columns are shared between callers, who must not write to them.
    """

    source: str
    names: tuple[str, ...]
    headers: tuple[str, ...]
    size: int
    # What was passed over in reading it.
    notes: tuple[Diagnostic, ...] = ()
    # If so, these are only a few of its rows.
    is_streamed = False

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """`names`, less the columns without a heading, which hold row names."""
        named = zip(self.names, self.headers, strict=True)
        return tuple(name for name, header in named if not _NO_HEADING.fullmatch(header))

    def find(self, name: str) -> str | None:
        """The column called `name`; failing that, the one that differs only in letter case or `_` for a space.

        Failing that too, `s[3]` finds `s3` or `s_3`.
        """
        alike = self._alike.get(loose(name)) or sorted(
            {at for other in spellings(name) for at in self._alike.get(loose(other), [])}
        )
        exact = [at for at in alike if self.headers[at] == name or self.names[at] == name]
        found = exact or alike
        if len(found) > 1:
            raise invalid(
                "table-header",
                f"`{name}` could be any of {len(found)} columns of {self.source}: "
                + listed(f"`{self.headers[at]}`" for at in found),
                self.header_position(self.names[found[1]]),
                "give each column a name of its own" if exact else "write the name exactly as the header has it",
            )
        return self.names[found[0]] if found else None

    def require(self, name: str, position: Position) -> str:
        """As `find`, for a name that stands at `position` and has to be a column."""
        if (column := self.find(name)) is None:
            hint = suggestion(name, self.names) or f"its columns are {listed(self.names)}"
            raise invalid("unknown-name", f"{self.source} has no column `{name}`", position, hint)
        return column

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        alike: dict[str, list[int]] = {}
        for at, (name, header) in enumerate(zip(self.names, self.headers, strict=True)):
            for key in {loose(name), loose(header or name)}:
                alike.setdefault(key, []).append(at)
        return alike

    def preload(self, names: Iterable[str]) -> None:  # noqa: B027 (doing nothing is a right way to do this)
        """Say which columns will be asked for, so that they can be read side by side."""

    @abstractmethod
    def column(self, name: str) -> Column:
        """Numbers if every cell is a number or missing, otherwise labels."""

    def unjudged(self, name: str) -> Column:
        """As `column`, for one that is only shown: numbers that can be read in two ways stay text."""
        try:
            return self.column(name)
        except ProblemError:
            return self.labels(name)

    def shown(self, name: str, rows: Indices | slice) -> Column:
        """Some rows of a column, for a report."""
        return rows_of(self.unjudged(name), rows)

    def padded_numbers(self, name: str) -> Mapping[float, str]:
        """How a column of numbers spells them, if that is with leading zeros."""
        return {}

    def with_missing_marks(self, is_level: Callable[[str, str], bool]) -> "Table":
        """The same table, in which a mark such as NA among labels is missing unless `is_level(column, mark)`."""
        return self

    def with_named_rows(self, is_named: Callable[[str, str], bool]) -> "Table":
        """The same table, in which a row that was skipped is data if one of its cells `is_named(column, cell)`."""
        return self

    def totals_row(self) -> int | None:
        """The first row that is the total of others."""
        return None

    @abstractmethod
    def labels(self, name: str) -> Labels:
        """The cells as text, whatever they hold."""

    @abstractmethod
    def amounts(self, name: str) -> Floats:
        """A finite number for every row, or an error at the first without one. A column of `45%` gives 45."""

    @abstractmethod
    def last_digit(self, name: str) -> Floats:
        """The place value of each amount's last typed digit: 0.1 for 33.3, 100 for 1.5e3, 0 for the exact 1/3."""

    @abstractmethod
    def replacing(self, name: str, old: str | None, new: str) -> "Table":
        """The same table, but that the cells of a column which say `old`, or are missing if it is None, say `new`."""

    @abstractmethod
    def typed(self, name: str) -> Any:
        """The cells as they came in, as a pyarrow array (chunked or not), for output."""

    def portable(self, name: str) -> Any:
        """As `typed`, with numbers spelt so that they mean the same in a CSV file with commas."""
        return self.typed(name)

    def stored(self, name: str) -> Any:
        """As `typed`, for a format that has types: numbers are numbers, and missing cells null."""
        return self.typed(name)

    @abstractmethod
    def position(self, row: int, name: str | None = None) -> Position:
        """Where a row, or one cell of it, stands in the source."""

    def header_position(self, name: str | None = None) -> Position:
        """Where the header, or one name in it, stands in the source."""
        return Position(self.source)
