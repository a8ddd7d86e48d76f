"""Params and features as they are written: how one is read, and the order in which they depend on each other."""

import re
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.functions import CONSTANTS
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tokens import normalised
from maxent_cli.language.tree import Node, Span, free_names
from maxent_cli.problem.nodes import Text

_WORDS_OR_DATE = re.compile(r"[^\W\d][\w ]*|\d{4}-\d\d-\d\d")


def parse_param(text: Text, params: Mapping[str, Text]) -> Node:
    """A date, or plain words that name no constant, are a label."""
    word = normalised(text.text)
    is_known = word in params or word in CONSTANTS or word.lower() in ("true", "false")
    if _WORDS_OR_DATE.fullmatch(word) and not is_known:
        return Node("label", Span(text.source, 0, len(text.text)), word=word)
    return parse_expression(text.source)


def in_order_of_use(trees: Mapping[str, Node], refuse: Callable[[str, ProblemError], None]) -> list[str]:
    """Each name after those that it uses. One that is in a circle is refused instead."""
    uses = {name: free_names(tree) for name, tree in trees.items()}
    while True:
        try:
            return list(TopologicalSorter(uses).static_order())
        except CycleError as cycle:
            circle = cycle.args[1][::-1]
        error = trees[circle[0]].span.error("circular", f"`{circle[0]}` is defined by itself: {' → '.join(circle[:9])}")
        for name in circle[1:]:
            refuse(name, error)
            del uses[name]
