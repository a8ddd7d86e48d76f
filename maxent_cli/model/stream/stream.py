"""A streamed table, with the results of the passes over it so far."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Final, TypeVar

import numpy as np
import pyarrow as pa

from maxent_cli.diagnostics import Position, ProblemError
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node, unwrapped
from maxent_cli.language.uses import uses
from maxent_cli.model.stream.blocks import RowBlock, Weigher, holds_labels
from maxent_cli.model.stream.passes import Passes, Reduction
from maxent_cli.model.stream.resources import Resources, bytes_a_row, room
from maxent_cli.model.stream.tally import CellSums, Spellings, Tally, TooMany
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.arrow import Arrow, as_text, from_numpy, from_texts
from maxent_cli.tables.arrow_cells import ArrowCells
from maxent_cli.tables.parquet_files import ParquetFiles
from maxent_cli.tables.table import HEADER_ROW, Table

R = TypeVar("R")

# The first rows stand in for the table until a sample has been drawn.
_HEAD_ROWS: Final = 1000
# One table of cells may take this share of the memory for tables, and has room for this many in any case.
_CELLS_SHARE: Final = 0.5
_FEWEST_CELLS: Final = 2**14
# A column with more labels than this, or more bytes of them, holds identifiers or prose. In it, a misspelt label cannot
# be told from a rare one.
_MOST_LABELS: Final = 2**16
_LABEL_BYTES: Final = 2**22
_NUMBER_WITH_A_COMMA = re.compile(r"[-+−\d\s.,'’]*,\d[-+\d.,eE]*")


class Stream:
    """Answers reductions over a table's rows, with as few passes as it can."""

    def __init__(self, files: ParquetFiles, resources: Resources) -> None:
        self.files, self.size, self.passes = files, files.size, Passes(files, resources)
        self._known: dict[Reduction[Any], Any] = {}
        self._announced: dict[Reduction[Any], None] = {}
        # What has been asked since the last model was begun.
        self._used: set[Reduction[Any]] = set()
        self.head = StandIn(self, RowBlock(pa.table({}), np.arange(min(self.size, _HEAD_ROWS)), files.pieces[0]))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy reads the same files, in its own process, and has yet to make any pass."""
        return Stream, (self.files, Resources())

    def announce(self, *reductions: Reduction[Any]) -> None:
        """Has the next pass work these out too, since they will be asked."""
        self._announced |= dict.fromkeys(reductions)

    def ask(self, reduction: Reduction[R]) -> R | None:
        """A reduction's result, which is None if no row counts.

        That takes a pass, unless an earlier one has found it.
        """
        self._used.add(reduction)
        if reduction not in self._known:
            self._learn(reduction)
        return _unless_error(self._known[reduction])  # type: ignore[no-any-return]

    def now(self, *reductions: Reduction[Any]) -> list[Any]:
        """Some reductions' results, from a pass of their own. They are not kept."""
        return [*map(_unless_error, self._results(reductions))]

    def forget_the_unused(self) -> None:
        """Makes room for a new model. What the last one asked is kept, since a sweep will ask most of it again."""
        if self._used:
            self._known = {each: result for each, result in self._known.items() if each in self._used}
            self._used, self._announced = set(), {}

    def tally(self, weigher: Weigher, keys: Iterable[Node]) -> Tally:
        """The reduction that counts the cells of these keys, as long as they fit in memory."""
        keys = tuple(dict.fromkeys(keys))
        return Tally(weigher, keys, columns := self.columns_of(*keys), most_cells(len(columns)))

    def cells(self, weigher: Weigher, keys: Sequence[Node]) -> CellSums | TooMany | None:
        """Cells within which these keys are constant, perhaps finer than that needs. None if no row counts."""
        tally = self.tally(weigher, keys)
        if not self.counted_cells(weigher, keys) and tally not in self._known:
            self.announce(tally)
            self._learn()
        return self.counted_cells(weigher, keys) or self.ask(tally)

    def counted_cells(self, weigher: Weigher, keys: Sequence[Node]) -> CellSums | None:
        """Cells within which these keys are constant, if an earlier pass has counted any."""
        for tally, cells in self._known.items():
            if isinstance(cells, CellSums) and tally.weigher == weigher and self.are_constant(keys, cells):
                self._used.add(tally)
                return cells
        return None

    def are_constant(self, trees: Sequence[Node], cells: CellSums) -> bool:
        """Whether each tree is worked out from the keys of these cells alone."""
        whole = {*self.columns_of(*(key for key in cells.keys if unwrapped(key).kind == "name"))}

        def is_constant(tree: Node) -> bool:
            if tree in cells.keys or {*self.columns_of(tree)} <= whole:
                return True
            return bool(tree.args) and all(map(is_constant, tree.args))

        return all(map(is_constant, trees))

    def stand_in(self, block: RowBlock) -> "StandIn":
        """These rows as a table. It is the same one each time, so that no column is read for it twice."""
        return block.once(StandIn, lambda: StandIn(self, block))

    def columns_of(self, *trees: Node | None) -> tuple[str, ...]:
        return self.stored(uses(*trees).columns)

    def stored(self, names: Iterable[str]) -> tuple[str, ...]:
        """The columns that these names find, as the files spell and order them."""
        found = {*map(self.head.find, names)}
        return tuple(own for own, name in zip(self.files.schema.names, self.head.names, strict=True) if name in found)

    def spellings_of(self, columns: Iterable[str]) -> list[Spellings]:
        """The reductions that list the labels of those of these columns that have any."""
        spelt = (name for name in columns if holds_labels(self.files.schema.field(name)))
        return [Spellings(name, int(min(_MOST_LABELS, _LABEL_BYTES / self.files.bytes_a_row(name)))) for name in spelt]

    def _learn(self, *wanted: Reduction[Any]) -> None:
        """One pass, for these and for all that has been announced.

        The announced tallies of one weigher are counted as one, which is then also the table that raking needs. If
        that has too many cells, they wait for the next pass, in which each is counted by itself.
        """
        due, tallies = dict.fromkeys(wanted), dict[Weigher, list[Tally]]()
        for reduction in self._announced:
            if isinstance(reduction, Tally):
                tallies.setdefault(reduction.weigher, []).append(reduction)
            else:
                due[reduction] = None
        self._announced = {}
        for weigher, own in tallies.items():
            if uncounted := [tally for tally in own if not self.counted_cells(weigher, tally.keys)]:
                joint = self.tally(weigher, (key for tally in own for key in tally.keys))
                due |= dict.fromkeys(uncounted if joint in self._known else [joint])
                self.announce(*(tally for tally in uncounted if tally not in due))
        new = [reduction for reduction in due if reduction not in self._known]
        for reduction, result in zip(new, self._results(new), strict=True):
            self._known[reduction] = result
            if result is not None and not isinstance(result, ProblemError):
                self.announce(*filter(None, [reduction.follow_up(result)]))

    def _results(self, reductions: Sequence[Reduction[Any]]) -> list[Any]:
        wanted = {*self.columns_of(*(tree for each in reductions for tree in (*each.weigher.trees, *each.trees)))}
        wanted.update(name for each in reductions for name in each.columns)
        return self.passes.results(reductions, [name for name in self.files.schema.names if name in wanted])


