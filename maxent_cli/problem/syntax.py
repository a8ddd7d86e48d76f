"""What a problem's parsed expressions say before any table is read: the names of columns, and the labels of each.

A table's reader needs both. The names tell its header from a title above it. The labels tell whether `NA` in a column
is a country or a missing cell, and whether a row that starts with `Total` is data.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from maxent_cli.diagnostics import Diagnostic, Findings, ProblemError
from maxent_cli.language.families import is_family
from maxent_cli.language.functions import CONSTANTS
from maxent_cli.language.statements import Statement
from maxent_cli.language.tokens import normalised, tokenize
from maxent_cli.language.tree import Node, Span, walk
from maxent_cli.language.writing import write
from maxent_cli.problem.nodes import NOWHERE, Entries, Frame, NamedFrame, Text
from maxent_cli.problem.schema import Data, Margin, Margins, Problem, Section, names_a_table, table_spec
from maxent_cli.tables.table import ANY_COLUMN

EACH = "each."
_WORDS_OR_DATE = re.compile(r"[^\W\d][\w ]*|\d{4}-\d\d-\d\d")
_NO_COLUMNS = ("observed", "variables")


def parse_param(text: Text, params: Collection[str]) -> Node:
    """A param's value. A date, or plain words that name no constant, are a label."""
    word = normalised(text.text)
    is_known = word in params or word in CONSTANTS or word.lower() in ("true", "false")
    if _WORDS_OR_DATE.fullmatch(word) and not is_known:
        return Node("label", Span(text.source, 0, len(text.text)), word=word)
    return text.expression


class _Atom(NamedTuple):
    """What an expression's value may be: a column's cell, a literal, or a cell of a loop's table or of `each`."""

    kind: Literal["column", "label", "number", "cell", "each"]
    word: str
    # For a loop's cell: what names the table, and all the columns that the loop takes from it.
    table: Text | Frame | None = None
    wanted: tuple[str, ...] = ()


_Atoms = frozenset[_Atom]
Opener = Callable[[Any, Sequence[str]], Any]


