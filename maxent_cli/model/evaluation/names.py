"""What the names in a problem stand for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from maxent_cli.diagnostics import Findings, ProblemError, invalid, listed, suggestion
from maxent_cli.language.evaluate import evaluate, numbers
from maxent_cli.language.families import family_of
from maxent_cli.language.functions import CONSTANTS
from maxent_cli.language.logarithms import overflow_in
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tree import Node, walk
from maxent_cli.language.values import Scope, Value
from maxent_cli.language.writing import write, write_name
from maxent_cli.model.evaluation.definitions import in_order_of_use, parse_param
from maxent_cli.model.evaluation.points import Level, Points
from maxent_cli.model.sources.zones import PREFIX, Zone
from maxent_cli.problem.nodes import Text
from maxent_cli.tables.table import Table

_MOST_HINTS = 20
_POWERS = {"²": 2, "³": 3, "⁴": 4}


class Names:
    """Params and features. The builder fills in the other attributes as it learns them."""

    def __init__(
        self, params: Mapping[str, Text], features: Mapping[str, Text], findings: Findings, zone: Zone | None = None
    ) -> None:
        self.zone = zone
        self.params: dict[str, Node] = {}
        self.features: dict[str, Node] = {}
        self.variables: Callable[[str], bool] = lambda name: False
        # Also true of a name that finds a column in another spelling, as `corp_hy` finds `Corp HY`.
        self.finds_column: Callable[[str], bool] = lambda name: False
        self.total: Callable[[], float | None] = lambda: None
        # If so, `total` gives only a first guess, until there is an answer.
        self.is_total_free = False
        self.observed: Callable[[Node], float] = _without_data
        # Family → its members.
        self.families: Mapping[str, Sequence[str]] = {}
        # Spells out indexes, `sum`, `all`, `any` and `column`. Back ends see only trees that have been through it.
        self.expand: Callable[[Node], Node] = _without_expansion
        # See `possible_values`.
        self.possible_values: Callable[[Node], Callable[[], list[Level]]] = lambda tree: list
        # The declared variable that can take a label.
        self.variable_with_label: Callable[[str], str | None] = lambda label: None
        self.hinted: set[str] = set()
        self.used: set[str] = set()
        self._broken: dict[str, ProblemError] = {}
        self._define(self.params, params, lambda text: parse_param(text, params), findings)
        self._define(self.features, features, lambda text: parse_expression(text.source), findings)
        self._in_order = self._refuse_cycles(findings)
        self.constants = PointScope(self, None)

    def _define(
        self, into: dict[str, Node], texts: Mapping[str, Text], parse: Callable[[Text], Node], findings: Findings
    ) -> None:
        for name, text in texts.items():
            try:
                into[name] = parse(text)
            except ProblemError as error:
                self.spoil(name, error, findings)

    def spoil(self, name: str, error: ProblemError, findings: Findings) -> None:
        """Every use of the name repeats this error, rather than causing others."""
        self._broken[name] = error
        findings.add(*error.diagnostics)

    def varies(self, name: str) -> bool:
        """Whether it has a value at each outcome."""
        return name in self.features or self.variables(name) or (name not in self.params and self.finds_column(name))

    def is_of_zone(self, name: str) -> bool:
        """Whether it is `each.NAME`, and no name of the user's hides that."""
        return self.zone is not None and name.startswith(PREFIX) and name not in self.params and not self.varies(name)

    def parse(self, text: Text) -> Node:
        return self.expand(parse_expression(text.source))

    def expand_features(self, findings: Findings) -> None:
        """Those that a feature uses come before it. `column` can close a circle that was not there to see."""
        for name in filter(self.features.__contains__, self._in_order):
            try:
                self.features[name] = self.expand(self.features[name])
            except ProblemError as error:
                del self.features[name]
                self.spoil(name, error, findings)
        self._refuse_cycles(findings)

    def _refuse_cycles(self, findings: Findings) -> list[str]:
        sound = {name: tree for name, tree in (self.params | self.features).items() if name not in self._broken}
        return in_order_of_use(sound, lambda name, error: self.spoil(name, error, findings))

    def definition(self, name: str) -> Node | None:
        if name in self._broken:
            raise self._broken[name]
        self.used.add(name)
        return self.features.get(name)

    def nodes(self, *trees: Node) -> Iterator[Node]:
        """Every node that these trees evaluate at a point, through the features that they use."""
        pending, seen = list(trees), set()
        while pending:
            for node in walk(pending.pop(), into_observed=False):
                yield node
                if node.kind == "name" and node.word in self.features and node.word not in seen:
                    seen.add(node.word)
                    pending.append(self.features[node.word])

    def variables_in(self, points: Points, *trees: Node) -> list[str]:
        mentioned = dict.fromkeys(node.word for node in self.nodes(*trees) if node.kind == "name")
        return [
            name for name in mentioned if name not in self.features and name not in self.params and points.locate(name)
        ]

    def number(self, tree: Node, *, may_be_infinite: bool = False) -> float:
        value = float(numbers(tree, self.constants))
        if np.isnan(value) or (np.isinf(value) and not may_be_infinite):
            overflow = overflow_in(tree, self.constants)
            fault = "overflows" if overflow else "is undefined" if np.isnan(value) else "is infinite"
            raise tree.span.error("undefined", f"`{tree.span.text}` {fault}", overflow)
        return value

    def amount(self, text: Text, what: str, *, may_be_zero: bool = True) -> float:
        value = self.number(parse_expression(text.source))
        if value < 0 or (value == 0 and not may_be_zero):
            raise invalid("range", f"{what} must be {'at least' if may_be_zero else 'above'} 0", text.position)
        return value

    def total_for(self, moment: Node) -> float:
        """What `Total[f]` multiplies `E[f]` by."""
        if (total := self.total()) is None:
            hint = "set `total`, the size of the population, or use `E[…]` for a mean"
            raise moment.span.error("missing-key", f"`{moment.span.text}` needs a `total`", hint)
        return total

    def level(self, tree: Node) -> Level:
        value = evaluate(tree, self.constants)
        if isinstance(value, str):
            return value
        if self.zone and self.zone.is_empty and isinstance(value, np.ndarray | float) and np.isnan(value):
            return np.nan
        return bool(value) if getattr(value, "dtype", None) == np.bool_ else self.number(tree, may_be_infinite=True)


