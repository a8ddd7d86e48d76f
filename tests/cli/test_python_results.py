"""What a result can be asked, and the tables that Python can give."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import maxent_cli

DIE = {"params": {"m": 4.5, "n": 6}, "support": {"x": "1..n"}, "constraints": ["E[x] = m"]}


@pytest.fixture
def people():
    columns = {"area": pd.Categorical(["n", "s", "s", "n"]), "age": [20, 30, 50, 70], "p": list("wxyz")}
    return pd.DataFrame(columns, index=pd.Index([7, 3, 3, 9], name="id"))


def raked(people, target, **keys):
    return maxent_cli.solve({"support": people, "constraints": [{"margin": "area", "target": target}], **keys})


def test_it_shows_itself_briefly_and_safely():
    assert repr(maxent_cli.solve(DIE)) == "<Result solved: 1 constraint, entropy 1.614 nats>"
    assert "infeasible: no distribution meets" in repr(maxent_cli.solve(DIE, params={"m": 7}))
    for constraints in ([], ["P(x = '<i>') = 2"]):
        problem = {"title": "<script>", "support": {"x": ["<b>&", "<i>"]}, "constraints": constraints}
        inside = maxent_cli.solve(problem)._repr_html_().partition(">")[2].removesuffix("</pre>")
        assert "<" not in inside
        assert "&lt;i&gt;" in inside


def test_a_frame_keeps_its_index_and_types_even_if_it_is_changed_later(people):
    expected = people.assign(maxent_p=[0.4, 0.2, 0.0, 0.4], weight=[4.0, 2.0, 0.0, 4.0]).replace(0.0, np.nan)
    result = raked(people, {"n": 0.8, "s": 0.2}, where="age != 50", total=10)
    people["age"] = 0
    people.index = [5, 6, 7, 8]
    assert_frame_equal(result.to_pandas(), expected)
    assert set(result.sample(200, seed=1).index) == {7, 3, 9}
    assert result.to_pandas("constraints").achieved.tolist() == pytest.approx([0.8, 0.2])
    assert result.predict(people.assign(age=50)).index.equals(people.index)


def test_frames_hold_what_the_commands_write(maxent):
    result = maxent_cli.solve("die.yaml")
    for frame, arguments in (
        (result.to_pandas(), ("solve", "die.yaml", "--format", "csv")),
        (result.sample(20, seed=3), ("sample", "die.yaml", "-n", "20", "--seed", "3")),
    ):
        assert_frame_equal(frame, pd.read_csv(io.StringIO(maxent(*arguments).out)), check_dtype=False)
    assert result.sample(70_000).index.is_unique


def test_queries_see_params_earlier_queries_and_loops():
    result = maxent_cli.solve({**DIE, "queries": {"mean": "E[x]"}})
    assert result.query("mean + n + sum(k * P(x = k) for k in 1..n)") == pytest.approx(15)
    assert np.isnan(result.query("E[x | x > 6]"))


@pytest.mark.parametrize(
    ("ask", "why"),
    [
        (lambda: maxent_cli.solve(DIE).query("E[xx]"), "did you mean `x`"),
        (lambda: maxent_cli.solve(DIE).to_pandas("weights"), "one of"),
        (lambda: maxent_cli.solve(DIE).to_pandas("queries"), "has no `queries`"),
        (lambda: maxent_cli.solve(DIE).sample(-1), "at least 0"),
        (lambda: maxent_cli.solve(DIE, params={"m": 7}).sample(1), "no answer"),
        (lambda: maxent_cli.solve({"support": {"x": "real 0..1"}}).predict({"x": [0.5]}), "finite support"),
        (lambda: maxent_cli.solve(DIE, params={"m": [1, 2]}), "one number"),
        (lambda: maxent_cli.solve_all(DIE, sweep={"m": 3}), "list of values"),
        (lambda: maxent_cli.solve_all(DIE, sweep={"m": [3]}, params={"m": 2}), "both"),
    ],
)
def test_misuse_is_a_value_error(ask, why):
    with pytest.raises(ValueError, match=why):
        ask()


def test_a_sweep_takes_every_combination_of_numpy_values():
    results = list(maxent_cli.solve_all(DIE, sweep={"n": np.array([4, 600]), "m": [np.float32(2.5), 100]}))
    assert [(*result.params.values(), result.status) for result in results] == [
        (2.5, 4, "solved"), (100, 4, "infeasible"), (2.5, 600, "solved"), (100, 600, "solved"),
    ]  # fmt: skip


def test_results_from_a_batch_answer_questions_too():
    means = np.linspace(1, 6, 101)
    results = list(maxent_cli.solve_all(DIE, sweep={"m": means}))
    assert type(results[30].source) is not type(maxent_cli.solve(DIE).source)
    assert results[30].query("E[x]") == pytest.approx(means[30])
    assert_allclose(results[30].predict(pd.Series(range(1, 7), name="x")).p, results[30].p, rtol=1e-8)
    assert [results[at].constraints.signed_multipliers[0] for at in (0, -1)] == [-np.inf, np.inf]


def test_a_series_is_a_target(people):
    shares = pd.Series({"s": 0.25, "n": 0.75})
    for target in (
        shares,
        shares.rename_axis("area"),
        pd.Series(list("nnns"), name="area").value_counts(normalize=True),
    ):
        assert_allclose(raked(people, target).p, [0.375, 0.125, 0.125, 0.375])


def test_a_series_is_a_support_a_domain_data_and_the_rows_of_each(people):
    means = pd.Series([30, 60], index=pd.Index(["u", "v"], name="zone"), name="mean")
    results = maxent_cli.solve_all({"support": people.age, "each": means, "constraints": ["E[age] = each.mean"]})
    assert {result.each: round(result.query("E[age]"), 6) for result in results} == {"u": 30, "v": 60}
    observed = {"support": {"age": people.age}, "data": people.age[:3], "constraints": ["E[age] = observed"]}
    assert maxent_cli.solve(observed).query("E[age]") == pytest.approx(100 / 3)


def test_a_for_runs_over_a_frame():
    known = pd.DataFrame({"k": [1, 2], "share": [0.5, 0.3]})
    problem = {"params": {"known": known}, "support": {"x": "1..3"}}
    assert_allclose(
        maxent_cli.solve({**problem, "constraints": ["P(x = k) = share for k, share in known"]}).p, [0.5, 0.3, 0.2]
    )
