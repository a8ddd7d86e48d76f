"""The tables that a problem names, each read once."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.tokens import KEYWORDS, NAME, normalised
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.sources.named_labels import NamedLabels
from maxent_cli.model.sources.zones import PREFIX, Zones
from maxent_cli.model.stream.resources import Resources, Use
from maxent_cli.model.support.domains import looks_like_range
from maxent_cli.model.support.sharing import SharedSupports
from maxent_cli.problem.nodes import Entries, Frame, Text
from maxent_cli.problem.schema import Each, TableFile
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.tables.table import Table, loose

TableSpec = Text | list[dict[str, Text]] | Frame | TableFile

_BINARY = (".xlsx", ".parquet")
_KEYS_WITH_NAMES = (
    "where", "prior", "features", "constraints", "candidates", "queries", "expect", "given", "weight_ratio", "data",
    "total", "design",
)  # fmt: skip
# What may reach columns that the problem does not name: a loop, or a table of margins.
_OPEN_ENDED = re.compile(r"\bfor\b|\bcolumn\(|\.(?:csv|tsv|txt|xlsx|parquet)$")
_MENTION = re.compile(rf"""`([^`]+)`|"[^"]*"|'[^']*'|({NAME})(\s*[(\[])?""")


class TableCache:
    """Kept across the documents of a file and the points of a sweep."""

    def __init__(self, resources: Resources | None = None) -> None:
        """Without `resources`, every table is read whole."""
        self.resources = resources
        self.paths: dict[Path, None] = {}
        self._tables: dict[tuple[str, str | None, str | None], dict[frozenset[str], Table]] = {}
        # The rest by the identity of what they were made from, which is held so that it stays its own.
        self._written: dict[int, tuple[object, Table]] = {}
        self._observations: dict[Table, tuple[ProblemFile, Table]] = {}
        self._zones: tuple[ProblemFile, Zones] | None = None
        self._piped: bytes | None = None
        self.supports = SharedSupports()

    def __reduce__(self) -> tuple[type, tuple[()], dict[str, bytes | None]]:
        """Whoever unpickles it reads the files for itself. Standard input cannot be read again, so it goes along."""
        return TableCache, (), {"_piped": self._piped}

    def zones(self, file: ProblemFile) -> Zones | None:
        if (written := file.problem.each) is None:
            return None
        if self._zones is None or self._zones[0].document is not file.document:
            named = written.id if isinstance(written, Each) else None
            wanted = [name.removeprefix(PREFIX) for name in mentioned_names(file) if name.startswith(PREFIX)]
            table = self.open(written, file, [*wanted, *([named.text] if named else [])])
            self._zones = file, Zones(table, table.require(named.text, named.position) if named else None)
        return self._zones[1]

    def open(self, spec: TableSpec, file: ProblemFile, wanted: Collection[str], *, keep_totals: bool = False) -> Table:
        """A table that lists levels, so that NA in it is one."""
        from maxent_cli.tables.totals import refuse_totals

        table = self._as_read(spec, file, wanted, None)
        if not keep_totals:
            refuse_totals(table)
        return table

    def observations(
        self, spec: TableSpec, file: ProblemFile, wanted: Collection[str], replacement: str | None, names: Names
    ) -> Table:
        """The support's table, or data. `replacement` is a path from the command line, which stands in for it."""
        from maxent_cli.tables.totals import refuse_totals, total_labels

        table = self._as_read(spec, file, wanted, replacement)
        if table not in self._observations or self._observations[table][0].document is not file.document:
            named = NamedLabels(file, names, lambda spec, wanted: self._as_read(spec, file, wanted, None))
            whole = table.with_named_rows(named.has)
            whole.preload(wanted)
            row = whole.totals_row()
            if row is not None and not any(named.has(*cell) for cell in total_labels(whole, row).items()):
                refuse_totals(whole)
            self._observations[table] = file, whole.with_missing_marks(named.has)
        return self._observations[table][1]

    def stream(self, spec: TableSpec, file: ProblemFile, replacement: str | None, is_support: bool) -> Table | None:
        """As `observations`, if they are to be streamed: their first rows."""
        source = spec.table if isinstance(spec, TableFile) else spec
        named = [file.folder / source.text] if isinstance(source, Text) else []
        has_options = isinstance(spec, TableFile) and bool(spec.sheet or spec.encoding)
        if self.resources is None or not (replacement or (named and not has_options)):
            return None
        path = Path(replacement) if replacement else named[0]
        if not (os.path.isdir(path) or (path.suffix.lower() == ".parquet" and os.path.isfile(path))):
            return None
        is_open_ended = any(map(_OPEN_ENDED.search, _texts(file)))
        if head := self.resources.stream_of(path, Use(file, mentioned_names(file), is_open_ended, is_support)):
            self.paths |= dict.fromkeys([*named, path])
        return head

    def _as_read(self, spec: TableSpec, file: ProblemFile, wanted: Collection[str], replacement: str | None) -> Table:
        sheet, encoding = (spec.sheet, spec.encoding) if isinstance(spec, TableFile) else (None, None)
        source = spec.table if isinstance(spec, TableFile) else spec
        if replacement is not None:
            if isinstance(source, Text):  # not read this time, but no less an input
                self.paths[file.folder / source.text] = None
            suffix = Path(replacement).suffix.lower()
            sheet, encoding = sheet if suffix == ".xlsx" else None, None if suffix in _BINARY else encoding
            return self._read(Path(replacement), wanted, sheet, encoding, None)
        if isinstance(source, Text):
            if "://" in source.text:
                raise invalid(
                    "table-file", "a table must be a local file, not a URL", source.position, "download it first"
                )
            if looks_like_range(source.text) and not Path(source.text).suffix[1:].isalpha():
                hint = f"for a range, name its variable, as in `support: {{x: {source.text}}}`"
                raise invalid("table-file", f"`{source.text}` is not the name of a table", source.position, hint)
            return self._read(file.folder / source.text, wanted, sheet, encoding, source.position)
        if unused := sheet or encoding:
            raise invalid("ignored-key", "`sheet` and `encoding` apply only to a table in a file", unused.position)
        if id(source) not in self._written:
            self._written[id(source)] = source, self._from_memory(source, file)
        return self._written[id(source)][1]

    def _from_memory(self, source: list[dict[str, Text]] | Frame, file: ProblemFile) -> Table:
        from maxent_cli.tables.memory import WrittenCell, table_from_object, table_from_rows

        if isinstance(source, Frame):
            return table_from_object(source.content, "the table")
        _refuse_listed_variables(source)
        rows = [
            {
                name: WrittenCell(
                    None if cell.is_null or (cell.plain == "nan" != cell.text) else cell.plain,
                    cell.position,
                    cell.quoted,
                )
                for name, cell in row
            }
            for row in map(dict.items, source)
        ]
        return table_from_rows(rows, file.document.position)

    def _read(
        self, path: Path, wanted: Collection[str], sheet: Text | None, encoding: Text | None, at: Position | None
    ) -> Table:
        from maxent_cli.tables.files import read_standard_input, read_table, standard_input

        key = str(path), sheet.text if sheet else None, encoding.text if encoding else None
        readings, names = self._tables.setdefault(key, {}), frozenset(wanted)
        is_standard_input = str(path) == "-" and at is None
        for earlier, table in readings.items():
            if earlier == names or is_standard_input or _serves_anyone(table, path, sheet, names):
                return table
        if is_standard_input:
            self._piped = standard_input() if self._piped is None else self._piped
            readings[names] = read_standard_input(wanted, encoding=key[2], data=self._piped)
        else:
            self.paths[path] = None
            readings[names] = read_table(path, wanted, shown=str(path), sheet=key[1], encoding=key[2], position=at)
        return readings[names]


def _serves_anyone(table: Table, path: Path, sheet: Text | None, wanted: Collection[str]) -> bool:
    """Whether these names would have led to the same sheet and header, so that the file need not be read again."""
    if path.suffix.lower() == ".xlsx" and sheet is None:
        return False
    line = table.header_position().line
    return line is None or (line == 1 and not set(map(loose, wanted)).isdisjoint(map(loose, table.names)))


def _refuse_listed_variables(rows: list[dict[str, Text]]) -> None:
    """Rows that share no column, and hold a range, are variables with a dash before each."""
    if sum(map(len, rows)) == len({name for row in rows for name in row}):
        for name, cell in (item for row in rows for item in row.items()):
            if not cell.quoted and looks_like_range(cell.text):
                hint = f"drop the dash before `{name}`, or quote the range if it is a label"
                raise invalid("domain", "a list is the rows of a table, and a row holds no range", cell.position, hint)


def mentioned_names(file: ProblemFile) -> list[str]:
    """The names that could be columns. They tell a table's header from the title above it."""
    problem, texts = file.problem, _texts(file)
    found = [match[1] or match[2] for text in texts for match in _MENTION.finditer(text) if not match[3] or match[1]]
    found += [text for text in texts if " " in text and text.replace(" ", "").isalnum()]
    found += problem.support if isinstance(problem.support, dict) else ()
    taken = {None, "observed", *KEYWORDS, *problem.params, *problem.features}
    return [normalised(name) for name in dict.fromkeys(found) if name not in taken]


def _texts(file: ProblemFile) -> list[str]:
    return [text for key in _KEYS_WITH_NAMES for text in _expressions(file.document.get(key))]


def _expressions(node: Any) -> Iterator[str]:
    if isinstance(node, Text):
        yield node.text
    elif isinstance(node, Entries):
        for key, value in node.items():
            if key not in ("table", "target", "sheet", "encoding"):
                yield from _expressions(value)
    elif isinstance(node, list):
        for item in node:
            yield from _expressions(item)
