"""A sum that is tiny, or too small for a float, is neither a proof of a conflict nor a target that is met."""

import pytest

from maxent_cli import solve

TAIL_RATIO = {"support": {"n": "0..400"}, "prior": "1 / factorial(n)", "queries": {"mean": "E[n | n > 300]"}}
TAIL_RATIO["constraints"] = ["E[n * (n > 300)] / E[n > 300] = 302"]


def test_weights_that_shrink_to_nothing_meet_no_means():
    """With half the weight on 1, the mean is at most 3.5."""
    constraints = ["E[x] = 3.5000001", "P(x = 1) = 0.5"]
    assert not solve({"support": {"x": "1..6"}, "total": "free", "constraints": constraints}).has_answer


def test_a_free_total_that_underflows_is_no_conflict():
    problem = {"support": {"x": "0..1000"}, "prior": "exp(-x)", "constraints": ["E[x] = 900"]}
    assert solve(problem).status == "solved"
    assert solve({**problem, "total": "free"}).status == "not_converged"


def test_a_ratio_of_means_that_underflow_is_met():
    assert solve(TAIL_RATIO).queries["mean"].value == pytest.approx(302)


def test_a_tree_does_not_pass_a_ratio_that_it_cannot_check():
    assert solve(TAIL_RATIO, backend="elimination").status == "not_converged"


@pytest.mark.parametrize(
    "constraints",
    [
        ["P(a = 1) = 1e-14", "E[b | a = 1] = 0.3"],
        ["P(a = 1) = 1e-20", "E[b | a = 1] = 0.3"],
        ["P(a = 1) = 1 - 1e-14", "E[b | a = 0] = 0.3"],
        ["P(a = 1) = 0.5", "P(b = 1) = 0.5", "E[a * b] = 0.5 - 5e-14", "E[c | a = 1 and b = 0] = 0.3"],
    ],
)
def test_an_event_too_rare_to_sample_is_no_conflict(constraints):
    problem = {"support": dict.fromkeys("abc", "0..1"), "constraints": constraints}
    assert solve(problem).status == "solved"
    assert solve(problem, backend="sampling").status != "infeasible"


def test_an_event_that_cannot_happen_is_one():
    constraints = ["P(a = 1) = 0.3", "P(b = 1) = 0.3", "E[a * b] = 0.3", "E[c | a = 1 and b = 0] = 0.3"]
    problem = {"support": dict.fromkeys("abc", "0..1"), "constraints": constraints}
    assert solve(problem, backend="sampling").status == "infeasible"
