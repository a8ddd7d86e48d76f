"""SPSS and Stata files, through pyreadstat.

Both programs store a date or a time as a number, which the column's format says how to show. The numbers are read as
they are, so that they can be written back with nothing lost, and are shown in ISO 8601.
"""

import importlib.util
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.limits import require_memory
from maxent_cli.records import frozen
from maxent_cli.tables.cells import LabelCells, NumberCells, StoredCells, WrittenCells, as_printed, text_of
from maxent_cli.tables.decoding import codec_name
from maxent_cli.tables.levels import coded, labels_from
from maxent_cli.tables.readstat_process import read_in_process
from maxent_cli.tables.table import Table

PROGRAMS = {".sav": "SPSS", ".dta": "Stata"}
INSTALL_HINT = "add the extra `stats`: run `pip install pyreadstat pandas` in the environment that holds maxent"
# pyreadstat hands over each cell as a Python object.
_BYTES_PER_CELL = 40
# pyreadstat takes iconv's names for encodings, which are Python's but for these, and for `-` in place of `_`.
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}
DAY_MS = 86_400_000
# About 285,000 years. Past it, a float no longer counts every millisecond, and a number is not shown as a time.
_MOST_MS = 2**53


class Clock(NamedTuple):
    """How one of the programs counts one kind of time."""

    # Matches the start of the formats that mean it.
    formats: str
    usual_format: str
    # The length of its unit, and where it counts from, in milliseconds since 1970.
    unit: int
    zero: int


# SPSS counts from 14 October 1582, and Stata from 1960. The first kind that matches a format is its own.
_SPSS_ZERO, _STATA_ZERO = -141_428 * DAY_MS, -3653 * DAY_MS
CLOCKS = {
    ".sav": {
        "duration": Clock("[DM]?TIME", "TIME11", 1000, 0),
        "instant": Clock("DATETIME|YMDHMS", "DATETIME20", 1000, _SPSS_ZERO),
        "date": Clock("[AEJS]?DATE|QYR|MOYR|WKYR", "DATE11", 1000, _SPSS_ZERO),
    },
    ".dta": {
        "duration": Clock(r"%-?t[cC][Hh]{2}:[Mm]{2}(:[Ss]{2}(\.s+)?)?$", "%tcHH:MM:SS", 1, 0),
        "instant": Clock("%-?t[cC]", "%tc", 1, _STATA_ZERO),
        "date": Clock("%-?t?d", "%td", DAY_MS, _STATA_ZERO),
    },
}


@frozen
class StoredVariable:
    """A column as a file of SPSS or Stata stores it."""

    values: list[Any]
    # The ending of that kind of file.
    suffix: str
    caption: str | None = None
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    # A number's format, which may be empty. Text has None, since its format is only a width.
    format: str | None = None
    # Whether SPSS takes it to be nominal, ordinal or a scale.
    measure: str | None = None
    # SPSS declares ranges of codes missing. In Stata, a letter among numbers is one of .a to .z.
    missing_ranges: Sequence[Mapping[str, Any]] = ()

    def is_missing(self, value: Any) -> bool:
        if value is None or value != value or value == "" or (self.format is not None and isinstance(value, str)):
            return True
        return any(
            type(span["lo"]) is type(value) and span["lo"] <= value <= span["hi"] for span in self.missing_ranges
        )

    @property
    def kind_of_time(self) -> str | None:
        """Its key in `CLOCKS`, if it holds dates or times."""
        return next(
            (kind for kind, own in CLOCKS[self.suffix].items() if re.match(own.formats, self.format or "")), None
        )


