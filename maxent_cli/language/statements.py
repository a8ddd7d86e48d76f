"""The grammar around expressions: statements, their `for` clauses, and ranges."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from maxent_cli.language.parser import SUM, Parser
from maxent_cli.language.tree import Node, Source, Span, substitute


@dataclass(frozen=True)
class Range:
    first: Node
    last: Node
    step: Node | None
    span: Span

    def bound(self, bindings: Mapping[str, Node]) -> "Range":
        step = self.step and substitute(self.step, bindings)
        return Range(substitute(self.first, bindings), substitute(self.last, bindings), step, self.span)


@dataclass(frozen=True)
class Loop:
    names: tuple[str, ...]
    over: Range | Node
    span: Span


@dataclass(frozen=True)
class Statement:
    """`claim`, `claim +- tolerance`, or `claim ~ normal(*noise)`. `span` leaves out the `for` clauses."""

    claim: Node
    span: Span
    tolerance: Node | None = None
    noise: tuple[Node, ...] = ()
    loops: tuple[Loop, ...] = ()

    @property
    def trees(self) -> tuple[Node, ...]:
        return (self.claim, *self.noise, *([self.tolerance] if self.tolerance else []))

    def bound(self, bindings: Mapping[str, Node]) -> "Statement":
        return replace(
            self,
            claim=substitute(self.claim, bindings),
            tolerance=self.tolerance and substitute(self.tolerance, bindings),
            noise=tuple(substitute(part, bindings) for part in self.noise),
            loops=(),
        )


def parse_statement(source: Source) -> Statement:
    parser = Parser(source, tolerance=True)
    start = parser.next.start
    claim = parser.expression()
    tolerance = None
    noise: tuple[Node, ...] = ()
    if parser.accept("~"):
        law = parser.expression()
        if not law.is_call("normal") or len(law.args) != 2:
            raise law.span.error("syntax", "`~` must be followed by `normal(mean, sd)`")
        noise = law.args
    elif parser.accept("+-"):
        tolerance = parser.expression(SUM)
        if claim.operators != ("=",):
            raise parser.span_from(start).error("syntax", "`+-` goes with a single `=`, as in `E[x] = 4.8 +- 0.1`")
    span = parser.span_from(start)
    loops = []
    while parser.accept("for"):
        loops.append(_loop(parser))
    parser.finish()
    return Statement(claim, span, tolerance, noise, tuple(loops))


def parse_range(source: Source, *, after: str | None = None) -> Range:
    """`first..last`, with an optional `step`; `after` is a word that must come first."""
    parser = Parser(source)
    if after:
        parser.require(after, "name")
    found = _range_or_expression(parser)
    if isinstance(found, Node):
        raise parser.unexpected("`..`")
    parser.finish()
    return found


def _loop(parser: Parser) -> Loop:
    start = parser.next.start
    names: list[str] = []
    while not names or parser.accept(","):
        if parser.next.kind != "name":
            raise parser.unexpected("a name")
        names.append(parser.take().text)
    parser.require("in")
    over = _range_or_expression(parser)
    return Loop(tuple(names), over, parser.span_from(start))


def _range_or_expression(parser: Parser) -> Range | Node:
    start = parser.next.start
    first = parser.expression(SUM)
    if not parser.accept(".."):
        return first
    last = parser.expression(SUM)
    step = parser.expression(SUM) if parser.accept("step", "name") else None
    return Range(first, last, step, parser.span_from(start))
