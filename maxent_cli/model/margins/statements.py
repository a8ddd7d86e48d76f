"""A margin as one statement a cell, for when its cells are not known shares of the whole.

That is so inside a group whose size is free, among the rows that have a value, and when the total is free.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node, Source, Span, call, constant, minus, times
from maxent_cli.model.expansion.bindings import literal
from maxent_cli.model.margins.cells import Cells
from maxent_cli.model.margins.drafts import Draft
from maxent_cli.model.margins.units import Amounts
from maxent_cli.records import frozen


class Share(NamedTuple):
    statement: Statement
    # What a probability of 1 is in the target's units.
    whole: float


def moment(word: str, subject: Node, condition: Node | None = None) -> Node:
    given = (Node("given", condition.span, (condition,)),) if condition else ()
    return Node("moment", subject.span, (subject, *given), word)


def equal(left: Node, right: Node) -> Node:
    return Node("compare", left.span, (left, right), operators=("=",))


def joined_by(word: str, parts: Sequence[Node], span: Span) -> Node | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    return Node("and" if word == "and" else "or", span, tuple(parts), operators=(word,) * (len(parts) - 1))


def is_in(cells: Cells, cell: int, keys: slice, span: Span, beside: Sequence[Node] = ()) -> Node | None:
    """The condition that some of the keys have this cell's levels."""
    pairs = zip(cells.keys[keys], cells.levels(cell)[keys], strict=True)
    tests = [equal(key.tree, literal(level, span)) for key, level in pairs]
    found = joined_by("and", [*beside, *tests], span)
    return found and Node(found.kind, span, found.args, operators=found.operators)


def span_of(text: str, position: Position) -> Span:
    return Span(Source(text, position), 0, len(text))


@frozen
class CellStatements:
    draft: Draft

    def as_shares(self, found: Amounts, cells: Sequence[int]) -> Iterator[Share]:
        typed = self.draft.typed
        for cell in cells:
            span, whole = self._span(cell), float(found.wholes[cell])
            share = moment("P", self._event(cell, span), self._condition(cell))
            if typed.suppressed[cell]:
                yield from (Share(bound, whole) for bound in self._bounded(share, cell, whole, span))
                continue
            target = call("observed", share) if typed.observed[cell] else self._typed_share(found, cell, span)
            yield Share(self._with_leeway(share, target, whole, span), whole)

    def as_totals(self) -> Iterator[Statement]:
        typed = self.draft.typed
        for cell, amount in enumerate(typed.amounts.tolist()):
            span = self._span(cell)
            count = moment("Total", self._event(cell, span))
            if typed.suppressed[cell]:
                yield from self._bounded(count, cell, 1.0, span)
            else:
                yield self._with_leeway(count, constant(amount, span), 1.0, span)

    @cached_property
    def _own_cells(self) -> Cells:
        """Without the `by` variables."""
        cells, by = self.draft.cells, self.draft.by
        return Cells(cells.keys[by:], cells.codes[by:])

    def _span(self, cell: int) -> Span:
        draft = self.draft
        group = f" | {draft.groups.name(draft.group_of[cell])}" if draft.groups else ""
        return span_of(self._own_cells.name(cell) + group, draft.position)

    def _event(self, cell: int, span: Span) -> Node:
        """A level that only the target or the data has may be no label of the support, to compare with."""
        draft = self.draft
        event = is_in(draft.cells, cell, slice(draft.by, None), span)
        return event if event and (draft.is_held[cell] or draft.typed.observed[cell]) else literal(False, span)

    def _condition(self, cell: int) -> Node | None:
        draft = self.draft
        words = [f"not missing({key.tree.span.text})" for key in draft.patchy]
        span = span_of(
            " and ".join([*words, *([draft.groups.name(draft.group_of[cell])] if draft.groups else [])]), draft.position
        )
        present = [Node("not", span, (call("missing", key.tree),)) for key in draft.patchy]
        return is_in(draft.cells, cell, slice(draft.by), span, present)

    def _typed_share(self, found: Amounts, cell: int, span: Span) -> Node:
        """Beside `observed` cells, it is a fixed part of what they leave."""
        draft = self.draft
        if draft.seen is None:
            return constant(found.amounts[cell] / found.wholes[cell], span)
        in_group, observed = draft.group_of == draft.group_of[cell], draft.typed.observed
        part = constant(found.amounts[cell] / (found.amounts[in_group & ~observed].sum() or 1), span)
        kept = joined_by(
            "or", [self._event(other, span) for other in np.flatnonzero(in_group & observed).tolist()], span
        )
        if kept is None:
            return part
        return times(part, minus(constant(1, span), call("observed", moment("P", kept, self._condition(cell)))))

    def _with_leeway(self, subject: Node, target: Node, whole: float, span: Span) -> Statement:
        draft = self.draft
        if not draft.sigma:
            return Statement(
                equal(subject, target), span, constant(draft.within / whole, span) if draft.within else None
            )
        if subject.condition:
            cause = (
                "`missing: ignore`" if draft.patchy else "`by` beside `same_ratio`, `total: free` or loose group sizes"
            )
            raise invalid("unsupported", f"`sigma` does not go with {cause}", draft.position, "use `within`")
        return Statement(subject, span, noise=(target, constant(draft.sigma / whole, span)))

    def _bounded(self, subject: Node, cell: int, whole: float, span: Span) -> Iterator[Statement]:
        """A cell published as `<5`, or the sum of some that are known and some that are not."""
        least, leeway = float(self.draft.typed.amounts[cell]), float(self.draft.typed.leeway[cell])
        if least or leeway < np.inf:
            slack = self.draft.within
            low, high = (
                constant(end / whole, span) for end in (least - slack if least else -np.inf, least + leeway + slack)
            )
            yield Statement(Node("compare", span, (low, subject, high), operators=("<=", "<=")), span)
