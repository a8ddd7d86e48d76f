import math

import numpy as np
import pytest
from scipy import integrate, special, stats

HALF_LINE = "real 0..inf"
STANDARD_NORMAL = stats.norm().entropy()


@pytest.mark.parametrize(
    ("domain", "constraints", "keys", "entropy"),
    [
        (HALF_LINE, ["E[x] = 1e-21"], {}, 1 + math.log(1e-21)),
        (HALF_LINE, ["E[x] = 1e6", "SD[x] = 1e-3"], {}, STANDARD_NORMAL + math.log(1e-3)),
        (HALF_LINE, ["E[x] = 100", "E[x^2] = 10001"], {}, STANDARD_NORMAL),
        ("real 0..1", ["E[x] = 0.3", "SD[x] = 1e-7"], {}, STANDARD_NORMAL + math.log(1e-7)),
        ("real", [], {"prior": "exp(-(x - 1e5)^2 / 2)"}, STANDARD_NORMAL),
        ("real", [], {"where": "1000 < x < 1000.001"}, math.log(1e-3)),
        ("real", ["P(abs(x) > 2) = 0"], {}, math.log(4)),
        ("real 0..10", ["P((x - 5)^2 < 1e-8) = 0.5"], {}, math.log(2) + math.log(2e-4 * (10 - 2e-4)) / 2),
        (HALF_LINE, ["E[x] <= 3"], {}, 1 + math.log(3)),
        ("real", ["E[x] = 1", "1 <= Var[x] <= 4"], {}, STANDARD_NORMAL + math.log(2)),
        (HALF_LINE, ["E[x] ~ normal(2, 0.5)"], {}, 1 + math.log(1 + math.sqrt(1.25))),
        (HALF_LINE, ["E[floor(x)] = 3"], {}, stats.geom(1 / 4).entropy()),
        ("real", ["E[x] = 0", "E[x^2] = 1", "E[x^3] = 0", "E[x^4] = 3"], {}, STANDARD_NORMAL),
        (HALF_LINE, ["E[x] = 1", "E[x^2] = 2"], {}, 1),
        ("0..inf", ["E[x] = 0"], {}, 0),
        ("0..inf", ["E[x] = 1.5", "Var[x] = 0.25"], {}, math.log(2)),
        ("0..inf", ["E[x] = 1e9"], {}, 1 + math.log(1e9)),
        ("0..inf step 0.5", ["E[x] = 1.5"], {}, stats.geom(1 / 4).entropy()),
        ("-inf..5", ["E[x] = 2"], {}, stats.geom(1 / 4).entropy()),
        ("0..inf", ["E[x] = 1e6"], {"prior": "1 / factorial(x)"}, STANDARD_NORMAL + math.log(1e3) - 1 / 12e6),
        ("real 0..4", [{"margin": "bin(x, [1])", "target": {0: 0.5, 1: 0.5}}], {}, math.log(12) / 2),
    ],
)
def test_entropy_in_closed_form(solve, domain, constraints, keys, entropy):
    found = solve(domain, *constraints, **keys)
    assert found.status == "solved"
    assert found.entropy.nats == pytest.approx(entropy, abs=1e-7)


@pytest.mark.parametrize("moments", [(0, 1, 0, 1.001), (0, 1, 0.5, 4), (0, 1, 0.1, 5)])
def test_four_moments_hold_under_an_independent_integrator(solve, moments):
    found = solve("real", *(f"E[x^{k}] = {value}" for k, value in enumerate(moments, 1)))
    exponent = np.polynomial.Polynomial([-found.log_z, *found.constraints.multipliers])
    turns = np.sort(exponent.deriv().roots().real)
    for k, value in enumerate((1, *moments)):
        points = np.unique(turns[:, None] + [-10, -3, -1, -0.1, 0, 0.1, 1, 3, 10])
        moment = integrate.quad(
            lambda x, k=k: x**k * np.exp(exponent(x)), points[0], points[-1], points=points, limit=300
        )[0]
        assert moment == pytest.approx(value, abs=1e-7)


