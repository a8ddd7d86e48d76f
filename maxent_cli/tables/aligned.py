"""Columns that are set apart by spaces, as scientific programs and R's `write.table` leave them."""

import re

_CELL = re.compile(rb'"(?:[^"\\]|\\.|"")*"(?!\S)|\S+')
# Where some label has a space in it, the columns are told by their wider gaps.
_WIDE_GAP = re.compile(rb"\s{2,}|\t")


def with_tabs(data: bytes, *, wide_gaps: bool) -> bytes:
    """The same lines with a tab for each gap. A comment is kept, as one cell, only until the first row of cells."""
    lines, is_in_heading = [], True
    for line in data.splitlines():
        line = line.strip()
        if line.startswith(b"#"):
            # The last comment above the numbers often names their columns.
            line = line.lstrip(b"# \t") if is_in_heading else b""
        else:
            is_in_heading &= not line
            line = line.partition(b" # ")[0].rstrip() if b'"' not in line else line
        cells = _WIDE_GAP.split(line) if wide_gaps else _CELL.findall(line) if b'"' in line else line.split()
        lines.append(b"\t".join(cells))
    return b"\n".join(lines)
