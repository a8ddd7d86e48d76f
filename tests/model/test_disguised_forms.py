"""Constraints that are linear or convex, though they do not look it."""

import cvxpy as cp
import numpy as np
import pytest

from tests.model.solving import DIE, constraints, errors, solved, tilted

pytestmark = pytest.mark.usefixtures("folder")

PAIR = "support: {a: 1..4, b: 1..3}\n"
A, B = np.repeat(np.arange(1.0, 5), 3), np.tile(np.arange(1.0, 4), 4)


@pytest.mark.parametrize(
    ("statement", "feature"),
    [
        ("E[a] / E[b] = 2", A - 2 * B),
        ("200 <= 100 * E[a] / E[b]", A - 2 * B),
        ("E[a] / E[-b] <= -2", A - 2 * B),
        ("E[a] / (1 + E[b]) = 0.6 +- 0.1", A - 0.7 * (1 + B)),
        ("1.5 <= E[a] / E[b] <= 3", A - 1.5 * B),
        ("1 / E[b] = 0.4", B - 2.5),
        ("P(a = 1 | b > 1) / P(a = 2 | b > 1) >= 3", ((A == 1) - 3.0 * (A == 2)) * (B > 1)),
        ("P(a = 1) / P(b = 1) = 2", (A == 1) - 2.0 * (B == 1)),
        ("E[a | b > 1] = E[b | b > 1] + 1", (A - B - 1) * (B > 1)),
    ],
)
def test_a_ratio_is_multiplied_out(statement, feature):
    np.testing.assert_allclose(solved(PAIR + constraints(statement)).p, tilted(feature)[0], rtol=1e-8)


@pytest.mark.parametrize(
    ("statement", "feature"),
    [
        ("Var[a] / Var[b] = 3", (A - 2.2) ** 2 - 3 * (B - 1.8) ** 2),
        ("SD[a] / SD[b] >= 2", (A - 2.2) ** 2 - 4 * (B - 1.8) ** 2),
        ("Cov[a, b] / Var[b] = 0.5", (A - 2.2) * (B - 1.8) - 0.5 * (B - 1.8) ** 2),
        ("SD[a] / E[a] <= 0.4", (A - 2.2) ** 2 - 0.88**2),
        ("E[a] / SD[a] >= 2.5", (A - 2.2) ** 2 - 0.88**2),
        ("E[b] - 2 * SD[a] = 0.2", (A - 2.2) ** 2 - 0.8**2),
    ],
)
def test_with_the_means_fixed_spreads_make_ratios_too(statement, feature):
    answer = solved(PAIR + constraints("E[a] = 2.2", "E[b] = 1.8", statement))
    np.testing.assert_allclose(answer.p, tilted(A - 2.2, B - 1.8, feature)[0], rtol=1e-7)


def test_a_ratio_of_the_means_of_two_groups_of_known_size():
    answer = solved(PAIR + constraints("P(b = 1) = 0.4", "E[a | b = 1] / E[a | b != 1] = 0.8"))
    gap = A * np.where(B == 1, 1 / 0.4, -0.8 / 0.6)
    np.testing.assert_allclose(answer.p, tilted((B == 1) - 0.4, gap)[0], rtol=1e-8)


def test_a_coefficient_of_variation_needs_its_mean():
    [error] = errors(PAIR + constraints("SD[a] / E[a] = 0.4"))
    assert "needs `E[a]` to be fixed" in error.message


def test_a_ratio_is_never_met_by_nought_over_nought():
    [error] = errors(PAIR + constraints("P(a = 1) / P(b = 1) = 2", "P(b = 1) = 0"), "infeasible")
    assert "denominator" in error.hint
    [error] = errors(PAIR + constraints("E[a] = 1", "E[b] = 1", "Var[a] / Var[b] = 2"), "infeasible")
    assert "denominator" in error.hint
    [error] = errors("support: {a: [-1, 1], b: [-1, 1]}\n" + constraints("E[a] / E[b] = 2"), "not_converged")
    assert "denominator" in error.message


def test_an_inequality_needs_its_denominators_sign():
    [error] = errors(PAIR + constraints("E[a] / E[b - 2] >= 3"))
    assert "either sign" in error.message


