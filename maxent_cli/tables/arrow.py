"""Between pyarrow and NumPy or Python, by buffers.

`pa.array`, `to_numpy` and any Python scalar handed to a compute function all import pandas if it is installed,
which takes longer than reading most tables.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.solver.arrays import Indices, Mask

# A pyarrow Array or ChunkedArray.
Arrow = Any


def chunks(array: Arrow) -> list[Arrow]:
    """The parts of an array that hold any cell."""
    return [chunk for chunk in (array.chunks if isinstance(array, pa.ChunkedArray) else [array]) if len(chunk)]


def to_numpy(array: Arrow) -> NDArray[Any]:
    """Numbers or booleans, without a copy where that is possible. What stands in place of a null is arbitrary."""
    if pa.types.is_boolean(array.type):
        return _joined([_bits(chunk, 1) for chunk in chunks(array)], np.dtype(np.bool_))
    kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(f"{kind}{array.type.bit_width // 8}")
    parts = [np.frombuffer(part.buffers()[1], dtype, len(part), part.offset * dtype.itemsize) for part in chunks(array)]
    return _joined(parts, dtype)


def nulls(array: Arrow) -> Mask | None:
    """Which cells are null, or None if none is."""
    if not array.null_count:
        return None
    return np.concatenate([~_bits(part, 0) if part.null_count else np.zeros(len(part), bool) for part in chunks(array)])


def from_numpy(values: NDArray[Any], missing: Mask | None = None) -> Arrow:
    """Numbers or booleans, without a copy where that is possible, and null where `missing` holds."""
    if values.dtype == np.bool_:
        return pa.Array.from_buffers(pa.bool_(), len(values), [_validity(missing), _packed(values)])
    dtype = values.dtype.newbyteorder("=") if values.dtype.itemsize <= 8 else np.dtype(np.float64)
    data = pa.py_buffer(np.ascontiguousarray(values, dtype=dtype))
    return pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(values), [_validity(missing), data])


def from_texts(texts: Sequence[str | None]) -> Arrow:
    """Python strings as a pyarrow array, with null for None."""
    encoded = [text.encode(errors="replace") if text else b"" for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    kind, width = (pa.string(), np.int32) if offsets[-1] < 2**31 else (pa.large_string(), np.int64)
    missing = np.array([text is None for text in texts]) if None in texts else None
    buffers = [_validity(missing), pa.py_buffer(offsets.astype(width)), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(kind, len(texts), buffers)


def from_column(column: Column) -> Arrow:
    """Numbers, booleans or labels, with null for a missing cell."""
    if not isinstance(column, Labels):
        return from_numpy(column, np.isnan(column))
    # A few rows of identifiers have all of their table's levels.
    if len(column.levels) > len(column.codes):
        return from_texts([None if code == MISSING else column.levels[code] for code in column.codes.tolist()])
    return from_texts(column.levels).take(from_numpy(column.codes, column.codes == MISSING))


def rows_at(array: Arrow, rows: Indices | slice) -> Arrow:
    return array[rows] if isinstance(rows, slice) else array.take(from_numpy(rows))


def without_views(kind: Any) -> Any:
    """A type with plain strings or bytes in place of views of them, which few of pyarrow's functions take."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type), kind.ordered)
    return pa.large_string() if kind == pa.string_view() else pa.large_binary() if kind == pa.binary_view() else kind


def bytes_at(texts: Arrow, place: int) -> NDArray[np.uint8]:
    """One byte of each cell: the first at place 0, the last at −1. It is arbitrary if the cell is too short."""
    parts = [
        content.take((bounds[1:] if place < 0 else bounds[:-1]) + place, mode="clip")
        for bounds, content in map(text_buffers, chunks(texts))
    ]
    return _joined(parts, np.dtype(np.uint8))


def text_lengths(texts: Arrow) -> NDArray[Any]:
    """How many bytes each cell has."""
    return _joined([np.diff(text_buffers(chunk)[0]) for chunk in chunks(texts)], np.dtype(np.int32))


def text_buffers(chunk: Arrow) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Where each cell starts and the last one ends, and the bytes, of which there is always one. Neither is a copy."""
    _, offsets, content = chunk.buffers()
    size = 8 if pa.types.is_large_string(chunk.type) else 4
    return np.frombuffer(offsets, f"i{size}", len(chunk) + 1, size * chunk.offset), np.frombuffer(content or b" ", "u1")


def one_cell(content: bytes | NDArray[np.uint8], start: int, stop: int, *, is_text: bool) -> Arrow:
    """Some bytes as a single cell, for one search of them all."""
    buffers = [None, pa.py_buffer(np.array([start, stop], np.int64)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_string() if is_text else pa.large_binary(), 1, buffers)


def as_text(array: Arrow) -> Arrow:
    """Cells of any type as strings."""
    try:
        return array if pa.types.is_large_string(array.type) else array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):  # lists, and bytes that are not text
        return from_texts([_printed(cell) for cell in array])


def _printed(cell: Any) -> str | None:
    try:
        return str(cell.as_py()) if cell.is_valid else None
    except (ValueError, OverflowError):  # a time that Python cannot hold, which pyarrow can still print
        return " ".join(pa.repeat(cell, 1).to_string(skip_new_lines=True).split())


def _joined(parts: list[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def _bits(chunk: Arrow, buffer: int) -> Mask:
    bits = np.unpackbits(np.frombuffer(chunk.buffers()[buffer], np.uint8), bitorder="little")
    return bits[chunk.offset : chunk.offset + len(chunk)].view(np.bool_)


def _packed(mask: Mask) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def _validity(missing: Mask | None) -> Any:
    return None if missing is None else _packed(~missing)
