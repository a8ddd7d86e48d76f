"""On a continuum: features that give labels, one-sided limits on the ratio, and ranges that must stay finite."""

import math

import pytest
from scipy import stats

BAND = {"band": '"low" if x < 0.4 else "high"'}


def test_a_normal_answers_queries_with_labels_and_bins(solve):
    queries = {"low": 'P(band = "low")', "middle": "P(bin(x, [0, 2]) = 1)"}
    solution = solve("real", "E[x] = 1", "Var[x] = 2", features=BAND, queries=queries)
    below = stats.norm(1, math.sqrt(2)).cdf
    assert solution.queries["low"].value == pytest.approx(below(0.4))
    assert solution.queries["middle"].value == pytest.approx(below(2) - below(0))


@pytest.mark.parametrize(
    "share",
    [
        'P(band = "low") = 0.6',
        'P(band != "high") = 0.6',
        'P(band in ["low"]) = 0.6',
        {"margin": "band", "target": {"low": 0.6, "high": 0.4}},
    ],
)
def test_a_conflict_with_a_label_has_its_range(solve, share):
    solution = solve("real 0..1", share, "E[x] = 0.9", features=BAND)
    assert solution.status == "infeasible"
    assert (solution.conflict.low, solution.conflict.high) == pytest.approx((0.4 * 0.4, 0.6 * 0.4 + 0.4))


@pytest.mark.parametrize(
    ("domain", "prior", "variance"), [("real 0..inf", "exp(-x)", 1.3**2), ("0..inf", "0.5^x", 1.3 * 2.3)]
)
def test_a_floor_that_does_not_bind_changes_nothing(solve, domain, prior, variance):
    solution = solve(domain, "E[x] = 1.3", prior=prior, weight_ratio={"min": 0.5}, queries={"spread": "Var[x]"})
    assert solution.queries["spread"].value == pytest.approx(variance)


@pytest.mark.parametrize(("domain", "highest"), [("0..inf", None), ("0..50", 50)])
def test_a_conditional_mean_out_of_reach_under_a_cap(solve, domain, highest):
    """Its range rests on outcomes as rare as 1e-15, and is given in full or not at all."""
    constraints = "E[x | x > 1] = 1.6", "P(x <= 1) = 0.5"
    solution = solve(domain, *constraints, prior="0.5^x", weight_ratio={"max": 2})
    assert solution.status == "infeasible"
    assert solution.conflict.constraints == constraints[:1]
    assert solution.conflict.high == (highest and pytest.approx(highest))


def test_a_label_may_come_from_a_finite_variable_or_be_measured(solve):
    support, features = {"x": "real 0..10", "plan": ["basic", "pro"]}, {"status": 'plan if x < 5 else "lapsed"'}
    for condition in ('status = "lapsed"', "len(status) = 6"):
        conflict = solve(support, f"E[x | {condition}] = 3", features=features).conflict
        assert (conflict.low, conflict.high) == pytest.approx((5, 10))


def test_a_bounded_query_has_finite_bounds_beside_a_logarithm(solve):
    queries = {"share": "P(x < 2.8)", "mean": "E[x | x < 2.8]"}
    share, mean = solve("real 0..10", "E[x] = 3.5", "E[log(x)] = 1.07", queries=queries, bounds=True).queries.values()
    assert 0 <= share.low < share.value < share.high <= 1
    assert 0 <= mean.low < mean.value < mean.high <= 2.8