class Syntax:
    """One walk over every expression of a problem. `overrides` are params from the command line."""

    def __init__(self, problem: Problem, overrides: Mapping[str, Text]) -> None:
        self._problem, self._params = problem, {**problem.params, **overrides}
        self._names: dict[str, None] = {}
        self._calls: set[str] = set()
        self._defined: dict[str, _Atoms] = {}
        # Sets of things that are compared with each other.
        self._comparisons: set[_Atoms] = set()
        # What `column(…)` is given.
        self._headers: set[_Atom] = set()
        self._findings = Findings()

    @property
    def needs_levels_early(self) -> bool:
        """Whether something that may help to define the support runs over `levels(…)` of it."""
        problem = self._problem
        data = (problem.data.where, problem.data.weight) if isinstance(problem.data, Data) else ()
        texts = (problem.where, problem.prior, *data, *problem.features.values(), *self._params.values())
        return any(node.is_call("levels") for tree in self._parsed(texts) for node in walk(tree))

    @property
    def has_observed_target(self) -> bool:
        """Whether a constraint that is a statement reads the data, outright or through a param."""
        trees = [tree for statement in self._statements(self._problem.constraints) for tree in statement.trees]
        seen = set[str]()
        while trees:
            words = {node.word for node in walk(trees.pop()) if node.kind in ("name", "call")} - seen
            trees += self._parsed(self._params[word] for word in words & self._params.keys())
            seen |= words
        return "observed" in seen and "observed" not in {*self._params, *self._problem.features}

    @cached_property
    def columns(self) -> list[str]:
        """The names that are no param, feature, query or loop's variable, and so may be columns."""
        self._read_all()
        others = {*_NO_COLUMNS, *self._params, *self._problem.features}
        return [name for name in self._names if name not in others]

    def columns_in(self, text: Text) -> list[str]:
        """Those of one expression, through the features that it uses."""
        own = Syntax(self._problem, self._params)
        own._atoms(text.expression, {})
        return list(own._names)

    @property
    def is_open_ended(self) -> bool:
        """Whether it may reach columns that it does not name."""
        has_margins = any(isinstance(item, Margins) for item in self._problem.constraints)
        return self.columns is not None and (has_margins or ANY_COLUMN in self._calls)

    @property
    def errors(self) -> list[Diagnostic]:
        """Those of parsing."""
        return list(self._findings) if self.columns is not None else []

    def headers(self, open_table: Opener, each: Any) -> list[str]:
        """`columns`, and the texts and numbers that `column(…)` takes from lists and from other tables."""
        named = self.columns + [atom.word for atom in self._headers if atom.kind == "number"]
        return named + [label for atom in self._headers for label in _labels_of(atom, open_table, each)]

    def labels(self, open_table: Opener, each: Any) -> dict[str, set[str]]:
        """Column, as the problem spells it, → the labels that are compared with it or that a margin lists for it."""
        found: dict[str, set[str]] = defaultdict(set)
        for atoms in self._comparisons if self.columns is not None else ():
            labels = {label for atom in atoms for label in _labels_of(atom, open_table, each)}
            for atom in atoms:
                found[atom.word] |= labels if atom.kind == "column" else set()
        for item in (*self._problem.constraints, *self._problem.candidates):
            with suppress(ProblemError):  # reading the margin will report it
                for key, levels in _levels_listed(item, open_table):
                    for atom in self._key_atoms(key):
                        found[atom.word] |= set(levels)
        if isinstance(self._problem.support, dict):
            for name, domain in self._problem.support.items():
                listed = {item.text for item in domain} if isinstance(domain, list) else set()
                found[ANY_COLUMN if is_family(name) else name] |= listed
        return found

    def _parsed(self, texts: Iterable[Text | None]) -> Iterator[Node]:
        for text in filter(None, texts):
            with suppress(ProblemError):
                yield text.expression

    def _statements(self, items: Iterable[Any]) -> Iterator[Statement]:
        for text in (own for item in items for own in (item.values() if isinstance(item, dict) else [item])):
            with self._findings.gathering():
                if isinstance(text, Text):
                    yield text.statement

    def _read_all(self) -> None:
        problem = self._problem
        items = [*problem.constraints, *problem.candidates]
        asked = [*(problem.expect if isinstance(problem.expect, list) else ()), problem.queries, problem.tune]
        for statement in self._statements([*items, *asked]):
            bound = self._bound(statement.loops, {})
            for tree in statement.trees:
                self._atoms(tree, bound)
        for name in (*self._params, *problem.features):
            self._definition(name)
        data = problem.data if isinstance(problem.data, Data) else None
        sections = (problem, data, problem.weight_ratio, problem.regularize, problem.design, *items)
        for section in (own for own in sections if isinstance(own, Section)):
            for key in _EXPRESSION_KEYS:
                for text in _texts(getattr(section, key, None)):
                    with self._findings.gathering():
                        self._atoms(text.expression, {})
            for key in _COLUMN_KEYS:
                for text in _texts(getattr(section, key, None)):
                    self._key_atoms(text)
            # Of a margin's amounts, only the cells of `each` matter here.
            target = getattr(section, "target", None)
            for tree in self._parsed(
                _texts(target) if isinstance(target, Entries) and not names_a_table(target) else ()
            ):
                self._names |= {node.word: None for node in walk(tree) if node.word.startswith(EACH)}
        if isinstance(problem.support, dict):
            self._names |= dict.fromkeys(problem.support)
            self._names |= {f"{name.partition('[')[0].strip()}[1]": None for name in problem.support if is_family(name)}
            for text in (own for own in problem.support.values() if isinstance(own, Text)):
                with suppress(ProblemError):
                    self._names |= {token.text: None for token in tokenize(text.source) if token.text.startswith(EACH)}

    def _key_atoms(self, text: Text) -> _Atoms:
        """For a key whose text is a column's name, or else an expression."""
        whole = self._atoms(text.as_name, {})
        return whole.union(*(self._atoms(tree, {}) for tree in self._parsed([text])))

    def _definition(self, name: str) -> _Atoms:
        if name not in self._defined:
            self._defined[name] = frozenset()  # in a circle, which resolving will report
            with self._findings.gathering():
                feature = self._problem.features.get(name)
                tree = feature.expression if feature else parse_param(self._params[name], self._params)
                self._defined[name] = self._atoms(tree, {})
        return self._defined[name]

    def _atoms(self, node: Node, bound: Mapping[str, _Atoms]) -> _Atoms:
        """What the node's value may be. On the way it notes the names and the comparisons in it."""
        if node.kind == "label":
            return frozenset([_Atom("label", node.word)])
        if node.kind == "number":
            return frozenset([_Atom("number", node.span.text)])
        if node.kind == "name":
            return self._atoms_of_name(node.word, bound)
        if node.kind == "aggregate":
            self._atoms(node.args[0], self._bound(node.args[1:], bound))
            return frozenset()
        inner = [self._atoms(arg, bound) for arg in node.args]
        atoms = frozenset[_Atom]().union(*inner)
        if node.kind == "index" and all(arg.kind == "number" for arg in node.args):
            return self._atoms_of_name(write(node), bound)
        if node.kind == "index" or node.is_call("column", "columns"):
            # A family's first member stands for them all in the search for a header.
            self._names |= {f"{node.word}[1]": None} if node.kind == "index" else {}
            self._headers |= atoms if node.is_call("column") else set()
            return self._any_column()
        if node.kind in ("compare", "in") and any(atom.kind not in ("column", "number") for atom in atoms):
            self._comparisons.add(atoms)
        if node.kind == "if":
            return inner[0] | inner[2]
        return atoms if node.kind in ("list", "range") or node.is_call("pairs") else frozenset()

    def _atoms_of_name(self, word: str, bound: Mapping[str, _Atoms]) -> _Atoms:
        if word in bound:
            return bound[word]
        if word in self._params or word in self._problem.features:
            return self._definition(word)
        self._names[word] = None
        return frozenset([_Atom("each" if word.startswith(EACH) else "column", word)])

    def _any_column(self) -> _Atoms:
        self._calls.add(ANY_COLUMN)
        return frozenset([_Atom("column", ANY_COLUMN)])

    def _bound(self, clauses: Iterable[Node], outer: Mapping[str, _Atoms]) -> dict[str, _Atoms]:
        """What each loop variable may be, inside these clauses."""
        bound = dict(outer)
        for clause in clauses:
            over, *conditions = clause.args
            names, members = clause.operators, over.args[0] if over.is_call("pairs") and over.args else over
            is_table = over.kind == "label" or (over.kind == "name" and over.word in self._params)
            if members.kind == "name" and not is_table and members.word not in bound:  # `variables`, or a family
                self._names[f"{members.word}[1]"] = None
                bound |= dict.fromkeys(names, self._any_column())
            elif is_table:
                tables = [*map(partial(self._table_named, over), self._atoms(over, bound))]
                bound |= {name: frozenset(_Atom("cell", name, table, names) for table in tables) for name in names}
            else:
                bound |= dict.fromkeys(names, self._atoms(over, bound))
            for condition in conditions:
                self._atoms(condition, bound)
        return bound

    def _table_named(self, over: Node, label: _Atom) -> Text | Frame:
        param = self._params.get(over.word) if over.kind == "name" else None
        return param.frame if isinstance(param, NamedFrame) else Text(label.word, over.span.position)


