"""Targets at the very end of their range: a density on part of the domain, or none at all."""

import math

import pytest

HALF_LINE, UNIT = "real 0..inf", "real 0..1"


def calls(**prices):
    return [f"E[max(x - {strike[1:]}, 0)] = {price}" for strike, price in prices.items()]


@pytest.mark.parametrize(
    ("domain", "constraints", "query", "value"),
    [
        ("0..inf", ["E[x] = 0.5", "E[x^2] = 0.5"], "P(x = 1)", 0.5),
        ("-inf..inf", ["E[x] = 10.25", "Var[x] = 0.1875"], "P(x = 11)", 0.25),
        ("real", ["E[abs(x)] = 1", "E[x] = 1"], "quantile(x, 0.025)", -math.log(0.975)),
        (HALF_LINE, ["E[x] = 100", *calls(k90=10)], "P(x > 100)", math.exp(-1)),
        (HALF_LINE, ["E[x] = 100", *calls(k90=14, k100=9, k110=4)], "P(x > 100)", 0.5),
    ],
)
def test_a_face_that_has_room_holds_the_answer(solve, domain, constraints, query, value):
    found = solve(domain, *constraints, queries={"q": query})
    assert found.status == "solved"
    assert found.queries["q"].value == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize(
    ("domain", "constraints"),
    [
        (HALF_LINE, ["E[x] = 1", "P(x >= 5) = 0.2"]),
        (UNIT, ["P(x > 0.5) = 0.5", "E[x] = 0.25"]),
        (UNIT, ["E[x] = 0.5", "Var[x] = 0.25"]),
        (UNIT, ["E[abs(x - 0.5)] = 0"]),
    ],
)
def test_a_face_that_is_only_points_has_no_density(solve, domain, constraints):
    assert solve(domain, *constraints).status == "infeasible"


def test_pieces_that_cancel_far_out_still_give_a_proof(solve):
    """Call prices that are not convex in the strike."""
    prices = calls(k90=14, k100=12, k110=4)
    found = solve(HALF_LINE, "E[x] = 100", *prices)
    assert found.status == "infeasible"
    assert set(found.conflict.constraints) <= {"E[x] = 100", *prices}


def test_an_equation_between_continuous_variables_has_no_probability(solve):
    assert solve({"x": UNIT, "y": UNIT}, "P(x = y) = 0.2").status == "infeasible"


@pytest.mark.parametrize("period", [1000, 5000])
def test_a_law_on_one_number_in_thousands(solve, period):
    """x = 77 + period × k, for a geometric k with mean 2."""
    mean, queries = 77 + 2 * period, {"first": "P(x = 77)", "mean": "E[x]"}
    multiplier = f"lambda[x] = {math.log(2 / 3) / period}"
    found = solve("0..inf", multiplier, where=f"x % {period} = 77", queries=queries)
    assert found.queries["first"].value == pytest.approx(1 / 3, rel=1e-10)
    assert found.queries["mean"].value == pytest.approx(mean, rel=1e-10)
    assert (found.sample(20, seed=1)["x"] % period == 77).all()
