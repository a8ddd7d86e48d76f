"""Each form of constraint gives the feature, and so the λ, that it should."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from tests.model.solving import DIE, assert_refused, constraints, errors, solved, tilted
from tests.model.solving import FACES as x


@pytest.mark.parametrize(
    ("statements", "features"),
    [
        (["E[x] = 4.8"], [x - 4.8]),
        (["4.8 = E(x)"], [x - 4.8]),
        (["E[x] > 4"], [x - 4]),
        (["3 >= E[x] >= 2"], [x - 3]),
        (["E[x] = 4.8 +- 0.1"], [x - 4.7]),
        (["(E[x] + 1) / 2 = 2.5"], [x / 2 - 2]),
        (["P(x = 1) >= 2 * P(x = 2)"], [(x == 1) - 2 * (x == 2)]),
        (["P(x = 1) >= P(x = 2) >= 2 * P(x = 3)"], [1 * (x == 1) - (x == 2), (x == 2) - 2 * (x == 3)]),
        (["E[x | x > 2] = 4"], [(x - 4) * (x > 2)]),
        (["3.2 <= E[x | x > 2] <= 4"], [(x - 4) * (x > 2)]),
        (["E[1 / (x - 1) | x > 1] = 0.5"], [np.append(0, 1 / x[:5] - 0.5)]),
        (["Var[x] = 2", "E[2 * x] = 8"], [(x - 4) ** 2 - 2, 2 * x - 8]),
        (["E[x] = 3", "SD[x] <= 1"], [x - 3, (x - 3) ** 2 - 1]),
        (["E[x^k] = 3^k + k - 1 for k in 1..2"], [x - 3, x**2 - 10]),
        (["P(x = k) = share for k, share in 'points.csv'"], [(x == 1) - 0.1, (x == 2) - 0.3]),
    ],
)
def test_features_and_multipliers(statements, features):
    solution, (p, multipliers) = solved(DIE + constraints(*statements)), tilted(*features)
    assert_allclose(solution.p, p, rtol=1e-8)
    assert_allclose(solution.constraints.multipliers, multipliers, rtol=1e-7)


def test_correlation():
    statements = [
        "Corr[a, b] = 0.5 for a, b in pairs(variables)",
        "E[v] = 0 for v in [s, t]",
        "SD[v] = 1 for v in [s, t]",
    ]
    solution = solved("support: {s: [-1, 1], t: [-1, 1]}\n" + constraints(*statements))
    assert_allclose(solution.p, [3 / 8, 1 / 8, 1 / 8, 3 / 8])


def test_a_noisy_measurement_misses_by_its_variance_times_lambda():
    solution = solved(DIE + constraints("E[x] ~ normal(4.8, 0.5)"))
    [multiplier] = solution.constraints.multipliers
    assert_allclose(solution.p, softmax(multiplier * x))
    assert solution.p @ x == pytest.approx(4.8 - 0.25 * multiplier)


@pytest.mark.parametrize("word", ["lambda", "λ"])
def test_a_fixed_multiplier(word):
    assert_allclose(solved(DIE + constraints(f"{word}[x] = -2")).p, softmax(-2 * x))


def test_observed_targets_and_the_likelihood():
    solution = solved(DIE + "data: {table: throws.csv, weight: n}\n" + constraints("E[x] = observed"))
    p, _ = tilted(x - 14 / 6)
    assert (solution.fit.n, solution.fit.log_likelihood) == pytest.approx((6, np.log(p[[0, 0, 1, 1, 1, 5]]).mean()))


def test_names():
    solution = solved(DIE + constraints("E[x]>=2", "low: P(x = k) <= 0.5 for k in levels(min(x, 2))"))
    assert list(solution.constraints.names) == ["E[x]>=2", "low (k = 1)", "low (k = 2)"]


def test_a_loop_that_hides_a_variable():
    [warning] = solved(DIE + constraints("E[x] <= 9 for x in [1]", "E[x] = 4")).diagnostics[:1]
    assert (warning.severity, warning.position.column) == ("warning", 17)


@pytest.mark.parametrize(
    ("statement", "column", "says"),
    [
        ("E[X] = 4", 5, "did you mean `x`"),
        ("E[x²] = 4", 5, "write `x^2`"),
        ("x = 4", 3, "`E[x]`"),
        ("E[x]: 4", 9, "in place of the `:`"),
        ("E[x] in [4, 5]", 3, "an interval is written"),
        ("E[x] = 4 and E[x^2] = 18", 3, "item of its own"),
        ("P(x) = 0.5", 5, "not a condition"),
        ("E[x]^2 = 16", 3, "not linear"),
        ("E[x | x > 2] = E[x]", 3, "needs `P(x > 2)` to be fixed"),
        ("Var[x] = 2", 3, "needs `E[x]`"),
        ("E[x] ~ normal(4, 0)", 20, "above 0"),
        ("E[log(x - 1)] = 1", 5, "infinite at x = 1"),
        ("E[x] = observed", 10, "needs data"),
        ("lambda[x] = 1\n- E[2 * x] = 8", 3, "both be fixed"),
        ("E[x] >= k for k in 2..1", 17, "nothing to run over"),
        ("E[x] >= k for k in 1..6000000", 17, "5,000,000"),
        ("E[x] >= k for k in 1..4500000", 17, "1,000,000"),
    ],
)
def test_refusals(statement, column, says):
    assert_refused(DIE + constraints(statement), (3, column), says)


def test_a_label_without_its_quotes():
    assert_refused("support: {w: [dans, en]}\n" + constraints("P(w = en) = 0.2"), (3, 9), '`w = "en"`')


@pytest.mark.parametrize("statement", ["E[x] = 7", "P(x = 1) = 30", "E[x | x > 7] = 4", "E[x | x > 2] = 2"])
def test_a_target_out_of_reach_is_infeasible(statement):
    assert errors(DIE + constraints(statement), "infeasible")[0].position.line == 3
