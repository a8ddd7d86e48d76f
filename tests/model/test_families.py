"""Families of variables, `sum`, `all`, `any`, filters and `column`, against the same problems typed out in full."""

import math
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from tests.model.solving import DIE, assert_refused, constraints, errors, solved

SPINS = "params: {n: 4}\nsupport:\n  s[1..n]: [-1, 1]\n"
TABLE = "support: t.csv\n"


def value(problem, query):
    return solved(f"{problem}queries:\n  q: {query}\n").queries["q"].value


def test_a_chain_has_its_closed_form():
    chain = SPINS + constraints("E[s[i] * s[i + 1]] = 0.6 for i in 1..n - 1")
    solution = solved(chain)
    assert_allclose(solution.constraints.multipliers, math.atanh(0.6))
    assert list(solution.constraints.features) == ["s[1] * s[2]", "s[2] * s[3]", "s[3] * s[4]"]
    assert solution.constraints.names[1] == "E[s[i] * s[i + 1]] = 0.6 (i = 2)"
    assert value(chain, "E[s[1] * s[n]]") == pytest.approx(0.6**3)


@pytest.mark.parametrize(
    ("written", "python"),
    [
        ("sum(s[i] for i in 1..n)^2", lambda s: sum(s) ** 2),
        ("sum(i * v for v in s for i in [1, 2] if i > 1)", lambda s: 2 * sum(s)),
        ("sum(s[i] * s[j] for i in 1..n for j in i + 1..n if j != 3)", lambda s: s[0] * s[1] + s[3] * sum(s[:3])),
        ("sum(s[j] for i in 1..2 for j in i..i + 2 step 2)", sum),
        ("sum(s[j] for i in 1..2 for j in [i, 4])", lambda s: s[0] + s[1] + 2 * s[3]),
        ("sum(a * b for a, b in pairs(variables))", lambda s: (sum(s) ** 2 - 4) / 2),
        ("sum(sum(s[i] for i in 1..i) for i in 1..2)", lambda s: 2 * s[0] + s[1]),
        ("all(v = 1 for v in columns('s[?]'))", lambda s: min(s) == 1),
        ("any(s[i] > s[i % n + 1] for i in 1..n if any(i = k for k in [1, 4]))", lambda s: s[0] > s[1] or s[3] > s[0]),
        ("all(s[i] + 1 for i in [2])", lambda s: s[1] == 1),
        ("s[sum(1 for v in variables)] + column('s[1]')", lambda s: s[3] + s[0]),
        ("sum(v for v in []) + all(v for v in []) + 2 * any(s[9] for i in 2..1)", lambda s: 1),
    ],
)
def test_expressions_agree_with_python(written, python):
    prior = "prior: exp(sum(s[i] * i / 5 for i in 1..n))\n"
    states = list(product([-1, 1], repeat=4))
    weights = np.exp(np.array(states) @ np.arange(1, 5) / 5)
    expected = np.average([python(state) for state in states], weights=weights)
    assert value(SPINS + prior, f"E[{written}]") == pytest.approx(expected)
    assert value(SPINS + prior + f"features:\n  f: {written}\n", "E[f]") == pytest.approx(expected)


def test_permutation_matrices():
    one_each = "all(sum(a[i, j] for j in 1..3) = 1 and sum(a[j, i] for j in 1..3) = 1 for i in 1..3)"
    assert solved(f"support:\n  a[1..3, 1..3]: 0..1\nwhere: {one_each}\n").entropy.nats == pytest.approx(math.log(6))


def test_a_sum_of_moments_is_one_constraint():
    solution = solved("support:\n  d[0..2]: 1..6\n" + constraints("sum(E[d[i]] for i in 0..2) = 12"))
    assert_allclose(solution.constraints.multipliers, solved(DIE + constraints("E[x] = 4")).constraints.multipliers)


def test_params_totals_and_domains_take_sums_too():
    problem = (
        "params:\n  n: sum(i for i in 1..3)\nsupport:\n  x: 1..sum(2 for i in 1..n)\ntotal: sum(n for v in variables)\n"
    )
    assert value(problem, "Total[x]") == pytest.approx(6 * 6.5)


def test_levels_serve_in_features_and_where():
    problem = DIE + "features:\n  k: sum(x >= c for c in levels(x))\nwhere: k > 4\n"
    assert value(problem, "E[k] + sum(1 for c in levels(x))") == pytest.approx(5.5 + 2)


@pytest.mark.parametrize("header", ["s1,s2", "s_1,S_2", "s[1],s[2]"])
def test_a_member_finds_its_column(folder, header):
    (folder / "t.csv").write_text(f"{header}\n1,01\n1,02\n0,02\n1,02\n")
    observed = constraints("P(s[1] = 1) = observed", "margin: s[2]\n  target: observed")
    on_variables = "support:\n  s[1..1]: 0..1\n  s[2..2]: ['01', '02']\ndata: t.csv\n" + observed
    assert_allclose(solved(on_variables).p, np.outer([1, 3], [1, 3]).ravel() / 16)
    assert value(TABLE, "sum(E[s[i]] for i in 1..1)") == 0.75


