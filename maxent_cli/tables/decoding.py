"""A text file's bytes as UTF-8."""

import codecs
import json

from maxent_cli.diagnostics import Position, invalid

_HINT = "save it as UTF-8, or give the `encoding` key, as in {table: FILE, encoding: windows-1252}"


def as_utf8(data: bytes, encoding: str | None, source: str, named_at: Position | None) -> bytes:
    """Valid UTF-8 without a byte-order mark."""
    if encoding is not None or not data.isascii():
        # The standard library's reading of a byte-order mark, which a spreadsheet's "Unicode text" has.
        data = _transcoded(data, encoding or json.detect_encoding(data), source, named_at)
    if (nul := data.find(b"\0")) >= 0:
        message = f"{source} is not text in {encoding or 'UTF-8'}: it holds a NUL byte"
        raise invalid("table-encoding", message, Position(source, line_at(data, nul)), _HINT)
    return data.removeprefix(codecs.BOM_UTF8)


def line_at(data: bytes, offset: int) -> int:
    return 1 + data.count(b"\n", 0, offset) + data.count(b"\r", 0, offset) - data.count(b"\r\n", 0, offset)


def _transcoded(data: bytes, encoding: str, source: str, named_at: Position | None) -> bytes:
    try:
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        message = f"{source} is not text in {encoding.upper().removesuffix('-SIG')}: {error.reason}"
        raise invalid("table-encoding", message, Position(source, line_at(error.object, error.start)), _HINT) from None
    except (LookupError, ValueError):
        hint = "common ones are utf-8, windows-1252, latin-1 and utf-16"
        raise invalid("table-encoding", f"`{encoding}` is not an encoding of text", named_at, hint) from None
