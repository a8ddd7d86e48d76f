"""A margin's cells and typed amounts, before the problem's total and its other constraints give them a meaning."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from maxent_cli.diagnostics import Position, ProblemError, invalid
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.levels import Levels, joined
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.loops import require_few_enough
from maxent_cli.model.margins.cells import Cells, Words, cells_numbered, context_keys_among, key_for, occurrences
from maxent_cli.model.margins.targets import (
    OBSERVED,
    SUM_WITHIN,
    Typed,
    all_observed,
    in_every_group,
    require_each_cell_once,
)
from maxent_cli.model.sources.data import Data
from maxent_cli.model.support.building import name_node
from maxent_cli.model.support.kinds import Contexts, Endless, Support
from maxent_cli.model.support.space import Space
from maxent_cli.problem import schema
from maxent_cli.problem.nodes import Text
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.grouping import occurring, totals

if TYPE_CHECKING:
    from maxent_cli.model.margins.target_specs import Opener

# Given the keys and how many of them are `by` variables: for all the keys, or for the margin's own.
TargetReader = Callable[[tuple[Levels, ...], int], Typed]


@entity
class Draft:
    cells: Cells
    typed: Typed
    position: Position
    # Each cell's share of the data, if any target is `observed`.
    seen: Floats | None = None
    # The cells that hold an outcome, numbered as `joined` does.
    held: Indices | None = None
    groups: Cells | None = None
    # Whether the target gives each group amounts of its own.
    is_by_group: bool = False
    # The keys that some outcomes have no value of.
    patchy: tuple[Levels, ...] = ()
    within: float = 0.0
    sigma: float = 0.0
    least_share: float | None = None
    # Whether the amounts are counts whatever they sum to, as noisy ones may be, and those of a free total.
    are_counts: bool = False

    @property
    def by(self) -> int:
        return len(self.groups.keys) if self.groups else 0

    @property
    def is_observed(self) -> bool:
        return bool(self.typed.observed.all())

    def is_binding(self, amounts: Floats) -> Mask:
        """The cells that are neither suppressed nor too rare in the data."""
        return ~self.typed.suppressed & (amounts >= (self.least_share or 0))

    @cached_property
    def group_of(self) -> Indices:
        """For each cell; the number of groups if its own has no outcome."""
        return (
            self.groups.cell_of(list(self.cells.codes[: self.by]))
            if self.groups
            else np.zeros(len(self.cells), np.intp)
        )

    @cached_property
    def is_held(self) -> Mask:
        assert self.held is not None
        return np.isin(joined(self.cells.codes, [*map(len, self.cells.keys)]), self.held)


@frozen
class Drafter:
    names: Names
    support: Support
    data: Data | None
    open_table: "Opener"

    def drafts(self, written: schema.Margin | schema.Margins) -> Iterator[Draft]:
        from maxent_cli.model.margins.target_specs import Targets

        targets = Targets(self.names, self.support, self.open_table)
        if isinstance(written, schema.Margins):
            for variable, read in targets.listed_in(written.margins):
                yield self._with_leeway(self._joint(written, [variable], read, variable.position), written)
            return
        if not written.margin:
            raise invalid("margin", "this margin names no variable", written.target.position)
        is_observed = isinstance(written.target, Text) and written.target.text == OBSERVED
        reader = None if is_observed else lambda keys, by: targets.typed(written.target, keys, by)
        draft = self._with_leeway(self._joint(written, written.margin, reader, written.target.position), written)
        if written.min_count:
            if not is_observed or written.by:
                message = "`min_count` goes with `target: observed`, without `by`"
                raise invalid("ignored-key", message, written.min_count.position)
            least = self.names.amount(written.min_count, "`min_count`")
            draft = replace(draft, least_share=least / self._data(draft.position).total * (1 - SUM_WITHIN))
        yield draft

    def _with_leeway(self, draft: Draft, written: schema.MarginOptions) -> Draft:
        if written.within and written.sigma:
            raise invalid("margin", "a margin takes `within` or `sigma`, not both", written.sigma.position)
        for leeway in filter(None, (written.within, written.sigma)):
            if leeway.text.endswith("%"):
                hint = "drop the `%`: write 2 beside percents, and 0.02 beside probabilities"
                raise invalid("margin", "`within` and `sigma` are in the target's units", leeway.position, hint)
        within = self.names.amount(written.within, "`within`") if written.within else 0.0
        sigma = self.names.amount(written.sigma, "`sigma`", may_be_zero=False) if written.sigma else 0.0
        return replace(draft, within=within, sigma=sigma)

    def _data(self, position: Position) -> Data:
        if self.data is None:
            raise invalid("no-data", "`observed` needs data", position, "name a table of observations under `data`")
        return self.data

    def _joint(
        self, written: schema.MarginOptions, variables: list[Text], read: TargetReader | None, target_at: Position
    ) -> Draft:
        support, position, by = self.support, variables[0].position, len(written.by or ())
        keys = keys_named([*(written.by or ()), *variables], support)
        is_crossed = support.is_conditional and read is None and not by and not written.missing
        if is_crossed and (context_keys := context_keys_among(keys, set(support.variables), support.space.scope)):
            return self._crossed(keys, context_keys, position)
        if any(isinstance(key, Words) for key in keys):
            hint = "use it with `given`, beside the outcome, with `target: observed`"
            raise invalid("margin", "`words` does not apply here", position, hint)
        require_finite(keys, by, support, position)
        space = support.around(*(key.tree for key in keys))
        outcomes = [self._codes(key, written, space) for key in keys]
        patchy = tuple(
            key for key, codes in zip(keys, outcomes, strict=True) if codes.min(initial=0) < 0 and written.missing
        )
        typed = read(keys, by) if read else None
        rows = None
        if typed is None or typed.observed.any():
            scope, shares = self._data(position).around(*(key.tree for key in keys))
            rows = [key.codes(scope, learn=True, may_be_missing=bool(written.missing)) for key in keys]
        held = held_cells(keys, outcomes, space, position)
        groups = cells_numbered(keys[:by], held_cells(keys[:by], outcomes[:by], space, position)) if by else None
        is_by_group = bool(by and typed and len(typed.codes) == len(keys))
        if typed is None:
            assert rows is not None
            refuse_look_alikes(keys, support, position)
            cells = cells_numbered(keys, np.union1d(held, joined(rows, [*map(len, keys)], position)))
            if not len(cells):
                raise invalid("no-data", "no row has a value for this margin", position)
            typed = all_observed(cells, position)
        else:
            typed = in_every_group(typed, groups) if groups and not is_by_group else typed
            cells = Cells(keys, typed.codes)
            require_each_cell_once(cells, typed, held, target_at)
        require_few_enough(len(cells), keys[0].tree.span)
        seen = None if rows is None else totals(cells.cell_of(rows), shares, len(cells))
        return Draft(cells, typed, position, seen, held, groups, is_by_group, patchy)

    def _codes(self, key: Levels, written: schema.MarginOptions, space: Space) -> Indices:
        try:
            return key.codes(space.scope, learn=True, among=space.present, may_be_missing=bool(written.missing))
        except ProblemError as error:
            [cause] = error.diagnostics[:1]
            if cause.code != "bad-cell" or "is missing" not in cause.message:
                raise
            hint = f"{cause.hint}; or keep them, with `missing: ignore` on the margin"
            raise ProblemError(replace(cause, hint=hint)) from None

    def _crossed(self, keys: tuple[Levels, ...], context_keys: tuple[int, ...], position: Position) -> Draft:
        space = self.support.space
        outcome_keys = [at for at in range(len(keys)) if at not in context_keys]
        sides = (
            (context_keys, occurrences([keys[at] for at in context_keys], space.scope, learn=True)[1]),
            (outcome_keys, [keys[at].codes(space.scope, learn=True) for at in outcome_keys]),
        )
        levels: dict[int, Indices] = {}
        for axis, (chosen, codes) in enumerate(sides):
            counts = [max(len(keys[at]), 1) for at in chosen]
            found = np.unravel_index(occurring(joined(codes, counts, position), math.prod(counts)), counts)
            levels |= {at: np.expand_dims(own, 1 - axis) for at, own in zip(chosen, found, strict=True)}
        require_few_enough(np.broadcast(*levels.values()).size, keys[0].tree.span)
        columns = np.broadcast_arrays(*(levels[at] for at in range(len(keys))))
        # With the first key varying slowest, as in every other margin.
        cells = cells_numbered(
            keys, np.sort(joined([own.ravel() for own in columns], [*map(len, keys)], position)), context_keys
        )
        assert isinstance(self.support, Contexts)
        seen = totals(self.support.point_of_row, self._data(position).shares, space.size)
        return Draft(cells, all_observed(cells, position), position, cells.features(space.scope).moments(seen))


def tree_named(text: Text, support: Support) -> Node:
    """A column's name need not be an expression."""
    space = support.space
    return name_node(text) if space.points.locate(text.text) else space.scope.names.parse(text)


