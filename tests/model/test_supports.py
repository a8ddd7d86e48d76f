"""Domains, `where`, `prior` and tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.model.solving import DIE, assert_refused, constraints, errors, solved


def column(solution, name):
    values = solution.distribution.column(name, slice(None))
    return (values if isinstance(values, np.ndarray) else values.texts()).tolist()


@pytest.mark.parametrize(
    ("domain", "values"),
    [
        ("[1, 2.5, -1/2, 1e-3, 010, 0x10]", [1, 2.5, -0.5, 0.001, 10, 16]),
        ("[no, 1:30, 1.50, true]", ["no", "1:30", "1.50", "true"]),
        ("[18-24, 25-34]", ["18-24", "25-34"]),
        ("[true, false]", [True, False]),
        ("[etc., wait..., U.S.A.]", ["etc.", "wait...", "U.S.A."]),
        ("['1..6']", ["1..6"]),
        ("0..0.3 step 0.1", [0, 0.1, 0.2, 0.3]),
        ("1e-21..3e-21 step 1e-21", [1e-21, 2e-21, 3e-21]),
        ("n..1 step -1", [3, 2, 1]),
    ],
)
def test_domains(domain, values):
    assert column(solved(f"params: {{n: 3}}\nsupport:\n  x: {domain}"), "x") == values


def test_the_last_variable_varies_fastest():
    solution = solved("support: {a: 1..2, table: [u, v]}\nwhere: a = 1 or table = 'v'")
    assert (column(solution, "a"), column(solution, "table")) == ([1, 1, 2], ["u", "v", "v"])


@pytest.mark.parametrize(
    ("text", "place", "says"),
    [
        ("support: {x: [1, 1.0]}", (1, 18), "twice"),
        ("support: {x: [1..6]}", (1, 15), "without brackets"),
        ("support: {x: [0.5..n+1 step 0.5]}", (1, 15), "without brackets"),
        ("support: {x: [1, 2, ..., 6]}", (1, 21), "write a range"),
        ("support: {x: [1 2 3]}", (1, 15), "commas"),
        ("support:\n  x:\n  - a\n  -\n  - b", (4, 4), "empty"),
        ("support:\n- x: 1..6\n- y: 1..2", (2, 6), "drop the dash"),
        ("support:\n  x: 1..6\n  constraints:\n  - E[x] = 4", (4, 5), "up with `support:`"),
        ("support: {x: 6..1}", (1, 14), "empty"),
        ("support: {x: 0..1 step 0.3}", (1, 14), "never land on 1"),
        ("support: {x: 9007199254740990..9007199254740996}", (1, 14), "too fine"),
        ("support: {x: }", (1, 14), "no domain"),
        ("support: {'': observed}\ndata: people.csv", (1, 12), "unknown name"),
        ("support: 1..6", (1, 10), "name its variable"),
        ("support: {x: 0..67108864}", (1, 10), "2^26"),
        (DIE + "where: x > 7", (2, 8), "no outcome"),
        (DIE + "prior: x - 2", (2, 8), "negative at x = 1"),
        (DIE + "prior: 1 / (x - 2)", (2, 8), "infinite at x = 2"),
        (DIE + "params: {x: 1}", (2, 10), "both a variable and a param"),
        (DIE + "features: {f: g, g: f}", (2, 15), "f → g → f"),
        ("support: [{a: 1, b: 2}, {a: 2, b: 2x}]\nprior: b", (1, 35), '"2x"'),
        ("support: people.csv\nprior: age", (4, 2), "not missing(age)"),
        ("support: people.csv\nwhere: not missing(age)\n" + constraints("E[age] = observed"), (4, 2), "of `data`"),
        ("support: people.csv\ndata: {where: treated = 1}", (2, 1), "nothing uses"),
    ],
)
def test_refusals(text, place, says):
    assert_refused(text, place, says)


@pytest.mark.parametrize(
    ("prior", "law"),
    [("300^x / factorial(x)", stats.poisson(300)), ("choose(2000, x)", stats.binom(2000, 0.5))],
)
def test_priors_whose_factors_overflow(prior, law):
    solution = solved(f"support: {{x: 0..2000}}\nprior: {prior}")
    assert_allclose(solution.p, law.pmf(np.arange(2001)), rtol=1e-9, atol=1e-300)


def test_a_table_keeps_its_rows_and_only_the_cells_in_use_are_judged():
    solution = solved("support: people.csv\nwhere: not missing(age)\nprior: w\nqueries: {pay: E(net_pay), n: total}")
    assert_allclose(solution.distribution.weight, [1, 2, np.nan, 2, 1, 3])
    assert_allclose([query.value for query in solution.queries.values()], [36 / 9, 9])


def test_a_date_is_a_label_and_not_a_subtraction():
    solution = solved("params: {day: 2024-01-02}\nsupport: {d: [2024-01-01, 2024-01-02]}\nwhere: d = day")
    assert column(solution, "d") == ["2024-01-02"]


def test_quoted_cells_of_inline_rows_are_labels():
    solution = solved("support: [{zip: '007'}, {zip: '7'}]\n" + constraints("P(zip = '007') = 0.2"))
    assert column(solution, "zip") == ["007", "7"]
    assert_allclose(solution.p, [0.2, 0.8])


def test_data_is_the_whole_table_weighted_by_the_prior():
    text = "support: people.csv\nprior: w\nwhere: treated = 0\ndata: {where: treated = 1}\n"
    solution = solved(text + "queries:\n  mean: observed(E[net_pay])\n  variance: observed(Var[net_pay])")
    assert_allclose([query.value for query in solution.queries.values()], [3, 2])


@pytest.mark.parametrize("slip", ["Female", "female.", "ｆｅｍａｌｅ"])
def test_a_label_that_a_comparison_nearly_matches(folder, slip):
    (folder / "t.csv").write_text(f"id,sex\n1,female\n2,male\n3,{slip}\n", encoding="utf-8")
    [warning] = solved("support: t.csv\n" + constraints("P(sex = 'female') = 0.5")).diagnostics
    assert (warning.severity, warning.position.line, warning.position.column) == ("warning", 4, 2)


@pytest.mark.parametrize(
    ("start", "lines"),
    [
        ("support: {x: 1..6}\nprior: nope\nwhere: never\ntotal: none\n", [2, 3, 4, 6, 7, 9]),
        ("support: {x: 6..1, y: [a, a]}\nprior: nope\nwhere: x > 1\ntotal: 2\n", [1, 1, 2, 6, 7, 9]),
        ("support: {x: 1..6}\nparams: {x: 1}\nweight_ratio: {max: nope}\ncolour: red\n", [2, 3, 4, 6, 7, 9]),
        ("support: {x: 0..6}\ncandidates:\n- E[nope] = 1\ntitle: t\n", [3, 6, 7, 8, 9]),
        ("support: absent.csv\nprior: 1 +\nwhere: x > 1\ntotal: 2\n", [1, 2, 7]),
    ],
)
def test_independent_errors_come_together(start, lines):
    found = errors(start + constraints("E[z] = 1", "E[x = 1", "E[log(x)] = 1") + "queries: {q: P(u)}")
    assert [error.position.line for error in found] == lines


def test_a_faulty_where_causes_no_errors_in_the_rows_that_it_would_remove():
    text = "support: people.csv\nwhere: sx != 'r'\n" + constraints("{margin: sex, target: {f: 0.5, m: 0.5}}")
    assert_refused(text, (2, 8), "did you mean `sex`")
