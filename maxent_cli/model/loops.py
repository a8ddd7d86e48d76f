"""`for` clauses, spelt out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from maxent_cli.diagnostics import invalid
from maxent_cli.language.labels import Labels
from maxent_cli.language.statements import Loop, Range, Statement
from maxent_cli.language.tree import Node, Span, substitute
from maxent_cli.language.writing import write, write_value
from maxent_cli.limits import require_memory
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.evaluation.points import Level, levels_of
from maxent_cli.model.support.domains import steps_of
from maxent_cli.model.support.kinds import Support
from maxent_cli.problem.nodes import Text
from maxent_cli.tables.table import Table

MAX_CONSTRAINTS = 5_000_000
_BYTES_A_COPY = 2000
Bindings = Mapping[str, Node]
# How many items there are, known before any is made.
Items = tuple[int, Callable[[], Sequence[tuple[Node, ...]]]]


def require_few_enough(count: float, span: Span) -> None:
    if count > MAX_CONSTRAINTS:
        raise span.error("limit", f"this makes {count:,.0f} constraints, past the limit of {MAX_CONSTRAINTS:,}")


@dataclass(frozen=True)
class Loops:
    names: Names
    support: Support
    open_table: Callable[[Text, Sequence[str]], Table]

    def copies(self, statement: Statement, so_far: int = 0) -> Iterator[tuple[Statement, str]]:
        """Each copy, and the suffix that shows its bindings."""
        if not statement.loops:
            yield statement, ""
            return
        made = 0
        for made, bindings in enumerate(self._bindings(statement.loops, {}, 1, so_far), 1):  # noqa: B007
            shown = (
                f"{name} = {node.word if node.kind in ('name', 'label') else write(node)}"
                for name, node in bindings.items()
            )
            yield statement.bound(bindings), f" ({', '.join(shown)})"
        if not made:
            raise statement.loops[0].span.error("ignored-key", "this `for` has nothing to run over")

    def _bindings(self, loops: Sequence[Loop], outer: Bindings, outer_count: int, so_far: int) -> Iterator[Bindings]:
        if not loops:
            yield outer
            return
        loop = loops[0]
        count, make = self._items(loop, outer)
        expected = so_far + outer_count * count
        require_few_enough(expected, loop.span)
        require_memory(expected * _BYTES_A_COPY, f"{expected:,} statements", loop.span.position)
        for item in make():
            if len(item) != len(loop.names):
                message = f"this `for` binds {len(loop.names)} at a time, but its values come {len(item)} at a time"
                raise loop.span.error("syntax", message)
            yield from self._bindings(
                loops[1:], {**outer, **dict(zip(loop.names, item, strict=True))}, outer_count * count, so_far
            )

    def _items(self, loop: Loop, outer: Bindings) -> Items:
        if isinstance(loop.over, Range):
            steps = steps_of(loop.over.bound(outer), self.names, may_be_empty=True)
            return steps.count, lambda: [(literal(value, loop.span),) for value in steps.values().tolist()]
        over = substitute(loop.over, outer)
        if over.kind == "label":
            table = self.open_table(Text(over.word, over.span.position), loop.names)
            return table.size, lambda: list(zip(*(_cells(table, name, loop.span) for name in loop.names), strict=True))
        if over.is_call("pairs") and len(over.args) == 1:
            members = self._members(over.args[0])
            return len(members) * (len(members) - 1) // 2, lambda: list(combinations(members, 2))
        members = self._members(over)
        return len(members), lambda: [
            member.args if member.kind == "list" and loop.names[1:] else (member,) for member in members
        ]

    def _members(self, over: Node) -> Sequence[Node]:
        if over.kind == "list":
            return over.args
        if over.kind == "name" and over.word == "variables":
            return [Node("name", over.span, word=name) for name in self.support.variables]
        if over.is_call("levels") and len(over.args) == 1:
            used = self.names.variables_in(self.support.space.points, over.args[0])
            if not all(map(self.support.has_finite_domain, used)):
                raise over.span.error("unsupported", "`levels` needs variables with finite domains")
            space, levels = self.support.space, Levels(over.args[0])
            codes = levels.codes(space.scope, learn=True, among=space.present)
            held = np.unique(codes if space.present is None else space.points.flat(codes)[space.present])
            every = levels.values
            return [literal(every[code], over.span) for code in held.tolist()]
        hint = 'use a range, a list, `variables`, `pairs(…)`, `levels(…)` or a "file.csv"'
        raise over.span.error("syntax", f"`for` cannot run over `{over.span.text}`", hint)


def literal(value: Level, span: Span) -> Node:
    if isinstance(value, str):
        return Node("label", span, word=value)
    return Node("truth" if isinstance(value, bool) else "number", span, number=float(value))


def _cells(table: Table, name: str, span: Span) -> list[Node]:
    column = table.require(name, span.position)
    values = table.column(column)
    if isinstance(values, Labels) and values.readings is not None and np.isfinite(values.readings).mean() >= 0.5:
        values = table.amounts(column)
    nodes = []
    for row, value in enumerate(levels_of(values)):
        if value is None or value != value:
            raise invalid("bad-cell", f"the value of `{name}` is {write_value(value)}", table.position(row, column))
        nodes.append(literal(value, span))
    return nodes
