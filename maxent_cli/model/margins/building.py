"""Margins: one constraint a cell, kept as arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from maxent_cli.diagnostics import Findings, Position, invalid
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.levels import Levels, joined, occurring, totals
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.loops import require_few_enough
from maxent_cli.model.margins.cells import Cells, Words, cells_numbered, context_keys_among, key_for, occurrences
from maxent_cli.model.margins.targets import (
    OBSERVED,
    Typed,
    column_name,
    depth_of,
    from_mapping,
    from_table,
    in_every_group,
    require_each_cell_once,
)
from maxent_cli.model.margins.units import unit_of
from maxent_cli.model.sources.data import Data
from maxent_cli.model.sources.table_cache import TableSpec
from maxent_cli.model.support.building import name_node
from maxent_cli.model.support.kinds import Contexts, Support
from maxent_cli.problem.nodes import Document, Entries, Items, Text
from maxent_cli.problem.schema import Margin as Written
from maxent_cli.problem.schema import TableFile, names_a_table
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.tables.table import Table


@dataclass(frozen=True, eq=False)
class Margin:
    cells: Cells
    # In the target's units, of which a cell of probability 1 would have `units`.
    amounts: Floats
    units: Floats
    position: Position
    within: float = 0.0
    sigma: float = 0.0
    is_observed: bool = False
    # Whether its cells must cover the support, which for an endless one cannot be checked beforehand.
    is_complete: bool = False

    def kept(self, chosen: Mask | Indices) -> "Margin":
        cells = replace(self.cells, codes=tuple(codes[chosen] for codes in self.cells.codes))
        return replace(self, cells=cells, amounts=self.amounts[chosen], units=self.units[chosen], is_complete=False)


@dataclass(frozen=True)
class MarginBuilder:
    names: Names
    support: Support
    data: Data | None
    open_table: Callable[[TableSpec, Sequence[str]], Table]
    findings: Findings

    def build(self, written: Written) -> list[Margin]:
        """The margin and, where its own cells would not hold them, the shares of the `by` groups."""
        if not written.margin:
            raise invalid("margin", "this margin names no variable", written.target.position)
        position = written.margin[0].position
        keys = tuple(key_for(self._tree(text)) for text in (*(written.by or ()), *written.margin))
        if len({key.tree for key in keys}) < len(keys):
            raise invalid("margin", "this margin names a variable twice", position)
        if written.within and written.sigma:
            raise invalid("margin", "a margin takes `within` or `sigma`, not both", written.sigma.position)
        grouping = len(written.by or ())
        is_observed = isinstance(written.target, Text) and written.target.text == OBSERVED
        context_keys = self._context_keys(keys) if is_observed and not grouping else ()
        if not context_keys and any(isinstance(key, Words) for key in keys):
            hint = "use it with `given`, beside the outcome, with `target: observed`"
            raise invalid("margin", "`words` does not apply here", position, hint)
        if context_keys:
            margin, groups = self._crossed(keys, context_keys, position), None
        else:
            margin, groups = self._joint(written, keys, grouping, is_observed, position)
        for leeway in filter(None, (written.within, written.sigma)):
            if leeway.text.endswith("%"):
                hint = "drop the `%`: write 2 beside percents, and 0.02 beside probabilities"
                raise invalid("margin", "`within` and `sigma` are in the target's units", leeway.position, hint)
        within = self.names.amount(written.within, "`within`") if written.within else 0.0
        sigma = self.names.amount(written.sigma, "`sigma`", may_be_zero=False) if written.sigma else 0.0
        margin = replace(margin, within=within, sigma=sigma, is_observed=is_observed and not (within or sigma))
        if written.min_count:
            if not is_observed or grouping:
                raise invalid(
                    "ignored-key", "`min_count` goes with `target: observed`, without `by`", written.min_count.position
                )
            least = self.names.amount(written.min_count, "`min_count`")
            margin = margin.kept(margin.amounts * self._data(position).total >= least * (1 - 1e-9))
        return [margin, groups] if groups and (within or sigma) else [margin]

    def _tree(self, text: Text) -> Node:
        return name_node(text) if self.support.space.points.locate(text.text) else parse_expression(text.source)

    def _data(self, position: Position) -> Data:
        if self.data is None:
            raise invalid("no-data", "`observed` needs data", position, "name a table of observations under `data`")
        return self.data

    def _context_keys(self, keys: Sequence[Levels]) -> tuple[int, ...]:
        support = self.support
        return context_keys_among(keys, set(support.variables), support.space.scope) if support.is_conditional else ()

    def _crossed(self, keys: tuple[Levels, ...], context_keys: tuple[int, ...], position: Position) -> Margin:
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
        return Margin(cells, cells.features(space.scope).moments(seen), np.ones(len(cells)), position)

    def _joint(
        self, written: Written, keys: tuple[Levels, ...], grouping: int, is_observed: bool, position: Position
    ) -> tuple[Margin, Margin | None]:
        space = self.support.space
        is_finite = all(self.support.has_finite_domain(key.tree.word) for key in keys)
        if not is_finite or (grouping and not self.support.is_listed):
            hint = "make bands with `bin(x, [edges])`, and use no `by`"
            raise invalid("unsupported", "a margin needs a finite number of cells with known shares", position, hint)
        outcomes = [key.codes(space.scope, learn=True, among=space.present) for key in keys]
        typed = None if is_observed else self._typed(written, keys, grouping)
        observes = typed is None or np.isnan(typed.amounts).any()
        rows = [key.codes(self._data(position).scope, learn=True) for key in keys] if observes else None
        counts = [len(key) for key in keys]

        def held_by(codes: list[Indices], how_many: int) -> Indices:
            numbers = joined(codes[:how_many], counts[:how_many], position)
            numbers = numbers if space.present is None else space.points.flat(numbers)[space.present]
            return occurring(numbers, math.prod(counts[:how_many]))

        held = held_by(outcomes, len(keys))
        require_few_enough(len(held), keys[0].tree.span)
        groups = self._groups(keys[:grouping], held_by(outcomes, grouping), position) if grouping else None
        if typed is None:
            assert rows is not None
            self._refuse_look_alikes(keys, position)
            cells = cells_numbered(keys, np.union1d(held, joined(rows, counts, position)))
            typed = Typed(cells.codes, np.full(len(cells), np.nan), np.zeros(len(cells)), [])
        else:
            if groups and len(typed.codes) < len(keys):
                typed = in_every_group(typed, groups.cells)
            cells = Cells(keys, typed.codes)
            require_each_cell_once(cells, typed, held, written.target.position)
        require_few_enough(len(cells), keys[0].tree.span)
        seen = None if rows is None else totals(cells.cell_of(rows), self._data(position).shares, len(cells))
        return self._in_units(cells, typed, seen, groups, position), groups

    def _typed(self, written: Written, keys: tuple[Levels, ...], grouping: int) -> Typed:
        """For all the keys if the target has the `by` variables too, otherwise for the margin's own."""
        target = written.target
        if isinstance(target, Entries) and not (names_a_table(target) and set(target) <= set(TableFile.model_fields)):
            return from_mapping(target, keys if depth_of(target) == len(keys) else keys[grouping:], self.names)
        table = self.open_table(_table_spec(target), [*map(column_name, keys)])
        has_groups = all(table.find(column_name(key)) for key in keys[:grouping])
        return from_table(table, keys if has_groups else keys[grouping:], target.position)

    def _groups(self, keys: tuple[Levels, ...], held: Indices, position: Position) -> Margin:
        space, cells = self.support.space, cells_numbered(keys, held)
        return Margin(
            cells, cells.features(space.scope).moments(space.normalised_prior.p), np.ones(len(cells)), position
        )

    def _in_units(
        self, cells: Cells, typed: Typed, seen: Floats | None, groups: Margin | None, position: Position
    ) -> Margin:
        shares = np.append(groups.amounts, 0) if groups else np.ones(1)
        group_of = (
            groups.cells.cell_of(list(cells.codes[: len(groups.cells.keys)]))
            if groups
            else np.zeros(len(cells), np.intp)
        )
        amounts, units = np.zeros(len(cells)), np.ones(len(cells))
        order = np.argsort(group_of, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(group_of[order])) + 1):
            if not (share := shares[group_of[members[0]]]):
                continue
            is_kept = np.isnan(typed.amounts[members])
            fractions, unit = np.zeros(len(members)), 1.0
            if seen is not None:
                if not seen[members].any():
                    raise invalid("no-data", f"the data has no row in the group of {cells.name(members[0])}", position)
                fractions[is_kept] = seen[members[is_kept]] / seen[members].sum()
            own, kept = members[~is_kept], fractions.sum()
            if len(own) and (typed.amounts[own].any() or kept < 1 - 1e-12):
                total = self.names.total()
                wholes = [] if total is None else [total, total * share] if groups else [total]
                what = f"this margin for `{groups.cells.name(group_of[own[0]])}`" if groups else "this margin"
                unit = unit_of(typed.amounts[own], typed.last_digits[own], kept, wholes, what, position, self.findings)
                rescaling = (1 - kept) * unit / typed.amounts[own].sum()
                amounts[own] = typed.amounts[own] * (1 if abs(rescaling - 1) < 1e-15 else rescaling)
            amounts[members[is_kept]], units[members] = fractions[is_kept] * unit, unit / share
        margin = Margin(cells, amounts, units, position, is_complete=True)
        return margin if shares[group_of].all() else margin.kept(shares[group_of] > 0)

    def _refuse_look_alikes(self, keys: Sequence[Levels], position: Position) -> None:
        from maxent_cli.tables.levels import look_alike_levels

        for key in keys if self.support.has_read_labels else ():
            if alike := look_alike_levels([level for level in key.values if isinstance(level, str)]):
                hint = "spell them alike; if they really differ, list the levels, each with the target `observed`"
                raise invalid(
                    "look-alike", f'`{key.tree.span.text}` has both "{alike[0]}" and "{alike[1]}"', position, hint
                )


def _table_spec(target: Document) -> TableSpec:
    """The schema leaves a target's shape open, since its keys are levels."""
    if isinstance(target, Entries):
        if not all(isinstance(target.get(key), Text | None) for key in ("sheet", "encoding")):
            raise invalid("shape", "`sheet` and `encoding` are single values", target.position)
        return TableFile.model_construct(**{**target, "table": _table_spec(target["table"])})
    if isinstance(target, Items) and not all(
        isinstance(row, Entries) and all(isinstance(cell, Text) for cell in row.values()) for row in target
    ):
        raise invalid("margin", "a target names its levels", target.position, "write `{level: share, …}`")
    return target
