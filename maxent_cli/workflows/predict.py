"""From a saved model and the name of a table to predictions."""

from pathlib import Path

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.results.prediction.joint import RowProbabilities
from maxent_cli.results.prediction.predictions import Predictions, predict, predict_joint
from maxent_cli.results.prediction.predictor import Predictor
from maxent_cli.results.prediction.saved_model import SavedModel, damaged
from maxent_cli.tables.files import read_standard_input, read_table
from maxent_cli.tables.table import Table
from maxent_cli.tables.totals import refuse_totals


def predict_table(saved: SavedModel, file: str, table: str) -> Predictions | RowProbabilities:
    """`file` is where the model came from, and `table` a path, or `-` for standard input."""
    wanted = [*saved.context, *saved.outcomes]
    rows = read_standard_input(wanted) if table == "-" else read_table(Path(table), wanted, shown=table)
    return predict_rows(saved, file, rows)


def predict_rows(saved: SavedModel, file: str, rows: Table) -> Predictions | RowProbabilities:
    refuse_totals(rows)
    rows = rows.with_missing_marks(lambda _, mark: _names_label(saved, mark))
    try:
        predictor = Predictor(saved, file)
    except ProblemError as error:
        raise damaged(file, error.diagnostics[0].message) from None
    try:
        with np.errstate(all="ignore"):
            return predict_joint(predictor, saved.joint, rows) if saved.joint else predict(predictor, rows)
    except RecursionError:
        raise damaged(file, "its features are nested too deep") from None


def _names_label(saved: SavedModel, label: str) -> bool:
    levels = (*saved.outcomes.values(), *(key.levels for margin in saved.margins for key in margin.keys))
    expressions = (saved.where, saved.prior, *saved.features.values(), *(term.expression for term in saved.terms))
    return any(label in own for own in levels) or any(f'"{label}"' in text for text in expressions if text)
