"""A Python result survives pickling, whichever way it was solved."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import maxent_cli

RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"x": RANDOM.integers(1, 7, 40), "sex": RANDOM.choice(["f", "m"], 40), "psu": np.arange(40) // 5})
SEXES = {"margin": "sex", "target": {"f": 0.5, "m": 0.5}}
DIE = {"params": {"m": 4.5}, "support": {"x": "1..6"}, "constraints": ["E[x] = m"]}
CHAIN = {
    "support": {"x": "1..6", "s[1..3]": [-1, 1]},
    "constraints": ["E[x] = 4", "E[s[i] * s[i + 1]] = 0.3 for i in 1..2"],
}
ZONES = {
    "support": PEOPLE,
    "each": [{"zone": k, "n": 10 * k} for k in range(1, 41)],
    "total": "each.n",
    "constraints": [SEXES],
}
PROBLEMS = {
    "a grid": (DIE, {}),
    "a boundary": (DIE, {"params": {"m": 6}}),
    "tuned": ({**DIE, "tune": {"m": "P(x = 6) = 0.3"}}, {}),
    "a sweep": (DIE, {"sweep": {"m": np.linspace(2, 5, 40)}}),
    "rows": ({"support": PEOPLE, "total": 90, "integer": True, "weight_ratio": {"max": 3}, "constraints": [SEXES]}, {}),
    "a design": (
        {"support": PEOPLE, "design": {"cluster": "psu"}, "constraints": [SEXES], "queries": {"m": "E[x]"}},
        {},
    ),
    "a free total": ({"support": PEOPLE, "total": "free", "constraints": ["Total[x] = 200"]}, {}),
    "zones": (ZONES, {}),
    "conditional": (
        {
            "support": {"x": "1..6"},
            "data": PEOPLE,
            "given": ["sex"],
            "constraints": [{"margin": ["x", "sex"], "target": "observed"}],
        },
        {},
    ),
    "elimination": (CHAIN, {"backend": "elimination"}),
    "sampling": (CHAIN, {"backend": "sampling"}),
    "quadrature": ({"support": {"x": "real 0..inf"}, "constraints": ["E[x] = 2"]}, {}),
    "gaussian": ({"support": {"x": "real"}, "constraints": ["E[x] = 2", "Var[x] = 1"]}, {"backend": "gaussian"}),
}


@pytest.mark.filterwarnings("ignore:.*ruled out")
@pytest.mark.parametrize("name", PROBLEMS)
def test_it_still_queries_samples_and_predicts(name):
    problem, options = PROBLEMS[name]
    *_, result = maxent_cli.solve_all(problem, **options)
    report = result._repr_html_()
    value, draws = result.query("P(x > 2)"), result.sample(5, seed=1)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.status, copy._repr_html_()) == (result.status, report)
    assert copy.query("P(x > 2)") == pytest.approx(value, rel=1e-9)
    assert_frame_equal(copy.sample(5, seed=1), draws)
    if name not in ("quadrature", "gaussian"):
        assert_frame_equal(copy.predict(draws), result.predict(draws))


def test_a_result_needs_its_files_no_more(folder):
    pickled = pickle.dumps(maxent_cli.solve("people.yaml"))
    (folder / "people.csv").unlink()
    assert pickle.loads(pickled).to_pandas().weight.tolist() == pytest.approx([50, 25, 25])


def test_a_streamed_result_reads_its_table_again(folder):
    PEOPLE.to_parquet(folder / "people.parquet")
    result = maxent_cli.solve({"support": "people.parquet", "constraints": ["E[x] = 4"]}, memory="1KB")
    copy = pickle.loads(pickle.dumps(result))
    assert copy.is_streamed
    assert np.concatenate([block.p for block in copy.blocks()]) @ PEOPLE.x == pytest.approx(copy.query("E[x]")) == 4


def test_a_failure_keeps_its_diagnostics():
    result = maxent_cli.solve(DIE, params={"m": 7})
    assert pickle.loads(pickle.dumps(result)).diagnostics == result.diagnostics
