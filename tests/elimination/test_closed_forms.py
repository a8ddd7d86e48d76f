"""Supports far too large to list, whose answers are known."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import entr, expit

import maxent_cli
from maxent_cli.backends.elimination.beliefs import Beliefs
from tests.model.solving import constraints, errors, solutions, solved

SPINS = "support:\n  s[1..60]: [-1, 1]\n"
CHAIN = SPINS + constraints("E[s[i] * s[i + 1]] = 0.6 for i in 1..59")
COINS = "support:\n  c[1..80]: 0..1\nfeatures:\n  heads: sum(v for v in c)\n" + constraints("E[heads] = 24")
STEEP = "support:\n  x[1..3]: 0..2000\nprior: exp(-x[1] - x[2] - x[3])\n"
HEADS = stats.binom(80, 0.3)


def value_of(problem, query):
    return solved(f"{problem}queries:\n  q: {query}\n").queries["q"].value


def test_a_chain_is_markov():
    solution = solved(CHAIN)
    assert (solution.solver.backend, solution.distribution) == ("elimination", None)
    assert solution.entropy.nats == pytest.approx(math.log(2) + 59 * entr([0.8, 0.2]).sum(), rel=1e-11)
    assert solution.log_z == pytest.approx(math.log(2) + 59 * math.log(2.5), rel=1e-10)
    assert solution.weights.ess == pytest.approx(2 / 0.68**59)
    np.testing.assert_allclose(solution.constraints.multipliers, math.atanh(0.6), rtol=1e-9)


@pytest.mark.parametrize(
    ("problem", "query", "expected"),
    [
        (CHAIN, "E[s[3] * s[40]]", 0.6**37),
        (CHAIN, "P(s[3] = s[9])", (1 + 0.6**6) / 2),
        (CHAIN, "E[s[9] | s[3] = 1]", 0.6**6),
        (CHAIN, "E[sum(s[i] * s[i + 2] for i in 1..58)]", 58 * 0.36),
        (CHAIN, "P(all(v = 1 for v in s))", 0.8**59 / 2),
        (CHAIN, "P(any(v = 1 for v in s))", 1 - 0.8**59 / 2),
        (CHAIN, "Var[sum(v for v in s)]", (0.6 ** np.abs(np.subtract.outer(range(60), range(60)))).sum()),
        (CHAIN, "E[sum(v for v in s) | s[1] = 1]", (0.6 ** np.arange(60)).sum()),
        (CHAIN, "entropy(s[3] | s[1])", entr([0.68, 0.32]).sum()),
        (COINS, "P(heads <= 20)", HEADS.cdf(20)),
        (COINS, "P(c[1] = 1 | heads = 20)", 0.25),
        (COINS, "E[(heads - 24)^3]", 80 * 0.3 * 0.7 * 0.4),
        (COINS, "E[exp(heads / 10)]", (0.7 + 0.3 * math.exp(0.1)) ** 80),
        (COINS, "quantile(heads / 4, 0.9)", HEADS.ppf(0.9) / 4),
        (COINS, "entropy(heads)", HEADS.entropy()),
    ],
)
def test_queries(problem, query, expected):
    assert value_of(problem, query) == pytest.approx(expected, rel=1e-7, abs=1e-15)


@pytest.mark.parametrize(
    ("problem", "query", "expected"),
    [
        (COINS, "P(heads >= 75)", HEADS.sf(74)),
        (COINS, "P(c[1] = 1 | heads = 78)", 78 / 80),
        (COINS, "E[(2 * c[1] - 1) * (2 * c[2] - 1) | heads = 79]", 1 - 4 / 80),
        (COINS, "E[20^heads]", 6.7**80),
        (COINS, "quantile(heads, 1)", 80),
        (CHAIN, "P(sum(v for v in s) >= 58)", 0.8**59 / 2 * (1 + 2 / 4 + 58 / 16)),
        (CHAIN, "P(sum(s[i] * s[i + 1] for i in 1..59) <= -57)", stats.binom(59, 0.8).cdf(1)),
        ("support:\n  d[1..500]: 1..6\n", "quantile(sum(v for v in d), 1)", 3000),
        (STEEP, "quantile(x[1], 1)", 2000),
        (STEEP, "E[x[1] + x[2] | x[1] >= 1500]", 1500 + 2 / (math.e - 1)),
        (STEEP, "P(x[3] = 600 | x[1] >= 600 and x[3] >= 600)", 1 - 1 / math.e),
    ],
)
def test_far_tails_keep_their_digits(problem, query, expected):
    assert value_of(problem, query) == pytest.approx(expected, rel=1e-7, abs=0)


def test_a_query_that_is_too_wide_has_no_value():
    assert value_of(COINS, "E[max(sum(c[i] for i in 1..40), sum(c[i] for i in 41..80))]") is None


def test_a_condition_too_rare_for_a_float_is_not_called_impossible():
    [solution] = solutions(STEEP + constraints("E[x[2] | x[1] > 1500] = 3"))
    assert solution.status == "not_converged"


def test_a_chain_of_comparisons_splits():
    ordered = " <= ".join(f"x[{at}]" for at in range(1, 9))
    support, count = "support:\n  x[1..8]: 0..20\n", math.comb(28, 8)
    assert solved(f"{support}where: {ordered}\n").entropy.nats == pytest.approx(math.log(count))
    assert value_of(support, f"P({ordered})") == pytest.approx(count / 21**8)


def test_where_counts_fibonacci_numbers():
    solution = solved("support:\n  b[1..40]: 0..1\nwhere: all(b[i] + b[i + 1] < 2 for i in 1..39)\n")
    assert solution.weights.outcomes == 267_914_296


def test_a_prior_and_fixed_multipliers_both_tilt():
    problem = SPINS + "prior: exp(0.2 * sum(s[i] * s[i + 1] for i in 1..59))\n"
    problem += constraints("lambda[s[i] * s[i + 1]] = 0.3 for i in 1..59")
    assert value_of(problem, "E[s[5] * s[6]]") == pytest.approx(math.tanh(0.5))


def test_an_ordered_lattice_takes_few_passes(monkeypatch):
    passes, sound = [], Beliefs.covariances
    monkeypatch.setattr(Beliefs, "covariances", lambda *arguments: passes.append(1) or sound(*arguments))
    solution = solved(
        "support:\n  s[1..10, 1..10]: [-1, 1]\n"
        + constraints(
            "E[s[i, j] * s[i + 1, j]] = 0.9 for i in 1..9 for j in 1..10",
            "E[s[i, j] * s[i, j + 1]] = 0.9 for i in 1..10 for j in 1..9",
            "E[v] = 0.2 for v in s",
        )
    )
    assert solution.status == "solved"
    assert 0 < len(passes) < 500


def test_a_network_meets_its_degrees():
    fitness = np.random.default_rng(0).normal(-1, 0.5, 40)
    degrees = expit(np.add.outer(fitness, fitness)).sum(axis=1) - expit(2 * fitness)
    degree = "E[sum(a[min({0}, j), max({0}, j)] for j in 1..40 if j != {0})] = {1}"
    statements = (degree.format(at, own) for at, own in enumerate(degrees.tolist(), 1))
    solution = solved("support:\n  a[1..40, 1..40]: 0..1\n" + constraints(*statements))
    np.testing.assert_allclose(solution.constraints.multipliers, fitness, atol=1e-8)


def test_spreads_find_their_means_nearby():
    statements = "{margin: 'x[1]', target: {1: 0.2, 2: 0.3, 3: 0.5}}", "E[x[i]] = 2 for i in 2..30"
    statements += "Cov[x[1], x[2]] = 0.1", "Var[sum(x[i] for i in 1..8)] = 8"
    problem = "support:\n  x[1..30]: 1..3\n" + constraints(*(s if s[0] == "{" else f'"{s}"' for s in statements))
    assert value_of(problem, "E[x[1] * x[2]] + E[sum(x[i] for i in 1..8)^2]") == pytest.approx(4.7 + 8 + 16.3**2)


def test_groups_keep_their_shares_of_the_prior():
    problem = "support:\n  x[1..30]: [a, b, c]\n  g: [1, 2]\nprior: g\nwhere: g = 1 or x[2] != 'a'\n"
    problem += constraints("{margin: 'x[1]', by: g, target: {a: 0.5, b: 0.3, c: 0.2}}")
    assert value_of(problem, "P(g = 2 and x[1] = 'a')") == pytest.approx(4 / 7 * 0.5)


def test_an_odd_ring_cannot_alternate_all_the_way_round():
    bonds = "E[s[1] * s[59] + sum(s[i] * s[i + 1] for i in 1..58)]"
    solution = solved(SPINS + constraints(f"{bonds} = -57"))
    assert solution.boundary
    assert solution.entropy.nats == pytest.approx(math.log(2 * 59 * 2))
    [error] = errors(SPINS + constraints(f"{bonds} = -58"), "infeasible")
    assert "between -57 and 59" in error.hint


def test_a_clash_round_a_cycle_is_named_and_nothing_else():
    ring = "E[s[i] * s[i + 1]] = 0.9 for i in 1..59", "E[s[11] * s[15]] = 0.5"
    [error] = errors(SPINS + constraints(*ring), "infeasible")
    assert "(i = 11)" in error.hint
    assert "(i = 14)`, E[s[11] * s[15]] can only lie between 0.6 and 1" in error.hint


def test_margins_can_imply_a_zero_that_none_of_them_has():
    # Three spins that each differ from another two times in three never all agree.
    triangle = "P(s[1] = s[2]) = 1/3", "P(s[2] = s[3]) = 1/3", "P(s[1] = s[3]) = 1/3"
    solution = solved(SPINS + constraints(*triangle) + "queries:\n  q: P(s[1] = s[2] and s[2] = s[3])\n")
    assert (solution.boundary, solution.queries["q"].value) == (True, 0)
    assert solution.entropy.nats == pytest.approx(math.log(6 * 2**57))


def test_a_condition_that_no_outcome_meets_is_infeasible():
    [error] = errors(SPINS + "where: s[1] = s[2]\n" + constraints("E[s[3] | s[1] > s[2]] = 0.5"), "infeasible")
    assert "has probability 0" in error.hint


def test_samples_have_the_fitted_correlations():
    solved(CHAIN)
    spins = maxent_cli.solve("p.yaml").sample(20_000, seed=0).to_numpy(float).T
    for lag in (1, 5):
        assert (spins[lag:] * spins[:-lag]).mean(axis=1) == pytest.approx(0.6**lag, abs=0.03)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (SPINS + constraints("P(sum(v for v in s) = 0) = 0.2"), "`sum(v for v in s) = 0` ties 60 variables"),
        (SPINS + "where: sum(v for v in s) > 0", "ties 60 variables"),
        (SPINS + "where: s[1] = s[2] and s[2] = s[3] and s[1] != s[3]", "no outcome meets"),
        (SPINS + constraints("E[log(s[2] + 1)] = 0"), "is infinite at s[2] = -1"),
        (SPINS + "where: s[1] > 0 and sqrt(s[2]) > 0", "is undefined at s[2] = -1"),
        (SPINS + "prior: s[1] * (2 + s[2])", "negative"),
        (SPINS + "weight_ratio: {max: 2}", "`weight_ratio` needs every outcome listed"),
    ],
)
def test_refusals(text, says):
    [error] = errors(text)
    assert says in error.message


def test_a_term_need_not_be_defined_where_no_outcome_is():
    problem = SPINS + "where: s[1] = 1 and s[1] = s[2] and sqrt(s[2]) > 0\n"
    problem += constraints("E[log(s[2] + 1) * s[3]] = log(2) / 2")
    assert value_of(problem, "E[s[3]]") == pytest.approx(0.5)


@pytest.mark.parametrize("first", [0, 1_700_000_000, -1_700_000_000_000])
def test_a_shift_of_the_values_changes_no_spread(first):
    total = "sum(v for v in t)"
    problem = f"support:\n  t[1..5]: {first}..{first + 3}\n  b[1..40]: 0..1\n"
    problem += constraints(f"E[{total}] = {5 * first + 6}", f"Var[{total}] = 9")
    queries = f"queries:\n  sd: SD[{total}]\n  first: E[t[1] - {first}]\n  part: Cov[t[1], {total}]\n"
    found = [query.value for query in solved(problem + queries).queries.values()]
    assert found == pytest.approx([3, 1.2, 9 / 5], rel=1e-7)