def test_a_table_names_the_columns(folder):
    (folder / "t.csv").write_text("q 1,q 12,other\n0,1,5\n1,0,5\n1,1,5\n")
    (folder / "m.csv").write_text("name,y\nq 1,0.8\nq 12,0.7\n")
    solution = solved(TABLE + constraints('E[column(name)] = y for name, y in "m.csv"'))
    assert_allclose(solution.p, [0.2, 0.3, 0.5])
    assert value(TABLE, 'sum(E[v] for v in columns("*1*"))') == pytest.approx(4 / 3)


def test_a_filter_compares_labels():
    problem = "support: {w: [a, b, c]}\n" + constraints('P(w = c) = 0.1 for c in levels(w) if c not in ["b", "z"]')
    assert_allclose(solved(problem).p, [0.1, 0.8, 0.1])


def test_observed_support_leaves_out_weights_and_contexts(folder):
    (folder / "t.csv").write_text("a,n,b,c\nx,3,1,0\ny,1,2,1\n")
    problem = "support: observed\ndata: {table: t.csv, weight: n}\n"
    assert solved(problem).distribution.variables == ("a", "b", "c")
    assert value(problem + "given: c\n", "sum(1 for v in variables)") == 2


def test_the_users_names_come_first():
    problem = "params: {sum: 2, all: 3}\nsupport: {column: [1], any: [5], 'm[kg]': [7], chi2: [4]}\n"
    assert value(problem, "sum * all * E[column + any + `m[kg]` + chi2]") == 6 * 17


@pytest.mark.parametrize(
    ("statement", "column", "says"),
    [
        ("E[s[i + 1]] = 0 for i in 1..n", 5, "`s[5]` is out of range; the family runs from `s[1]` to `s[4]`"),
        ("E[s[1, 2]] = 0", 5, "out of range"),
        ("E[s] = 0", 5, "needs an index"),
        ("E[s[i / 2]] = 0 for i in 1..2", 7, "whole number, and this is 0.5"),
        ("E[s[s[1]]] = 0", 7, "a constant is needed"),
        ("E[s[i]] = 0 for i in 1..n if s[i] > 0", 32, "a constant is needed"),
        ("E[s[i]] = 0 for i in 1..n if i > n", 19, "nothing to run over"),
        ("E[sum(s[1], s[2])] = 0", 5, "needs a `for` clause"),
        ("E[max(s[i] for i in 1..n)] = 0", 14, "inside `sum(…)`"),
        ("E[column('n')] = 0", 5, "no column `n`"),
        ("E[v] = 0 for v in columns('q*')", 21, "no column matches"),
        ("E[sum(1 for i in 1..3000 for j in 1..3000)] = 0", 32, "past the limit"),
        ("E[sum(1 for i in 1..1e9 for j in i..i)] = 0", 15, "past the limit"),
    ],
)
def test_mistakes_point_at_their_span(statement, column, says):
    assert_refused(SPINS + constraints(statement), (5, column), says)


@pytest.mark.parametrize(
    ("support", "says"),
    [
        ("E[1..3]: 0..1", "cannot name a family"),
        ("s[1..3]: 0..1\n  s[3..4]: 0..1", "declared twice"),
        ("s[1..2 step 0.5]: 0..1", "whole number"),
        ("s[1..1e5, 1..1e5]: 0..1", "past the limit"),
    ],
)
def test_bad_families(support, says):
    assert says in errors(f"support:\n  {support}\n")[0].message


def test_loops_count_together_before_any_is_spelt_out():
    [error] = errors(DIE + constraints("E[x] >= -i for i in 1..100", "E[nothing] <= i for i in 1..4999950"))
    assert (error.code, error.position.line) == ("limit", 4)
    assert "5,000,050" in error.message


@pytest.mark.parametrize(
    "statement",
    [
        "E[x^k] <= 3.4^k + k - 1 for k in 1..3",
        "P(x = k) > k / 20 for k in [1, 4]",
        "near: P(x <= k) = 0.1 * k +- k / 100 for k in 2..5 if k != 3",
        "E[f] ~ normal(y, y / 10) for f, y in [[x, 4], [log(x), 1]]",
    ],
)
def test_plain_loops_are_read_as_any_other_statement_is(statement, monkeypatch):
    at_once = solved(DIE + constraints(statement)).constraints
    monkeypatch.setattr("maxent_cli.model.constraints.constraint._has_one_form", lambda _: False)
    one_by_one = solved(DIE + constraints(statement)).constraints
    assert [*at_once.names, *at_once.labels] == [*one_by_one.names, *one_by_one.labels]
    assert_equal(at_once.numbers(), one_by_one.numbers())


def test_a_long_sum_shows_its_ends_but_a_typed_one_is_whole():
    typed = " + ".join(f"x^{k}" for k in range(1, 9))
    solution = solved(DIE + constraints("E[sum(k * x for k in 1..9)] = 150", f"E[{typed}] >= 0"))
    assert list(solution.constraints.features) == ["1 * x + 2 * x + … + 9 * x", typed]


def test_the_sign_of_an_infinite_multiplier():
    solution = solved(DIE + constraints("P(x = 1) = 0", "P(x < 6) = 1", "E[x] = 3", "P(x = 3 | x < 4) <= 0"))
    assert_equal(solution.constraints.infinite_signs, [-1, 1, np.nan, -1])