def most_cells(columns: int) -> int:
    """How many cells fit in memory. Each takes about three rows' worth, while two tables of them are combined."""
    return max(_FEWEST_CELLS, int(_CELLS_SHARE * room() / (bytes_a_row(columns) + 2 * bytes_a_row(0))))


def _unless_error(result: Any) -> Any:
    if isinstance(result, ProblemError):
        raise result
    return result


class StandIn(Table):
    """Some rows of a stream, as a table that has all the stream's columns, each with all its labels.

    A column that the block lacks is read from the files when it is asked for.
    """

    is_streamed = True

    def __init__(self, stream: Stream, block: RowBlock) -> None:
        self.stream, self.block, schema = stream, block, stream.files.schema
        self._arrays = {name: block.cells[name].cast(schema.field(name).type) for name in block.cells.column_names}
        super().__init__(stream.files.source, schema.names, block.size, self._cells_at, self._place)

    def __reduce__(self) -> tuple[Any, ...]:
        return StandIn, (self.stream, self.block)

    def subset(self, index: Indices) -> "StandIn":
        """Some of these rows, with the columns that have been read."""
        return StandIn(self.stream, self._with_columns(self._arrays).take(index))

    def extended(self, block: RowBlock) -> "StandIn":
        """These rows and then the block's, with the block's columns."""
        columns = block.cells.column_names
        parts = (table._with_columns(columns) for table in (self, StandIn(self.stream, block)))
        return StandIn(self.stream, RowBlock.joined(*parts))

    def _with_columns(self, columns: Iterable[str]) -> RowBlock:
        return replace(self.block, cells=pa.table({name: self._array(name) for name in columns}))

    def _place(self, row: int, column: int | None) -> Position:
        return self.stream.files.position(row if row == HEADER_ROW else int(self.block.rows[row]), column)

    def _array(self, name: str) -> Arrow:
        if name not in self._arrays:
            order = np.argsort(self.block.rows)
            in_order = self.stream.files.column(name, self.block.rows[order])
            self._arrays[name] = in_order.take(from_numpy(np.argsort(order)))
        return self._arrays[name]

    def _cells_at(self, at: int) -> ArrowCells:
        array = self._array(name := self.stream.files.schema.names[at])
        for spellings in self.stream.spellings_of([name]):
            found = self.stream.ask(spellings) or {}
            return _AllLabels(array, None if spellings.is_final(found) else list(found))
        return ArrowCells(array)


class _AllLabels(ArrowCells):
    """Some rows of a column, with every label of the whole column in its order. `spellings` is None if too many."""

    def __init__(self, array: Arrow, spellings: Sequence[str] | None) -> None:
        super().__init__(array)
        # With an empty one, so that there is always some text.
        self._spellings, self._are_all = [*(spellings or ()), ""], spellings is not None

    def column(self) -> Column:
        labels = self._own_rows(self._with_spellings().column())
        # Each block would guess for itself whether a comma is decimal, so such text is not read as numbers.
        has_commas = labels.readings is not None and any(map(_NUMBER_WITH_A_COMMA.fullmatch, labels.levels))
        return replace(labels, readings=None) if has_commas else labels

    def labels(self) -> Labels:
        return self._own_rows(self._with_spellings().labels())

    def _with_spellings(self) -> ArrowCells:
        return ArrowCells(pa.chunked_array([from_texts(self._spellings), *as_text(self._array).chunks]))

    def _own_rows(self, whole: Column) -> Labels:
        assert isinstance(whole, Labels)
        return replace(whole, codes=whole.codes[len(self._spellings) :], has_all_levels=self._are_all)
