"""Users' text, made harmless for a terminal, a CI log or a picture."""

import re

# Controls, line separators, direction overrides, and what UTF-8 or XML cannot hold.
UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The text on one line, with each character that would act rather than show spelt as an escape."""
    if text.isprintable():
        return text
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def without_log_commands(line: str) -> str:
    """GitHub's runner obeys a line that starts with `::`, and `##[` anywhere."""
    line = line.replace("##[", "##\\[")
    return line.replace("::", "\\::", 1) if line.lstrip().startswith("::") else line
