"""Conditions whose probability underflows, and mass so far from 0 that the prior's logarithm is huge."""

import math

import pytest
from scipy import special

HALF_LINE = "real 0..inf"
STANDARD = ("E[x] = 0", "Var[x] = 1")


def normal_excess(edge):
    """E[z − edge | z > edge], from the Mills ratio."""
    return math.sqrt(2 / math.pi) / special.erfcx(edge / math.sqrt(2)) - edge


@pytest.mark.parametrize(
    ("domain", "constraints", "query", "wanted"),
    [
        (HALF_LINE, ["E[x] = 1"], "E[x | x > 740]", 741),
        (HALF_LINE, ["E[x] = 1"], "E[x - 1e5 | x > 1e5]", 1),
        (HALF_LINE, ["E[x] = 1"], "Var[x | x > 800]", 1),
        (HALF_LINE, ["E[x] = 1"], "P(x > 801 | x > 800)", math.exp(-1)),
        ("0..inf", ["E[x] = 1"], "E[x | x > 2000]", 2002),
        ("real", STANDARD, "E[x - 38 | x > 38]", normal_excess(38)),
        ("real", STANDARD, "E[x + 800 | x < -800]", -normal_excess(800)),
        ({"x": HALF_LINE, "y": HALF_LINE}, ["E[x] = 1", "E[y] = 1"], "E[x | x + y > 1000]", 500.5 + 0.5 / 1001),
        (
            {"x": "real", "y": "real"},
            [*STANDARD, "E[y] = 0", "Var[y] = 3"],
            "E[x | x + y > 100]",
            (50 + normal_excess(50)) / 2,
        ),
    ],
)
def test_a_query_in_a_far_tail(solve, domain, constraints, query, wanted):
    assert solve(domain, *constraints, queries={"q": query}).queries["q"].value == pytest.approx(wanted, rel=1e-8)


@pytest.mark.parametrize(
    ("domain", "constraints", "multipliers"),
    [
        (HALF_LINE, ["E[x] = 1", "E[x | x > 800] = 802"], [-1, 0.5]),
        (HALF_LINE, ["E[x] = 1", "E[x | x > 800] <= 800.5"], [-1, -1]),
        (HALF_LINE, ["E[x] = 1", "E[x | x > 800] <= 802"], [-1, 0]),
        (HALF_LINE, ["E[x] = 1", "E[x | x > 800] = 802", "E[x | x > 5000] = 5003"], [-1, 1 / 2, 1 / 6]),
        ("0..inf", ["E[x] = 1", "E[x | x > 2000] = 2005"], [math.log(0.5), math.log(1.6)]),
        ("real", [*STANDARD, f"E[x - 800 | x > 800] = {normal_excess(400)}"], [0, -0.5, 400]),
    ],
)
def test_a_constraint_in_a_far_tail_bends_only_that_tail(solve, domain, constraints, multipliers):
    found = solve(domain, *constraints)
    assert found.status == "solved"
    assert found.constraints.multipliers == pytest.approx(multipliers, rel=1e-7, abs=1e-9)
    assert (found.family is None) == (multipliers[-1] != 0)


@pytest.mark.parametrize(
    ("domain", "prior", "mean", "multiplier", "variance"),
    [
        ("0..inf", "1 / factorial(x)", 1e7, math.log(1e7), 1e7),
        ("0..inf", "1 / factorial(x)", 3e10, math.log(3e10), 3e10),
        ("0..inf", "choose(4e9, x)", 1e9, -math.log(3), 0.75e9),
        ("0..inf", "choose(x + 1e9 - 1, x)", 1e9, -math.log(2), 2e9),
        (HALF_LINE, "x^(1e9 - 1)", 1e9, -1, 1e9),
        ("real", "exp(-x^2 / 2)", 1e5, 1e5, 1),
    ],
)
def test_a_mean_far_from_where_the_prior_is(solve, domain, prior, mean, multiplier, variance):
    found = solve(domain, f"E[x] = {mean}", prior=prior, queries={"variance": "Var[x]"})
    assert found.status == "solved"
    assert found.constraints.multipliers[0] == pytest.approx(multiplier, rel=1e-9)
    assert found.queries["variance"].value == pytest.approx(variance, rel=1e-4)


def test_a_feature_that_overflows_far_out_spoils_no_query(solve):
    found = solve("real", "lambda[log(1 + x^2)] = 1", "lambda[x^2] = -0.5", queries={"q": "E[(x - 0.4)^2]"})
    assert found.queries["q"].value == pytest.approx(2.16)


def test_the_mean_of_a_portfolios_worst_outcomes(solve):
    statements = [text for name in "abcd" for text in (f"E[{name}] = 1", f"Var[{name}] = 1")]
    found = solve(dict.fromkeys("abcd", "real"), *statements, queries={"q": "cvar(a + b + c + d, 0.5)"})
    assert found.queries["q"].value == pytest.approx(4 + 2 * normal_excess(0))


def test_a_quantile_of_huge_counts_is_a_count(solve):
    found = solve("0..inf", "E[x] = 4e10", prior="1 / factorial(x)", queries={"q": "quantile(x, 0.975)"})
    assert found.queries["q"].value.is_integer()
    assert found.queries["q"].value == pytest.approx(4e10 + 2e5 * special.ndtri(0.975), abs=5)


def test_a_prior_with_no_digits_left_says_so(solve):
    found = solve("0..inf", "E[x] = 1e14", prior="1 / factorial(x)")
    assert found.status == "not_converged"
    assert "no digits left" in found.diagnostics[0].hint


def test_a_far_bound_that_is_slack_reports_the_true_moment(solve):
    found = solve("real", "E[x] = 5", "E[x^2] <= 1e20", prior="exp(-x^2)")
    assert found.constraints.achieved == pytest.approx([5, 25.5])
