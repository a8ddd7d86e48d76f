"""Problems as a user would save them, and answers worked out without the product."""

from pathlib import Path

import numpy as np
from scipy.optimize import root
from scipy.special import softmax

from maxent_cli.workflows.options import Options
from maxent_cli.workflows.run import solve_all

DIE = "support: {x: 1..6}\n"
FACES = np.arange(1.0, 7.0)


def solutions(text):
    """Saved in the working directory, which the fixture `folder` makes a temporary one."""
    Path("p.yaml").write_bytes(text.encode())
    return list(solve_all(Path("p.yaml"), Options()))


def solved(text):
    [solution] = solutions(text)
    assert solution.status == "solved", solution.diagnostics
    return solution


def errors(text, status="invalid"):
    [solution] = solutions(text)
    assert solution.status == status, solution.diagnostics
    return [found for found in solution.diagnostics if found.severity == "error"]


def assert_refused(text, place, says):
    [error] = errors(text)
    assert (error.position.line, error.position.column) == place
    assert says in f"{error.message}; {error.hint}"


def constraints(*statements):
    return "constraints:\n" + "".join(f"- {statement}\n" for statement in statements)


def tilted(*features):
    """The p ∝ exp(λ·f) under which every feature averages 0, and λ."""
    matrix = np.array(features, float)
    multipliers = root(lambda at: matrix @ softmax(at @ matrix), np.zeros(len(matrix)), tol=1e-13).x
    return softmax(multipliers @ matrix), multipliers
