"""A table of targets: which column is which, and the sum over those that the margin does not name."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.diagnostics import Position, ProblemError, invalid, listed
from maxent_cli.model.evaluation.levels import Levels, joined
from maxent_cli.model.margins.crosstabs import from_crosstab, is_total
from maxent_cli.model.margins.target_columns import (
    amounts_in,
    column_name,
    is_numeric,
    learnt,
    level_texts,
)
from maxent_cli.model.margins.targets import SUM_WITHIN, Typed, first_repeat, rounding_of
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.grouping import totals
from maxent_cli.tables.excerpt import excerpt
from maxent_cli.tables.table import Table, loose
from maxent_cli.tables.totals import refuse_totals, says_total

_YEARS = range(1800, 2200)
_MOST_LEVELS_COMPARED = 1000


@frozen
class TargetTable:
    table: Table
    position: Position
    # The support's variables and features, and the levels of one of them.
    variables: Sequence[str]
    levels_of: Callable[[str], Levels | None]

    def has(self, key: Levels) -> bool:
        return self.table.find(column_name(key)) is not None or self._heads_columns(key)

    def read(self, keys: Sequence[Levels]) -> Typed:
        table = self.table
        across = next((key for key in keys if not table.find(column_name(key)) and self._heads_columns(key)), None)
        own = {self._column_of(key, across): key for key in keys if key is not across}
        others = [name for name in table.variables if name not in own]
        numeric = [name for name in others if is_numeric(table, name)] if len(others) > 1 else others
        # Where each cell has one row and one amount, the other columns are mere remarks.
        is_plain = (across or len(numeric) == 1) and not first_repeat(self._combinations([*own]))
        shared = {} if is_plain else {name: key for name in others if (key := self.levels_of(name)) is not None}
        unshared = [name for name in numeric if name not in shared]
        if across is None and len(unshared) > 1:
            across = self._variable_across(unshared)
        if across is None:
            column = self._amounts_among(
                unshared or numeric, [*own, *(name for name in shared if unshared or name not in numeric)]
            )
            shared.pop(column, None)
            refuse_totals(table)
            typed = amounts_in(table, column)
        else:
            shared = {name: key for name, key in shared.items() if not across.knows(name)}
            headed = [name for name in others if across.knows(name) or not (name in shared or self._is_one_year(name))]
            typed = from_crosstab(table, across, {**own, **shared}, headed)
        return self._summed(typed, keys, own, shared, across)

    def _heads_columns(self, key: Levels) -> bool:
        return any(map(key.knows, self.table.variables))

    def _column_of(self, key: Levels, across: Levels | None) -> str:
        """The corner of a crosstab is often empty, or names both variables. R writes a vector's levels as row names."""
        table, name = self.table, column_name(key)
        corner = table.names[0]
        is_unnamed = corner not in table.variables
        may_be_corner = is_unnamed or loose(name) in loose(corner) if across else is_unnamed and len(table.names) == 2
        return corner if may_be_corner and not table.find(name) else table.require(name, self.position)

    def _variable_across(self, headers: list[str]) -> Levels | None:
        """One that the margin does not name, if all the columns of numbers are its levels."""
        levels = [name for name in headers if not says_total(name)]
        known = (self.levels_of(name) for name in self.variables if len(levels) > 1)
        return next((key for key in known if key and all(map(key.knows, levels))), None)

    def _amounts_among(self, numeric: list[str], labelling: list[str]) -> str:
        table = self.table
        found = [name for name in numeric if not self._is_one_year(name)] or numeric
        if len(found) == 1:
            return found[0]
        if found and (repeat := first_repeat(self._combinations(labelling))):
            self._refuse_repeat(repeat, labelling, found)
        message = f"beside the levels, {table.source} needs one column of numbers, and has {listed(found) or 'none'}"
        raise invalid("margin", message, self.position)

    def _is_one_year(self, name: str) -> bool:
        levels = self.table.labels(name).levels
        return len(levels) == 1 < self.table.size and levels[0].isdecimal() and int(levels[0]) in _YEARS

    def _combinations(self, names: Sequence[str]) -> Indices:
        labels = [self.table.labels(name) for name in names]
        codes = [np.zeros(self.table.size, np.intp), *(each.codes + 1 for each in labels)]
        return joined(codes, [1, *(len(each.levels) + 1 for each in labels)], self.position)

    def _refuse_repeat(self, rows: tuple[int, int], labelling: Sequence[str], amounts: Sequence[str]) -> None:
        """If another column tells two rows of one cell apart. Of several, amounts have the most values."""
        table = self.table
        suspects = [name for name in table.variables if name not in labelling and [name] != amounts]
        telling = [name for name in suspects if np.ptp(table.labels(name).codes[list(rows)])]
        if telling:
            name = min(telling, key=lambda name: len(table.labels(name).levels))
            message = f"{table.source} has this cell more than once, for different values of `{name}`"
            hint = f"keep the rows of one `{name}`: a target is summed only over columns that the support has too"
            raise invalid("margin", message, table.position(rows[1], name), hint)

    def _summed(
        self,
        typed: Typed,
        keys: Sequence[Levels],
        own: dict[str, Levels],
        shared: dict[str, Levels],
        across: Levels | None,
    ) -> Typed:
        rows, entry_rows = np.unique(typed.origins, return_inverse=True)
        body = self.table if len(rows) == self.table.size else excerpt(self.table, rows, [*own, *shared])
        labelling = [*own, *shared]
        if repeat := first_repeat(self._combinations(labelling)[rows]):
            numeric = [name for name in self.table.variables if name not in labelling and is_numeric(self.table, name)]
            amounts = numeric if len(numeric) == 1 else []
            self._refuse_repeat((int(rows[repeat[0]]), int(rows[repeat[1]])), labelling, amounts)
            if shared or (across and across not in keys):
                raise invalid("margin", "the target has this cell twice", body.position(repeat[1]))
        codes = {key: learnt(key, labels_in(body, name, key))[entry_rows] for name, key in own.items()}
        layers = typed.codes[0] if across and not shared else self._combinations([*shared])[typed.origins]
        typed = replace(typed, codes=tuple(typed.codes[0] if key is across else codes[key] for key in keys))
        if not shared and (across is None or across in keys):
            return typed
        numbers = joined(typed.codes, [*map(len, keys)], self.position)
        _, first, cell = np.unique(numbers, return_index=True, return_inverse=True)
        for name, key in shared.items():
            _refuse_subtotals(body, name, key, entry_rows, cell, typed)

        def summed(values: Floats) -> Floats:
            return totals(cell, values, len(first))

        sums = replace(
            typed.taken(first),
            amounts=summed(typed.amounts),
            last_digits=summed(typed.last_digits),
            leeway=summed(typed.leeway),
            are_percents=typed.are_percents or typed.sums_to_one_whole(layers, (100,)),
        )
        return sums.taken(np.argsort(first))


