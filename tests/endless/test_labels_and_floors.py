"""On a continuum, a feature that gives labels is as good as its conditions, and a floor needs no cap beside it."""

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
