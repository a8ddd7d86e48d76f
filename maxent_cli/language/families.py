"""The names of a family's members, such as `s[3]` and `a[2, 3]`. Once written, they are names like any other."""

import re
from collections.abc import Iterable, Iterator

from maxent_cli.language.tokens import NAME

_INDEX = r"(?:0|-?[1-9][0-9]*)"
_MEMBER = re.compile(rf"({NAME})\[({_INDEX}(?:, {_INDEX})*)\]")
_FAMILY = re.compile(rf"{NAME}\s*\[.*\.\..*\]")


def member_names(family: str, count: int, indexes: Iterable[tuple[int, ...]]) -> Iterator[str]:
    """The name of the member at each of these indexes, of which each has `count`."""
    return map(f"{family.replace('%', '%%')}[{', '.join(['%d'] * count)}]".__mod__, indexes)


def family_of(name: str) -> str | None:
    """`s` for `s[3]`, and None for a name that is no member's."""
    return match[1] if name.endswith("]") and (match := _MEMBER.fullmatch(name)) else None


def spellings(name: str) -> list[str]:
    """The other headers that a member's column may have. `a23` is none: it could be `a[2, 3]` or `a[23]`."""
    if not name.endswith("]") or not (match := _MEMBER.fullmatch(name)):
        return []
    family, indexes = match[1], match[2].split(", ")
    tight = [f"{family}[{','.join(indexes)}]"] if indexes[1:] else []
    return [*tight, family + "_".join(indexes), "_".join([family, *indexes])]


def is_family(key: str) -> bool:
    """Whether a key of `support` declares a family. Without a range, brackets are part of a name: `mass[kg]`."""
    return _FAMILY.fullmatch(key) is not None
