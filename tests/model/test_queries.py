"""Queries and expectations, on a fair die unless said."""

import math

import pytest

from tests.model.solving import DIE, assert_refused, constraints, solved

VARIANCE = 35 / 12


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("Var[x | x > 3]", 2 / 3),
        ("Corr[x, -2 * x]", -1),
        ("E[(x - E[x])^2]", VARIANCE),
        ("P(x > mean) + mean", 4),
        ("entropy + kl", math.log(6)),
        ("ess * max_ratio", 6),
        ("quantile(x, 0.5)", 3),
        ("quantile(-x, 1/3)", -5),
        ("quantile(x, 1)", 6),
        ("E[x | x > 7]", None),
        ("E[log(x - 1)]", None),
        ("1 / (mean - 3.5) > 0 and sqrt(-1)", None),
    ],
)
def test_values(query, value):
    solution = solved(f"{DIE}queries:\n  mean: E[x]\n  q: {query}")
    assert solution.queries["q"].value == pytest.approx(value)
    assert [found.severity for found in solution.diagnostics] == ["warning"] * (value is None)


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (DIE, "x"),
        (DIE + "features: {face: x}\n", "face"),
        (DIE + "features: {entropy: x}\n", "entropy"),
        ("support: people.csv\n", "net_pay"),
    ],
)
def test_inside_a_moment_a_name_is_the_outcomes_though_a_query_shares_it(start, name):
    queries = solved(f"{start}queries:\n  {name}: E[{name}]\n  spread: Var[{name}]\n  twice: 2 * {name}").queries
    assert [query.value for query in queries.values()] == pytest.approx([3.5, VARIANCE, 7])


@pytest.mark.parametrize(
    ("statement", "holds"),
    [
        ("E[x] = 3.50000001", True),
        ("E[x] = 3.5000001", False),
        ("E[x] in [1, 3.50000001]", True),
        ("E[x] not in [3.50000001]", False),
        ("E[x] > 3.5", False),
        ("E[x] = 3.4 +- 0.1", True),
        ("E[x] = 3.5 +- E[x | x > 7]", False),
        ("E[x - 3.5] = 0", True),
        ("E[x * 1e-21] = 3.6e-21", False),
        ("Cov[x, (x - 3.5)^2] = 0", True),
        ("kl = 0 and 1 < entropy < 2", True),
        ("kl = 1e-9", False),
        ("not E[x | x > 7] = 1", False),
    ],
)
def test_expectations(statement, holds):
    assert [each.holds for each in solved(f"{DIE}expect:\n- {statement}").expect] == [holds]


@pytest.mark.parametrize(("down", "holds"), [(5e-9, False), (2e-10, False), (1e-10, True)])
def test_a_probability_near_1_is_judged_by_its_complement(down, holds):
    text = f"support: {{up: 0..1}}\nconstraints: [P(up = 0) = {down}]\nexpect: [P(up = 1) >= 0.9999999999]"
    assert solved(text).expect[0].holds == holds


def test_the_deepest_expression_is_answered():
    deep = "0 + 1 * (" * 99 + "x" + ")" * 99
    solution = solved(DIE + constraints(f"E[{deep}] = 4") + f"expect:\n- E[{deep}] = 5")
    assert solution.diagnostics[0].hint.endswith(" is 4")


@pytest.mark.parametrize(
    ("text", "place", "says"),
    [
        ("queries:\n  a: b\n  b: E[x]", (3, 6), "earlier queries"),
        ("queries:\n  a: quantile(x, 95)", (3, 18), "between 0 and 1"),
        ("expect:\n- E[x]", (3, 3), "comparison"),
        ("expect: [infeasible]", (2, 10), "`expect: infeasible`"),
    ],
)
def test_refusals(text, place, says):
    assert_refused(DIE + text, place, says)
