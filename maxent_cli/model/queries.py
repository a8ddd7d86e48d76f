"""Queries by name, with their `for` clauses spelt out."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from maxent_cli.language.tree import Node
from maxent_cli.model.loops import Copies


class QueryCopy(NamedTuple):
    """One of the queries that a `for` makes."""

    family: str
    # Each name that the clauses bind → its value here, as it is shown.
    values: Mapping[str, str]


def named_queries(family: str, copies: Copies) -> Iterator[tuple[str, Node, QueryCopy | None]]:
    """A copy is named `family[value, …]`."""
    for statement, values in copies.with_values():
        if statement.noise or statement.tolerance:
            hint = "a test goes under `expect`"
            raise statement.span.error("syntax", "a query is a quantity, and takes no `+-` or `~`", hint)
        name = f"{family}[{', '.join(values)}]" if values else family
        bound = dict(zip(copies.bindings.columns, values, strict=True))
        yield name, statement.claim, QueryCopy(family, bound) if values else None