def labels_in(table: Table, column: str, key: Levels) -> list[str]:
    texts = level_texts(table, column, key)
    if totals_among := [text for text in dict.fromkeys(texts) if is_total(text, key)]:
        raise subtotal_error(table, texts.index(totals_among[0]), column)
    return texts


def _refuse_subtotals(table: Table, column: str, key: Levels, entry_rows: Indices, cell: Indices, typed: Typed) -> None:
    """A level that the support lacks and that, in every cell, is the sum of a run of its neighbours: "Both sexes"."""
    texts = labels_in(table, column, key)
    order = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    strangers = [text for text in order if not key.knows(text)]
    if not strangers or len(order) > _MOST_LEVELS_COMPARED:
        return
    width = int(cell.max()) + 1
    places = np.array([order[text] for text in texts])[entry_rows] * width + cell
    amounts, digits = (
        totals(places, own, len(order) * width).reshape(-1, width) for own in (typed.amounts, typed.last_digits)
    )
    for text in strangers:
        at = order[text]
        for run in (np.arange(at + 1, len(order)), np.arange(at - 1, -1, -1)):
            gaps = np.abs(np.cumsum(amounts[run], axis=0) - amounts[at])
            # Among small figures, rounding alone could make any two seem to agree.
            slack = np.minimum(rounding_of(1) * (np.cumsum(digits[run], axis=0) + digits[at]), 0.005 * amounts[at])
            if amounts[at].any() and (gaps <= slack + SUM_WITHIN * amounts[at]).all(axis=1)[1:].any():
                raise subtotal_error(table, texts.index(text), column)


def subtotal_error(table: Table, row: int, column: str) -> ProblemError:
    message = f"this row of {table.source} is a total of other rows, which would then count twice"
    return invalid("table-totals", message, table.position(row, column), "delete the rows of totals")
