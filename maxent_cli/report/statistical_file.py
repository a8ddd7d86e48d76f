"""Rows as an SPSS or Stata file. Columns that came from one keep their codes, labels and missing values."""

import importlib
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from maxent_cli.report.base import THE_DISTRIBUTION, OutputError, Report, TableChoice
from maxent_cli.report.result_tables import chosen_sheet
from maxent_cli.report.sheet import Sheet, require_columns
from maxent_cli.results.solution import Solution
from maxent_cli.tables.arrow import as_text
from maxent_cli.tables.statistical import INSTALL_HINT, PROGRAMS, StatisticalTable, Variable

_LONGEST_NAME = {".sav": 64, ".dta": 32}
_LONGEST_CAPTION = 80
_RESERVED = {
    ".sav": "all and by eq ge gt le lt ne not or to with",
    ".dta": "_all _b _coef _cons _n _pi _pred _rc _skip byte double float if in int long strl using with",
}


class StatisticalReport(Report):
    def __init__(self, stream: BinaryIO, suffix: str, table: TableChoice = THE_DISTRIBUTION) -> None:
        self._table = table
        self._stream, self._writer = stream, StatisticalWriter(suffix)

    def add(self, solution: Solution) -> None:
        if (sheet := chosen_sheet(solution, self._table, has_types=True)) is None:
            return
        if self._writer.columns:
            require_columns(solution, sheet, list(self._writer.columns))
        self._writer.add(sheet)

    def finish(self) -> None:
        self._writer.write(self._stream)


class StatisticalWriter:
    """pyreadstat writes a file in one go, so the sheets are kept until the end."""

    def __init__(self, suffix: str) -> None:
        try:
            self._pandas, self._pyreadstat = map(importlib.import_module, ("pandas", "pyreadstat"))
        except ImportError:
            message = f"writing a file for {PROGRAMS[suffix]} needs pyreadstat and pandas"
            raise OutputError("output-format", message, INSTALL_HINT) from None
        self._suffix = suffix
        self.columns: dict[str, Variable] = {}

    def add(self, sheet: Sheet) -> None:
        for name in sheet.columns:
            variable = self._variable(sheet, name)
            earlier = self.columns[name].values if name in self.columns else ()
            self.columns[name] = replace(variable, values=[*earlier, *variable.values])

    def _variable(self, sheet: Sheet, name: str) -> Variable:
        table = sheet.table
        if isinstance(table, StatisticalTable) and name in table.stored_variables:
            own = table.stored_variables[name]
            values = own.values if sheet.table_rows is None else [own.values[row] for row in sheet.table_rows]
            if table.suffix == self._suffix:
                return replace(own, values=values)
            # Neither program has the other's kind of missing value, and Stata labels only whole numbers.
            labels = {code: label for code, label in own.value_labels.items() if not own.is_missing(code)}
            if all(not isinstance(code, str) and float(code).is_integer() for code in labels):
                values = [None if own.is_missing(value) else value for value in values]
                return Variable(values, own.caption, {int(code): label for code, label in labels.items()})
        cells = sheet.columns[name](slice(0, sheet.size))
        if pa.types.is_boolean(cells.type):
            return Variable(cells.cast(pa.int8()).to_pylist(), value_labels={0: "false", 1: "true"})
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_date, pa.types.is_timestamp)
        return Variable((cells if any(is_kind(cells.type) for is_kind in kinds) else as_text(cells)).to_pylist())

    def write(self, stream: BinaryIO) -> None:
        names = self._legal_names(self.columns)
        columns = {names[name]: variable for name, variable in self.columns.items()}
        # A name that had to change lives on as the column's label.
        captions = [
            own.caption or (name[:_LONGEST_CAPTION] if names[name] != name else None)
            for name, own in self.columns.items()
        ]
        options: dict[str, Any] = {"column_labels": captions, "variable_value_labels": _each(columns, "value_labels")}
        if self._suffix == ".sav":
            write, options["missing_ranges"] = self._pyreadstat.write_sav, _declared_missing(columns)
        else:
            write, options["missing_user_values"] = self._pyreadstat.write_dta, _each(columns, "missing_letters")
        frame = self._pandas.DataFrame({name: variable.values for name, variable in columns.items()})
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows" + self._suffix)
            try:
                write(frame, str(path), **options)
            except (self._pyreadstat.PyreadstatError, self._pyreadstat.ReadstatError) as error:
                message = f"these rows cannot be written for {PROGRAMS[self._suffix]}: {error}"
                raise OutputError("cannot-write", message, "write .csv or .parquet instead") from None
            with path.open("rb") as written:
                shutil.copyfileobj(written, stream)

    def _legal_names(self, names: Iterable[str]) -> dict[str, str]:
        legal: dict[str, str] = {}
        illegal = r"[^\w.]+" if self._suffix == ".sav" else r"[^A-Za-z0-9_]+"
        # Names that need no change have the first claim.
        for name in sorted(names, key=lambda name: bool(re.search(illegal, name))):
            stem = re.sub(illegal, "_", name)
            stem = stem if stem == name else stem.strip("_")
            if not stem[:1].isalpha() or stem.lower() in _RESERVED[self._suffix].split():
                stem = "v_" + stem
            room, count = _LONGEST_NAME[self._suffix], 1
            chosen = stem.encode()[:room].decode(errors="ignore")
            while chosen.lower() in map(str.lower, legal.values()):
                count += 1
                chosen = stem.encode()[: room - 1 - len(str(count))].decode(errors="ignore") + f"_{count}"
            legal[name] = chosen
        return legal


def _each(columns: dict[str, Variable], field: str) -> dict[str, Any]:
    return {name: value for name, variable in columns.items() if (value := getattr(variable, field))}


def _declared_missing(columns: dict[str, Variable]) -> dict[str, list[Any]]:
    """pyreadstat reads a single code as a range, but can write only one range for each column."""
    ranges = _each(columns, "missing_ranges")
    return {name: [span["lo"] if span["lo"] == span["hi"] else span for span in own] for name, own in ranges.items()}
