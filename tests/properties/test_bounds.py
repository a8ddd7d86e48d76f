"""`--bounds` against linprog, on supports large enough that the product generates its columns."""

import numpy as np
import pytest
from scipy.optimize import linprog

import maxent_cli


@pytest.mark.parametrize(("size", "cap"), [(40, None), (40, 2), (8000, None), (8000, 2), (11_000, 2)])
def test_bounds_agree_with_linprog(size, cap):
    a, b, c = np.random.default_rng(size).standard_normal((3, size))
    problem = {
        "support": {"table": {"a": a, "b": b, "c": c}},
        "constraints": ["E[a] = 0.2", "E[b] >= 0.1"],
        "queries": {"mean": "E[a * c + b]"},
    }
    query = maxent_cli.solve(problem | ({"weight_ratio": {"max": cap}} if cap else {}), bounds=True).queries["mean"]
    rules = [-b], [-0.1 * size], [a, a**0], [0.2 * size, size], (0, cap)
    low, high = (sign * linprog(sign * (a * c + b), *rules, method="highs-ipm").fun for sign in (1, -1))
    assert (query.low, query.high) == pytest.approx((low / size, high / size), rel=1e-7)
