"""YAML 1.2 and JSON, put so that libyaml, which knows only YAML 1.1, reads them alike."""

import re
from collections.abc import Iterator, Sequence

_DOCUMENT_START = re.compile(r"\ufeff?---(\s|$)")
_DOCUMENT_END = re.compile(r"\.\.\.\s*(#|$)")
_PREAMBLE = re.compile(r"%|\s*(#|$)")
# libyaml takes the first three for line ends, and refuses the others, which JSON allows in a string.
_MISREAD = "\x85\u2028\u2029\ufffe\uffff" + "".join(map(chr, range(0x7F, 0xA0)))
_PRIVATE_USE = range(0xF0000, 0xFFFFE)
_SURROGATE_PAIR = re.compile(r"\\\\|\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)
# After a dash, before a comment and on an empty line, a tab is no indentation.
_SEPARATING_TABS = re.compile(r"^(?:[ \t]+(?=#|$)| *-[ \t]+)", re.MULTILINE)


def document_starts(lines: Sequence[str]) -> Iterator[int]:
    """The lines at which a document starts, with its directives, apart from the first."""
    is_preamble = True
    for number, line in enumerate(lines):
        if is_preamble:
            is_preamble = bool(_PREAMBLE.match(line))
        elif _DOCUMENT_START.match(line):
            yield number
        elif line.startswith("%YAML "):
            is_preamble = True
            yield number
        if line.startswith("...") and _DOCUMENT_END.match(line):
            is_preamble = True
            yield number + 1


class Disguise:
    """YAML with stand-ins for what libyaml would misread. Parse its `text`, and pass each scalar to `restored`."""

    def __init__(self, text: str) -> None:
        spare = (chr(code) for code in _PRIVATE_USE if chr(code) not in text)
        self._originals = {next(spare): character for character in _MISREAD if character in text}
        for stand_in, character in self._originals.items():
            text = text.replace(character, stand_in)
        self._pairs: dict[str, str] = {}
        if "\t" in text:
            text = _SEPARATING_TABS.sub(lambda found: found[0].replace("\t", " "), text)
        self.text = _SURROGATE_PAIR.sub(self._joined, text)

    def _joined(self, pair: re.Match[str]) -> str:
        if not pair[1]:
            return pair[0]
        escape = f"\\U{ord(bytes.fromhex(pair[1] + pair[2]).decode('utf-16-be')):08X}"
        self._pairs[escape] = pair[0]
        return escape

    def restored(self, value: str, style: str | None) -> str:
        for stand_in, character in self._originals.items():
            value = value.replace(stand_in, character)
        for escape, pair in self._pairs.items() if style != '"' else ():
            value = value.replace(escape, pair)
        return value
