"""A column of text held by pyarrow, read without a step of Python for each row."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.arrow import Arrow, bytes_at, from_numpy, from_texts, nulls, text_lengths, to_numpy
from maxent_cli.tables.cells import CellError, StoredCells, has_long_integers, numbers_or_labels
from maxent_cli.tables.levels import labels_from, per_row
from maxent_cli.tables.notation import (
    COMMA,
    POINT,
    SAMPLE,
    NumberDoubt,
    NumberHabits,
    is_missing,
    marks_shown,
    plainly,
    read_numbers,
)

# R writes the label "NA" in quotes and a missing cell without, and parsing drops the quotes. So a text file is parsed
# with this in place of "NA". Its last character counts as a space, and is tidied away.
QUOTED_NA = "NA\x1e"
_ZERO, _NINE, _POINT = b"09."


@entity
class TextCells(StoredCells):
    """Strings, which may be dictionary-encoded if they `are_labels`."""

    texts: Arrow
    habits: NumberHabits = NumberHabits()
    # Labels stay so whatever they look like, though arithmetic may still read them as numbers.
    are_labels: bool = False
    # The texts that are missing among labels. None in a table of levels, where even NA is one.
    missing_marks: Collection[str] | None = None
    has_quoted_na: bool = False

    def column(self) -> Column:
        numbers = None if self.are_labels else self._plain_numbers()
        if numbers is not None and not _may_be_codes(self.texts, numbers):
            return numbers
        codes, distinct = self._encoded()
        reading = read_numbers(distinct, self.habits)
        if self.are_labels or not reading.all_numbers:
            return labels_from(codes, self._levels(distinct), reading.values)
        if reading.doubt:
            raise _doubtful(reading.doubt, codes, distinct)
        if _may_be_codes(distinct, reading.values):
            return numbers_or_labels(codes, self._levels(distinct), reading.values)
        return per_row(reading.values, codes)

    def labels(self) -> Labels:
        codes, distinct = self._encoded()
        return labels_from(codes, self._levels(distinct))

    def typed(self) -> Arrow:
        if pa.types.is_dictionary(self.texts.type):
            return self.texts.cast(pa.string())
        return pc.replace_substring(self.texts, QUOTED_NA, "NA") if self.has_quoted_na else self.texts

    def portable(self) -> Arrow:
        texts, habits = self.typed(), self.habits
        if habits.separator == "," or not (_has(texts, COMMA) or (habits.doubts_points() and _has(texts, POINT))):
            return texts
        codes, distinct = TextCells(texts)._encoded()
        reading = read_numbers(distinct, habits)
        is_number = ~np.isnan(reading.values)
        # A few words, such as "no answer", do not stop the rest from being numbers.
        if reading.doubt or (2 * np.count_nonzero(is_number[codes]) < len(codes) and not reading.all_numbers):
            return texts
        return pc.if_else(from_numpy(is_number), plainly(distinct, reading.decimal), distinct).take(from_numpy(codes))

    def is_padded(self) -> bool:
        return _is_padded(self.texts)

    def rewritten(self, texts: Sequence[str | None]) -> StoredCells:
        return replace(self, texts=from_texts(texts), are_labels=False)

    def _plain_numbers(self) -> Floats | None:
        """The usual column of numbers, by a cast alone. None leaves the column to the general reading."""
        texts = self.texts
        if texts.null_count:
            return None
        shown = marks_shown([texts])
        if shown != {POINT} and (shown or self.habits.doubts_points()) and _has(texts, POINT):
            return None
        if shown == {COMMA}:
            texts = pc.replace_substring(texts, COMMA, POINT)
        # A cast that fails is slow, as it words a complaint about every cell: so each is tried on a sample first.
        for cast in (_cast, _cast_around_gaps):
            if cast(texts[:SAMPLE]) is not None and (numbers := cast(texts)) is not None:
                return numbers
        return None

    def _encoded(self) -> tuple[Indices, Arrow]:
        """Each cell's code, and the distinct texts that the codes stand for."""
        encoded = pc.dictionary_encode(self.texts)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        codes = to_numpy(encoded.indices).astype(np.intp)
        if (missing := nulls(encoded.indices)) is not None:
            codes[missing] = MISSING
        return codes, encoded.dictionary

    def _levels(self, distinct: Arrow) -> list[str]:
        """The distinct texts in Python, with an empty one for each that marks a missing cell."""
        texts: list[str] = distinct.to_pylist()
        if self.missing_marks is None:
            return texts
        # Beside a quoted "NA", a bare one is missing even if the problem names that label.
        marks = {*self.missing_marks, *(["NA"] if QUOTED_NA in texts else [])}
        return ["" if text.strip() in marks and text != QUOTED_NA else text for text in texts]


def _has(texts: Arrow, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def _cast(texts: Arrow) -> Floats | None:
    """The numbers, if every cell is one as a program writes it."""
    try:
        numbers: Floats = to_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return None if np.isnan(numbers).any() else numbers


def _cast_around_gaps(texts: Arrow) -> Floats | None:
    """The numbers, if every cell is missing, or is one as a program writes it, with or without spaces round it."""
    trimmed = pc.utf8_trim_whitespace(texts)
    present = ~is_missing(trimmed)
    if (found := _cast(trimmed.filter(from_numpy(present)))) is None:
        return None
    numbers = np.full(len(texts), np.nan)
    numbers[present] = found
    return numbers


def _may_be_codes(texts: Arrow, numbers: Floats) -> bool:
    """A quick look for what `numbers_or_labels` would keep as labels, which rules out nearly every column.

    Two codes have one value only if some cell has an idle zero, and the cells differ in form.
    """
    if has_long_integers(numbers):
        return True
    if (numbers < 0).any():
        return False
    if _is_padded(texts):
        lengths = text_lengths(texts)
        if np.ptp(lengths[lengths > 0]):
            return True
    fractional = numbers > np.floor(numbers)
    if (
        not fractional.any()
        or (fractional & (numbers < 1)).any()
        or not (bytes_at(texts, -1)[fractional] == _ZERO).any()
    ):
        return False
    sample = texts[int(fractional.argmax())].as_py()
    return bool((bytes_at(texts, sample.find(".") - len(sample))[fractional] != _POINT).any())


def _is_padded(texts: Arrow) -> bool:
    """Whether some cell starts with a zero and another digit."""
    if not (zeros := bytes_at(texts, 0) == _ZERO).any():
        return False
    seconds = bytes_at(texts, 1)
    return bool((zeros & (seconds >= _ZERO) & (seconds <= _NINE) & (text_lengths(texts) > 1)).any())


def _doubtful(doubt: NumberDoubt, codes: Indices, distinct: Arrow) -> CellError:
    row, text = int((codes == doubt.at).argmax()), distinct[doubt.at].as_py().strip()
    if doubt.rival is not None:
        complaint = f"`{text}` and `{distinct[doubt.rival].as_py().strip()}` do not use the same decimal mark"
        return CellError(row, "table-number", complaint, "write the whole column with points, or with commas")
    whole, decimal = text.replace(",", "").replace(".", ""), text.replace(",", ".")
    hint = f"write it as {whole} or as {text}0, and the rest of the column likewise"
    return CellError(row, "table-number", f"`{text}` could mean {whole} or {decimal}", hint)
