"""One column's cells, as numbers or as text held by Python. Nothing here needs pyarrow until output."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.tables.levels import MISSING_MARKERS, labels_from, per_row

# These patterns mean the same to Python and to pyarrow's RE2.
EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
INFINITY = r"(?i:inf|infinity)"
_DECIMAL = rf"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){EXPONENT}"
_PLAIN = re.compile(rf"[+-]?(?:{_DECIMAL}|{INFINITY})", re.ASCII)
_FRACTION = re.compile(rf"([+-]?{_DECIMAL}) */ *({_DECIMAL})")
_EXACT_INTEGERS = 2**53


class CellError(Exception):
    """A cell cannot be read. The table knows where it stands."""

    def __init__(self, row: int, code: str, complaint: str, hint: str | None = None) -> None:
        super().__init__(complaint)
        self.row, self.code, self.complaint, self.hint = row, code, complaint, hint


class Cells(ABC):
    @abstractmethod
    def column(self) -> Column: ...

    @abstractmethod
    def labels(self) -> Labels: ...

    @abstractmethod
    def typed(self) -> Any: ...

    def portable(self) -> Any:
        return self.typed()

    def rewritten(self, texts: Sequence[str | None]) -> "Cells":
        """Other texts, to be read by the same rules as these."""
        return WrittenCells(texts)


class NumberCells(Cells):
    """A NumPy array of floats, integers or booleans."""

    def __init__(self, values: NDArray[Any], missing: Mask | None = None) -> None:
        self._values = values
        self._missing = missing if missing is not None and missing.any() else None

    def column(self) -> Column:
        if self._values.dtype.kind == "b":
            return self._values if self._missing is None else self.labels()
        is_short = self._values.dtype.kind == "f" and self._values.itemsize < 8
        numbers = as_printed(self._values) if is_short else self._values.astype(np.float64, copy=False)
        if self._missing is not None:
            numbers = np.where(self._missing, np.nan, numbers)
        if self._values.dtype.kind != "f" and has_long_integers(numbers):
            codes, distinct = self._distinct()
            return numbers_or_labels(codes, [str(value) for value in distinct], distinct.astype(np.float64))
        return numbers

    def labels(self) -> Labels:
        codes, distinct = self._distinct()
        return labels_from(codes, [text_of(value) for value in distinct])

    def typed(self) -> Any:
        from maxent_cli.tables.arrow import from_numpy

        return from_numpy(self._values, self._missing)

    def _distinct(self) -> tuple[Indices, NDArray[Any]]:
        present = slice(None) if self._missing is None else ~self._missing
        distinct, first, sorted_codes = np.unique(self._values[present], return_index=True, return_inverse=True)
        by_appearance = np.argsort(first)
        codes = np.full(len(self._values), MISSING, dtype=np.intp)
        codes[present] = np.argsort(by_appearance)[sorted_codes]
        return codes, distinct[by_appearance]


def as_printed(values: NDArray[Any]) -> Floats:
    """The float32 0.1 as 0.1, which is what a problem compares it with, rather than 0.10000000149."""
    from maxent_cli.tables.arrow import from_numpy, to_numpy

    return to_numpy(from_numpy(values.astype(np.float32, copy=False)).cast("string").cast("float64"))


class WrittenCells(Cells):
    """Text from a problem file or a Python list, where numbers are written as in a program."""

    def __init__(self, texts: Sequence[str | None], *, fractions: bool = False, quoted: bool = False) -> None:
        """`quoted` texts stay labels, as "007" should, though arithmetic may still read them as numbers."""
        self._texts, self._fractions, self._quoted = texts, fractions, quoted

    def column(self) -> Column:
        labels = self.labels()
        if labels.readings is not None:
            truths = per_row(labels.readings, labels.codes)
            return labels if np.isnan(truths).any() else truths.astype(np.bool_)
        readings = np.array([self._number(level) for level in labels.levels], dtype=np.float64)
        words = (labels.levels[at].lower() for at in np.flatnonzero(np.isnan(readings)))
        if not self._quoted and all(word in MISSING_MARKERS for word in words):
            return _codes(labels, readings) or numbers_or_labels(labels.codes, labels.levels, readings)
        return labels_from(labels.codes, labels.levels, readings)

    def labels(self) -> Labels:
        known = {text: code for code, text in enumerate(dict.fromkeys(self._texts))}
        codes = np.fromiter(map(known.__getitem__, self._texts), dtype=np.intp, count=len(self._texts))
        return labels_from(codes, [text or "" for text in known])

    def typed(self) -> Any:
        from maxent_cli.tables.arrow import from_texts

        return from_texts(self._texts)

    def rewritten(self, texts: Sequence[str | None]) -> Cells:
        return WrittenCells(texts, fractions=self._fractions)

    def _number(self, text: str) -> float:
        text = text.replace("−", "-")
        if _PLAIN.fullmatch(text):
            return float(text)
        fraction = _FRACTION.fullmatch(text) if self._fractions else None
        return float(fraction[1]) / float(fraction[2]) if fraction and float(fraction[2]) else math.nan


def _codes(labels: Labels, readings: Floats) -> Labels | None:
    if len(set(readings.tolist())) == len(readings):
        return None
    from maxent_cli.tables.codes import codes_among

    return codes_among(labels.codes, labels.levels, readings)


def text_of(value: object) -> str:
    """A value as a person would type it: 120 for 120.0, and nothing for NaN."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value + 0).removesuffix(".0")
    return "" if value is None else str(value)


def has_long_integers(numbers: Floats) -> bool:
    return bool((np.abs(numbers) >= _EXACT_INTEGERS).any())


def numbers_or_labels(codes: Indices, texts: Sequence[str], readings: Floats) -> Column:
    """The numbers that `texts` read as, unless they are identifiers whose last digits a float would lose."""
    long = np.flatnonzero(np.abs(readings) >= _EXACT_INTEGERS)
    digits = [texts[at].strip().lstrip("+-0") for at in long.tolist()]
    whole = {(typed, float(value)) for typed, value in zip(digits, readings[long], strict=True) if typed.isdigit()}
    if all(typed == f"{abs(value):.0f}" for typed, value in whole):
        return per_row(readings, codes)
    merges = len({value for _, value in whole}) < len(whole)
    return labels_from(codes, texts, None if merges else readings)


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
