"""The cells of one column as their source holds them, and whether they are numbers or labels.

This module has the kinds that need no pyarrow until they are written out, so that a problem with inline rows starts
quickly. `arrow_cells` and `text_cells` have the other two.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.grouping import group_by
from maxent_cli.tables.levels import MISSING_MARKERS, coded, labels_from, per_row

# From here on, a float no longer holds every whole number.
EXACT_INTEGERS = 2**53
# These two patterns mean the same to Python and to pyarrow's RE2.
EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
INFINITY = r"(?i:inf|infinity)"
_DECIMAL = rf"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){EXPONENT}"
_PLAIN = re.compile(rf"[+-]?(?:{_DECIMAL}|{INFINITY})", re.ASCII)
_FRACTION = re.compile(rf"([+-]?{_DECIMAL}) */ *({_DECIMAL})")
_CODE = re.compile(r"([0-9]+)(?:\.0+|(\.[0-9]+))?")
_PADDED = re.compile(r"0[0-9]")


class CellError(Exception):
    """A cell cannot be read. Its table turns this into a diagnostic, since it knows where the cell stands."""

    def __init__(self, row: int, code: str, complaint: str, hint: str | None = None) -> None:
        self.row, self.code, self.complaint, self.hint = row, code, complaint, hint


class StoredCells(ABC):
    """One column of a source."""

    @abstractmethod
    def column(self) -> Column:
        """Numbers if every cell is a number or missing, otherwise labels. Raises `CellError`."""

    @abstractmethod
    def labels(self) -> Labels:
        """The cells as text, whatever they hold."""

    @abstractmethod
    def typed(self) -> Any:
        """The cells as they came in, as a pyarrow array."""

    def portable(self) -> Any:
        """The pyarrow array of `typed`, with numbers spelt so that they mean the same in a CSV file with commas."""
        return self.typed()

    def is_padded(self) -> bool:
        """Whether some cell starts with a zero that a number would lose."""
        return any(map(_PADDED.match, self.labels().levels))

    def rewritten(self, texts: Sequence[str | None]) -> "StoredCells":
        """Other texts, to be read in the same notation as these cells."""
        return WrittenCells(texts)


class NumberCells(StoredCells):
    """A NumPy array of floats, integers or booleans. Where `missing` holds, its values are arbitrary."""

    def __init__(self, values: NDArray[Any], missing: Mask | None = None) -> None:
        self._values = values
        self._missing = missing if missing is not None and missing.any() else None

    def column(self) -> Column:
        kind = self._values.dtype.kind
        if kind == "b":
            return self._values if self._missing is None else self.labels()
        is_short = kind == "f" and self._values.itemsize < 8
        numbers = as_printed(self._values) if is_short else self._values.astype(np.float64, copy=False)
        if self._missing is not None:
            numbers = np.where(self._missing, np.nan, numbers)
        if kind != "f" and has_long_integers(numbers):
            codes, distinct = self._distinct()
            return numbers_or_labels(codes, [*map(str, distinct)], distinct.astype(np.float64))
        return numbers

    def labels(self) -> Labels:
        codes, distinct = self._distinct()
        return labels_from(codes, [*map(text_of, distinct)])

    def typed(self) -> Any:
        from maxent_cli.tables.arrow import from_numpy

        return from_numpy(self._values, self._missing)

    def _distinct(self) -> tuple[Indices, NDArray[Any]]:
        """Each cell's code, and the values that the codes stand for, in the order in which they first appear."""
        present = slice(None) if self._missing is None else ~self._missing
        values = self._values[present]
        groups = group_by(values)
        codes = np.full(len(self._values), MISSING, dtype=np.intp)
        codes[present] = groups.of_row
        return codes, values[groups.first]


