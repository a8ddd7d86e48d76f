"""Problem files, standard input and Python mappings to validated problems."""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from maxent_cli.diagnostics import Position, ProblemError, invalid
from maxent_cli.problem.nodes import Document, Entries, from_python
from maxent_cli.problem.schema import ProblemSchema
from maxent_cli.problem.validation import ProblemFile, validate
from maxent_cli.problem.yaml_reader import read_documents
from maxent_cli.tables.decoding import decoded

ProblemSource = Path | Literal["-"] | Mapping[str, Any]

# YAML is slow to read and large in memory, so anything longer belongs in a table.
MAX_FILE_BYTES = 16 * 2**20
STANDARD_INPUT = "<stdin>"
_TELLING_KEYS = ("support", "constraints")
_TELLING_LINE = re.compile(r"^\W?(support|constraints)\W?\s*:", re.MULTILINE)


def file_name(source: ProblemSource) -> str | None:
    """What messages call the source. A mapping has no name."""
    if isinstance(source, Path):
        return str(source)
    return STANDARD_INPUT if isinstance(source, str) else None


def load(source: ProblemSource) -> Iterator[ProblemFile | ProblemError]:
    """Each problem in the source, or what is wrong with it."""
    folder = source.parent if isinstance(source, Path) else Path()
    found = False
    try:
        for document in _documents(source):
            found = True
            try:
                yield document if isinstance(document, ProblemError) else validate(document, folder)
            except ProblemError as error:
                yield error
        if not found:
            hint = "`maxent example die` prints a small one"
            raise invalid("empty-file", "the file holds no problem", Position(file_name(source)), hint)
    except ProblemError as error:
        yield error


def looks_like_problem(path: Path) -> bool:
    """Whether `maxent check` should take a file that it finds in a folder. A broken problem is still a problem."""
    try:
        text = decoded(_read_bytes(path), errors="replace")
    except ProblemError:
        return path.is_file()
    for document in read_documents(text, str(path)):
        if isinstance(document, ProblemError) and _TELLING_LINE.search(text):
            return True
        if isinstance(document, Entries) and any(key in document for key in _TELLING_KEYS):
            ours = sum(key in ProblemSchema.model_fields for key in document)
            if 2 * ours >= len(document):
                return True
    return False


def _documents(source: ProblemSource) -> Iterator[Document | ProblemError]:
    if not isinstance(source, Path | str):
        return iter([from_python(source)])
    name, content = file_name(source) or "", _read_bytes(source)
    if len(content) > MAX_FILE_BYTES:
        hint = "move long lists into a table file"
        raise invalid("limit", f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB", Position(name), hint)
    try:
        return read_documents(decoded(content), name)
    except UnicodeDecodeError as error:
        position = Position(name, content.count(b"\n", 0, error.start) + 1)
        raise invalid("encoding", "the file is not UTF-8 text", position, "save it with the encoding UTF-8") from None


def _read_bytes(source: Path | str) -> bytes:
    try:
        if not isinstance(source, Path):
            return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        with source.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise invalid("unreadable", f"cannot read the file: {error.strerror}", Position(str(source))) from None
