"""`entropy(…)`, `cvar` and `chi2`, and the hints for slips that are easy to make."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from scipy.stats import entropy

from tests.model.solving import DIE, constraints, errors, solved

JOINT = np.array([[0.1, 0.2, 0.0], [0.3, 0.15, 0.25]])
PAIR = "support: {x: [a, b], y: 1..3}\n" + constraints(
    "margin: [x, y]\n  target: {a: {1: 0.1, 2: 0.2, 3: 0}, b: {1: 0.3, 2: 0.15, 3: 0.25}}"
)
EXPONENTIAL = "support: {x: real 0..inf, k: [a, b]}\n" + constraints("E[x] = 2", "P(k = 'a') = 0.2")


def value(problem, query):
    return solved(f"{problem}queries:\n  q: {query}\n").queries["q"].value


@pytest.mark.parametrize(
    ("problem", "query", "expected"),
    [
        (PAIR, "entropy(x)", entropy(JOINT.sum(axis=1))),
        (PAIR, "entropy(y, x, y)", entropy(JOINT.ravel())),
        (PAIR, "entropy(y | x)", entropy(JOINT.ravel()) - entropy(JOINT.sum(axis=1))),
        (PAIR, "entropy(y | x, y > 1)", 0.4 * entropy([0.15, 0.25])),
        (PAIR, "entropy(y > E[y])", entropy([0.4, 0.6])),
        (EXPONENTIAL, "entropy(k, x > 2)", entropy([0.2, 0.8]) + entropy([1 / math.e, 1 - 1 / math.e])),
        (DIE, "cvar(x, 0.75)", (6 / 6 + 5 / 12) / 0.25),
        (DIE, "cvar(-x, 0.5)", -2),
        (DIE, "cvar(x, 0) + cvar(x, 1)", 9.5),
        (EXPONENTIAL, "cvar(x, 0.9)", 2 * (1 + math.log(10))),
        (
            "support: {x: real}\n" + constraints("E[x] = 1", "SD[x] = 2"),
            "cvar(x, 0.95)",
            1 + 2 * NormalDist().pdf(NormalDist().inv_cdf(0.95)) / 0.05,
        ),
    ],
)
def test_closed_forms(problem, query, expected):
    assert value(problem, query) == pytest.approx(expected, rel=1e-7)


def test_the_entropy_of_the_data():
    rows = "[{c: 1, y: a, n: 1}, {c: 1, y: b, n: 3}, {c: 2, y: a, n: 2}, {c: 1, y: a, n: 2}]"
    problem = f"support: {{y: [a, b, c]}}\ndata: {{table: {rows}, weight: n}}\n"
    assert value(problem, "observed(entropy)") == pytest.approx(entropy([5, 3]))
    assert value(problem, "observed(entropy(c, y))") == pytest.approx(entropy([3, 3, 2]))
    assert value(problem + "given: c\n", "observed(entropy)") == pytest.approx(0.75 * math.log(2))
    assert value(f"support: {rows}\nprior: n\n", "observed(entropy)") == pytest.approx(entropy([1, 3, 2, 2]))


def test_chi2_counts_only_what_is_written_as_noisy():
    noisy = constraints(
        "2 * E[x] + 1 ~ normal(10, 0.5)",
        "P(x = 1) = observed",
        "margin: x > 3\n  target: {true: 80, false: 20}\n  sigma: 5",
    )
    problem = DIE + "data: [{x: 1}, {x: 5}, {x: 6}]\nregularize: {l2: 1}\n" + noisy
    p = solved(problem).p
    expected = ((2 * p @ np.arange(1, 7) + 1 - 10) / 0.5) ** 2 + 2 * ((100 * p[3:].sum() - 80) / 5) ** 2
    assert value(problem, "chi2") == pytest.approx(expected)
    assert value(DIE, "chi2") == 0


@pytest.mark.parametrize(
    ("problem", "says"),
    [
        (EXPONENTIAL + "queries: {q: entropy(x)}", "`x` has no finite domain"),
        (DIE + "queries:\n  q: cvar(x, 95)", "between 0 and 1"),
        (DIE + constraints("entropy(x) = 1"), "not linear"),
        (PAIR + "- p(a) + p(b) = 1", 'is written `P(x = "a")`'),
        (PAIR + "- P(a) = 0.3", '`x = "a"`'),
        (PAIR + "- P('a') = 0.3", '`x = "a"`'),
        (DIE + constraints("E[exp(200 * x) / exp(199 * x)] = 9"), "`exp(200 * x)` is about 10^347.4"),
        (DIE + constraints("E[x] = 10^400 - 10^399"), "overflows"),
        (DIE + constraints("E[exp(800 * x) if x > 9 else 0 / 0 * x] = 9"), "is undefined"),
        (DIE + constraints("E[1 / (x - 1)] = 9"), "is infinite"),
    ],
)
def test_mistakes(problem, says):
    assert any(says in f"{error.message}; {error.hint}" for error in errors(problem + "\n"))


def test_a_query_that_overflows_says_so():
    [warning] = solved(DIE + "queries:\n  q: exp(1000 * E[x]) / exp(999 * E[x])\n").diagnostics
    assert warning.hint.startswith("it overflows: `exp(1000 * E[x])` is about 10^1520")


def test_a_long_list_matches_as_equality_does():
    problem = "support: {x: 0..1 step 0.1, w: [a, b, c, d, e, f]}\n"
    assert value(problem, "P(3 * x in [9, 0.3, 0.9, 2.1, -1, 0.31])") == pytest.approx(3 / 11)
    assert value(problem, "P(w not in ['a', 'b', 'c', 'f', 'f'])") == pytest.approx(2 / 6)
    assert 'never "g"' in errors(problem + "where: w in ['a', 'b', 'c', 'g', 'f']\n")[0].message
