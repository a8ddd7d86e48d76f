"""SPSS and Stata files, through pyreadstat."""

import importlib.util
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cli.diagnostics import Position, invalid
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.limits import require_memory
from maxent_cli.records import frozen
from maxent_cli.tables.arrow import Arrow, from_numpy, from_texts
from maxent_cli.tables.cells import Cells, NumberCells, as_printed, text_of
from maxent_cli.tables.columns import CellTable, by_row_number
from maxent_cli.tables.levels import labels_from
from maxent_cli.tables.readstat_process import Unreadable, reading

PROGRAMS = {".sav": "SPSS", ".dta": "Stata"}
INSTALL_HINT = "add the extra `stats`: run `pip install pyreadstat pandas` in the environment that holds maxent"
# pyreadstat hands over each cell as a Python object.
_BYTES_PER_CELL = 40


@frozen
class Variable:
    """A column as its file stores it, so that it can be written back with nothing lost."""

    values: Sequence[Any]
    caption: str | None = None
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    # SPSS declares ranges of codes missing; Stata has the letters of .a to .z.
    missing_ranges: Sequence[Mapping[str, Any]] = ()
    missing_letters: Sequence[str] = ()

    def is_missing(self, value: Any) -> bool:
        if value is None or value != value or value == "" or value in self.missing_letters:
            return True
        return any(
            type(span["lo"]) is type(value) and span["lo"] <= value <= span["hi"] for span in self.missing_ranges
        )


class StatisticalTable(CellTable):
    def __init__(self, source: str, suffix: str, variables: Mapping[str, Variable]) -> None:
        self.suffix, self.stored_variables = suffix, variables
        columns = list(variables.values())
        size = len(columns[0].values) if columns else 0
        super().__init__(source, list(variables), size, lambda at: _cells(columns[at]), by_row_number(source))


def read_statistical(path: Path, source: str, encoding: str | None, named_at: Position | None) -> StatisticalTable:
    suffix = path.suffix.lower()
    if importlib.util.find_spec("pyreadstat") is None:
        message = f"reading the {PROGRAMS[suffix]} file {source} needs pyreadstat"
        raise invalid("table-file", message, named_at, INSTALL_HINT)
    try:
        with reading(path, encoding) as receive:
            _, about = receive()
            cells = (about.number_rows or 0) * about.number_columns
            require_memory(_BYTES_PER_CELL * cells, f"reading {source}", named_at)
            columns, about = receive()
    except Unreadable as error:
        message = f"{source} cannot be read as a file of {PROGRAMS[suffix]}: {error}"
        hint = "save it again; if its text is in an old code page, give the `encoding` key"
        raise invalid("table-corrupt", message, Position(source), hint) from None
    variables = {
        name: Variable(
            _in_double_precision(values) if about.readstat_variable_types.get(name) == "float" else values,
            about.column_names_to_labels.get(name),
            about.variable_value_labels.get(name, {}),
            about.missing_ranges.get(name, ()),
            about.missing_user_values.get(name, ()),
        )
        for name, values in columns.items()
    }
    return StatisticalTable(source, suffix, variables)


def _in_double_precision(values: Sequence[Any]) -> list[Any]:
    """Stata's default type is the 32-bit float."""
    numbers = as_printed(np.array([value if isinstance(value, float) else 0 for value in values], np.float32)).tolist()
    return [number if isinstance(value, float) else value for value, number in zip(values, numbers, strict=True)]


def _cells(variable: Variable) -> Cells:
    present = [value for value in dict.fromkeys(variable.values) if not variable.is_missing(value)]
    code_of = {value: code for code, value in enumerate(present)}
    codes = np.array([code_of.get(value, MISSING) for value in variable.values], np.intp)
    are_numbers = all(isinstance(value, int | float) for value in present)
    if are_numbers and not any(value in variable.value_labels for value in present):
        kind = np.int64 if set(map(type, present)) == {int} else np.float64
        return NumberCells(np.array([*present, 0], kind)[codes], codes == MISSING)
    texts = [variable.value_labels.get(value, "").strip() or text_of(value) for value in present]
    uses = Counter(texts)
    texts = [
        text if uses[text] == 1 else f"{text} ({text_of(value)})" for text, value in zip(texts, present, strict=True)
    ]
    return _LabelledCells(labels_from(codes, texts, np.array(present, np.float64) if are_numbers else None))


class _LabelledCells(Cells):
    """Labels, whose codes still serve where a number is needed."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    def column(self) -> Column:
        return self._labels

    def labels(self) -> Labels:
        return self._labels

    def typed(self) -> Arrow:
        codes = self._labels.codes
        return from_texts(self._labels.levels).take(from_numpy(codes, codes == MISSING))
