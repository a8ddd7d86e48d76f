"""Which parts of a problem move with the names that vary, read from its text alone.

A name that stands only in targets leaves the support and the features as they are. Anywhere else, it *shapes* the
problem: only the cases that agree on all such names can share a batch.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.functions import FUNCTIONS
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.statements import Statement, parse_statement
from maxent_cli.language.tokens import NAME, normalised
from maxent_cli.language.tree import Node, Source, minus, walk
from maxent_cli.model.constraints.linear_forms import NotLinear, has_moment, linear_form
from maxent_cli.problem.nodes import Entries, Text
from maxent_cli.problem.schema import item_kind
from maxent_cli.problem.validation import ProblemFile

_WORD = re.compile(rf"`([^`]+)`|({NAME})")
_ENTRY_BY_ENTRY = ("sum", "product", "power", "negate", "compare", "and", "or", "not", "if")


class Ends(NamedTuple):
    """A statement's target, as trees. None is an open end, or no noise."""

    low: Node | None
    high: Node | None
    sigma: Node | None = None


class Variation:
    def __init__(self, file: ProblemFile, params: Mapping[str, Text], varies: Callable[[str], bool]) -> None:
        """`params` override the file's."""
        problem, self._varies = file.problem, varies
        self._definitions = {**({"total": problem.total} if problem.total else {}), **problem.params, **params}
        self.shaping: set[str] = set()
        # Those of the constraints whose targets may move.
        self.statements: dict[Source, Ends] = {}
        self.margins: list[Entries] = []
        for key, value in file.document.items():
            if key in ("params", "total", "queries", "weight_ratio"):
                self._as_expressions(_texts(value))
            elif key == "expect":
                self._as_expectations(_texts(value))
            elif key == "constraints":
                for item in value if isinstance(value, list) else ():
                    self._as_constraint(item)
            elif key not in ("title", "each"):
                self._as_shape(_texts(value))
        self._as_expressions(params.values())

    def varying_in(self, words: Iterable[str]) -> set[str]:
        """Among these words, and in the params and the total that they name."""
        seen, pending = set[str](), list(words)
        while pending:
            if (word := pending.pop()) not in seen:
                seen.add(word)
                pending += _words(self._definitions[word].text) if word in self._definitions else ()
        return set(filter(self._varies, seen))

    def moves(self, written: Any) -> bool:
        return any(self.varying_in(_words(text.text)) for text in _texts(written))

    def _as_shape(self, texts: Iterable[Text]) -> None:
        self.shaping |= self.varying_in(word for text in texts for word in _words(text.text))

    def _as_expressions(self, texts: Iterable[Text]) -> None:
        for text in filter(self.moves, texts):
            try:
                self._as_tree(parse_expression(text.source))
            except ProblemError:
                self._as_shape([text])

    def _as_expectations(self, texts: Iterable[Text]) -> None:
        for text in filter(self.moves, texts):
            if (statement := parse_statement(text.source)).loops:
                self._as_shape([text])
            for tree in statement.trees:
                self._as_tree(tree)

    def _as_tree(self, tree: Node) -> None:
        """Arithmetic works on arrays as it does on numbers. What stands inside anything else shapes the problem."""
        if tree.kind in _ENTRY_BY_ENTRY or tree.is_call("log", *FUNCTIONS):
            for arg in tree.args:
                self._as_tree(arg)
        elif tree.kind != "name":
            self.shaping |= self.varying_in(_words(tree.span.text))

    def _as_constraint(self, item: Any) -> None:
        if (
            isinstance(item, Entries)
            and item_kind(item)
            and item.keys() - {"within", "sigma"} in ({"margin", "target"}, {"margins"})
        ):
            self.margins.append(item)
            self._as_shape(_texts(item.get("margin")))
            self._as_expressions(text for key in item.keys() - {"margin"} for text in _texts(item[key]))
            return
        texts = list(_texts(item))
        if any("Total" in text.text and re.search(r"\b[EP] *[(\[]", text.text) for text in texts):
            self.shaping |= self.varying_in(["total"])  # a mix of totals and means has the total in its feature
        with suppress(ProblemError):
            if (
                len(texts) == 1
                and self.moves(item)
                and (ends := ends_of(statement := parse_statement(texts[0].source)))
            ):
                self.statements[statement.span.source] = ends
                sides = statement.claim.args if statement.claim.kind == "compare" else [statement.claim]
                self.shaping |= self.varying_in(_words(next(filter(has_moment, sides)).span.text))
                for tree in filter(None, ends):
                    self._as_tree(tree)
                return
        self._as_shape(texts)


def ends_of(statement: Statement) -> Ends | None:
    """If it sets one mix of plain moments against constants."""
    claim = statement.claim
    if statement.loops or any(node.word == "observed" for tree in statement.trees for node in walk(tree)):
        return None
    if statement.noise:
        return Ends(statement.noise[0], *statement.noise) if _is_plain(claim) else None
    holds_moment = [*map(has_moment, claim.args)]
    if claim.kind != "compare" or sum(holds_moment) != 1 or not _is_plain(claim.args[at := holds_moment.index(True)]):
        return None
    signs = "".join(symbol[0] for symbol in claim.operators)
    if signs in ("<<", ">>") and at == 1:
        return Ends(*claim.args[:: 2 if signs == "<<" else -2])
    if signs not in ("=", "<", ">"):
        return None
    end, slack = claim.args[1 - at], statement.tolerance
    if slack:
        return Ends(minus(end, slack), Node("sum", end.span, (end, slack), operators=("+",)))
    return Ends(end, end) if signs == "=" else Ends(None, end) if (signs == "<") == (at == 0) else Ends(end, None)


def _is_plain(side: Node) -> bool:
    try:
        form = linear_form(side, lambda _: 1.0)
    except NotLinear:
        return False
    return bool(form.terms) and form.is_plain and not form.offset


def _words(text: str) -> list[str]:
    return [normalised(quoted or bare) for quoted, bare in _WORD.findall(text)]


def _texts(node: Any) -> Iterator[Text]:
    """With a mapping's keys only where they can hold an expression, as `s[1..n]` does."""
    if isinstance(node, Text):
        yield node
    elif isinstance(node, Entries):
        yield from (text for key, text in node.key_texts.items() if "[" in key)
        yield from _texts(list(node.values()))
    elif isinstance(node, list):
        for item in node:
            yield from _texts(item)
