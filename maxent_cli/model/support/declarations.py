"""The variables that `support` declares, one entry each: families spelt out, and `observed` as the data's columns."""

import math
from collections.abc import Callable, Iterable
from itertools import product

from maxent_cli.diagnostics import invalid
from maxent_cli.language.families import is_family, member_names
from maxent_cli.language.parser import MOMENT_ARITY
from maxent_cli.language.statements import parse_family
from maxent_cli.language.tree import Node, Span
from maxent_cli.limits import require_memory
from maxent_cli.model.support.domains import Steps, steps_of, whole_numbers
from maxent_cli.problem.nodes import Entries, Text
from maxent_cli.tables.table import Table

MAX_VARIABLES = 1_000_000
_BYTES_A_VARIABLE = 2000


def declared_variables(written: Entries, number: Callable[[Node], float]) -> tuple[Entries, dict[str, list[str]]]:
    """Variable → domain as written, and family → members. `number` evaluates the ends of the families' ranges."""
    families = {name: _family(key, number) for name, key in written.key_texts.items() if is_family(name)}
    count = 0
    for name, (_, axes) in families.items():
        count += math.prod(steps.count for steps in axes)
        position = written.key_texts[name].position
        if count > MAX_VARIABLES:
            raise invalid("limit", f"this makes {count:,} variables, past the limit of {MAX_VARIABLES:,}", position)
        require_memory(count * _BYTES_A_VARIABLE, f"{count:,} variables", position)
    declared, members_of = Entries(), dict[str, list[str]]()
    declared.position = written.position
    for name, key in written.key_texts.items():
        if name in families:
            family, axes = families[name]
            indexes = (whole_numbers(steps.values(), Span(key.source, 0, len(key.text))).tolist() for steps in axes)
            members = list(member_names(family, len(axes), product(*indexes)))
            members_of.setdefault(family, []).extend(members)
            _declare(declared, (Text(member, key.position) for member in members), written[name])
        else:
            _declare(declared, [key], written[name], name)
    return declared, members_of


def observed_variables(written: Text, data: Table | None, set_aside: Iterable[str]) -> Entries:
    """`set_aside` names the columns that say something about a row, but are no outcome."""
    if data is None:
        hint = "name a table of observations under `data`"
        raise invalid("no-data", "`support: observed` needs data", written.position, hint)
    others = set(map(data.find, set_aside))
    declared = Entries()
    declared.position = written.position
    _declare(declared, (Text(name, written.position) for name in data.variables if name not in others), written)
    return declared


def _declare(declared: Entries, keys: Iterable[Text], domain: object, name: str | None = None) -> None:
    for key in keys:
        if (own := name or key.text) in declared:
            raise invalid("name-clash", f"the variable `{own}` is declared twice", key.position)
        declared[own], declared.key_texts[own] = domain, key


def _family(key: Text, number: Callable[[Node], float]) -> tuple[str, list[Steps]]:
    family, ranges = parse_family(key.source)
    if family in MOMENT_ARITY or family == "λ":
        raise invalid("name-clash", f"`{family}` is a moment, so it cannot name a family", key.position, "rename it")
    return family, [steps_of(written, number) for written in ranges]
