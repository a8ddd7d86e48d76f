"""`predict` without `given`: through the saved file, against the fitted p and closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import maxent_cli
from maxent_cli.diagnostics import ProblemError
from maxent_cli.results.prediction.predictions import predict
from maxent_cli.results.prediction.saved_model import read_model
from maxent_cli.tables.memory import table_from_object

RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "age": RANDOM.uniform(18, 80, 60),
        "area": RANDOM.choice(["n", "s", "w"], 60),
        "base": RANDOM.uniform(1, 3, 60),
        "paid": RANDOM.integers(0, 2, 60),
    }
)
AREAS = {"margin": "area", "target": {"n": 0.4, "s": 0.3, "w": 0.3}}
NO_WEST = {"margin": "area", "target": {"n": 0.5, "s": 0.5, "w": 0}}


def content_of(problem):
    result = maxent_cli.solve(problem)
    assert result.status == "solved", result.diagnostics
    return result.saved().as_json()


def predicted(problem, rows):
    return predict(read_model(content_of(problem), "m.json"), "m.json", table_from_object(rows, "new"))


@pytest.mark.parametrize(
    "keys",
    [
        {"constraints": ["E[age] = 45", AREAS]},
        {"constraints": ["E[age] = 45", NO_WEST, "lambda[paid] = 0.3"]},
        {"constraints": ["40 <= E[age | paid] <= 42", "E[age] = 45", "SD[age] = 15"], "where": "age > 25"},
        {"constraints": ["E[age * paid / total] = 0.2"], "total": 100},
        {"constraints": ["Total[age] = 6000", "E[paid] = 0.4"], "total": "free"},
        {"constraints": [{"balance": ["age", "area"], "by": "paid"}]},
        {"constraints": ["E[age] = 42"], "weight_ratio": {"min": 0.5, "max": "1.5 + paid"}},
        {"constraints": ["E[age] = 42"], "weight_ratio": {"max": 3}, "total": 200},
        {"constraints": ["E[age] = 42"], "statistics": "fermi-dirac", "total": 40},
        {"constraints": ["E[age] = 42"], "statistics": "bose-einstein", "total": 40},
    ],
)
def test_the_fitted_rows_get_their_own_p(keys):
    problem = {"support": PEOPLE, "prior": "base", **keys}
    assert_allclose(predicted(problem, PEOPLE).p[:, 0], np.nan_to_num(maxent_cli.solve(problem).p), rtol=1e-9)


def test_new_rows_are_on_the_scale_of_the_fit():
    problem = {"support": {"table": {"x": [0, 1], "q": [1, 3]}}, "prior": "q", "constraints": ["lambda[x] = log(2)"]}
    found = predicted(problem, {"x": [2, -1], "q": [1, 4]})
    assert_allclose(found.p[:, 0], [4 / 7, 2 / 7])
    assert found.log_loss == pytest.approx(-np.log([4 / 7, 2 / 7]).mean())


@pytest.mark.parametrize("backend", ["enumeration", "elimination"])
def test_a_family_on_a_boundary(backend):
    chain = ["E[s[i] * s[i + 1]] = 0.5 for i in 1..2", "E[s[3] * s[4]] = -1"]
    result = maxent_cli.solve({"support": {"s[1..4]": [-1, 1]}, "constraints": chain}, backend=backend)
    rows = {"s1": [1, 1, 1, 0], "s_2": [1, -1, 1, 1], "s[3]": [1, -1, 1, 1], "s4": [-1, 1, 1, -1]}
    with pytest.warns(UserWarning, match="1 row is ruled out"):
        assert_allclose(result.predict(rows).p, [0.75**2 / 2, 0.25 * 0.75 / 2, 0, 0], rtol=1e-8)


@pytest.mark.parametrize(
    ("constraint", "row", "code"),
    [
        (AREAS, {"area": ["e", "n"]}, "unknown-level"),
        ("E[paid] = 1", {"paid": [2]}, "extrapolation"),
        ("E[age] = 60", {"age": [1e9]}, "extrapolation"),
    ],
)
def test_a_row_on_which_the_model_is_silent(constraint, row, code):
    found = predicted({"support": PEOPLE, "constraints": [constraint]}, row)
    assert np.isnan(found.p[0, 0])
    assert [remark.code for remark in found.diagnostics] == [code]


@pytest.mark.parametrize(("rows", "code"), [({"x": [1, None]}, "bad-cell"), ({"y": [1]}, "unknown-name")])
def test_every_variable_needs_a_value(rows, code):
    with pytest.raises(ProblemError) as refusal:
        predicted({"support": {"x": "1..6"}}, rows)
    assert refusal.value.diagnostics[0].code == code


def test_version_1_is_written_wherever_it_will_do():
    rules = {"support": {"y[1..2]": "0..1"}, "data": [{"x": 1}, {"x": 2}], "given": "x"}
    saved = json.loads(content_of({**rules, "constraints": ["E[x * sum(v for v in y)] = 1"]}))
    assert (saved["version"], "joint" in saved) == (1, False)
    assert saved["terms"][0]["expression"] == "x * (`y[1]` + `y[2]`)"
    assert json.loads(content_of({"support": {"x": "1..6"}}))["version"] == 2
