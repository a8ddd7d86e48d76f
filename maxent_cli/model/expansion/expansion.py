"""Trees with loops in them to plain trees.

Work comes in two stages. The loops are laid out as arrays at once, and so sizes are checked before any tree is made.
The trees then come one by one, from iterators.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, repeat

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.families import member_names, spellings
from maxent_cli.language.functions import CONSTANTS
from maxent_cli.language.rounding import is_whole, to_nearby_whole
from maxent_cli.language.statements import Loop, Range
from maxent_cli.language.tree import CONDITIONS, Node, Span, compared, constant, walk
from maxent_cli.language.writing import write_number, write_value
from maxent_cli.limits import require_memory
from maxent_cli.model.expansion.bindings import UNBOUND, Bindings, Bound, BoundScope, as_nodes, bound_to, each
from maxent_cli.model.expansion.iterables import Items, Iterables, require_width
from maxent_cli.model.support.domains import steps_of
from maxent_cli.solver.arrays import Floats, Indices

# The most values that `for` clauses may run through, before any filter, and the most terms that they may make.
MAX_COPIES = 5_000_000
_BYTES_A_TERM = 500


class Expansion:
    """The terms of all the trees that one of these spells out count towards one limit."""

    def __init__(self, iterables: Iterables) -> None:
        self._iterables, self._names = iterables, iterables.names
        self._terms = 0

    def one(self, tree: Node) -> Node:
        return next(self.copies(tree, UNBOUND))

    def copies(self, tree: Node, bindings: Bindings) -> Iterator[Node]:
        """One for each row of the bindings."""
        return self._changed(tree, bindings) or repeat(tree, bindings.size)

    def bind(self, loops: Sequence[Loop], outer: Bindings = UNBOUND) -> tuple[Bindings, Indices]:
        """The rows that the clauses make of the outer ones, and the outer row that each came from."""
        bindings, origins = outer, np.arange(outer.size)
        for loop in loops:
            counts, items = self._items(loop, bindings)
            if items.size > MAX_COPIES:
                message = f"this `for` runs through {items.size:,} values in all, past the limit of {MAX_COPIES:,}"
                raise loop.span.error(
                    "limit", message, "a filter comes too late: narrow the range" if loop.condition else None
                )
            rows = np.repeat(np.arange(bindings.size), counts)
            bindings, origins = bindings.take(rows).with_columns(loop.names, items.make()), origins[rows]
            kept = np.arange(bindings.size)
            if loop.condition:
                kept = np.flatnonzero(self._filter(loop.condition, bindings, items))
                bindings, origins = bindings.take(kept), origins[kept]
            items.require_whole(kept)
        return bindings, origins

    def _filter(self, condition: Node, bindings: Bindings, items: Items) -> Floats:
        try:
            return self.constants(condition, bindings)
        except ProblemError:
            # A missing cell is the likelier cause, and has a place in its file.
            items.require_whole(np.arange(bindings.size))
            raise

    def constants(self, tree: Node, bindings: Bindings) -> Floats:
        """A finite number for each row."""
        if not bindings.size:
            return np.zeros(0)
        if not bindings.appear_in(tree):
            return np.full(bindings.size, self._names.number(self.one(tree)))
        if not any(node.is_shorthand or node.is_call("observed") for node in walk(tree)):
            values = np.broadcast_to(numbers(tree, BoundScope(self._names, bindings)), bindings.size)
            if np.isfinite(values).all():
                return values
        return np.fromiter(map(self._names.number, self.copies(tree, bindings)), np.float64)

    def _changed(self, tree: Node, bindings: Bindings) -> Iterator[Node] | None:
        """None where every copy is the tree itself."""
        if tree.kind == "name":
            return as_nodes(bindings.columns[tree.word], tree.span) if tree.word in bindings.columns else None
        if tree.is_shorthand:
            if bindings.size > 1 and not bindings.appear_in(tree):
                before, one = self._terms, self.copies(tree, UNBOUND)
                # The copies share one tree, but each is evaluated.
                self._count_terms((self._terms - before) * (bindings.size - 1), tree.span)
                return _repeated(one, bindings.size)
            rule = {"index": self._members, "aggregate": self._aggregates, "call": self._columns}[tree.kind]
            return rule(tree, bindings)
        if not tree.args or not any(parts := [self._changed(arg, bindings) for arg in tree.args]):
            return None
        kind, span, word, operators = tree.kind, tree.span, tree.word, tree.operators
        every = zip(*(part or repeat(arg) for part, arg in zip(parts, tree.args, strict=True)), strict=False)
        return (Node(kind, span, args, word, 0.0, operators) for args in every)

    def _members(self, tree: Node, bindings: Bindings) -> Iterator[Node]:
        family, span = tree.word, tree.span
        if family not in self._names.families and any(
            node.kind == "name" and node.word not in bindings.columns and self._names.varies(node.word)
            for node in walk(tree)
        ):
            hint = "the moments are E, P, Var, SD, Cov, Corr and Total; functions take round brackets"
            raise span.error("syntax", f"`{family}` is not a moment", hint)
        indexes = (each(whole_numbers(self.constants(arg, bindings), arg.span)) for arg in tree.args)
        names = member_names(family, len(tree.args), zip(*indexes, strict=True))
        if family not in self._names.families:
            names = map(self._as_declared, names)
        return (Node("name", span, (), name) for name in names)

    def _as_declared(self, member: str) -> str:
        """Under `support: observed` the column `s3` is a variable, which `s[3]` finds as it would in a table."""
        names = self._names
        return member if names.varies(member) else next(filter(names.variables, spellings(member)), member)

    def _columns(self, tree: Node, bindings: Bindings) -> Iterator[Node]:
        if len(tree.args) != 1:
            raise tree.span.error("syntax", f"`column` takes 1 argument, not {len(tree.args)}")
        headers = cache(self._iterables.headed_by_numbers)
        return (self._column(label, tree.span, headers) for label in self.copies(tree.args[0], bindings))

    def _column(self, label: Node, span: Span, headers: Callable[[], dict[float, str]]) -> Node:
        names = self._names
        if label.kind == "name" and names.varies(label.word):
            hint = f'write `{label.word}` alone, or put it in quotes: `column("{label.word}")`'
            raise span.error("not-constant", f"`column` takes a label, and `{label.word}` is a variable", hint)
        level = label.word if label.kind == "label" or (label.kind == "number" and label.word) else names.level(label)
        name = write_value(level)
        if isinstance(level, float) and not names.varies(name):
            name = headers().get(level, name)
        if (name in names.params or name in CONSTANTS) and not names.varies(name):
            raise span.error("unknown-name", f"there is no column `{name}`")
        return Node("name", span, (), name)

    def _aggregates(self, tree: Node, bindings: Bindings) -> Iterator[Node]:
        body, *clauses = tree.args
        inner, origins = self.bind([Loop.of(clause) for clause in clauses], bindings)
        self._count_terms(inner.size, tree.span)
        require_memory(self._terms * _BYTES_A_TERM, f"{self._terms:,} terms", tree.span.position)
        terms = self.copies(body, inner)
        return (_joined(tree, tuple(islice(terms, count))) for count in each(np.bincount(origins, None, bindings.size)))

    def _count_terms(self, more: int, span: Span) -> None:
        self._terms += more
        if self._terms > MAX_COPIES:
            raise span.error("limit", f"this makes {self._terms:,} terms in all, past the limit of {MAX_COPIES:,}")

    def _items(self, loop: Loop, outer: Bindings) -> tuple[Indices, Items]:
        """How many items each outer row has, and all of them end to end."""
        if not outer.size:
            return np.zeros(0, np.intp), Items(0, lambda: [np.zeros(0)] * len(loop.names))
        if not outer.appear_in(loop.over):
            once = self._items_over(loop, self.one(loop.over))
            tiled = Items(
                once.size * outer.size,
                lambda: [np.tile(column, outer.size) for column in once.make()],
                lambda kept: once.require_whole(kept % max(once.size, 1)),
            )
            return np.full(outer.size, min(once.size, MAX_COPIES)), tiled
        if loop.over.kind == "range" and (whole := self._whole_ranges(loop, outer)):
            return whole
        every = [self._items_over(loop, over) for over in self.copies(loop.over, outer)]

        def make() -> list[Bound]:
            return [_end_to_end(parts, loop.span) for parts in zip(*(items.make() for items in every), strict=True)]

        def require_whole(kept: Indices) -> None:
            starts = np.cumsum([0, *(items.size for items in every)])
            for items, start, own in zip(
                every, starts, np.split(kept, np.searchsorted(kept, starts[1:])), strict=False
            ):
                items.require_whole(own - start)

        sizes = [items.size for items in every]
        return np.array([min(size, MAX_COPIES) for size in sizes]), Items(sum(sizes), make, require_whole)

    def _items_over(self, loop: Loop, over: Node) -> Items:
        if over.kind != "range":
            return self._iterables.items(loop, over)
        require_width(loop, 1)
        steps = steps_of(Range.of(over), self._names, may_be_empty=True)
        return Items(steps.count, lambda: [steps.values()])

    def _whole_ranges(self, loop: Loop, outer: Bindings) -> tuple[Indices, Items] | None:
        """The common `for j in i + 1..n`, for every i at once."""
        require_width(loop, 1)
        ends = [self.constants(end, outer) for end in loop.over.args]
        if len(ends) > 2 or not is_whole(np.array(ends)).all():
            return None
        counts = np.maximum(ends[1] - ends[0] + 1, 0).astype(np.intp)

        def make() -> list[Bound]:
            within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
            return [np.repeat(ends[0], counts) + within]

        return counts, Items(int(counts.sum(dtype=np.float64)), make)


def whole_numbers(values: Floats, span: Span) -> Indices:
    values = to_nearby_whole(values)
    if not (whole := is_whole(values)).all():
        raise span.error("range", f"an index is a whole number, and this is {write_number(values[whole.argmin()])}")
    return values.astype(np.intp)


def _repeated(one: Iterator[Node], count: int) -> Iterator[Node]:
    yield from repeat(next(one), count)


def _end_to_end(parts: Sequence[Bound], span: Span) -> Bound:
    if len({part.dtype for part in parts}) == 1:
        return np.concatenate(parts)
    return bound_to(node for part in parts for node in as_nodes(part, span))


def _joined(aggregate: Node, terms: tuple[Node, ...]) -> Node:
    span, word = aggregate.span, aggregate.word
    if not terms:
        return constant(0, span) if word == "sum" else Node("truth", span, number=float(word == "all"))
    if len(terms) == 1:
        return terms[0] if word == "sum" or terms[0].kind in CONDITIONS else compared(terms[0], "!=", 0)
    if word == "sum":
        return Node("sum", span, terms, operators=("+",) * (len(terms) - 1))
    if word == "all":
        return Node("and", span, terms, operators=("and",) * (len(terms) - 1))
    return Node("or", span, terms, operators=("or",) * (len(terms) - 1))
