"""A column of text held by pyarrow, read without a Python step per row."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.arrow import Arrow, chunks, from_numpy, from_texts, nulls, to_numpy
from maxent_cli.tables.cells import CellError, Cells, has_long_integers, numbers_or_labels
from maxent_cli.tables.codes import codes_among, may_merge_codes
from maxent_cli.tables.levels import labels_from, per_row
from maxent_cli.tables.notation import COMMA, POINT, Doubt, Habits, is_missing, marks_shown, plainly, read_numbers

SAMPLE = 1000


class TextCells(Cells):
    def __init__(self, texts: Arrow, habits: Habits) -> None:
        self._texts, self._habits = texts, habits

    def column(self) -> Column:
        if (numbers := self._plain_numbers()) is not None:
            return self._unless_codes(numbers)
        codes, distinct = self._encoded()
        reading = read_numbers(distinct, self._habits)
        if not reading.all_numbers:
            return labels_from(codes, distinct.to_pylist(), reading.values)
        if reading.doubt:
            raise _doubtful(reading.doubt, codes, distinct)
        if has_long_integers(reading.values):
            return numbers_or_labels(codes, distinct.to_pylist(), reading.values)
        return self._unless_codes(per_row(reading.values, codes))

    def spelt(self) -> Labels:
        """Labels whatever they look like, which arithmetic may still read as numbers."""
        codes, distinct = self._encoded()
        return labels_from(codes, distinct.to_pylist(), read_numbers(distinct, self._habits).values)

    def _unless_codes(self, numbers: Floats) -> Column:
        if not may_merge_codes(self._texts, numbers):
            return numbers
        codes, distinct = self._encoded()
        readings = np.full(len(distinct) + 1, np.nan)
        readings[codes] = numbers
        return codes_among(codes, distinct.to_pylist(), readings[:-1]) or numbers

    def portable(self) -> Arrow:
        texts, habits = self._texts, self._habits
        if habits.separator == "," or not (
            _any_has(texts, COMMA) or (habits.doubts_points() and _any_has(texts, POINT))
        ):
            return texts
        codes, distinct = self._encoded()
        reading = read_numbers(distinct, habits)
        is_number = ~np.isnan(reading.values)
        # A few words, such as "no answer", do not stop the rest from being numbers.
        if reading.doubt or (2 * np.count_nonzero(is_number[codes]) < len(codes) and not reading.all_numbers):
            return texts
        return pc.if_else(from_numpy(is_number), plainly(distinct, reading.decimal), distinct).take(from_numpy(codes))

    def labels(self) -> Labels:
        codes, distinct = self._encoded()
        return labels_from(codes, distinct.to_pylist())

    def typed(self) -> Arrow:
        return self._texts

    def rewritten(self, texts: Sequence[str | None]) -> Cells:
        return TextCells(from_texts(texts), self._habits)

    def _plain_numbers(self) -> Floats | None:
        """The usual column of numbers, by a cast alone. None leaves the column to the general reading."""
        texts = self._texts
        if texts.null_count or self._habits.points_are_decimal:
            return None
        sample = texts.slice(0, SAMPLE)
        shown = marks_shown([sample])
        if shown != {POINT} and (shown or self._habits.doubts_points()) and _any_has(texts, POINT):
            return None
        if shown == {COMMA}:
            texts = pc.replace_substring(texts, COMMA, POINT)
            sample = texts.slice(0, SAMPLE)
        # A cast that fails is slow, as it words a complaint about every cell: so each is tried on a sample first.
        for cast in (_cast, _cast_around_gaps):
            if cast(sample) is not None and (numbers := cast(texts)) is not None:
                return None if has_long_integers(numbers) else numbers
        return None

    def _encoded(self) -> tuple[Indices, Arrow]:
        parts = chunks(pc.dictionary_encode(self._texts))
        indices = pa.chunked_array([part.indices for part in parts], pa.int32())
        codes = np.concatenate([np.empty(0, np.intp), *map(to_numpy, indices.chunks)])
        if (missing := nulls(indices)) is not None:
            codes[missing] = MISSING
        return codes, parts[-1].dictionary if parts else from_texts([])


def _any_has(texts: Arrow, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def _cast(texts: Arrow) -> Floats | None:
    try:
        numbers: Floats = to_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return None if np.isnan(numbers).any() else numbers


def _cast_around_gaps(texts: Arrow) -> Floats | None:
    """As `_cast`, for cells that may be padded or missing."""
    trimmed = pc.utf8_trim_whitespace(texts)
    present = ~is_missing(trimmed)
    if (found := _cast(trimmed.filter(from_numpy(present)))) is None:
        return None
    numbers = np.full(len(texts), np.nan)
    numbers[present] = found
    return numbers


def _doubtful(doubt: Doubt, codes: Indices, distinct: Arrow) -> CellError:
    row, text = int((codes == doubt.at).argmax()), distinct[doubt.at].as_py().strip()
    if doubt.rival is not None:
        complaint = f"`{text}` and `{distinct[doubt.rival].as_py().strip()}` do not use the same decimal mark"
        return CellError(row, "table-number", complaint, "write the whole column with points, or with commas")
    whole, decimal = text.replace(",", "").replace(".", ""), text.replace(",", ".")
    hint = f"write it as {whole} or as {text}0, and the rest of the column likewise"
    return CellError(row, "table-number", f"`{text}` could mean {whole} or {decimal}", hint)