class PointScope(Scope):
    """Names at a set of points. Without points, only constants have a meaning."""

    def __init__(
        self, names: Names, points: Points | None, *, knows_all_labels: bool = True, is_data: bool = False
    ) -> None:
        self.names, self._points = names, points
        self.knows_all_labels, self.is_data = knows_all_labels, is_data
        self._values: dict[str, Value] = {}

    @property
    def points(self) -> Points:
        assert self._points is not None
        return self._points

    def at(self, points: Points, names: Names | None = None) -> "PointScope":
        """For some of its own points."""
        return PointScope(names or self.names, points, knows_all_labels=self.knows_all_labels)

    def definition(self, name: Node) -> Node | None:
        return self.names.definition(name.word)

    def expanded(self, shorthand: Node) -> Node:
        return self.names.expand(shorthand)

    def lookup(self, name: Node) -> Value:
        if name.word not in self._values:
            self._values[name.word] = self._resolve(name)
        return self._values[name.word]

    def _resolve(self, name: Node) -> Value:
        word, names = name.word, self.names
        if feature := self.definition(name):
            return evaluate(feature, self)
        if word in names.params:
            return evaluate(names.params[word], self) if self._points is None else names.constants.lookup(name)
        if names.zone and names.is_of_zone(word):
            return names.zone.cell(name)
        if self._points is not None and (values := self._points.get(word)) is not None:
            return values
        # A column answers to any letter case, but `e` or `total` in a constant means no column.
        if word in CONSTANTS and (self._points is not None or not names.variables(word)):
            return np.array(CONSTANTS[word])
        if word == "total" and names.is_total_free and (self._points is not None or self is names.constants):
            raise name.span.error("not-constant", "with `total: free`, `total` is no constant", "it is `Total[1]`")
        if word == "total" and (total := names.total()) is not None:
            return np.array(total)
        raise self._unknown(name)

    def _unknown(self, name: Node) -> ProblemError:
        word = name.word
        if word == "total":
            return name.span.error("unknown-name", "`total` is not known here", "set it with the key `total`")
        if self._points is None and self.names.varies(word):
            message = f"`{word}` varies from outcome to outcome, but a constant is needed here"
            return name.span.error("not-constant", message, f"its mean is `E[{write(name)}]`")
        if members := self.names.families.get(family_of(word) or word):
            known = f"the family runs from `{members[0]}` to `{members[-1]}`"
            if word in self.names.families:
                return name.span.error("unknown-name", f"`{word}` is a family, and needs an index", known)
            if not self.names.variables(word):
                return name.span.error("range", f"`{word}` is out of range", known)
        return name.span.error(
            "unknown-name", f"unknown name `{word}`", self._hint_for(word) if self.may_hint(word) else None
        )

    def may_hint(self, word: str) -> bool:
        hinted = self.names.hinted
        if len(hinted) < _MOST_HINTS:
            hinted.add(word)
        return word in hinted

    def event_for(self, label: str) -> str | None:
        variable = self.names.variable_with_label(label)
        return variable and f'{write_name(variable)} = "{label}"'

    def _hint_for(self, word: str, others: Iterable[str] = ()) -> str | None:
        variables = self._points.names if self._points else ()
        if word.startswith(PREFIX):
            return "name a table under `each`, and this is its column"
        if word == "observed":
            return "write `observed(E[x])`"
        if word[-1:] in _POWERS:
            return f"write `{word[:-1]}^{_POWERS[word[-1]]}`"
        if event := self.event_for(word):
            return f"it is a label, so it goes in quotes and is compared with its variable: `{event}`"
        near = suggestion(word, [*variables, *self.names.features, *self.names.params, *others])
        if near or not self._points:
            return near
        tables = [part.columns.source for part in self._points.parts if isinstance(part.columns, Table)]
        known = f"the columns here, from {tables[0]}," if tables else "the variables"
        return f"{known} are {listed(variables)}; a label goes in quotes"

    def statistic(self, node: Node) -> float:
        if node.is_call("observed"):
            return self.names.observed(node)
        hint = "only `queries` and `expect` may depend on the answer; the data's value is `observed(…)`"
        raise node.span.error("not-constant", f"`{node.span.text}` cannot be used here", hint)


def _without_expansion(tree: Node) -> Node:
    raise tree.span.error("syntax", f"`{tree.span.text}` can be used only in a problem")


def _without_data(node: Node) -> float:
    raise node.span.error("no-data", "`observed` needs data", "name a table of observations under `data`")
