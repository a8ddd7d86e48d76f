"""Values and whole columns as JSON text."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic_core import to_json

from maxent_cli.language.labels import Column, Labels
from maxent_cli.report.columns import batches, used_levels
from maxent_cli.report.safe_text import UNPRINTABLE

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
# Joining takes 80 bytes a part. So few rows reuse their memory, where more would each ask the system for new pages.
_JOINED_ROWS = 2048
_SEPARATOR = '|"|"|"|'
# JSON text never holds it unescaped.
_SLOT = b"\0"
_SEPARATED = json.JSONEncoder(ensure_ascii=False, separators=(_SEPARATOR, ":"))

# Key → the column's encoded cells, one cell that every row shares, or a nested object.
Fields = dict[str, "list[bytes] | bytes | Fields"]


def encode(value: object) -> bytes:
    """Any value as JSON, with null for NaN and infinity."""
    try:  # most values are plain as they stand, and walking them takes longer than encoding them
        if "-0.0" not in (text := _ENCODER.encode(value)):
            return _inert(text)
    except (TypeError, ValueError):
        pass
    return _inert(_ENCODER.encode(_plain(value)))


@lru_cache(maxsize=1024)
def _key(name: str) -> bytes:
    return encode(name) + b": "


def encode_texts(texts: Sequence[str | None]) -> list[bytes]:
    """Each text as JSON, from one call of the encoder. The separator has more bare quotes than any string."""
    return _inert(_SEPARATED.encode(list(texts))[1:-1]).split(_SEPARATOR.encode()) if texts else []


def _inert(text: str) -> bytes:
    """The same JSON, in which nothing acts on a terminal or a CI log."""
    if not text.isprintable():
        text = UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    # The same string to a parser, but no longer a command to GitHub's runner.
    return text.replace("##[", "##\\u005b").encode()


def _plain(value: object) -> Any:
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    return [_plain(item) for item in value] if isinstance(value, Sequence) else value


def encode_numbers(values: np.ndarray[Any, Any], *, whole_as_int: bool = False) -> list[bytes]:
    """Each number as JSON. pydantic prints the same shortest digits as `repr`, ten times as fast."""
    numbers = values if values.dtype == np.bool_ else values + 0.0  # drops the sign of −0
    text = to_json(numbers.tolist(), inf_nan_mode="null")[1:-1] + b","
    return (text.replace(b".0,", b",") if whole_as_int else text).split(b",")[:-1]


def encode_column(column: Column) -> list[bytes]:
    """Each cell as JSON. Whole numbers have no point."""
    if not isinstance(column, Labels):
        return encode_numbers(column, whole_as_int=True)
    texts, codes = used_levels(column)
    cells: list[bytes] = np.array(encode_texts(texts), dtype=object)[codes].tolist()
    return cells


def encode_list(parts: Iterable[tuple[int, Callable[[slice], Fields]]], at_once: int = _JOINED_ROWS) -> Iterator[bytes]:
    """A list of objects, in pieces. Each part is a number of rows, and a function from some of them to their fields."""
    separator = b""
    yield b"["
    for size, fields in parts:
        for rows in batches(size, at_once):
            yield separator
            yield encode_objects(fields(rows), rows.stop - rows.start, separator := b", ")
    yield b"]"


def encode_objects(fields: Fields, size: int, separator: bytes) -> bytes:
    """`size` objects from columns, with no Python code run per row."""
    columns: list[list[bytes]] = []
    *texts, last = (_template(fields, columns) + separator).split(_SLOT)
    row = [part for text in texts for part in (text, b"")] + [last]
    parts = row * size
    for index, cells in enumerate(columns):
        parts[2 * index + 1 :: len(row)] = cells
    return b"".join(parts).removesuffix(separator)


def _template(fields: Fields, columns: list[list[bytes]]) -> bytes:
    """One object, with a slot for each of the columns that it adds to the list."""
    members = []
    for key, cells in fields.items():
        if isinstance(cells, list):
            columns.append(cells)
            members.append(_key(key) + _SLOT)
        else:
            members.append(_key(key) + (cells if isinstance(cells, bytes) else _template(cells, columns)))
    return b"{" + b", ".join(members) + b"}"
