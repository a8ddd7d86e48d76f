"""Between pyarrow and NumPy or Python, by buffers.

`pa.array`, `to_numpy` and any Python scalar handed to a compute function all import pandas if it is installed,
which takes longer than reading most tables.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from maxent_cli.solver.arrays import Mask

# A pyarrow Array or ChunkedArray.
Arrow = Any


def chunks(array: Arrow) -> list[Arrow]:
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
    if not array.null_count:
        return None
    return np.concatenate([~_bits(part, 0) if part.null_count else np.zeros(len(part), bool) for part in chunks(array)])


def from_numpy(values: NDArray[Any], missing: Mask | None = None) -> Arrow:
    if values.dtype == np.bool_:
        return pa.Array.from_buffers(pa.bool_(), len(values), [_validity(missing), _packed(values)])
    dtype = values.dtype.newbyteorder("=") if values.dtype.itemsize <= 8 else np.dtype(np.float64)
    data = pa.py_buffer(np.ascontiguousarray(values, dtype=dtype))
    return pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(values), [_validity(missing), data])


def from_texts(texts: Sequence[str | None]) -> Arrow:
    encoded = [text.encode(errors="replace") if text else b"" for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    kind, width = (pa.string(), np.int32) if offsets[-1] < 2**31 else (pa.large_string(), np.int64)
    missing = np.array([text is None for text in texts]) if None in texts else None
    buffers = [_validity(missing), pa.py_buffer(offsets.astype(width)), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(kind, len(texts), buffers)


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
    try:
        return array if pa.types.is_large_string(array.type) else array.cast(pa.string())
    except pa.ArrowException:  # lists, and bytes that are not text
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
