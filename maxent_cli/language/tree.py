"""Expression trees, and the text that each node came from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, Literal, NamedTuple

from maxent_cli.diagnostics import Position, ProblemError, invalid


@dataclass(frozen=True, slots=True)
class Source:
    """A piece of the user's text. `verbatim` says that it stands in the file just so, from `position` on."""

    text: str
    position: Position
    verbatim: bool = False


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def position(self) -> Position:
        whole = self.source.position
        if not self.source.verbatim or whole.column is None:
            return whole
        return replace(whole, column=whole.column + self.start, length=max(1, self.end - self.start))

    def error(self, code: str, message: str, hint: str | None = None) -> ProblemError:
        return invalid(code, message, self.position, hint)


Kind = Literal[
    "number", "truth", "label", "name", "list", "call", "moment", "given",
    "sum", "product", "power", "negate", "compare", "in", "and", "or", "not", "if",
    # These never reach a back end: expansion spells them out.
    "index", "aggregate", "for", "range",
]  # fmt: skip
CONDITIONS = ("compare", "in", "and", "or", "not", "truth")
_STATISTICS = ("quantile", "cvar", "entropy", "ess")


# `Final` rather than `frozen`, which triples the time to make one, and a large model has millions.
@dataclass(slots=True, unsafe_hash=True)
class Node:
    """Two nodes are equal if they mean the same, wherever they were written.

    Sums, products and comparisons are flat, with `operators` between their `args`, so that a long one is not deep.
    """

    kind: Final[Kind]
    span: Final[Span] = field(compare=False, repr=False)
    args: Final[tuple["Node", ...]] = ()
    word: Final[str] = ""
    number: Final[float] = 0.0
    operators: Final[tuple[str, ...]] = ()

    @property
    def condition(self) -> "Node | None":
        """What follows `|` in a moment."""
        return self.args[-1].args[0] if self.args and self.args[-1].kind == "given" else None

    @property
    def operands(self) -> tuple["Node", ...]:
        """What precedes `|` in a moment."""
        return self.args if self.condition is None else self.args[:-1]

    @property
    def is_shorthand(self) -> bool:
        """Whether it stands for another tree: `s[i]`, `sum(… for …)` or `column(…)`."""
        return self.kind in ("index", "aggregate") or (self.kind == "call" and self.word == "column")

    @property
    def is_statistic(self) -> bool:
        """Whether it is a number that only a distribution can give."""
        return self.kind == "moment" or (self.kind == "call" and self.word in _STATISTICS)

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.word in functions


def walk(tree: Node, *, into_observed: bool = True) -> Iterator[Node]:
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        if node.args and (into_observed or not node.is_call("observed")):
            pending += node.args[::-1]


def free_names(tree: Node) -> set[str]:
    """The names in it, but for those that a `for` in it binds."""
    if tree.kind == "name":
        return {tree.word}
    if tree.kind != "aggregate":
        return set().union(*map(free_names, tree.args))
    names = free_names(tree.args[0])
    for clause in reversed(tree.args[1:]):
        over, *condition = clause.args
        names = names.union(*map(free_names, condition)).difference(clause.operators) | free_names(over)
    return names


def substitute(tree: Node, bindings: Mapping[str, Node]) -> Node:
    if tree.kind == "name":
        return bindings.get(tree.word, tree)
    if not tree.args:
        return tree
    args = tuple([substitute(arg, bindings) for arg in tree.args])
    return Node(tree.kind, tree.span, args, tree.word, tree.number, tree.operators)


def constant(value: float, span: Span) -> Node:
    return Node("number", span, number=float(value))


def minus(left: Node, right: Node | float) -> Node:
    if isinstance(right, Node):
        return Node("sum", left.span, (left, right), operators=("-",))
    return Node("sum", left.span, (left, constant(abs(right), left.span)), operators=("+" if right < 0 else "-",))


def times(left: Node, right: Node) -> Node:
    return Node("product", left.span, (left, right), operators=("*",))


def guarded(value: Node, condition: Node) -> Node:
    """`value` where the condition holds and 0 elsewhere, whatever `value` would be there."""
    return Node("if", value.span, (value, condition, constant(0, value.span)))


def compared(left: Node, operator: str, right: float) -> Node:
    return Node("compare", left.span, (left, constant(right, left.span)), operators=(operator,))


def call(function: str, argument: Node) -> Node:
    return Node("call", argument.span, (argument,), function)
