"""scipy.stats' distributions, recovered from their sufficient statistics over wide ranges of scale and shape."""

import math

import numpy as np
import pytest
import scipy
from scipy import integrate, special, stats

HALF_LINE = "real 0..inf"


def between(random, low, high):
    return float(10 ** random.uniform(math.log10(low), math.log10(high)))


# Each returns the law, its domain, its statistics and their multipliers.
def normal(random):
    sd = between(random, 1e-6, 1e6)
    mean = sd * between(random, 0.1, 1e8)
    # A domain with an end, far from the mass, keeps the closed form out of it.
    domain = f"real {mean - 1e4 * sd!r}..inf" if random.random() < 0.6 else "real"
    return stats.norm(mean, sd), domain, {f"E[x] = {mean!r}": None, f"SD[x] = {sd!r}": -0.5 / sd**2}


def gamma(random):
    shape, scale = between(random, 0.07, 1e3), between(random, 1e-9, 1e9)
    mean_log = special.digamma(shape) + math.log(scale)
    return (
        stats.gamma(shape, scale=scale),
        HALF_LINE,
        {f"E[x] = {shape * scale}": -1 / scale, f"E[log(x)] = {mean_log}": shape - 1},
    )


def beta(random):
    a, b = between(random, 0.1, 300), between(random, 0.1, 300)
    left, right = special.digamma([a, b]) - special.digamma(a + b)
    return stats.beta(a, b), "real 0..1", {f"E[log(x)] = {left}": a - 1, f"E[log(1 - x)] = {right}": b - 1}


def lognormal(random):
    mu, sigma = random.uniform(-20, 20), between(random, 0.01, 6)
    law = stats.lognorm(sigma, scale=math.exp(mu))
    return law, HALF_LINE, {f"E[log(x)] = {mu}": -1, f"SD[log(x)] = {sigma}": -0.5 / sigma**2}


def laplace(random):
    scale = between(random, 1e-6, 1e6)
    location = scale * random.uniform(-1e4, 1e4)
    return stats.laplace(location, scale), "real", {f"E[abs(x - {location})] = {scale}": -1 / scale}


def von_mises(random):
    kappa = between(random, 0.01, 1e3)
    return stats.vonmises(kappa), "real -pi..pi", {f"E[cos(x)] = {special.i1e(kappa) / special.i0e(kappa)}": kappa}


def pareto(random):
    alpha, least = between(random, 0.2, 50), between(random, 1e-6, 1e6)
    return stats.pareto(alpha, scale=least), f"real {least}..inf", {f"E[log(x / {least})] = {1 / alpha}": -alpha - 1}


def student(random):
    freedom, scale = between(random, 0.5, 100), between(random, 1e-4, 1e4)
    mean = special.digamma((freedom + 1) / 2) - special.digamma(freedom / 2)
    return (
        stats.t(freedom, scale=scale),
        "real",
        {f"E[log(1 + (x / {scale})^2 / {freedom})] = {mean}": -(freedom + 1) / 2},
    )


LAWS = [normal, gamma, beta, lognormal, laplace, von_mises, pareto, student]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("make", LAWS)
def test_parameters_and_entropy_are_recovered(solve, make, seed):
    law, domain, statistics = make(np.random.default_rng([seed, LAWS.index(make)]))
    found = solve(domain, *statistics)
    assert found.status == "solved"
    assert found.entropy.nats == pytest.approx(law.entropy(), abs=1e-7)
    for multiplier, wanted in zip(found.constraints.multipliers, statistics.values(), strict=True):
        assert wanted is None or multiplier == pytest.approx(wanted, rel=1e-7)


@pytest.mark.parametrize("make", LAWS)
def test_samples_pass_kolmogorov_smirnov_and_quantiles_agree(solve, make):
    law, domain, statistics = make(np.random.default_rng([9, LAWS.index(make)]))
    found = solve(domain, *statistics, queries={"q": "quantile(x, 0.3)"})
    [drawn] = found.draws(20_000, np.random.default_rng(1))
    assert stats.kstest(drawn.column("x", slice(None)), law.cdf).pvalue > 1e-3
    # scipy's own cdf for a narrow von Mises is a normal approximation.
    cdf = (lambda x: integrate.quad(law.pdf, -math.pi, x)[0]) if make is von_mises else law.cdf
    assert cdf(found.queries["q"].value) == pytest.approx(0.3, abs=1e-7)
    assert cdf(found.details.quantiles["x"][0.975]) == pytest.approx(0.975, abs=1e-7)


