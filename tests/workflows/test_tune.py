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
        (1, {"T": "minimise E[level] = 0.2"}, "one equation"),
        (1, {"t": "E[level] = 0.2"}, "no param `t`"),
        (1, {"T": "E[level] <= 0.2"}, "one equation"),
        (1, {"T": "E[levl] = 0.2"}, "unknown name"),
        (1, {"T": "E[level] = 0.2", "U": "kl"}, "`minimise` or `maximise`"),
    ],
)
def test_mistakes(start, tune, says):
    answer = maxent_cli.solve({**LEVELS, "params": {"T": start, "U": 1}, "tune": tune})
    assert answer.status == "invalid"
    assert any(says in found.message for found in answer.diagnostics)


def optimum(params, tune, **keys):
    return maxent_cli.solve({**LEVELS, "params": params, "tune": tune, **keys})


@pytest.mark.parametrize("start", [1e-2, 1, 1e5])
@pytest.mark.parametrize("goal", ["maximise Var[level] / T^2", "minimize -Var[level] / T^2"])
def test_the_peak_of_the_schottky_anomaly(start, goal):
    """The heat capacity of two levels is greatest where tanh(1 / 2T) = 2T."""
    assert tuned(start, goal).params["T"] == pytest.approx(0.41677828, rel=5e-5)


@pytest.mark.parametrize("best", [-3e5, -0.2, 4e-5, 7])
def test_a_start_of_0_may_take_either_sign(best):
    assert optimum({"T": 1, "b": 0}, {"b": f"minimise (b / {best} - 1)^2 + entropy"}).params["b"] == pytest.approx(
        best, 1e-4
    )
    assert optimum({"T": 1, "b": 0}, {"b": f"b = {best}"}).params["b"] == pytest.approx(best, 1e-6)


def test_params_with_one_query_are_found_together():
    valley = {"cost": "100 * (b + a^2)^2 + (2 - a)^2 + entropy"}
    answer = optimum({"T": 1, "a": 1, "b": 0}, {"a": "minimise cost", "b": "minimise cost"}, queries=valley)
    assert (answer.params["a"], answer.params["b"]) == pytest.approx((2, -4), rel=1e-4)


def test_a_later_search_is_run_at_each_step_of_an_earlier():
    answer = optimum({"T": 1, "share": 0.1}, {"share": "minimise (T - 2)^2", "T": "E[level] = share"})
    assert answer.params["share"] == pytest.approx(1 / (1 + math.exp(0.5)), rel=1e-4)
    assert answer.query("E[level] - share") == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("tune", "says"),
    [
        ({"T": "maximise entropy"}, "keeps rising to the end of the range of `T`"),
        ({"T": "minimise E[level]"}, "keeps falling to the end of the range of `T`"),
        ({"U": "minimise entropy"}, "does not change"),
        ({"T": "minimise kl + (U - 2)^2 + 1", "U": "minimise kl + (U - 2)^2 + 1"}, "range of `T`"),
    ],
)
def test_running_to_the_end_of_the_range_is_not_solved(tune, says):
    answer = optimum({"T": 1, "U": 1}, tune)
    assert answer.status == "not_converged"
    assert says in answer.diagnostics[0].hint


def test_an_optimum_at_the_edge_of_what_is_feasible_names_the_edge():
    answer = tuned(0.6, "maximise T", {"support": {"x": "0..1"}, "constraints": ["E[x] = T"]})
    assert answer.status == "not_converged"
    assert "beyond that" in answer.diagnostics[0].hint


@pytest.mark.parametrize("view", [6.2, 7.1, 8.9, 9.3, 9.7])
def test_a_cvar_view_holds_even_where_the_quantile_lies_between_two_scenarios(view):
    problem = {"support": {"loss": "1..10"}, "constraints": [f"E[T + max(0, loss - T) / 0.35] = {view}"]}
    assert tuned(5, "T = quantile(loss, 0.65)", problem).query("cvar(loss, 0.65)") == pytest.approx(view, rel=1e-7)


def test_a_start_of_0_finds_its_own_unit_beside_another_param():
    goal = "minimise 100 * (b * 1e8 + a^2)^2 + (2 - a)^2 + entropy"
    answer = optimum({"T": 1, "a": 1, "b": 0}, {"a": goal, "b": goal})
    assert (answer.params["a"], answer.params["b"]) == pytest.approx((2, -4e-8), rel=1e-4)


@pytest.mark.parametrize("size", [1e-9, 1e-6, 1e-5])
def test_a_faint_slope_between_steep_walls_is_followed_to_its_end(size):
    goal = f"minimise max(abs(b + 7 * a - 8) - 0.02, 0)^2 + {size} * (entropy + 30 * (b + 7 * a - 8)^2 + (a - 1.2)^2)"
    answer = optimum({"T": 1, "a": 1, "b": 0}, {"a": goal, "b": goal})
    assert (answer.params["a"], answer.params["b"]) == pytest.approx((1.2, -0.4), abs=1e-4)


def test_the_last_digit_of_a_later_optimum_makes_no_optimum_of_a_plateau():
    """With the exact b, the first goal is 1 + 1/a, which falls without end."""
    best = "(1.5 + 0.01 * log(a))"
    tune = {"a": f"minimise 1 + 1 / a + 100 * (b - {best})", "b": f"minimise (b - {best})^2 + entropy"}
    answer = optimum({"T": 1, "a": 1, "b": 1}, tune)
    assert answer.status == "not_converged"
    assert "range of `a`" in answer.diagnostics[0].hint


@pytest.mark.parametrize("crease", ["abs(a - b + 1)", "max(3 * (a - b + 1), b - a - 1)"])
def test_a_crease_between_the_axes_is_followed_to_its_end(crease):
    goal = f"minimise {crease} + 0.1 * (a + b - 5)^2 + entropy"
    answer = optimum({"T": 1, "a": 1, "b": 1}, {"a": goal, "b": goal})
    assert (answer.params["a"], answer.params["b"]) == pytest.approx((2, 3), rel=1e-4)
