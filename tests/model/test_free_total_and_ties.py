"""`total: free` and `same_ratio`, against a general-purpose optimiser on the weights themselves."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.model.solving import constraints, errors, solved

RANDOM = np.random.default_rng(5)
HOME = np.repeat(np.arange(8), [1, 2, 3, 4, 2, 3, 1, 4])
X, BASE, WOMAN = RANDOM.integers(1, 10, 20), RANDOM.integers(2, 9, 20), np.arange(20) % 3 > 0
FREE = "support: homes.csv\nprior: base\ntotal: free\n"
TIED = "support: homes.csv\nprior: base\ntotal: 120\nsame_ratio: home\n"


@pytest.fixture(autouse=True)
def homes(folder):
    rows = (
        f"h{home},{x},{base},{'mf'[int(woman)]}\n" for home, x, base, woman in zip(HOME, X, BASE, WOMAN, strict=True)
    )
    (folder / "homes.csv").write_text("home,x,base,sex\n" + "".join(rows))


def optimum(rules, *, is_tied=False, misfit=lambda w: 0):
    w = cp.multiply(BASE, cp.Variable(8)[HOME] if is_tied else cp.Variable(20))
    cp.Problem(cp.Minimize(cp.sum(cp.kl_div(w, BASE)) + misfit(w)), rules(w)).solve(solver="CLARABEL")
    return w.value


def assert_weights(solution, expected):
    assert_allclose(solution.distribution.weight, expected, rtol=5e-4, atol=1e-5)


FREE_PROBLEMS = [
    ("", [], lambda w: []),
    ("", ["Total[x] = 700"], lambda w: [w @ X == 700]),
    ("", ["Total[x] = 700", "E[x] = 4"], lambda w: [w @ X == 700, cp.sum(w) == 175]),
    ("", ["6.5 <= E[x] <= 7", "Total[x] >= 1"], lambda w: [w @ (X - 6.5) >= 0]),
    ("", ["{margin: sex, target: {f: 50%, m: 50%}}"], lambda w: [w @ (WOMAN - 0.5) == 0]),
    (
        "",
        ["{margin: sex, target: {f: 70, m: 80}, within: 2}"],
        lambda w: [cp.abs(w @ WOMAN - 70) <= 2, w @ ~WOMAN >= 78],
    ),
    ("", ["{margin: sex, target: {f: 170, m: suppressed}}"], lambda w: [w @ WOMAN == 170]),
    ("", ['Total[sex = "m"] = 0', "Total[x] = 300"], lambda w: [w @ ~WOMAN == 0, w @ X == 300]),
    (
        "weight_ratio: {min: 1.1, max: 1.4}\n",
        ["Total[x^2] = 1.38 * observed(Total[x^2])"],
        lambda w: [w @ X**2 == 1.38 * BASE @ X**2, w >= 1.1 * BASE, w <= 1.4 * BASE],
    ),
]


@pytest.mark.parametrize(("head", "items", "rules"), FREE_PROBLEMS)
def test_a_free_total(head, items, rules):
    solution = solved(FREE + head + (constraints(*items) if items else "") + "queries: {n: total, all: 'Total[1]'}\n")
    assert_weights(solution, expected := optimum(rules))
    assert_allclose([solution.total, *(query.value for query in solution.queries.values())], expected.sum(), rtol=1e-4)


@pytest.mark.parametrize("target", [1e-3, 700, 1e13])
def test_the_weights_have_no_intercept_at_any_scale(target):
    solution = solved(FREE + constraints(f"Total[x] = {target}"))
    assert_allclose(solution.distribution.weight, BASE * np.exp(solution.constraints.multipliers[0] * X), rtol=1e-9)
    assert_allclose([solution.distribution.weight @ X, solution.constraints.achieved[0]], target, rtol=1e-9)
    assert_allclose(solution.details.before, BASE @ X)
    assert_allclose(solution.log_z, np.log(solution.total))


def test_noise_on_a_free_total_is_weighed_against_the_divergence_over_the_priors_sum():
    solution = solved(FREE + constraints("Total[x] ~ normal(800, 40)"))
    assert_weights(solution, optimum(lambda w: [], misfit=lambda w: BASE.sum() * cp.square((w @ X - 800) / 40) / 2))


def test_a_free_total_has_no_ceiling():
    chain = "Total[x = 1] - Total[x = 2] = 0", "Total[x = 3] = 1", "Total[(x = 1) * 1e-10 + (x = 3)] = 2"
    solution = solved("support: {x: [1, 2, 3]}\ntotal: free\n" + constraints(*chain))
    assert_allclose(solution.distribution.weight, [1e10, 1e10, 1], rtol=1e-5)


def test_a_free_total_on_variables():
    solution = solved("support: {x: [1, 2]}\ntotal: free\n" + constraints("Total[x] = 21"))
    assert_allclose(solution.distribution.weight, [3, 9])


def test_a_conflict_holds_at_any_total():
    [error] = errors(FREE + constraints("Total[x] = 100", "Total[1] = 500"), "infeasible")
    assert error.hint.endswith(f"between {100 / X.max():.10g} and {100 / X.min():.10g}")
    [error] = errors(FREE + constraints("Total[x] = -1"), "infeasible")
    assert error.hint.endswith("can only be at least 0")


TIED_PROBLEMS = [
    ("", ["E[x] = 5.5"], lambda w: [w @ X == 660]),
    ("", ["{margin: sex, target: {f: 72, m: 48}}", "E[x] <= 4.9"], lambda w: [w @ WOMAN == 72, w @ X <= 588]),
    (
        "weight_ratio: {max: 1.5 if x > 8 else 3}\n",
        ["E[x] = 4.6"],
        lambda w: [w @ X == 552, w <= np.where(X > 8, 1.5, 3) * BASE],
    ),
]


@pytest.mark.parametrize(("head", "items", "rules"), TIED_PROBLEMS)
def test_one_ratio_for_a_home(head, items, rules):
    solution = solved(TIED + head + constraints(*items))
    assert_weights(solution, optimum(lambda w: [*rules(w), cp.sum(w) == 120], is_tied=True))
    ratios = solution.distribution.weight / BASE
    assert_allclose(ratios, ratios[np.searchsorted(HOME, HOME)], rtol=1e-12)


def test_one_ratio_for_a_home_and_a_free_total():
    solution = solved(FREE + "same_ratio: home\n" + constraints("Total[x] = 700", 'P(sex = "f") = 0.6'))
    assert_weights(solution, optimum(lambda w: [w @ X == 700, w @ (WOMAN - 0.6) == 0], is_tied=True))


def test_ties_narrow_what_can_be_reached():
    means = np.bincount(HOME, BASE * X) / np.bincount(HOME, BASE)
    [error] = errors(TIED + constraints("E[x] = 100"), "infeasible")
    assert error.hint.endswith(f"between {means.min():.10g} and {means.max():.10g}")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (FREE + constraints("E[x] ~ normal(4, 1)"), "`~ normal` on a mean or a share does not go with `total: free`"),
        (FREE + constraints("Total[x] + E[x] = 500"), "does not mix linearly"),
        (FREE + constraints("Total[x] = 4 * total"), "`total` is no constant"),
        (FREE + constraints("Total[x] = 500", "Var[x] = 3"), "does not fix the mean"),
        (FREE + "statistics: fermi-dirac\n", "quantum statistics"),
        ("support: {x: real 0..1}\ntotal: free\n", "continuous or endless"),
        ("support: {x: 1..6}\nsame_ratio: x\n", "rows of a table"),
        (TIED.replace("ratio: home", "ratio: hom"), "did you mean `home`"),
    ],
)
def test_refusals(text, says):
    [error] = errors(text)
    assert says in f"{error.message}; {error.hint}"


def test_a_param_called_free_is_the_total():
    assert solved(FREE + "params: {free: 7}\n").total == 7
