import math
from itertools import pairwise

import numpy as np
import pytest
from scipy import special, stats

UNIT, HALF_LINE = "real 0..1", "real 0..inf"
STANDARD = ["E[v] = 0 for v in variables", "SD[v] = 1 for v in variables"]


@pytest.mark.parametrize(
    ("support", "constraints", "where", "entropy"),
    [
        ({"x": UNIT, "y": UNIT}, [], "x + y <= 0.001", math.log(0.5e-6)),
        ({"x": "real", "y": "real"}, [], "x^2 + y^2 <= 1", math.log(math.pi)),
        ({"x": UNIT, "y": UNIT, "z": UNIT}, [], "x + y + z <= 1", -math.log(6)),
        ({"x": HALF_LINE, "y": HALF_LINE}, ["E[x] = 1", "E[y] = 1000"], None, 2 + math.log(1000)),
        ({"n": "0..inf", "x": HALF_LINE}, ["E[n] = 3", "E[x] = 1"], None, 1 + stats.geom(1 / 4).entropy()),
        (
            {"g": ["a", "b"], "x": HALF_LINE},
            ["P(g = 'a') = 0.5", "E[x | g = 'a'] = 1", "E[x | g = 'b'] = 100"],
            None,
            1 + math.log(20),
        ),
        (
            {"x": "real", "y": "real -100..100"},
            [*STANDARD, "Corr[x, y] = 0.999"],
            None,
            stats.multivariate_normal(cov=[[1, 0.999], [0.999, 1]]).entropy(),
        ),
    ],
)
def test_entropy_in_closed_form(solve, support, constraints, where, entropy):
    found = solve(support, *constraints, where=where)
    assert found.status == "solved"
    assert found.entropy.nats == pytest.approx(entropy, abs=1e-8)


def test_queries_and_samples_on_a_triangle(solve):
    queries = {"above": "P(x > 2 * y)", "product": "E[x * y]", "sum": "quantile(x + y, 0.25)"}
    found = solve({"x": UNIT, "y": UNIT}, where="x + y <= 1", queries=queries)
    assert [query.value for query in found.queries.values()] == pytest.approx([1 / 3, 1 / 12, 0.5], rel=1e-9)
    assert found.details.quantiles["y"][0.75] == pytest.approx(0.5)
    [drawn] = found.draws(5000, np.random.default_rng(0))
    x, y = (drawn.column(name, slice(None)) for name in "xy")
    assert stats.kstest(x, stats.beta(1, 2).cdf).pvalue > 1e-3
    assert stats.kstest(y / (1 - x), "uniform").pvalue > 1e-3


def test_failures_in_two_variables(solve):
    assert solve({"x": HALF_LINE, "y": HALF_LINE}, "E[x] = 1").status == "no_maximum"
    conflict = solve({"x": UNIT, "y": UNIT}, "E[x] = 0.2", "E[x * y] = 0.3").conflict
    assert (conflict.low, conflict.high) == pytest.approx((0, 0.2), abs=1e-4)


def test_a_chain_of_correlations_gives_a_markov_normal(solve):
    names = [f"x{at}" for at in range(12)]
    links = [f"Corr[{a}, {b}] = 0.5" for a, b in pairwise(names)]
    queries = {"ends": "Corr[x0, x11]", "sum": "P(x0 + x1 + x2 + x3 > 1)", "both": "P(x0 > 0 and x1 > 0)"}
    found = solve(dict.fromkeys(names, "real"), *STANDARD, *links, queries=queries)
    covariance = 0.5 ** np.abs(np.subtract.outer(range(12), range(12)))
    assert found.entropy.nats == pytest.approx(stats.multivariate_normal(cov=covariance).entropy())
    assert found.constraints.multipliers[-1] == pytest.approx(-np.linalg.inv(covariance)[10, 11])
    wanted = [0.5**11, stats.norm.sf(1 / math.sqrt(covariance[:4, :4].sum())), 1 / 3]
    assert [query.value for query in found.queries.values()] == pytest.approx(wanted)


def test_a_cycle_of_correlations_has_no_other_partial_correlation(solve):
    links = [
        f"Corr[{a}, {b}] = {r}" for a, b, r in (("a", "b", 0.6), ("b", "c", 0.5), ("c", "d", -0.2), ("d", "a", 0.4))
    ]
    found = solve(dict.fromkeys("abcd", "real"), *STANDARD, *links)
    precision = np.linalg.inv(found.family.parameters["covariance"])
    assert [precision[0, 2], precision[1, 3]] == pytest.approx([0, 0], abs=1e-10)


def test_many_variables_fail_with_a_reason(solve):
    support = dict.fromkeys("abcde", "real")
    clash = solve(
        support, *STANDARD, "Corr[a, b] = 0.9", "Corr[b, c] = 0.9", "Corr[d, e] = 0.1", "Corr[a, c] = 0"
    ).conflict
    assert (clash.low, clash.high) == pytest.approx((0.62, 1))
    assert "Corr[d, e] = 0.1" not in clash.constraints
    assert solve(support, STANDARD[0]).status == "no_maximum"
    assert solve(support, "E[abs(v)] = 1 for v in variables").diagnostics[0].code == "limit"


def test_a_dirichlet_with_its_pole_along_the_slanted_edge(solve):
    shapes = np.array([2, 3, 4])
    means = special.digamma(shapes) - special.digamma(shapes.sum())
    constraints = [f"E[log({part})] = {mean}" for part, mean in zip(("x", "y", "1 - x - y"), means, strict=True)]
    found = solve({"x": UNIT, "y": UNIT}, *constraints, where="x + y <= 1")
    assert found.constraints.multipliers == pytest.approx(shapes - 1, rel=1e-8)


def test_small_discs_and_narrow_bands_are_found(solve):
    disc = solve({"x": "real", "y": "real"}, where="(x - 3)^2 + (y - 7)^2 < 0.01")
    assert disc.entropy.nats == pytest.approx(math.log(math.pi / 100), abs=1e-9)
    band = solve({"x": UNIT, "y": UNIT}, queries={"q": "P(abs(x - y) < 1e-3)"})
    assert band.queries["q"].value == pytest.approx(2e-3 - 1e-6, rel=1e-9)


def test_one_level_among_many_with_nothing_to_hold_it(solve):
    assert solve({"n": "1..40", "y": HALF_LINE}, "E[y * (n != 27)] = 4").status == "no_maximum"


def test_a_ridge_that_narrows_along_the_diagonal_is_not_called_unbounded(solve):
    assert solve({"x": "real", "y": "real"}, "lambda[(x - y)^2 * (1 + x^2)^2] = -1").status != "no_maximum"


def test_quantiles_under_an_endless_spike(solve):
    found = solve({"x": "real 1..inf", "y": UNIT}, where="y < 1 / x^2")
    assert found.details.quantiles["y"][0.5] == pytest.approx(1.5 - math.sqrt(2), rel=0.05)


def test_a_finite_variable_beside_a_density_gets_its_shares(solve):
    found = solve({"k": [1, 5], "x": HALF_LINE}, "lambda[k * x] = -1")
    assert found.distribution.shares == {"k": pytest.approx({"1": 5 / 6, "5": 1 / 6})}