@pytest.mark.parametrize(
    ("domain", "constraints"),
    [
        ("real", []),
        ("0..inf", []),
        (HALF_LINE, ["P(x < 1) = 0.5"]),
        (HALF_LINE, ["E[log(x)] = 0"]),
        (HALF_LINE, ["E[x] >= 3"]),
        (HALF_LINE, ["lambda[x] = 1"]),
        (HALF_LINE, ["E[x] = 1", "E[x^2] = 2.0001"]),
        ("0..inf", ["E[x] = 1", "E[x^2] = 5"]),
        ("real", ["E[x] = 0", "E[x^2] = 1", "E[x^3] = 0.01"]),
        ("real", ["E[x] = 0", "E[x^2] = 1", "E[x^3] = 0", "E[x^4] = 3.01"]),
    ],
)
def test_no_maximum_says_what_would_mend_it(solve, domain, constraints):
    found = solve(domain, *constraints)
    assert found.status == "no_maximum"
    assert "add a bound" in found.diagnostics[0].hint


@pytest.mark.parametrize(
    ("domain", "constraints", "low", "high"),
    [
        (HALF_LINE, ["E[x] = -1"], 0, None),
        ("real 0..1", ["E[x] = 1"], 0, 1),
        ("real 0..1", ["E[x] = 0.5", "E[x^2] = 0.25"], 0.25, 0.5),
        ("real", ["E[x] = 3", "Var[x] = 0"], 0, None),
        ("real", ["E[x^2] = 1", "E[x^4] = 0.9"], 1, None),
        (HALF_LINE, ["E[x] = 1", "P(x > 4) = 0.3"], 0, 0.25),
        ("0..inf", ["E[x] = 1.5", "Var[x] = 0.1"], 0.25, None),
    ],
)
def test_no_density_comes_with_the_range(solve, domain, constraints, low, high):
    found = solve(domain, *constraints)
    assert found.status == "infeasible"
    assert found.conflict.constraints == tuple(constraints)
    assert (found.conflict.low, found.conflict.high) == pytest.approx((low, high), abs=1e-5)


@pytest.mark.parametrize(
    ("domain", "constraints", "query", "low", "high"),
    [
        (HALF_LINE, ["E[x] = 2"], "P(x > 10)", 0, 0.2),  # Markov
        ("real", ["E[x] = 0", "Var[x] = 1"], "P(abs(x) >= 2)", 0, 0.25),  # Chebyshev
        ("real", ["E[x] = 170", "SD[x] = 8"], "P(162 < x < 178)", 0, 1),
        ("real", ["E[x] = 0", "Var[x] = 1"], "P(x > 2)", 0, 0.2),  # Cantelli
        (HALF_LINE, ["E[x] = 2"], "E[x^2]", 4, math.inf),
        (HALF_LINE, ["E[x] = 2"], "E[log(x)]", -math.inf, math.log(2)),
        ("real 0..1", ["E[x] = 0.3"], "E[x | x > 0.5]", 0.5, 1),
    ],
)
def test_bounds_are_the_classical_inequalities(solve, domain, constraints, query, low, high):
    found = solve(domain, *constraints, queries={"q": query}, bounds=True).queries["q"]
    assert (found.low, found.high) == pytest.approx((low, high), abs=2e-5)


def test_queries_reach_far_tails_and_are_null_where_they_diverge(solve):
    queries = {
        "tail": "P(x > 300)",
        "near": "E[exp(0.9 * x)]",
        "far": "E[exp(x)]",
        "pole": "E[1 / x]",
        "bad": "E[log(x - 1)]",
    }
    found = solve(HALF_LINE, "E[x] = 1", queries=queries)
    values = [query.value for query in found.queries.values()]
    assert values[:2] == pytest.approx([math.exp(-300), 10], rel=1e-9, abs=0)
    assert values[2:] == [None] * 3
    assert [each.severity for each in found.diagnostics] == ["warning"] * 3


