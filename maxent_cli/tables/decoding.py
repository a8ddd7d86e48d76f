"""A text file's bytes as text."""

import codecs

from maxent_cli.diagnostics import Position, invalid

_HINT = "save it as UTF-8, or give the `encoding` key, as in {table: FILE, encoding: windows-1252}"


def decoded(data: bytes, encoding: str | None = None, errors: str = "strict") -> str:
    """The text, which is UTF-8 unless `encoding`, or UTF-16's byte-order mark, says otherwise. Nothing is guessed."""
    declared = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    return data.decode(encoding or declared, errors).removeprefix("\ufeff")


def codec_name(encoding: str, named_at: Position | None) -> str:
    """Python's own name for an encoding of text that a problem names."""
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        hint = "common ones are utf-8, windows-1252, latin-1 and utf-16"
        raise invalid("table-encoding", f"`{encoding}` is not an encoding of text", named_at, hint) from None


def as_utf8(data: bytes, encoding: str | None, source: str, named_at: Position | None) -> bytes:
    """A table's bytes as valid UTF-8 without a byte-order mark."""
    codec = encoding and codec_name(encoding, named_at)
    try:
        data = data if codec is None and data.isascii() else decoded(data, codec).encode(errors="replace")
    except UnicodeError as error:
        position = Position(source, line_at(data, getattr(error, "start", 0)))
        raise invalid("table-encoding", f"{source} is not text in {encoding or 'UTF-8'}", position, _HINT) from None
    if (nul := data.find(b"\0")) >= 0:
        message = f"{source} is not text in {encoding or 'UTF-8'}: it holds a NUL byte"
        raise invalid("table-encoding", message, Position(source, line_at(data, nul)), _HINT)
    return data


def line_at(data: bytes, offset: int) -> int:
    """The number of the line that a byte is on, with any kind of line end."""
    return 1 + data.count(b"\n", 0, offset) + data.count(b"\r", 0, offset) - data.count(b"\r\n", 0, offset)
