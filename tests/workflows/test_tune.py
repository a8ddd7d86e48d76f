"""`tune`, against closed forms."""

import math

import pytest

import maxent_cli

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
    assert tuned(-2, "E[x] = 0.4", coin).status == "infeasible"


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
