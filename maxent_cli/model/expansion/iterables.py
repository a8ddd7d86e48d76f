"""What a `for` clause may run over."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from maxent_cli.diagnostics import invalid, listed
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.statements import Loop
from maxent_cli.language.tree import Node, Source, Span
from maxent_cli.language.writing import write_name
from maxent_cli.model.evaluation.levels import Levels, values_at
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.evaluation.points import levels_of
from maxent_cli.model.expansion.bindings import Bound, bound_to, literal
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.problem.nodes import Frame, Text
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.table import Table

_WILDCARDS = {"*": ".*", "?": "."}


class Items(NamedTuple):
    """How many there are is known before any is made. `make` gives a column for each of the clause's names."""

    size: int
    make: Callable[[], list[Bound]]
    # Raises if one of these items, which a filter has let through, lacks a value.
    require_whole: Callable[[Indices], None] = lambda kept: None


@dataclass
class Iterables:
    """`Sources` fills in the rest as it reads the support."""

    names: Names
    open_table: Callable[[Text | Frame, Sequence[str]], Table]
    # The params that are data frames.
    frames: Mapping[str, Frame] = field(default_factory=dict)
    support: Callable[[], Support] | None = None
    variables: Sequence[str] | None = None
    given: Sequence[str] = field(default_factory=tuple)
    # For a table of results, `levels` leaves out missing values, and sorts a table's labels.
    is_for_results: bool = False

    def headed_by_numbers(self) -> dict[float, str]:
        """A table that lists the headers `0.10` and `007` has read them as numbers."""
        found = {}
        for header in (*(self.variables or ()), *self.given):
            with suppress(ValueError):
                found[float(header)] = header
        return found

    def items(self, loop: Loop, over: Node) -> Items:
        """`over` is the clause's own, spelt out, and is no range."""
        if source := self._table_in(over):
            table = self.open_table(source, loop.names)
            columns = [table.require(name, loop.span.position) for name in loop.names]
            return Items(
                table.size,
                lambda: [_cells(table, column, loop.span) for column in columns],
                partial(_refuse_missing, table, columns),
            )
        if over.is_call("pairs") and len(over.args) == 1:
            members = bound_to(self._members(over.args[0]))
            require_width(loop, 2)
            count = len(members) * (len(members) - 1) // 2
            return Items(count, lambda: [members[side] for side in np.triu_indices(len(members), 1)])
        several = len(loop.names) > 1
        rows = [member.args if member.kind == "list" and several else (member,) for member in self._members(over)]
        for width in dict.fromkeys(map(len, rows)):
            require_width(loop, width)
        return Items(len(rows), lambda: [bound_to(row[at] for row in rows) for at in range(len(loop.names))])

    def _table_in(self, over: Node) -> Text | Frame | None:
        if over.kind == "name" and over.word in self.frames:
            return self.frames[over.word]
        is_label = over.kind == "label" or (over.kind == "name" and over.word in self.names.params)
        name = self.names.level(over) if is_label and over.word != "variables" else None
        return Text(name, over.span.position) if isinstance(name, str) else None

    def _members(self, over: Node) -> Sequence[Node]:
        if over.kind == "list":
            return over.args
        if over.kind == "name" and over.word == "variables":
            return _named(self._variables(over), over.span)
        if over.kind == "name" and over.word in self.names.families:
            return _named(self.names.families[over.word], over.span)
        if over.is_call("columns") and len(over.args) == 1:
            return _named(self._matching(over), over.span)
        if over.is_call("levels") and len(over.args) == 1:
            return self._levels(over)
        hint = 'use a range, a list, a family, `variables`, `columns("q*")`, `pairs(…)`, `levels(…)` or a "file.csv"'
        raise over.span.error("syntax", f"`for` cannot run over `{over.span.text}`", hint)

    def _variables(self, over: Node) -> Sequence[str]:
        if self.variables is None:
            raise _too_early(over)
        return self.variables

    def _matching(self, over: Node) -> list[str]:
        pattern = self.names.level(over.args[0])
        if not isinstance(pattern, str):
            raise over.args[0].span.error("type", '`columns` takes a pattern in quotes, such as "q*"')
        matches = re.compile("".join(_WILDCARDS.get(letter, re.escape(letter)) for letter in pattern), re.DOTALL)
        known = [*self._variables(over), *self.given]
        if not (found := [name for name in known if matches.fullmatch(name)]):
            hint = f"`*` stands for any text and `?` for one character; the columns are {listed(known)}"
            raise over.span.error("unknown-name", f'no column matches "{pattern}"', hint)
        return found

    def _levels(self, over: Node) -> list[Node]:
        if self.support is None:
            raise _too_early(over)
        support = self.support()
        if not all(map(support.has_finite_domain, self.names.variables_in(support.space.points, over.args[0]))):
            raise over.span.error("unsupported", "`levels` needs variables with finite domains")
        space, levels = support.around(over.args[0]), Levels(over.args[0])
        codes = levels.codes(space.scope, learn=True, among=space.present, may_be_missing=self.is_for_results)
        held = np.unique(codes if space.present is None else space.points.flat(codes)[space.present])
        every = levels.values
        found = [every[code] for code in held[held != MISSING].tolist()]
        if self.is_for_results and isinstance(support, Rows):
            column = values_at(over.args[0], space.scope)
            if isinstance(column, Labels):
                found.sort(key=_order_of(column))
        return [literal(level, over.span) for level in found]