@pytest.mark.parametrize(("statement", "b"), [("Corr[a, b] = 0", 1.8), ("Corr[a, b] <= 0", None)])
def test_no_correlation_needs_one_mean_and_no_spread(statement, b):
    fixed = ["E[a] = 2.2", *([f"E[b] = {b}"] if b else [])]
    answer = solved(PAIR + "prior: 3 if a = b else 1\n" + constraints(*fixed, statement))
    p = answer.p
    assert p @ (A * B) == pytest.approx((p @ A) * (p @ B), abs=1e-10)
    basis = np.column_stack([A**0, A, B, A * B])
    exponent = np.log(p / np.where(A == B, 3, 1))
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, exponent)[0], exponent, atol=1e-9)


def test_a_slack_correlation_is_reported_as_a_correlation():
    answer = solved(PAIR + "prior: 3 if a = b else 1\n" + constraints("E[a] = 2.2", "Corr[a, b] >= 0"))
    covariance = np.cov(A, B, aweights=answer.p, ddof=0)
    assert answer.constraints.achieved[1] == pytest.approx(covariance[0, 1] / np.sqrt(np.prod(np.diag(covariance))))


@pytest.mark.parametrize(
    ("statement", "feature"),
    [
        ("Var[a] <= Var[b]", (A - 2.4) ** 2 - (B - 2.1) ** 2),
        ("SD[a] = 2 * SD[b]", (A - 2.4) ** 2 - 4 * (B - 2.1) ** 2),
        ("Var[a] + 2 * Cov[a, b] = E[b^2] - 3", (A - 2.4) ** 2 + 2 * (A - 2.4) * (B - 2.1) - B**2 + 3),
    ],
)
def test_spreads_mix_once_their_means_are_fixed(statement, feature):
    answer = solved(PAIR + constraints("E[a] = 2.4", statement, "E[b] = 2.1"))
    np.testing.assert_allclose(answer.p, tilted(A - 2.4, B - 2.1, feature)[0], rtol=1e-8)


def test_conditional_means_mix_once_their_conditions_are_fixed():
    statement = "E[a | b = 1] - E[a | b != 1] = 1"
    expected = tilted((B == 1) - 0.25, A * (B == 1) / 0.25 - A * (B != 1) / 0.75 - 1)[0]
    np.testing.assert_allclose(solved(PAIR + constraints("P(b = 1) = 0.25", statement)).p, expected, rtol=1e-8)
    assert "P(b = 1)" in errors(PAIR + constraints(statement))[0].message


@pytest.mark.parametrize("shift", [0, 1e6])
def test_floors_on_spreads_leave_the_means_free(shift):
    x, y = np.repeat([0.0, 1, 2, 7], 3), np.tile([0.0, 1, 4], 4)
    p = cp.Variable(12)
    floors = [p @ x**2 - cp.square(p @ x) >= 9, p @ y**2 - cp.square(p @ y) >= 3.5]
    cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), [cp.sum(p) == 1, p @ (x * y) == 7, *floors]).solve()
    statements = constraints(f"SD[x + {shift}] >= 3", "Var[y] >= 3.5", "E[x * y] = 7")
    answer = solved("support: {x: [0, 1, 2, 7], y: [0, 1, 4]}\n" + statements)
    np.testing.assert_allclose(answer.p, p.value, atol=2e-5)
    np.testing.assert_allclose(answer.constraints.achieved, [3, 3.5, 7], rtol=1e-9)


def test_a_floor_works_on_a_density_and_may_be_slack():
    answer = solved("support: {x: real 0..1}\nprior: x\n" + constraints("SD[x] >= 0.3"))
    assert answer.constraints.achieved[0] == pytest.approx(0.3, rel=1e-9)
    np.testing.assert_allclose(solved(DIE + constraints("SD[x] >= 1")).p, 1 / 6)


def test_a_floor_out_of_reach_is_infeasible():
    [error] = errors("support: {x: [0, 1, 7]}\n" + constraints("SD[x] >= 3.6"), "infeasible")
    assert "widely" in error.hint


@pytest.mark.parametrize(
    ("statement", "instead"),
    [("median(x) = 4", "P(x <= 4) = 0.5"), ("quantile(x, 0.9) <= 5", "P(x <= 5) >= 0.9")],
)
def test_a_quantile_gets_the_probability_that_says_the_same(statement, instead):
    assert instead in errors(DIE + constraints(statement))[0].hint
