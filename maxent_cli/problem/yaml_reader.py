"""YAML text to positioned nodes.

Values are built from the parser's events, because PyYAML's own constructor reads YAML 1.1 (`no` is false), lets the
last repeated key win, and recurses without limit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from maxent_cli.diagnostics import Findings, Position, ProblemError, invalid
from maxent_cli.language.parser import MAX_NESTING
from maxent_cli.language.tokens import THOUSANDS_MARK, is_thousands_group, normalised
from maxent_cli.problem.nodes import Document, Entries, Items, Text
from maxent_cli.problem.yaml_dialect import Disguise, document_starts

# Aliases of aliases can make a few lines stand for billions of nodes.
MAX_NODES = 5_000_000
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING_TAG = "tag:yaml.org,2002:str"
# These say no more than a value's place in the problem does.
_CORE_TAGS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("int", "float", "bool", "null", "seq", "map"))
_LINE_BREAK = re.compile("\r\n|[\n\r]")
_TIGHT_DASH = re.compile(r"\s*-[^\s-]")


def read_documents(text: str, file: str) -> Iterator[Document | ProblemError]:
    """Each document, or what is wrong with it. A broken one does not hide those after it."""
    lines = _LINE_BREAK.split(text)
    starts = list(document_starts(lines))
    for first, end in zip([0, *starts], [*starts, len(lines)], strict=True):
        try:
            # A line indented less than the first ends the document early, and only then proves to be an error.
            yield from list(_NodeBuilder(file, lines[first:end], first).documents())
        except ProblemError as error:
            yield error


def _too_deep(position: Position) -> ProblemError:
    return invalid("limit", f"the YAML is nested deeper than the limit of {MAX_NESTING}", position)


def _too_many(position: Position) -> ProblemError:
    return invalid("limit", f"the YAML, with any aliases expanded, passes the limit of {MAX_NODES:,} nodes", position)


@dataclass
class _Open:
    """A collection whose end has not been read yet."""

    node: Items | Entries
    anchor: str | None
    nodes_before: int
    flow: bool
    key: Text | None = None
    depth: int = 1


class _NodeBuilder:
    """Builds the documents in some lines of a file from the parser's events, on a stack of open collections."""

    def __init__(self, file: str, lines: list[str], lines_before: int) -> None:
        self._file, self._lines, self._lines_before = file, lines, lines_before
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Document, int, int]] = {}
        self._nodes = 0
        self._disguise = Disguise("\n".join(lines) + "\n")
        self._findings = Findings()

    def documents(self) -> Iterator[Document]:
        text = self._disguise.text
        # Reading that many items, only to count them, would take a minute.
        if text.count(",") > MAX_NODES:
            raise _too_many(Position(self._file, self._lines_before + 1))
        try:
            for event in yaml.parse(text, _LOADER):
                root = self._take(event)
                if root is not None and not (isinstance(root, Text) and root.is_null):
                    self._findings.raise_errors()
                    yield root
        except yaml.YAMLError as error:
            raise self._explain(error) from None

    def _take(self, event: Any) -> Document | None:
        """The whole document, once this event completes it."""
        if isinstance(event, yaml.ScalarEvent):
            return self._place(self._scalar(event), event.anchor, 1, 0, 1)
        if isinstance(event, yaml.CollectionStartEvent):
            self._refuse_tag(event)
            node = Items() if isinstance(event, yaml.SequenceStartEvent) else Entries()
            node.position = self._position(event.start_mark)
            self._open.append(_Open(node, event.anchor, self._nodes, bool(event.flow_style)))
            self._require_limits(node.position, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            if isinstance(done.node, Entries) and "<<" in done.node:
                self._merge(done.node)
            return self._place(done.node, done.anchor, self._nodes - done.nodes_before + 1, done.depth, 1)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise invalid("yaml", f"no anchor `&{event.anchor}` ends before here", self._position(event.start_mark))
            shared, size, depth = self._anchors[event.anchor]
            return self._place(shared, None, size, depth, size)
        return None

    def _scalar(self, event: Any) -> Text:
        self._refuse_tag(event)
        start, end = event.start_mark, event.end_mark
        quote = int(event.style in ("'", '"'))
        line = self._line(start.line)
        column, value = start.column + quote, self._disguise.restored(event.value, event.style)
        verbatim = start.line == end.line and line.startswith(value, column)
        if start.line != end.line and not event.style:
            self._refuse_folded_item(start.line, end.line)
        if self._open and self._open[-1].flow and not event.style and is_thousands_group(line, column):
            message, hint = THOUSANDS_MARK
            raise invalid("syntax", message, self._position(start), hint)
        length = len(value) if verbatim else len(line) - column
        position = Position(self._file, self._lines_before + start.line + 1, column + 1, max(1, length), line)
        is_quoted = event.tag == _STRING_TAG or (bool(event.style) and event.tag not in _CORE_TAGS)
        return Text(value, position, is_quoted, verbatim)

    def _place(self, node: Document, anchor: str | None, size: int, depth: int, new_nodes: int) -> Document | None:
        """Puts a finished node in its parent, or returns it if it is the root. `size` has aliases expanded."""
        self._nodes += new_nodes
        self._require_limits(node.position, depth)
        if anchor:
            self._anchors[anchor] = node, size, depth
        if not self._open:
            return node
        parent = self._open[-1]
        parent.depth = max(parent.depth, depth + 1)
        if parent.flow and isinstance(node, Text) and not node.quoted and node.text.count("(") > node.text.count(")"):
            self._refuse_split_statement(node)
        if isinstance(parent.node, Items):
            parent.node.append(node)
        elif parent.key is not None:
            self._store(parent.node, parent.key, node)
            parent.key = None
        elif isinstance(node, Text):
            parent.key = node
        else:
            raise invalid("yaml", "a key must be plain text", node.position, "put it in quotes")
        return None

    def _store(self, entries: Entries, key: Text, value: Document) -> None:
        name = normalised(key.text)
        if name in entries:
            hint = f"it first appears on line {entries.key_texts[name].position.line}"
            self._findings.add(
                *invalid("repeated-key", f"the key `{name}` is repeated", key.position, hint).diagnostics
            )
        entries[name], entries.key_texts[name] = value, key

    def _merge(self, entries: Entries) -> None:
        """Applies YAML's merge key, `<<`. The mapping's own keys win."""
        merged = entries.pop("<<")
        for other in merged if isinstance(merged, Items) else [merged]:
            if not isinstance(other, Entries):
                raise invalid("yaml", "`<<` merges mappings only", other.position)
            for name, value in other.items():
                entries.setdefault(name, value)
                entries.key_texts.setdefault(name, other.key_texts[name])

    def _require_limits(self, position: Position, depth: int) -> None:
        if len(self._open) + depth > MAX_NESTING:
            raise _too_deep(position)
        if self._nodes > MAX_NODES:
            raise _too_many(position)

    def _refuse_tag(self, event: Any) -> None:
        if event.tag not in (None, _STRING_TAG, *_CORE_TAGS):
            hint = "if this is text that starts with `!`, put it in quotes"
            raise invalid("yaml", f"the tag `{event.tag}` is not supported", self._position(event.start_mark), hint)

    def _refuse_folded_item(self, first: int, last: int) -> None:
        """Raises if a scalar runs on over a line that was meant as the next item of a list."""
        is_in_list = any(isinstance(outer.node, Items) for outer in self._open)
        for number in range(first + 1, last + 1) if is_in_list else ():
            line = self._line(number)
            if line.lstrip().startswith("-"):
                at = Position(self._file, self._lines_before + number + 1, line.index("-") + 1, 1, line)
                hint = "line up its dash with the one above; to subtract, end the line above with the minus"
                raise invalid("yaml", "indentation has folded this item into the one above", at, hint)

    def _refuse_split_statement(self, node: Text) -> None:
        message = "YAML has cut this text at a comma, because it stands inside `[..]` or `{..}`"
        raise invalid("yaml", message, node.position, "put it in quotes")

    def _line(self, number: int) -> str:
        return self._lines[number] if number < len(self._lines) else ""

    def _position(self, mark: Any) -> Position:
        number = min(mark.line, len(self._lines) - 1)
        return Position(self._file, self._lines_before + number + 1, mark.column + 1, 1, self._line(number))

    def _explain(self, error: yaml.YAMLError) -> ProblemError:
        if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
            found = (
                (n, re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", line)) for n, line in enumerate(self._lines)
            )
            places = (Position(self._file, self._lines_before + n + 1, hit.start() + 1) for n, hit in found if hit)
            hint = "save it as UTF-8 text"
            return invalid("yaml", "the file holds a control character", next(places, Position(self._file)), hint)
        runs_on = error.context_mark and ("quoted" in str(error.context) or "simple key" in str(error.context))
        position = self._position(error.context_mark if runs_on else error.problem_mark)
        if "nesting depth" in str(error.problem):  # the scanner reads ahead, and may meet its own limit first
            return _too_deep(position)
        hint = "check the indentation; quote a value that has `: `, brackets, commas or a leading backtick"
        if "\t" in (position.source_line or "")[: position.column]:
            hint = "indent with spaces, not tabs"
        elif any(":\xa0" in line or line.lstrip(" -").startswith("\xa0") for line in self._lines):
            hint = "the file has no-break spaces, which YAML does not count as spaces: retype them"
        elif _TIGHT_DASH.match(position.source_line or ""):
            hint = "put a space after the dash"
        return invalid("yaml", f"this is not valid YAML: {error.problem}", position, hint)
