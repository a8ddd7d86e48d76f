"""Which labels a problem names. A label such as NA or Total is special only if the problem does not."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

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


class NamedLabels:
    def __init__(self, file: ProblemFile, names: Names, open_table: Callable[[Any, Sequence[str]], Table]) -> None:
        self._file, self._names, self._open_table = file, names, open_table

    def has(self, column: str, label: str) -> bool:
        """Whether one statement, with its features and its target's table, speaks of both."""
        return any(label in words and loose(column) in map(loose, words) for words in self._statements)

    @cached_property
    def _statements(self) -> list[set[str]]:
        statements: list[Any] = []
        for key, value in self._file.document.items():
            if isinstance(value, Entries):
                statements += [{name: item} for name, item in value.items() if name != "table"]
            elif key not in ("support", "data", "title"):
                statements += value if isinstance(value, list) else [value]
        return [self._with_definitions({*self._words(statement)}) for statement in statements]

    def _with_definitions(self, words: set[str]) -> set[str]:
        definitions = self._names.params | self._names.features
        trees = [definitions[word] for word in words if word in definitions]
        words |= {node.word for node in self._names.nodes(*trees)}
        return words | {self._names.params[word].word for word in words if word in self._names.params}

    def _words(self, node: Any) -> Iterator[str]:
        if isinstance(node, Text):
            yield node.text
            yield from (match[match.lastindex or 0] for match in _WORD.finditer(node.text))
            for path in _LOOP_TABLE.findall(node.text):
                yield from self._cells(Text(path, node.position), [match[0] for match in _WORD.finditer(node.text)])
        elif isinstance(node, dict):
            for key, item in node.items():
                yield key
                yield from self._words(item)
                if key in _KEYS_OF_TARGETS and (isinstance(item, Text | Frame) or names_a_table(item)):
                    spec = TableFile.model_construct(**item) if isinstance(item, Entries) else item
                    yield from self._cells(spec, [*self._words(node.get("margin"))])
        elif isinstance(node, list):
            for item in node:
                yield from self._words(item)

    def _cells(self, spec: Any, wanted: Sequence[str]) -> Iterator[str]:
        if isinstance(spec, Text) and spec.text == "observed":
            return
        with suppress(ProblemError):  # the statement itself will report it
            table = self._open_table(spec, wanted)
            for name in table.names:
                yield from (name, *table.labels(name).levels)