def read_statistical(path: Path, encoding: str | None, named_at: Position | None) -> Table:
    """A file of SPSS or Stata. Its table keeps the `stored_variables`, so that they can be written back."""
    suffix = path.suffix.lower()
    if importlib.util.find_spec("pyreadstat") is None:
        message = f"reading the {PROGRAMS[suffix]} file {path} needs pyreadstat"
        raise invalid("table-file", message, named_at, INSTALL_HINT)
    if encoding:
        encoding = codec_name(encoding, named_at)
        encoding = _ICONV_NAMES.get(encoding, encoding.replace("_", "-"))
    try:
        with closing(read_in_process(path, encoding)) as messages:
            _, about = next(messages)
            cells = (about.number_rows or 0) * about.number_columns
            require_memory(_BYTES_PER_CELL * cells, f"reading {path}", named_at)
            columns, about = next(messages)
    except ValueError as error:
        message = f"{path} cannot be read as a file of {PROGRAMS[suffix]}: {error}"
        hint = "save it again; if its text is in an old code page, give the `encoding` key"
        raise invalid("table-corrupt", message, Position(str(path)), hint) from None
    kinds = about.readstat_variable_types
    variables = [
        StoredVariable(
            _in_double_precision(values) if kinds[name] == "float" else values,
            suffix,
            about.column_names_to_labels.get(name),
            about.variable_value_labels.get(name, {}),
            None if kinds[name] == "string" else about.original_variable_types.get(name) or "",
            about.variable_measure.get(name),
            about.missing_ranges.get(name, ()),
        )
        for name, values in columns.items()
    ]
    size = len(variables[0].values) if variables else 0
    table = Table(str(path), list(columns), size, lambda at: _cells(variables[at]))
    table.stored_variables = dict(zip(table.names, variables, strict=True))
    return table


def _in_double_precision(values: Sequence[Any]) -> list[Any]:
    """Stata's default type, the 32-bit float, as the decimals that it prints as."""
    numbers = as_printed(np.array([value if isinstance(value, float) else 0 for value in values], np.float32)).tolist()
    return [number if isinstance(value, float) else value for value, number in zip(values, numbers, strict=True)]


def _cells(variable: StoredVariable) -> StoredCells:
    """Numbers, or labels if it holds text, times or value labels. Codes, and a duration's seconds, serve as numbers."""
    codes, distinct = coded(variable.values)
    values = [None if variable.is_missing(value) else value for value in distinct]
    if variable.format is None:
        texts = _texts(variable, values)
        return WrittenCells([texts[code] or None for code in codes.tolist()], are_labels=True)
    numbers, kind = np.array(values, np.float64), variable.kind_of_time
    if kind:
        numbers *= CLOCKS[variable.suffix][kind].unit / 1000 if kind == "duration" else np.nan
    elif not any(map(variable.value_labels.get, values)):
        missing, are_integers = np.isnan(numbers), float not in set(map(type, values))
        return NumberCells(
            (np.nan_to_num(numbers).astype(np.int64) if are_integers else numbers)[codes], missing[codes]
        )
    return LabelCells(labels_from(codes, _texts(variable, values), numbers))


def _texts(variable: StoredVariable, values: Sequence[Any]) -> list[str]:
    """Each value's label, or else the value spelt out. Two with one label become `Other (8)` and `Other (9)`."""
    kind = variable.kind_of_time
    named = [variable.value_labels.get(value, "").strip() for value in values]
    plain = [_time_text(value, kind, variable.suffix) if kind else text_of(value) for value in values]
    uses = Counter(name or text for name, text in zip(named, plain, strict=True))
    return [
        f"{name} ({text})" if name and uses[name] > 1 else name or text for name, text in zip(named, plain, strict=True)
    ]


def _time_text(value: float | None, kind: str, suffix: str) -> str:
    """A time in ISO 8601, as in 2017-06-30, 2017-06-30 09:15:00, or for a duration 30:00:00 and -00:30:00."""
    clock = CLOCKS[suffix][kind]
    if value is None or not abs(since_zero := value * clock.unit) < _MOST_MS:
        return text_of(value)
    milliseconds = round(since_zero) + clock.zero
    day, time = str(np.datetime64(abs(milliseconds) if kind == "duration" else milliseconds, "ms")).split("T")
    time = time.removesuffix(".000")
    if kind == "duration":
        return f"{'-' * (milliseconds < 0)}{abs(milliseconds) // 3_600_000:02}{time[2:]}"
    return day if kind == "date" else f"{day} {time}"