def test_quantiles_of_counts_are_counts(solve):
    queries = {"q": "quantile(x, 0.975)", "half": "quantile(x // 2, 0.5)", "even": "P(x % 2 = 0)"}
    found = solve("0..inf", "E[x] = 5000", prior="1 / factorial(x)", queries=queries)
    assert [query.value for query in found.queries.values()] == pytest.approx(
        [stats.poisson(5000).ppf(0.975), 2500, 0.5], rel=1e-9
    )


def test_an_endless_range_is_listed_until_almost_nothing_is_left(solve):
    p = solve("0..inf", "E[x] = 3").distribution.p
    assert p == pytest.approx(0.25 * 0.75 ** np.arange(len(p)))
    assert 0.75 ** len(p) < 1e-12 <= 0.75 ** (len(p) - 1)
    heavy = solve("1..inf", "E[log(x)] = 2")
    assert heavy.distribution.size == 10**6
    assert [each.code for each in heavy.diagnostics] == ["cut-short"]


def test_a_feature_that_is_undefined_inside_the_domain_is_an_error(solve):
    found = solve("real", "E[log(x)] = 1", "E[x^2] = 9")
    assert (found.status, found.diagnostics[0].code) == ("invalid", "undefined")


def test_the_likelihood_of_data_is_minus_the_entropy(solve):
    data = [{"x": value} for value in (0.5, 1, 4.5)]
    found = solve(HALF_LINE, "E[x] = observed", data=data)
    assert found.fit.log_likelihood == pytest.approx(-1 - math.log(2))


def test_a_cap_on_a_density(solve):
    found = solve("real 0..1", "E[x] = 0.74", weight_ratio={"max": 2})
    assert found.distribution.density.max() == pytest.approx(2)
    assert solve("real 0..1", "E[x] = 0.8", weight_ratio={"max": 2}).conflict.high == pytest.approx(0.75, abs=1e-3)
    assert solve(HALF_LINE, "E[x] = 1", weight_ratio={"max": 2}).status == "invalid"


@pytest.mark.parametrize(("cap", "gap"), [(2, 1e-6), (2, 1e-7), (5, 1e-6), (4, 1e-3)])
def test_a_density_just_short_of_a_step_keeps_its_kink(solve, cap, gap):
    """It rises as an exponential to the cap at 1 − 1/cap + 1/λ, which leaves the mean cap / 2λ² short of the step's."""
    mean, queries = 1 - 0.5 / cap - gap, {"mean": "E[x]", "below": f"P(x < 1 - 1 / {cap})"}
    found = solve("real 0..1", f"E[x] = {mean!r}", weight_ratio={"max": cap}, queries=queries)
    multiplier = math.sqrt(cap / 2 / gap)
    assert found.queries["mean"].value == pytest.approx(mean, abs=1e-10)
    assert found.queries["below"].value == pytest.approx(cap / math.e / multiplier, rel=1e-4)


@pytest.mark.parametrize(
    ("support", "keys", "mean", "event", "chance"),
    [
        ("real 0..1", {"weight_ratio": {"max": 2}}, "0.75", "x < 0.5", 0),
        ("real 0..1", {"weight_ratio": {"max": 5}}, "0.9", "x < 0.9", 0.5),
        ("real 0..1", {"weight_ratio": {"min": 0.5, "max": 1.5}}, "0.625", "x < 0.5", 0.25),
        (HALF_LINE, {"weight_ratio": {"max": 10}, "prior": "exp(-x)"}, "1 + log(10)", "x > 3", 10 * math.exp(-3)),
    ],
)
def test_the_highest_mean_under_caps_is_a_step(solve, support, keys, mean, event, chance):
    found = solve(support, f"E[x] = {mean}", queries={"chance": f"P({event})"}, **keys)
    assert found.boundary
    assert found.queries["chance"].value == pytest.approx(chance, abs=1e-10)
    assert solve(support, f"E[x] = {mean} + 1e-6", **keys).status == "infeasible"


