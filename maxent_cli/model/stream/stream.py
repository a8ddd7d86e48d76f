"""A streamed table, and the answers that passes over it have given so far."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.labels import Column, Labels
from maxent_cli.language.tree import Node
from maxent_cli.model.stream import settings
from maxent_cli.model.stream.blocks import Excerpt, PartOfStream, Weigher, names_in, plain_cells
from maxent_cli.model.stream.passes import Passes, Question
from maxent_cli.model.stream.resources import Resources, room
from maxent_cli.model.stream.tally import Cells, Spellings, Tally, TooMany
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.arrow import Arrow, as_text, from_numpy, from_texts
from maxent_cli.tables.arrow_cells import ArrowCells
from maxent_cli.tables.columns import HEADER_ROW
from maxent_cli.tables.parquet_files import ParquetFiles, is_gappy_truth, is_text

R = TypeVar("R")
_NUMBER_WITH_A_COMMA = re.compile(r"[-+−\d\s.,'’]*,\d[-+\d.,eE]*")


class Pending:
    """In place of an answer that the next pass will bring."""


class Stream:
    def __init__(self, files: ParquetFiles, resources: Resources) -> None:
        self.files, self.size, self.passes, self._resources = files, files.size, Passes(files, resources), resources
        self._known: dict[Question[Any], Any] = {}
        self._used: set[Question[Any]] = set()
        # By the identity of their rows, which are held so that it stays their own.
        self._stand_ins: dict[int, tuple[object, StandIn]] = {}
        # The columns that have had to be read for a stand-in alone. The next sample brings them along.
        self.missed: dict[str, None] = {}
        self.head = StandIn(self, Excerpt(pa.table({}), np.arange(min(self.size, settings.HEAD_ROWS))))

    def ask(self, question: Question[R]) -> R | Pending | None:
        """None if no row counts."""
        self._used.add(question)
        if question not in self._known:
            if (pending := self._resources.pending) is not None:
                pending.setdefault(self, {})[question] = None
                return Pending()
            self.learn([question])
        return _unless_error(self._known[question])  # type: ignore[no-any-return]

    def now(self, *questions: Question[Any]) -> list[Any]:
        """From a pass of their own, and not kept."""
        return [*map(_unless_error, self._answers(questions))]

    def learn(self, questions: Iterable[Question[Any]]) -> None:
        merged = self._merged(questions)
        self._known.update(zip(merged, self._answers(merged), strict=True))

    def forget_the_unused(self) -> None:
        self._known = {question: answer for question, answer in self._known.items() if question in self._used}
        self._used, self._stand_ins = set(), {}

    def settled(self, calculate: Callable[[], R]) -> R:
        return self._resources.settled(calculate)

    def cells(self, weighting: Weigher, keys: Iterable[Node]) -> Cells | TooMany | Pending | None:
        """On which these keys are constant. They may be finer than that needs."""
        keys = tuple(dict.fromkeys(keys))
        found = self.counted_cells(weighting, keys)
        return self.ask(self._tally(weighting, keys)) if found is None else found

    def counted_cells(self, weighting: Weigher, keys: Sequence[Node]) -> Cells | None:
        """Likewise, if some pass has already counted any."""
        for question, cells in self._known.items():
            is_alike = isinstance(question, Tally) and question.weighting == weighting
            if is_alike and isinstance(cells, Cells) and self.are_constant(keys, cells):
                self._used.add(question)
                return cells
        return None

    def are_constant(self, trees: Sequence[Node], cells: Cells) -> bool:
        """Within each of these cells."""
        whole = {*self.columns_of(*(key for key in cells.keys if key.kind == "name"))}
        return all(tree in cells.keys or {*self.columns_of(tree)} <= whole for tree in trees)

    def stand_in(self, rows: Excerpt | tuple[Excerpt, ...]) -> "StandIn":
        """For rows that are part of an answer. It is kept, and so are the columns that have been read from it."""
        if id(rows) not in self._stand_ins:
            self._stand_ins[id(rows)] = rows, StandIn(self, rows if isinstance(rows, Excerpt) else Excerpt.joined(rows))
        return self._stand_ins[id(rows)][1]

    def most_cells(self, columns: int) -> int:
        a_cell = settings.BYTES_A_VALUE * columns + 3 * settings.BYTES_A_ROW
        return max(settings.FEWEST_CELLS, int(settings.CELLS_SHARE * room() / a_cell))

    def columns_of(self, *trees: Node | None) -> tuple[str, ...]:
        return self.stored(names_in(*trees))

    def stored(self, names: Iterable[str]) -> tuple[str, ...]:
        """The columns that these names find, as the files spell and order them."""
        found = {*map(self.head.find, names)}
        return tuple(own for own, name in zip(self.files.schema.names, self.head.names, strict=True) if name in found)

    def spellings(self, column: str) -> Sequence[str] | None:
        """None if they are not known, or are too many to keep."""
        found = self._known.get(question := Spellings(column))
        return None if found is None or question.is_final(found) else list(found)

    def knows_labels(self, columns: Sequence[str]) -> bool:
        """All that these columns have, if any. Those that are not known yet are asked for."""
        for column in columns:
            if _is_spelt(self.files.schema.field(column).type):
                self.ask(Spellings(column))
        return all(map(self._knows_labels_of, columns))

    def _knows_labels_of(self, column: str) -> bool:
        kind = (field := self.files.schema.field(column)).type
        is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)
        return (is_number and not is_gappy_truth(field)) or self.spellings(column) is not None

    def _tally(self, weighting: Weigher, keys: tuple[Node, ...]) -> Tally:
        return Tally(weighting, keys, columns := self.columns_of(*keys), self.most_cells(len(columns)))

    def _merged(self, pending: Iterable[Question[Any]]) -> list[Question[Any]]:
        """The tallies of one weighting are first tried as one, which is then also the table that raking needs."""
        others, tallies = list[Question[Any]](), dict[Weigher, list[Tally]]()
        for question in pending:
            (tallies.setdefault(question.weighting, []) if isinstance(question, Tally) else others).append(question)  # type: ignore[arg-type]
        for weighting, own in tallies.items():
            joint = self._tally(weighting, tuple(dict.fromkeys(key for tally in own for key in tally.keys)))
            others += own if joint in self._known else [joint]
        return others

    def _answers(self, questions: Sequence[Question[Any]]) -> list[Any]:
        wanted = {name for each in questions for name in (*self.columns_of(*each.trees), *each.columns)}
        return self.passes.answers(questions, [name for name in self.files.schema.names if name in wanted])


def _is_spelt(kind: Any) -> bool:
    """Dates and times are labels, as text is."""
    return is_text(kind) or bool(pa.types.is_temporal(kind))


def _unless_error(answer: Any) -> Any:
    if isinstance(answer, ProblemError):
        raise answer
    return answer


class StandIn(PartOfStream):
    """Some rows of a stream, as a table with all of its columns. One that the excerpt lacks is read when asked for."""

    def __init__(self, stream: Stream, excerpt: Excerpt) -> None:
        self.stream, self.excerpt, files = stream, excerpt, stream.files
        super().__init__(
            files.source,
            files.schema.names,
            len(excerpt.rows),
            self._cells_at,
            lambda row, column: files.position(row if row == HEADER_ROW else int(excerpt.rows[row]), column),
        )

    def _cells_at(self, at: int) -> ArrowCells:
        field, cells = self.stream.files.schema.field(at), self.excerpt.cells
        array = cells[field.name].cast(field.type) if field.name in cells.column_names else self._read_now(field.name)
        if _is_spelt(field.type):
            return _Text(array, self.stream.spellings(field.name) or ())
        return plain_cells(field, array)

    def _read_now(self, name: str) -> Arrow:
        self.stream.missed[name] = None
        order: Indices = np.argsort(self.excerpt.rows)
        return self.stream.files.column(name, self.excerpt.rows[order]).take(from_numpy(np.argsort(order)))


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
