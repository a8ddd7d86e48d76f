"""Quotation marks in delimited text, put in order before pyarrow sees them.

Left to itself, it lets an unclosed quote swallow the rest of the file, and keeps the quotes of `1, "x"`.
"""

import re

import numpy as np
import pyarrow as pa

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.tables.decoding import line_at
from maxent_cli.tables.notation import matches


def with_regular_quotes(data: bytes, start: int, separator: str, source: str) -> bytes:
    """The same lines, with every quoted cell from `start` on closed and unpadded."""
    ends = rf"\x{ord(separator):02x}\r\n"
    padding = " " if separator == "\t" else r" \t"
    if data.find(b'"', start) < 0 or _is_regular(data, start, ends, padding):
        return data

    def regular(cell: re.Match[bytes]) -> bytes:
        if cell["quoted"]:
            return cell["quoted"]
        if cell["bare"].count(b'"') % 2 == 0:  # as in: "Big" Joe
            return b'"' + cell["bare"].replace(b'"', b'""') + b'"'
        raise invalid(
            "table-quote",
            f"a quote opened in {source} is not closed at the end of its cell",
            Position(source, line_at(data, start + cell.start())),
            'close it; inside a quoted cell, write a quote twice: ""',
        )

    quoted = rf'(?P<quoted>"(?:[^"]++|"")*+")[{padding}]*+(?![^{ends}])'
    opening_with_quote = rf'(?<![^{ends}])[{padding}]*+(?:{quoted}|(?P<bare>"[^{ends}]*))'
    return data[:start] + re.sub(opening_with_quote.encode(), regular, data[start:])


def _is_regular(data: bytes, start: int, ends: str, padding: str) -> bool:
    """One pass of pyarrow's regular expressions, which are many times faster here than Python's."""
    cell = rf'(?:"(?:[^"]|"")*"|[{padding}]*(?:[^"{padding}{ends}][^{ends}]*)?)'
    offsets = pa.py_buffer(np.array([start, len(data)], dtype=np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    return bool(matches(whole, rf"\A{cell}(?:[{ends}]{cell})*\z")[0])
