"""From a saved model and the name of a table to predictions."""

from pathlib import Path

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.results.prediction.predictions import Predictions, predict
from maxent_cli.results.prediction.predictor import Predictor
from maxent_cli.results.prediction.saved_model import SavedModel, damaged
from maxent_cli.tables.files import read_standard_input, read_table


def predict_table(saved: SavedModel, file: str, table: str) -> Predictions:
    """`file` is where the model came from, and `table` a path, or `-` for standard input."""
    wanted = [*saved.context, *saved.outcomes]
    rows = read_standard_input(wanted) if table == "-" else read_table(Path(table), wanted, shown=table)
    try:
        predictor = Predictor(saved, file)
    except ProblemError as error:
        raise damaged(file, error.diagnostics[0].message) from None
    try:
        with np.errstate(all="ignore"):
            return predict(predictor, rows)
    except RecursionError:
        raise damaged(file, "its features are nested too deep") from None