def keys_named(texts: Sequence[Text], support: Support) -> tuple[Levels, ...]:
    keys = tuple(key_for(tree_named(text, support)) for text in texts)
    if len({key.tree for key in keys}) < len(keys):
        raise invalid("margin", "this margin names a variable twice", texts[-1].position)
    return keys


def require_finite(keys: Sequence[Levels], by: int, support: Support, position: Position) -> None:
    if not all(support.has_finite_domain(key.tree.word) for key in keys) or (by and isinstance(support, Endless)):
        hint = "make bands with `bin(x, [edges])`, and use no `by`"
        raise invalid("unsupported", "a margin needs a finite number of cells with known shares", position, hint)


def held_cells(keys: Sequence[Levels], codes: Sequence[Indices], space: Space, position: Position) -> Indices:
    """Those that hold an outcome, numbered as `joined` does."""
    counts = [*map(len, keys)]
    if space.present is None and np.broadcast(*codes).size == math.prod(own.size for own in codes):
        # Keys on axes of their own meet in every combination, so there is no need to list them to count them.
        require_few_enough(
            math.prod(len(occurring(own, count)) for own, count in zip(codes, counts, strict=True)), keys[0].tree.span
        )
    numbers = joined(codes, counts, position)
    held = occurring(numbers if space.present is None else space.points.flat(numbers)[space.present], math.prod(counts))
    require_few_enough(len(held), keys[0].tree.span)
    return held


def refuse_look_alikes(keys: Sequence[Levels], support: Support, position: Position) -> None:
    from maxent_cli.tables.levels import look_alike_levels

    for key in keys if support.has_read_labels else ():
        if alike := look_alike_levels([level for level in key.values if isinstance(level, str)]):
            hint = "spell them alike; if they really differ, list the levels, each with the target `observed`"
            raise invalid(
                "look-alike", f'`{key.tree.span.text}` has both "{alike[0]}" and "{alike[1]}"', position, hint
            )
