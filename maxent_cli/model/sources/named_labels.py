"""Which labels a problem names. NA, Total or a row that looks like a note is special only if the problem does not."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tokens import NAME
from maxent_cli.model.evaluation.names import Names
from maxent_cli.problem.nodes import Entries, Frame, Text
from maxent_cli.problem.schema import TableFile, names_a_table
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.tables.table import Table, loose

_WORD = re.compile(rf"""`([^`]+)`|"([^"]*)"|'([^']*)'|({NAME})""")
_LOOP_TABLE = re.compile(r"""\bin\s+["']([^"']+\.\w+)["']""")
_KEYS_OF_TARGETS = ("target", "margins")


class _Word(NamedTuple):
    text: str
    may_be_label: bool


class NamedLabels:
    def __init__(self, file: ProblemFile, names: Names, open_table: Callable[[Any, Sequence[str]], Table]) -> None:
        self._file, self._names, self._open_table = file, names, open_table

    def by_column(self, columns: Collection[str]) -> dict[str, set[str]]:
        """For each, the labels of the statements that speak of it, with their features and their targets' tables."""
        found: dict[str, set[str]] = {loose(column): set() for column in columns}
        for words in self._statements:
            for column in found.keys() & {loose(word.text) for word in words}:
                found[column] |= {word.text for word in words if word.may_be_label}
        return found

    @cached_property
    def _statements(self) -> list[set[_Word]]:
        statements: list[Any] = []
        for key, value in self._file.document.items():
            if isinstance(value, Entries):
                statements += [{name: item} for name, item in value.items() if name != "table"]
            elif key not in ("support", "data", "title"):
                statements += value if isinstance(value, list) else [value]
        return [self._with_definitions({*self._words(statement)}) for statement in statements]

    def _with_definitions(self, words: set[_Word]) -> set[_Word]:
        params = self._names.params
        definitions = params | self._names.features
        nodes = [*self._names.nodes(*(definitions[word.text] for word in words if word.text in definitions))]
        nodes += [params[node.word] for node in nodes if node.word in params]
        return words | {_Word(node.word, node.kind == "label") for node in nodes}

    def _words(self, node: Any, in_target: bool = False) -> Iterator[_Word]:
        if isinstance(node, Text):
            yield _Word(node.text, True)
            yield from (_Word(match[match.lastindex or 0], match[0][0] in "\"'") for match in _WORD.finditer(node.text))
            for path in _LOOP_TABLE.findall(node.text):
                yield from self._cells(Text(path, node.position), [match[0] for match in _WORD.finditer(node.text)])
        elif isinstance(node, dict):
            for key, item in node.items():
                yield _Word(key, in_target)
                yield from self._words(item, in_target or key in _KEYS_OF_TARGETS)
                if key in _KEYS_OF_TARGETS and (isinstance(item, Text | Frame) or names_a_table(item)):
                    spec = TableFile.model_construct(**item) if isinstance(item, Entries) else item
                    yield from self._cells(spec, [word.text for word in self._words(node.get("margin"))])
        elif isinstance(node, list):
            for item in node:
                yield from self._words(item, in_target)

    def _cells(self, spec: Any, wanted: Sequence[str]) -> Iterator[_Word]:
        if isinstance(spec, Text) and spec.text == "observed":
            return
        with suppress(ProblemError):  # the statement itself will report it
            table = self._open_table(spec, wanted)
            for name in table.names:
                yield from (_Word(text, True) for text in (name, *table.labels(name).levels))
