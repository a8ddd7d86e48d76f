"""Numbers as spreadsheets write them: with a decimal point or a decimal comma, and marks between thousands."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.tables.arrow import Arrow, from_numpy, from_texts, to_numpy
from maxent_cli.tables.cells import EXPONENT, INFINITY
from maxent_cli.tables.levels import MISSING_MARKERS

POINT, COMMA = ".", ","
# So many of a column's first cells show its notation.
SAMPLE = 1000
_GAPS = " \u00a0\u202f\u2009'’"
_MARKERS = from_texts(MISSING_MARKERS)


def _pattern(decimal: str, thousands: str) -> str:
    """A number with this decimal mark, whose thousands may be set apart by the other mark or by gaps."""
    grouped = [rf"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+" for marks in (thousands, _GAPS)]
    lakhs = [r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if thousands == COMMA else []
    whole = "|".join(["[0-9]+", *grouped, *lakhs])
    return rf"^[+−-]?(?:(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){EXPONENT}|{INFINITY})$"


_THOUSANDS = {POINT: COMMA, COMMA: POINT}
_PATTERNS = {decimal: _pattern(decimal, thousands) for decimal, thousands in _THOUSANDS.items()}


@entity
class NumberHabits:
    """What a source says about its numbers beyond the column in hand."""

    separator: str | None = None
    columns: Sequence[Arrow] = ()
    # The column holds binary numbers written out, so its points are certainly decimal.
    points_are_decimal: bool = False

    @cached_property
    def marks(self) -> frozenset[str]:
        """The decimal marks that its columns show beyond doubt."""
        return marks_shown(self.columns)

    def doubts_points(self) -> bool:
        """Whether 1.234 could mean 1234 here."""
        return self.separator == ";" or (self.separator not in (None, ",") and COMMA in self.marks)


@frozen
class NumberDoubt:
    """A text that has no single reading: its place, and that of a `rival` in the other notation, if that is why."""

    at: int
    rival: int | None = None


@frozen
class NumberReading:
    """Some texts read as numbers. `values` is NaN where a text is missing, is no number, or is in doubt."""

    values: Floats
    all_numbers: bool
    doubt: NumberDoubt | None
    decimal: str = POINT


def matches(texts: Arrow, pattern: str) -> Mask:
    """Which texts hold a match for a pattern of RE2."""
    return to_numpy(pc.match_substring_regex(texts, pattern))


def is_missing(trimmed: Arrow) -> Mask:
    """Which texts, with no spaces round them, stand for a missing number."""
    return to_numpy(pc.is_in(pc.ascii_lower(trimmed), value_set=_MARKERS))


def marks_shown(columns: Iterable[Arrow]) -> frozenset[str]:
    """The decimal marks of those columns whose first cells are numbers in one notation only."""
    marks = set()
    for column in columns:
        texts = pc.utf8_trim_whitespace(column[:SAMPLE])
        missing = is_missing(texts)
        fitting = [mark for mark, pattern in _PATTERNS.items() if (matches(texts, pattern) | missing).all()]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return frozenset(marks)


def read_numbers(texts: Arrow, habits: NumberHabits) -> NumberReading:
    """Every text in the one notation that fits them all. If both do, as for 1,234, the source's habits may decide."""
    texts = pc.utf8_trim_whitespace(texts)
    fits = {mark: matches(texts, pattern) for mark, pattern in _PATTERNS.items()}
    if habits.points_are_decimal:
        fits[COMMA] = fits[COMMA] & fits[POINT]
    numbers, either = fits[POINT] | fits[COMMA], fits[POINT] & fits[COMMA]
    all_numbers = bool((numbers | is_missing(texts)).all())
    only = {mark: np.flatnonzero(fits[mark] & ~either) for mark in fits}
    shown = [mark for mark in only if len(only[mark])]
    if len(shown) == 1:
        return NumberReading(_values(texts, numbers, shown[0]), all_numbers, None, shown[0])

    two_ways = either & matches(texts, "[.,]")
    if shown:
        usual, odd = sorted(shown, key=lambda mark: (-len(only[mark]), only[mark][0]))
        doubt = NumberDoubt(int(only[odd][0]), rival=int(only[usual][0]))
        return NumberReading(_values(texts, fits[usual] & ~two_ways, usual), all_numbers, doubt)
    if mark := (_likely_mark(texts.filter(from_numpy(numbers)), habits) if two_ways.any() else POINT):
        return NumberReading(_values(texts, numbers, mark), all_numbers, None, mark)
    return NumberReading(_values(texts, numbers & ~two_ways, POINT), all_numbers, NumberDoubt(int(two_ways.argmax())))


def _likely_mark(numbers: Arrow, habits: NumberHabits) -> str | None:
    """The decimal mark of numbers that all look like 1,234 or 1.234. The separator counts, but never alone."""
    if habits.points_are_decimal:
        return POINT
    commas, points = matches(numbers, ",").any(), matches(numbers, r"\.").any()
    if not commas and not habits.doubts_points():
        return POINT
    shown = habits.marks
    if shown == {POINT} and not (commas and habits.separator == ";"):
        return POINT
    if shown == {COMMA} and (habits.separator == ";" or (habits.separator != "," and not points)):
        return COMMA
    # 4,421 beside 755 are counts of one size; 4.421 beside 755 would be a strange column.
    if not shown and not points and habits.separator == "," and matches(numbers, "^[+−-]?[1-9][0-9]{2}$").any():
        return POINT
    return None


def plainly(numbers: Arrow, decimal: str) -> Arrow:
    """The same digits, with a decimal point and no marks between thousands."""
    plain = pc.replace_substring_regex(numbers, f"[{_THOUSANDS[decimal]}{_GAPS}]", "")
    return pc.replace_substring(pc.replace_substring(plain, "−", "-"), decimal, POINT)


def _values(texts: Arrow, chosen: Mask, decimal: str) -> Floats:
    values = np.full(len(texts), np.nan)
    values[chosen] = to_numpy(plainly(texts.filter(from_numpy(chosen)), decimal).cast(pa.float64()))
    return values