class WrittenCells(StoredCells):
    """Python strings, in which numbers are written as in a program. None is a missing cell.

    With `fractions`, 1/3 is a number. Texts that `are_labels` stay so, as "007" should, though arithmetic may still
    read them as numbers.
    """

    def __init__(self, texts: Sequence[str | None], *, fractions: bool = False, are_labels: bool = False) -> None:
        self._texts, self._fractions, self._are_labels = texts, fractions, are_labels

    def column(self) -> Column:
        labels = self.labels()
        if labels.readings is not None and not self._are_labels:  # all are true or false
            truths = per_row(labels.readings, labels.codes)
            return labels if np.isnan(truths).any() else truths.astype(np.bool_)
        readings = np.array([*map(self._number, labels.levels)], np.float64)
        words = (labels.levels[at].lower() for at in np.flatnonzero(np.isnan(readings)))
        if self._are_labels or not all(word in MISSING_MARKERS for word in words):
            return labels_from(labels.codes, labels.levels, readings)
        return numbers_or_labels(labels.codes, labels.levels, readings)

    def labels(self) -> Labels:
        codes, distinct = coded(self._texts)
        return labels_from(codes, [text or "" for text in distinct])

    def typed(self) -> Any:
        from maxent_cli.tables.arrow import from_texts

        return from_texts(self._texts)

    def rewritten(self, texts: Sequence[str | None]) -> StoredCells:
        return WrittenCells(texts, fractions=self._fractions)

    def _number(self, text: str) -> float:
        text = text.replace("−", "-")
        if _PLAIN.fullmatch(text):
            return float(text)
        fraction = _FRACTION.fullmatch(text) if self._fractions else None
        return float(fraction[1]) / float(fraction[2]) if fraction and float(fraction[2]) else math.nan


class LabelCells(StoredCells):
    """Labels that are ready made, such as the value labels of SPSS, whose readings are their codes."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    def labels(self) -> Labels:
        return self._labels

    column = labels

    def typed(self) -> Any:
        from maxent_cli.tables.arrow import from_column

        return from_column(self._labels)


def numbers_or_labels(codes: Indices, texts: Sequence[str], readings: Floats) -> Column:
    """A column of numerals as numbers, unless that would lose what tells two of them apart.

    The cells are `texts[codes]`, and `readings` are the values of `texts`, NaN for a missing one. Identifiers whose
    last digits a float would drop stay labels. So do codes, if two of them have one value.
    """
    long = np.flatnonzero(np.abs(readings) >= EXACT_INTEGERS).tolist()
    whole = {digits: abs(readings[at]) for at in long if (digits := texts[at].strip().lstrip("+-0")).isdigit()}
    if any(digits != f"{value:.0f}" for digits, value in whole.items()):
        would_merge = len(set(whole.values())) < len(whole)
        return labels_from(codes, texts, None if would_merge else readings)
    if levels := _clashing_codes(texts, readings):
        return labels_from(codes, levels, readings)
    return per_row(readings, codes)


def _clashing_codes(texts: Sequence[str], readings: Floats) -> list[str] | None:
    """A level for each text, if they are codes of which two have one value: 042 and 42, or sections 7.10 and 7.1.

    1.0 and 1 are one code, and get the spelling of the first.
    """
    numerals = np.flatnonzero(~np.isnan(readings)).tolist()
    values = len(set(readings[numerals].tolist()))
    if values == len(numerals):
        return None
    spelt: dict[int, str] = {}
    for at in numerals:
        match = _CODE.fullmatch(texts[at].strip())
        # A sign, an exponent or a fraction below 1 shows a measurement, where 0.5 is 0.50.
        if not match or (code := match[1] + (match[2] or "")).startswith("0."):
            return None
        spelt[at] = code
    if len(set(spelt.values())) == values:
        return None
    first_typed: dict[str, str] = {}
    return [first_typed.setdefault(spelt[at], text) if at in spelt else "" for at, text in enumerate(texts)]


def are_whole(numbers: NDArray[Any]) -> bool:
    """Whether every number is an integer, and so small that a float holds it exactly."""
    return not has_long_integers(numbers) and bool((numbers == np.rint(numbers)).all())


def has_long_integers(numbers: Floats) -> bool:
    return bool((np.abs(numbers) >= EXACT_INTEGERS).any())


def as_printed(values: NDArray[Any]) -> Floats:
    """32-bit floats as the decimals that they print as: 0.1, which a problem compares with, and not 0.10000000149."""
    from maxent_cli.tables.arrow import from_numpy, to_numpy

    return to_numpy(from_numpy(values.astype(np.float32, copy=False)).cast("string").cast("float64"))


def text_of(value: object) -> str:
    """A value as a person would type it: 120 for 120.0, and nothing for NaN."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value + 0).removesuffix(".0")
    return "" if value is None else str(value)


def last_digit(text: str, value: float) -> float:
    """The place value of the last digit of `text`, which reads as `value` in whatever notation."""
    if "/" in text:
        return 0.0
    mantissa = re.split("[eE]", text)[0]
    significant = re.sub("[^0-9]", "", mantissa).lstrip("0")
    if value == 0:
        decimals = re.search("[.,]([0-9]*)", mantissa)
        return float(f"1e-{len(decimals[1]) if decimals else 0}")
    leading_place = round(math.log10(abs(value)) - math.log10(float(f"0.{significant}")))
    return float(f"1e{leading_place - len(significant)}")
