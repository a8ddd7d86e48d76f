"""What every kind of table offers."""

from abc import ABC, abstractmethod
from typing import Any

from maxent_cli.diagnostics import Position
from maxent_cli.language.labels import Column, Labels


class Table(ABC):
    """Rows in their input order. A column is read, and judged, only when it is asked for."""

    source: str
    names: tuple[str, ...]
    size: int

    def find(self, name: str) -> str | None:
        """The column called `name`; failing that, the one that differs only in letter case or `_` for a space."""
        raise NotImplementedError

    @abstractmethod
    def column(self, name: str) -> Column:
        """Numbers if every cell is a number or missing, otherwise labels."""

    @abstractmethod
    def labels(self, name: str) -> Labels:
        """The cells as text, whatever they hold."""

    @abstractmethod
    def typed(self, name: str) -> Any:
        """The cells as they came in, as a pyarrow array, for output."""

    @abstractmethod
    def position(self, row: int, name: str | None = None) -> Position:
        """Where a row, or one cell of it, stands in the source."""