_EXPRESSION_KEYS = (
    "where",
    "prior",
    "weight",
    "total",
    "min",
    "max",
    "l1",
    "l2",
    "within",
    "sigma",
    "min_count",
    "to",
    "scale",
)
_COLUMN_KEYS = ("given", "same_ratio", "margin", "by", "balance", "cluster", "strata", "fpc", "replicates")


def _texts(value: Any) -> Iterator[Text]:
    if isinstance(value, Text):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _texts(inner)


def _labels_of(atom: _Atom, open_table: Opener, each: Any) -> Sequence[str]:
    with suppress(ProblemError):  # the statement itself will report it
        if atom.kind == "cell" or (atom.kind == "each" and each):
            table = each if atom.kind == "each" else open_table(atom.table, atom.wanted)
            return list(table.labels(table.require(atom.word.removeprefix(EACH), NOWHERE)).levels)
    return [atom.word] if atom.kind == "label" else []


def _levels_listed(item: Any, open_table: Opener) -> Iterator[tuple[Text, Iterable[str]]]:
    """Each key of a margin, with the levels that its target lists for it."""
    if not isinstance(item, Margin | Margins):
        return
    keys = [*(item.by or ()), *(item.margin if isinstance(item, Margin) else ())]
    target = item.target if isinstance(item, Margin) else item.margins
    if isinstance(target, Entries) and not names_a_table(target):
        depths, nested = [], [target]
        while nested:
            depths.append([level for mapping in nested for level in mapping])
            nested = [inner for mapping in nested for inner in mapping.values() if isinstance(inner, Entries)]
        yield from zip(keys[::-1], depths[::-1], strict=False)  # the `by` variables may have no level of their own
    elif not (isinstance(target, Text) and target.text == "observed"):
        table = open_table(table_spec(target), [key.as_name.word for key in keys] if isinstance(item, Margin) else ())
        for key in keys:
            # A key without a column of its own runs along one side of a crosstab.
            column = table.find(key.as_name.word)
            yield key, [*table.labels(column or table.names[0]).levels, *(() if column else table.names)]
        if isinstance(item, Margins):
            # Whichever columns hold the variable and the level, the one follows the other.
            for variables, levels in pairwise(table.labels(name).texts() for name in table.names):
                for variable, level in set(zip(variables, levels, strict=True)):
                    yield Text(variable or "", NOWHERE), [level]
