"""Rows as a file of SPSS or Stata. Columns that came from one keep their codes, labels, formats and missing values."""

import importlib
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from maxent_cli.report.base import OutputError
from maxent_cli.report.row_writer import ColumnsDiffer, RowWriter
from maxent_cli.report.sheet import Sheet
from maxent_cli.tables.arrow import Arrow, as_text, from_column
from maxent_cli.tables.arrow_cells import ArrowCells
from maxent_cli.tables.cells import EXACT_INTEGERS
from maxent_cli.tables.statistical import CLOCKS, INSTALL_HINT, PROGRAMS, StoredVariable

# The programs' limits. SPSS's are in bytes.
_LONGEST_NAME = {".sav": 64, ".dta": 32}
_LONGEST_STATA_CAPTION, _LONGEST_SPSS_CAPTION, _LONGEST_SPSS_LABEL = 80, 255, 120
_ILLEGAL = {".sav": r"[^\w.]+|\.+$", ".dta": r"[^A-Za-z0-9_]+"}
_RESERVED = {
    ".sav": "all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with",
    ".dta": r"byte|double|float|if|in|int|long|str\d+|strl|using|with",
}


class StatisticalWriter(RowWriter):
    """pyreadstat writes a file in one go, so every column's values are kept until the end."""

    def __init__(self, stream: BinaryIO, suffix: str) -> None:
        super().__init__(stream)
        try:
            self._pandas, self._pyreadstat = map(importlib.import_module, ("pandas", "pyreadstat"))
        except ImportError:
            message = f"writing a file for {PROGRAMS[suffix]} needs pyreadstat and pandas"
            raise OutputError("output-format", message, INSTALL_HINT) from None
        self._suffix = suffix
        self._variables: dict[str, StoredVariable] = {}

    def _write(self, sheet: Sheet) -> None:
        for name in sheet.columns:
            variable = self._variable(sheet, name)
            known = self._variables.setdefault(name, replace(variable, values=[]))
            if (variable.value_labels, variable.kind_of_time) != (known.value_labels, known.kind_of_time):
                raise ColumnsDiffer(f"the values of `{name}` have other meanings")
            known.values.extend(variable.values)

    def finish(self) -> None:
        legal = _legal_names(self._variables, self._suffix)
        variables = {legal[name]: variable for name, variable in self._variables.items()}
        frame = self._pandas.DataFrame({name: self._series(variable) for name, variable in variables.items()})
        # A name that had to change lives on as the column's label.
        captions = [own.caption or (name if legal[name] != name else "") for name, own in self._variables.items()]
        options: dict[str, Any] = {
            "variable_value_labels": {name: own.value_labels for name, own in variables.items()},
            "variable_format": {name: own.format for name, own in variables.items()},
        }
        if self._suffix == ".sav":
            write = self._pyreadstat.write_sav
            options["column_labels"] = [_cut(caption, _LONGEST_SPSS_CAPTION) or None for caption in captions]
            options["variable_measure"] = {name: own.measure for name, own in variables.items()}
            options["missing_ranges"] = {name: list(own.missing_ranges) for name, own in variables.items()}
        else:
            write = self._pyreadstat.write_dta
            options["column_labels"] = [caption[:_LONGEST_STATA_CAPTION] or None for caption in captions]
            options["missing_user_values"] = {name: _missing_letters(own) for name, own in variables.items()}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows" + self._suffix)
            try:
                write(frame, str(path), **options)
            except (self._pyreadstat.PyreadstatError, self._pyreadstat.ReadstatError) as error:
                message = f"these rows cannot be written for {PROGRAMS[self._suffix]}: {error}"
                raise OutputError("cannot-write", message, "write .csv or .parquet instead") from None
            with path.open("rb") as written:
                shutil.copyfileobj(written, self._stream)

    def _variable(self, sheet: Sheet, name: str) -> StoredVariable:
        """One column of a sheet, with the codes that its table's file had for it, where they can be kept."""
        own = sheet.table.stored_variables.get(name) if sheet.table else None
        if own is not None:
            values = own.values if sheet.table_rows is None else [own.values[row] for row in sheet.table_rows]
            if own.suffix == self._suffix:
                return replace(own, values=values)
            # Neither program has the other's kind of missing value, and Stata labels only whole numbers.
            values = [None if own.is_missing(value) else value for value in values]
            labels = {code: label for code, label in own.value_labels.items() if not own.is_missing(code)}
            if kind := own.kind_of_time:
                clock = CLOCKS[own.suffix][kind]
                return replace(self._times(values, kind, clock.unit, clock.zero), caption=own.caption)
            if own.format is not None and all(float(code).is_integer() for code in labels):
                labels = {int(code): _cut(label, _LONGEST_SPSS_LABEL) for code, label in labels.items()}
                return StoredVariable(values, self._suffix, own.caption, labels, format="")
        return replace(
            self._from_arrow(sheet.columns[name](slice(0, sheet.size))), caption=own.caption if own else None
        )

    def _from_arrow(self, cells: Arrow) -> StoredVariable:
        """A column that has only a type. What is neither a number, a truth value nor a date is written as text."""
        if pa.types.is_decimal(cells.type) or cells.type == pa.float32():
            cells = from_column(ArrowCells(cells).column())
        if pa.types.is_boolean(cells.type):
            return StoredVariable(cells.cast(pa.int8()).to_pylist(), self._suffix, None, {0: "false", 1: "true"}, "")
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            return StoredVariable(cells.to_pylist(), self._suffix, format="")
        if pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
            milliseconds = cells.cast(pa.timestamp("ms"), safe=False).cast(pa.int64()).to_pylist()
            return self._times(milliseconds, "date" if pa.types.is_date(cells.type) else "instant", 1, 0)
        return StoredVariable(as_text(cells).to_pylist(), self._suffix)

    def _times(self, values: Sequence[float | None], kind: str, unit: int, zero: int) -> StoredVariable:
        """Times that count in `unit` milliseconds from `zero`, as this program counts them."""
        clock = CLOCKS[self._suffix][kind]
        counts = [None if value is None else (value * unit + zero - clock.zero) / clock.unit for value in values]
        return StoredVariable(counts, self._suffix, format=clock.usual_format)

    def _series(self, variable: StoredVariable) -> Any:
        """A variable's values for pandas. Both programs hold numbers as floats, so longer identifiers become text."""
        values = variable.values
        if variable.format is None or any(isinstance(value, int) and abs(value) > EXACT_INTEGERS for value in values):
            return self._pandas.Series(["" if value is None else str(value) for value in values], dtype=object)
        return self._pandas.Series(values, dtype=object if _missing_letters(variable) else float)


def _missing_letters(variable: StoredVariable) -> list[str]:
    """Those of Stata's .a to .z that a variable of numbers holds, or has a label for."""
    codes = () if variable.format is None else {*variable.values, *variable.value_labels}
    return [code for code in codes if isinstance(code, str)]


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def _legal_names(names: Iterable[str], suffix: str) -> dict[str, str]:
    """For each name, the nearest that the program allows. They differ in more than letter case."""
    legal: dict[str, str] = {}
    taken = set[str]()
    # Names that need no change have the first claim.
    for name in sorted(names, key=lambda name: bool(re.search(_ILLEGAL[suffix], name))):
        stem = re.sub(_ILLEGAL[suffix], "_", name)
        stem = stem if stem == name else stem.strip("_")
        if not stem[:1].isalpha() or re.fullmatch(_RESERVED[suffix], stem.lower()):
            stem = "v_" + stem
        room, count = _LONGEST_NAME[suffix], 1
        chosen = _cut(stem, room)
        while chosen.lower() in taken:
            count += 1
            chosen = _cut(stem, room - 1 - len(str(count))) + f"_{count}"
        legal[name] = chosen
        taken.add(chosen.lower())
    return legal
