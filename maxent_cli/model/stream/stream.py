"""A streamed table, with the results of the passes over it so far."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Final, TypeVar

import numpy as np
import pyarrow as pa

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node
from maxent_cli.model.stream.blocks import RowBlock, StreamPart, Weigher, names_in, plain_cells
from maxent_cli.model.stream.passes import Passes, Reduction
from maxent_cli.model.stream.resources import Resources, bytes_a_row, room
from maxent_cli.model.stream.tally import CellSums, Spellings, Tally, TooMany
from maxent_cli.tables.arrow import Arrow, as_text, from_numpy, from_texts
from maxent_cli.tables.arrow_cells import ArrowCells
from maxent_cli.tables.parquet_files import ParquetFiles, is_gappy_truth, is_text
from maxent_cli.tables.table import HEADER_ROW

R = TypeVar("R")

# The first rows stand in for the table until a sample has been drawn.
_HEAD_ROWS: Final = 1000
# One table of cells may take this share of the memory for tables, and has room for this many in any case.
_CELLS_SHARE: Final = 0.5
_FEWEST_CELLS: Final = 2**14
_NUMBER_WITH_A_COMMA = re.compile(r"[-+−\d\s.,'’]*,\d[-+\d.,eE]*")


class Stream:
    def __init__(self, files: ParquetFiles, resources: Resources) -> None:
        self.files, self.size, self.passes = files, files.size, Passes(files, resources)
        self._known: dict[Reduction[Any], Any] = {}
        self._announced: dict[Reduction[Any], None] = {}
        # What has been asked since the last model was begun.
        self._used: set[Reduction[Any]] = set()
        self.head = StandIn(self, RowBlock(pa.table({}), np.arange(min(self.size, _HEAD_ROWS)), files.pieces[0]))

    def announce(self, *reductions: Reduction[Any]) -> None:
        """Has the next pass work these out too, since they will be asked."""
        self._announced |= dict.fromkeys(reductions)

    def ask(self, reduction: Reduction[R]) -> R | None:
        """Its result, which is None if no row counts. That takes a pass, unless an earlier one has found it."""
        self._used.add(reduction)
        if reduction not in self._known:
            self._learn(reduction)
        return _unless_error(self._known[reduction])  # type: ignore[no-any-return]

    def now(self, *reductions: Reduction[Any]) -> list[Any]:
        """Their results from a pass of their own. They are not kept."""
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
        """Whether each tree is a key of these cells, or uses only columns that are."""
        whole = {*self.columns_of(*(key for key in cells.keys if key.kind == "name"))}
        return all(tree in cells.keys or {*self.columns_of(tree)} <= whole for tree in trees)

    def stand_in(self, block: RowBlock) -> "StandIn":
        """These rows as a table. It is the same one each time, so that no column is read for it twice."""
        return block.once(StandIn, lambda: StandIn(self, block))

    def columns_of(self, *trees: Node | None) -> tuple[str, ...]:
        return self.stored(names_in(*trees))

    def stored(self, names: Iterable[str]) -> tuple[str, ...]:
        """The columns that these names find, as the files spell and order them."""
        found = {*map(self.head.find, names)}
        return tuple(own for own, name in zip(self.files.schema.names, self.head.names, strict=True) if name in found)

    def spellings_of(self, columns: Iterable[str]) -> list[Spellings]:
        """The reductions that list the labels of those of these columns that have any."""
        return [Spellings(name) for name in columns if _is_spelt(self.files.schema.field(name))]

    def _learn(self, *wanted: Reduction[Any]) -> None:
        """One pass, for these and for all that has been announced.

        The announced tallies of one weigher are counted as one, which is then also the table that raking needs. If
        that has too many cells, they wait for the next pass, in which each is counted by itself.
        """
        due, tallies = dict.fromkeys(wanted), dict[Weigher, list[Tally]]()
        for reduction in self._announced:
            if not isinstance(reduction, Tally):
                due[reduction] = None
            elif not self.counted_cells(reduction.weigher, reduction.keys):
                tallies.setdefault(reduction.weigher, []).append(reduction)
        for weigher, own in tallies.items():
            joint = self.tally(weigher, (key for tally in own for key in tally.keys))
            due |= dict.fromkeys(own if joint in self._known else [joint])
        self._announced = {tally: None for own in tallies.values() for tally in own if tally not in due}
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


def _is_spelt(field: Any) -> bool:
    """Whether a column holds labels: text, dates and times, or true and false with gaps."""
    return is_text(field.type) or pa.types.is_temporal(field.type) or is_gappy_truth(field)


def _unless_error(result: Any) -> Any:
    if isinstance(result, ProblemError):
        raise result
    return result


class StandIn(StreamPart):
    """Some rows of a stream, as a table that has all the stream's columns, each with all its labels.

    A column that the block lacks is read from the files when it is asked for.
    """

    def __init__(self, stream: Stream, block: RowBlock) -> None:
        self.stream, self.block, files = stream, block, stream.files
        super().__init__(
            files.source,
            files.schema.names,
            block.size,
            self._cells_at,
            lambda row, column: files.position(row if row == HEADER_ROW else int(block.rows[row]), column),
        )

    def _cells_at(self, at: int) -> ArrowCells:
        field, cells = self.stream.files.schema.field(at), self.block.cells
        if field.name in cells.column_names:
            array = cells[field.name].cast(field.type)
        else:
            order = np.argsort(self.block.rows)
            array = self.stream.files.column(field.name, self.block.rows[order]).take(from_numpy(np.argsort(order)))
        if _is_spelt(field):
            return _Text(array, list(self.stream.ask(Spellings(field.name)) or ()))
        return plain_cells(field, array)


class _Text(ArrowCells):
    """With every label of the whole column, in its order, though these rows may lack some."""

    def __init__(self, array: Arrow, spellings: Sequence[str]) -> None:
        super().__init__(array)
        self._spellings = [*spellings, ""]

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
        return whole.with_codes(whole.codes[len(self._spellings) :])
