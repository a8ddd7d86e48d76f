"""Quotation marks in delimited text, put in order before pyarrow sees them.

Left to itself, it lets an unclosed quote swallow the rest of the file, and keeps the quotes of `1, "x"`.
"""

import re

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.tables.arrow import one_cell
from maxent_cli.tables.decoding import line_at
from maxent_cli.tables.notation import matches

_REST_OF_LINE = re.compile(rb"[^\r\n]*")


def with_regular_quotes(data: bytes, start: int, separator: str, width: int, source: str) -> bytes:
    """The same lines, with every quoted cell from `start` on closed and unpadded. The header has `width` cells."""
    ends = rf"\x{ord(separator):02x}\r\n"
    has_tabs = separator == "\t"
    padding = " " if has_tabs else r" \t"
    if data.find(b'"', start) < 0 or _is_regular(data, start, ends, padding, ends if has_tabs else ""):
        return data
    opening = rf"(?<![^{ends}])[{padding}]*+"
    bare = re.compile(rf'{opening}(?P<bare>"[^{ends}]*)'.encode())
    quoted = re.compile(rf'{opening}("(?:[^"]++|"")*+")[{padding}]*+(?![^{ends}])'.encode())
    # As R's write.table and databases escape a quote.
    escaped = re.compile(rf'{opening}("(?:[^"\\\r\n]|\\.)*")[{padding}]*+(?![^{ends}])'.encode())
    pieces, done = [data[:start]], start
    while cell := bare.search(data, done):
        pieces.append(data[done : cell.start()])
        closed = quoted.match(data, cell.start())
        if closed and not (has_tabs and _spans_whole_rows(data, closed, width)):
            pieces.append(closed[1])
            cell = closed
        elif not closed and (closed := escaped.match(data, cell.start())):
            pieces.append(re.sub(rb"\\(.)", lambda pair: b'""' if pair[1] == b'"' else pair[0], closed[1]))
            cell = closed
        elif has_tabs or cell["bare"].count(b'"') % 2 == 0:  # as in: "Big" Joe
            pieces.append(b'"' + cell["bare"].replace(b'"', b'""') + b'"')
        else:
            message = f"a quote opened in {source} is not closed at the end of its cell"
            hint = 'close it; inside a quoted cell, write a quote twice: ""'
            raise invalid("table-quote", message, Position(source, line_at(data, cell.start())), hint)
        done = cell.end()
    return b"".join([*pieces, data[done:]])


def _spans_whole_rows(data: bytes, cell: re.Match[bytes], width: int) -> bool:
    """Many programs write tabs and never quote. So quotes are mere text if the lines are whole rows without them."""
    if b"\t" not in cell[0]:
        return False
    start = data.rfind(b"\n", 0, cell.start()) + 1
    before = data[start : cell.start()].rpartition(b"\r")[2]
    after = _REST_OF_LINE.match(data, cell.end())
    lines = (before + cell[0] + (after[0] if after else b"")).splitlines()
    counts = {line.count(b"\t") for line in lines if line}
    return counts == {width - 1}


def _is_regular(data: bytes, start: int, ends: str, padding: str, never_quoted: str) -> bool:
    """One pass of pyarrow's regular expressions, which are many times faster here than Python's."""
    cell = rf'(?:"(?:[^"{never_quoted}]|"")*"|[{padding}]*(?:[^"{padding}{ends}][^{ends}]*)?)'
    whole = one_cell(data, start, len(data), is_text=False)
    return bool(matches(whole, rf"\A{cell}(?:[{ends}]{cell})*\z")[0])