def test_a_cap_in_two_variables(solve):
    square, queries = {"x": "real 0..1", "y": "real 0..1"}, {"half": "E[x]"}
    found = solve(square, "E[x + y] = 1.3", weight_ratio={"max": 2}, queries=queries)
    assert found.queries["half"].value == pytest.approx(0.65, abs=1e-10)


def test_a_cold_fermi_gas_follows_sommerfeld(solve):
    found = solve(HALF_LINE, "lambda[x] = -500", prior="sqrt(x)", total=2 / 3, statistics="fermi-dirac")
    assert found.alpha / 500 == pytest.approx(1 - math.pi**2 / 12 / 500**2, rel=1e-10)


def test_a_bose_gas_condenses_above_the_critical_number(solve):
    critical = special.zeta(1.5) * math.sqrt(math.pi) / 2
    keys = {"prior": "sqrt(x)", "statistics": "bose-einstein"}
    alpha = solve(HALF_LINE, "lambda[x] = -1", total=0.8 * critical, **keys).alpha
    k = np.arange(1, 10_000)
    assert np.sum(np.exp(alpha * k) / k**1.5) == pytest.approx(0.8 * special.zeta(1.5))
    condensed = solve(HALF_LINE, "lambda[x] = -1", total=2 * critical, **keys)
    assert condensed.status == "no_maximum"
    assert "50.0%" in condensed.diagnostics[0].message


def test_a_narrow_bell_beside_a_broad_one_is_found(solve):
    found = solve("real", prior="1e3 * exp(-(x - 37)^2 / 1e-6) + exp(-x^2)", queries={"mean": "E[x]"})
    assert found.queries["mean"].value == pytest.approx(18.5, rel=1e-9)


def test_remainders_of_counts_are_summed_and_not_sampled(solve):
    queries = {"plain": "P(x % 100 = 0)", "disguised": "P(x // 100 * 100 = x)"}
    found, ratio = solve("0..inf", "E[x] = 3000", queries=queries), 3000 / 3001
    wanted = (1 - ratio) / (1 - ratio**100)
    assert [query.value for query in found.queries.values()] == pytest.approx([wanted, wanted], rel=1e-9)


def test_a_feature_that_overflows_far_out_is_no_error(solve):
    found = solve(HALF_LINE, "E[x] = 1", "E[exp(x / 2)] = 5")
    assert found.status == "no_maximum"
    assert "is 2;" in found.diagnostics[0].hint


def test_fermions_at_absolute_zero_and_below(solve):
    keys = {"total": 10, "statistics": "fermi-dirac"}
    assert solve("0..inf", "E[x] = 4.5", **keys).distribution.weight[:10] == pytest.approx(np.ones(10))
    assert solve("0..inf", "E[x] = 4", **keys).conflict.low == pytest.approx(4.5)
    assert solve("real 0..10", **keys).entropy.nats == pytest.approx(0)


@pytest.mark.parametrize(
    ("constraint", "prior", "total", "share"),
    [("E[x] = 0.1", "sqrt(x)", 10, "83.6%"), ("lambda[x] = -1", "x^2", 2.41, "0.2%")],
)
def test_the_share_that_condenses(solve, constraint, prior, total, share):
    found = solve(HALF_LINE, constraint, prior=prior, total=total, statistics="bose-einstein")
    assert found.status == "no_maximum"
    assert share in found.diagnostics[0].message


def test_a_narrow_bell_as_a_feature_is_within_reach(solve):
    found = solve("real 0..100", "E[exp(-(x - 37)^2 * 1e6)] = 0.2")
    slope = found.constraints.multipliers[0]
    excess = integrate.quad(lambda t: math.expm1(slope * math.exp(-t * t)) / 1e3, -8, 8)[0]
    assert found.log_z == pytest.approx(math.log(100 + excess), rel=1e-8)


def test_two_values_for_one_mean_clash(solve):
    assert solve("real", "E[x] = 1", "E[x] = 2").conflict.constraints == ("E[x] = 1", "E[x] = 2")