def _order_of(column: Labels) -> Callable[[object], tuple[float, list[str | int]]]:
    """Labels that stand for numbers, as those of SPSS do, go by those and come first."""
    readings = [] if column.readings is None else np.nan_to_num(column.readings, nan=np.inf).tolist()
    numbers: dict[object, float] = dict(zip(column.levels, readings, strict=False))
    return lambda label: (numbers.get(label, np.inf), _natural_order(label))


def _natural_order(label: object) -> list[str | int]:
    """With `wave 2` before `wave 10`."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]{1,18})", str(label).casefold()))]


def require_width(loop: Loop, width: int) -> None:
    if width != len(loop.names):
        message = f"this `for` binds {len(loop.names)} at a time, but its values come {width} at a time"
        raise loop.span.error("syntax", message)


def _too_early(over: Node) -> Exception:
    return over.span.error("circular", f"`{over.span.text}` depends on the support, so it cannot help to define that")


def _named(names: Sequence[str], span: Span) -> list[Node]:
    """A message about one of these points at the clause, but quotes the name."""
    position = span.position
    return [Node("name", Span(Source(name, position), 0, len(name)), (), name) for name in names]


def _cells(table: Table, column: str, span: Span) -> Bound:
    """NaN where one is missing."""
    values = table.column(column)
    if isinstance(values, Labels) and values.readings is not None and np.isfinite(values.readings).mean() >= 0.5:
        # A word among numbers is a slip, which `amounts` points to. The spelling tells `column` 7.1 from 7.10.
        numbers = table.replacing(column, {None: "0"}).amounts(column).tolist()
        spelt = zip(values.texts(), numbers, strict=True)
        return bound_to(Node("number", span, (), text or "", number if text else np.nan) for text, number in spelt)
    if isinstance(values, Labels) or values.dtype == bool:
        return bound_to(literal(np.nan if value is None else value, span) for value in levels_of(values))
    return values


def _refuse_missing(table: Table, columns: Sequence[str], rows: Indices) -> None:
    for column in columns:
        values = table.column(column)
        if len(gaps := rows[(values.codes == MISSING if isinstance(values, Labels) else np.isnan(values))[rows]]):
            hint = f"to leave such rows out, end the `for` with `if not missing({write_name(column)})`"
            raise invalid("bad-cell", f"the value of `{column}` is missing", table.position(gaps[0], column), hint)