@pytest.mark.parametrize("exponent", [1.3, 2, 3.7, 9])
def test_zipf(solve, exponent):
    step = 1e-3
    around = np.log(special.zeta(exponent + step * np.array([-2, -1, 1, 2])))
    mean_log = -around @ [1, -8, 8, -1] / (12 * step)
    found = solve("1..inf", f"E[log(x)] = {mean_log}")
    assert found.constraints.multipliers[0] == pytest.approx(-exponent, rel=1e-7)
    assert found.entropy.nats == pytest.approx(exponent * mean_log + math.log(special.zeta(exponent)), abs=1e-7)
    [drawn] = found.draws(20_000, np.random.default_rng(1))
    counts = np.histogram(drawn.column("x", slice(None)), [1, 2, 3, np.inf])[0]
    assert stats.chisquare(counts, 20_000 * np.diff([*stats.zipf(exponent).cdf([0, 1, 2]), 1])).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "domain", "constraints", "keys"),
    [
        ("uniform", "real 2..5", ["E[x] = 3.5"], {}),
        ("normal", "real", ["E[2*x + 1] = 7", "E[x*x] = 13"], {}),
        ("normal", "real", ["E[x] = 6"], {"prior": "exp(-x^2 / 2)"}),
        ("exponential", "real 1..inf", ["lambda[x] = -3"], {}),
        ("gamma", HALF_LINE, ["E[x] = 3"], {"prior": "sqrt(x)"}),
        ("beta", "real -1..1", ["E[log(1 - x^2)] = -1"], {}),
        ("lognormal", HALF_LINE, ["E[log10(x)] = 1", "Var[log10(x)] = 0.2"], {}),
        ("laplace", "real", ["E[max(x - 2, 2 - x)] = 3"], {}),
        ("geometric", "1..inf", ["E[x] = 4"], {}),
        ("poisson", "0..inf", ["E[x] = 7.5"], {"prior": "1 / factorial(x)"}),
    ],
)
def test_the_family_is_named_with_a_call_that_gives_it(solve, name, domain, constraints, keys):
    found = solve(domain, *constraints, **keys)
    assert found.family.name == name
    law, listing = eval(found.family.scipy_call, {"scipy": scipy}), found.distribution
    x = listing.column("x", slice(None))
    assert (law.pmf(x) if listing.density is None else law.pdf(x)) == pytest.approx(
        listing.p if listing.density is None else listing.density, rel=1e-6
    )


@pytest.mark.parametrize(
    "constraints", [["E[x] = 1", "E[x^2] = 1.9"], ["E[x] = 1", "P(x > 5) = 0.01"], ["E[x] = 1", "P(x > 9) = 0"]]
)
def test_a_law_with_no_name_gets_none(solve, constraints):
    found = solve(HALF_LINE, *constraints)
    assert (found.status, found.family) == ("solved", None)


@pytest.mark.parametrize(
    ("support", "keys", "law"),
    [
        ("real", {"prior": "exp(-(x - 1e6)^2 / 2)"}, stats.norm(1e6)),
        ("real", {"prior": "exp(-abs(x))"}, stats.laplace()),
        ("real 0..inf", {"prior": "x^-0.7 * exp(-x)"}, stats.gamma(0.3)),
        ({"y": "real 0..1", "x": "real 0..1"}, {"where": "x + y < 1"}, stats.beta(1, 2)),
    ],
)
def test_a_variables_quantiles_keep_their_digits_from_tail_to_tail(solve, support, keys, law):
    levels = [1e-7, 2e-4, 0.03, 0.3, 0.5, 0.77, 0.999, 1 - 1e-7]
    found = solve(support, queries={f"q{at}": f"quantile(x, {level})" for at, level in enumerate(levels)}, **keys)
    values = [query.value for query in found.queries.values()]
    assert values[1:] == pytest.approx(law.ppf(levels[1:]), rel=1e-12, abs=0)
    assert values[0] == pytest.approx(law.ppf(levels[0]), rel=1e-12, abs=1e-14)


@pytest.mark.parametrize(
    ("support", "constraints", "keys", "median"),
    [("real 0..1", [], {}, 0.5), ("real 0..10", ["P(x < 3) = 0.5"], {}, 3), ("real -1..1", [], {"prior": "x^2"}, 0)],
)
def test_a_median_on_an_edge_at_a_jump_and_where_the_density_is_0(solve, support, constraints, keys, median):
    found = solve(support, *constraints, queries={"q": "quantile(x, 0.5)"}, **keys)
    assert found.queries["q"].value == pytest.approx(median, rel=1e-14, abs=0)


@pytest.mark.parametrize(("subject", "start"), [("x", 1), ("2 * x", 2), ("-x", -2)])
def test_a_level_that_is_met_all_across_a_gap_gives_its_start(solve, subject, start):
    found = solve("real 0..3", where="x < 1 or x > 2", queries={"q": f"quantile({subject}, 0.5)"})
    assert found.queries["q"].value == pytest.approx(start, rel=1e-12)
