"""Intervals that are not the estimate ± t × se, and groups that have no error."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

from maxent_cli.results.errors.student import critical_value
from tests.design.sampled import DESIGN, sample, solved

METHODS = pytest.mark.parametrize("method", ["jackknife", "linearised"])
T = stats.t.ppf([0.025, 0.975], 5)


def queries_of(text, method, table=None):
    return solved(text, sample() if table is None else table, {**DESIGN, "method": method}).queries


@METHODS
@pytest.mark.parametrize("share", ["P(age > 72)", "P(age < 72 | sex = 'f')", "observed(P(age > 72))"])
def test_a_share_s_interval_is_symmetric_in_the_log_odds(share, method):
    queries = queries_of(f'queries: {{q: "{share}", again: q, percent: 100 * q}}', method)
    p, se = queries["q"].value, queries["q"].se
    assert queries["q"].ci == queries["again"].ci == pytest.approx(expit(logit(p) + T * se / (p * (1 - p))))
    assert queries["percent"].ci == pytest.approx(100 * (p + T * se))


@METHODS
def test_a_share_of_none_or_all_has_the_exact_binomial_interval(method):
    table = sample().assign(w=3)
    queries = queries_of("queries: {none: 'P(age > 200)', all: 'P(age < 200 | owns = 1)'}", method, table)
    owners = int(table.owns.sum())
    assert queries["none"].ci == pytest.approx(stats.binomtest(0, len(table)).proportion_ci())
    assert queries["all"].ci == pytest.approx(stats.binomtest(owners, owners).proportion_ci())


@METHODS
def test_a_share_that_the_constraints_hold_stays_there(method):
    text = "constraints: [{margin: edu, target: {low: 0, mid: 0.4, top: 0.6}}]\n"
    queries = queries_of(text + "queries: {q: 'P(edu = e) for e in levels(edu)'}", method)
    assert queries["q[low]"].ci == (0, 0)
    assert queries["q[mid]"].ci == pytest.approx((0.4, 0.4), abs=1e-9)


@METHODS
def test_the_interval_of_an_exponential_is_the_exponential_of_an_interval(method):
    gap = "log(P(owns = 1 | age > 55)) - log(P(owns = 1 | age < 45))"
    queries = queries_of(f"queries: {{gap: '{gap}', named: exp(gap), typed: 'exp({gap})'}}", method)
    assert queries["named"].ci == pytest.approx(np.exp(queries["gap"].ci))
    assert queries["typed"].ci == pytest.approx(queries["named"].ci)


@pytest.mark.parametrize("method", ["jackknife", "linearised", "Fay"])
@pytest.mark.parametrize(
    "query",
    ["E[spend | psu = 8]", "SD[age | psu = 8] - SD[age]", "quantile(age | psu = 8, 0.5)", "observed(E[age | psu = 8])"],
)
def test_a_group_in_one_cluster_has_no_error(query, method):
    table, design = sample(), {**DESIGN, "method": method}
    if method == "Fay":
        signs = np.random.default_rng(0).choice([-0.5, 0.5], (6, 9))
        table = table.assign(**{f"r{at}": (table.w * (1 + own[table.psu])).round(2) for at, own in enumerate(signs)})
        design = {"replicates": "r*", "scale": "4/6"}
    text = f"constraints: ['E[age] = 50']\nqueries: {{q: '{query}', two: 'E[spend | psu = 8 or psu = 0]'}}"
    solution = solved(text, table, design)
    [warning] = solution.diagnostics
    assert (solution.queries["q"].se, solution.queries["two"].se > 0) == (None, True)
    assert "`q`" in warning.message and "one cluster" in warning.hint


def test_a_row_that_counts_several_draws_is_no_single_cluster():
    counted = pd.DataFrame({"x": [1, 2, 3], "w": [5, 1, 4]})
    text = "support: {x: 1..3}\nconstraints: ['E[x] = observed']\n"
    queries = solved(text + "queries: {q: 'observed(E[x | x = v]) for v in 1..2'}", counted, "independent").queries
    assert (queries["q[1]"].se, queries["q[2]"].se) == (0, None)


@pytest.mark.parametrize("df", [1, 2, 3, 4, 5, 30, 159, 998, 999, 1000, 10**9])
def test_the_critical_value_is_student_s(df):
    assert critical_value(df, 0.95) == pytest.approx(stats.t.ppf(0.975, df), rel=1e-12)
