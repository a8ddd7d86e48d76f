"""The verdict when there is neither an answer nor a proof that there is none."""

import numpy as np

from maxent_cli.backends.answer import Failure
from maxent_cli.diagnostics import Diagnostic
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats


def not_converged(model: Model, misses: Floats, iterations: int) -> Failure:
    """`misses` holds each column's residual, as a multiple of what is allowed."""
    rows = model.constraints.row_of_column[np.argsort(-np.nan_to_num(misses, nan=np.inf))[:1]]
    message = "found neither an answer within the tolerance nor a proof that there is none"
    hint = "the targets may be within rounding of impossible: try a looser `--tol`, or give them room with `+-`"
    if len(rows):
        hint = f"{model.constraints.named(rows)} is the furthest off; {hint}"
    position = model.constraints.position(int(rows[0])) if len(rows) else model.support.position
    return Failure("not_converged", (Diagnostic("error", "not_converged", message, position, hint),), None, iterations)
