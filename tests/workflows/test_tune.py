"""`tune`, against closed forms."""

import math

import pytest

import maxent_cli
from maxent_cli.workflows.options import Options
from maxent_cli.workflows.run import solve_all

LEVELS = {"support": {"level": "0..1"}, "constraints": ["lambda[level] = -1 / T"]}


def tuned(start, statement, problem=LEVELS, **keys):
    return maxent_cli.solve({**problem, "params": {"T": start}, "tune": {"T": statement}, **keys})


@pytest.mark.parametrize("start", [1e-2, 1, 1e7])
def test_the_value_is_found_from_far_off(start):
    answer = tuned(start, "upper = 0.2", queries={"upper": "P(level = 1)"})
    assert answer.params["T"] == pytest.approx(1 / math.log(4), rel=1e-9)
    assert answer.queries["upper"].value == pytest.approx(0.2, rel=1e-10)


def test_the_sign_is_kept():
    assert tuned(-3, "E[level] = 0.8").params["T"] == pytest.approx(-1 / math.log(4), rel=1e-9)
    answer = tuned(3, "E[level] = 0.8")
    assert answer.status == "not_converged"
    assert "E[level] ran from 0 to 0.5" in answer.diagnostics[0].hint


def test_values_with_no_answer_are_stepped_back_from():
    coin = {"support": {"x": "0..1"}, "constraints": ["E[x] = T"]}
    assert tuned(0.6, "Var[x] = 0.99 * 0.01", coin).params["T"] in (pytest.approx(0.01), pytest.approx(0.99))
    assert tuned(0.6, "E[x] = 0.999", coin).params["T"] == pytest.approx(0.999)


def test_the_start_needs_no_answer():
    coin = {"support": {"x": "0..1"}, "constraints": ["E[x] = T"]}
    assert tuned(30, "E[x] = 0.4", coin).params["T"] == pytest.approx(0.4)
    assert tuned(-2, "E[x] = 0.4", coin).status == "not_converged"  # a search is no proof: 0.4 has the other sign


@pytest.mark.parametrize(("start", "low"), [(35, 36), (1e-3, 36), (50, 36), (1e9, 1_700_000_000)])
@pytest.mark.parametrize("constraint", ["E[x] = T", "E[x - T] = 0"])
def test_values_with_an_answer_are_found_between_the_steps(start, low, constraint):
    answer = tuned(start, f"P(x > {low}) = 0.75", {"support": {"x": [low, low + 2]}, "constraints": [constraint]})
    assert answer.params["T"] - low == pytest.approx(1.5, abs=1e-10 * low)


def test_a_cap_is_tuned_from_one_that_no_weights_meet():
    rows = {"support": {"table": {"x": [0, 1, 2]}}, "constraints": ["E[x] = 1.5"], "weight_ratio": {"max": "T"}}
    assert tuned(0.5, "P(x = 2) = 0.6", rows).params["T"] == pytest.approx(1.8)


def test_a_conflict_that_no_value_can_mend_is_infeasible():
    keys = {"support": {"x": "0..1", "y": "0..1"}, "constraints": ["E[x] = T", "E[y] = 2"]}
    assert tuned(0.5, "E[x] = 0.4", keys).status == "infeasible"


@pytest.mark.parametrize(("constraint", "status"), [("E[x] = T", None), ("E[x] = 2", "infeasible")])
def test_checking_without_solving_does_not_hold_the_start_against_it(constraint, status):
    problem = {"support": {"x": "0..1"}, "params": {"T": 5}, "constraints": [constraint], "tune": {"T": "kl = 0.1"}}
    assert [each.status for each in solve_all(problem, Options(solve=False))] == [status]


def test_a_pair_of_crossings_between_two_steps_is_found():
    coin = {"support": {"x": "0..1"}, "constraints": ["E[x] = T"]}
    assert tuned(0.35, "Var[x] = 0.49 * 0.51", coin).params["T"] == pytest.approx(0.49)
    assert tuned(0.35, "entropy = log(2)", coin).params["T"] == pytest.approx(0.5, rel=1e-5)
    assert tuned(0.35, "Var[x] = 0.2501", coin).status == "not_converged"


def test_a_jump_is_not_a_crossing():
    answer = tuned(1, "quantile(level, 0.9) = 0.5")
    assert answer.status == "not_converged"
    assert "jump" in answer.diagnostics[0].hint


@pytest.mark.parametrize(
    ("start", "tune", "says"),
    [
        (0, {"T": "E[level] = 0.2"}, "other than 0"),
        (1, {"t": "E[level] = 0.2"}, "no param `t`"),
        (1, {"T": "E[level] <= 0.2"}, "one equation"),
        (1, {"T": "E[levl] = 0.2"}, "unknown name"),
        (1, {"T": "E[level] = 0.2", "U": "kl = 1"}, "one param"),
    ],
)
def test_mistakes(start, tune, says):
    answer = maxent_cli.solve({**LEVELS, "params": {"T": start, "U": 1}, "tune": tune})
    assert answer.status == "invalid"
    assert any(says in found.message for found in answer.diagnostics)
