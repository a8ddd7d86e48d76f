"""Queries by name, with their `for` clauses spelt out."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from maxent_cli.language.tree import Node
from maxent_cli.model.loops import Copies


class QueryCopy(NamedTuple):
    """One of the queries that a `for` makes."""

    family: str
    # The heading of each name that the clauses bind → its value here, as it is shown.
    values: Mapping[str, str]


def _headings(copies: Copies) -> list[str]:
    """For `r in levels(region)`, the heading is `region`."""
    better = {
        loop.names[0]: loop.over.args[0].span.text
        for loop in copies.written.loops
        if isinstance(loop.over, Node) and loop.over.is_call("levels")
    }
    headings = [better.get(name, name) for name in copies.bindings.columns]
    return headings if len(set(headings)) == len(headings) else list(copies.bindings.columns)


def named_queries(family: str, copies: Copies) -> Iterator[tuple[str, Node, QueryCopy | None]]:
    """A copy is named `family[value, …]`."""
    headings = _headings(copies)
    for statement, values in copies.with_values():
        if statement.noise or statement.tolerance:
            hint = "a test goes under `expect`"
            raise statement.span.error("syntax", "a query is a quantity, and takes no `+-` or `~`", hint)
        name = f"{family}[{', '.join(values)}]" if values else family
        bound = dict(zip(headings, values, strict=True))
        yield name, statement.claim, QueryCopy(family, bound) if values else None
