"""`quantile(f | c, level)` and `cvar(f | c, level)`, against the same figures of the group alone."""

import numpy as np
import pytest
from scipy import stats

import maxent_cli
from tests.design.sampled import DESIGN, sample, solved


@pytest.mark.parametrize("column", ["spend", "owns", "psus"])
def test_a_group_has_the_quantiles_that_it_would_have_alone(column):
    table = sample().assign(w=lambda rows: rows.w.round())
    table.loc[table.sex == "m", column] = np.nan
    levels = "for p in [0, 0.1, 0.25, 0.5, 0.9, 1]"
    text = "queries:\n  q: quantile({0}, p) {1}\n  tail: cvar({0}, p) {1}\n"
    grouped = solved(text.format(f'{column} | sex = "f"', levels), table).queries
    alone = solved('where: sex = "f"\n' + text.format(column, levels), table).queries
    assert [each.value for each in grouped.values()] == pytest.approx([each.value for each in alone.values()])


@pytest.mark.parametrize("method", ["jackknife", "linearised"])
def test_a_group_has_the_errors_of_a_subpopulation(method):
    design, text = {**DESIGN, "method": method}, "queries:\n  q: quantile({0})\n  tail: cvar({0})\n"
    grouped = solved(text.format('spend, 0.5 | sex = "f"'), sample(), design).queries
    alone = solved('where: sex = "f"\n' + text.format("spend, 0.5"), sample(), design).queries
    for name in ("q", "tail"):
        assert (grouped[name].se, *grouped[name].ci) == pytest.approx((alone[name].se, *alone[name].ci))


@pytest.mark.parametrize(
    ("support", "constraints", "law"),
    [
        ("real 0..inf", ["E[x] = 2"], stats.expon(1, 2)),
        ("real", ["E[x] = 0", "Var[x] = 1"], stats.truncnorm(1, np.inf)),
    ],
)
def test_a_density_has_conditional_quantiles(support, constraints, law):
    queries = {"q": "quantile(x | x > 1, p) for p in [0.1, 0.9]", "tail": "cvar(x | x > 1, 0.9)"}
    found = maxent_cli.solve({"support": {"x": support}, "constraints": constraints, "queries": queries}).queries
    expected = [*law.ppf([0.1, 0.9]), law.expect(lb=law.ppf(0.9), conditional=True)]
    assert [each.value for each in found.values()] == pytest.approx(expected, rel=1e-6)


def test_a_family_with_no_values_gets_one_warning_that_says_what_to_do():
    table = sample().assign(spend=lambda rows: rows.spend.where(rows.age < 55))
    [warning] = solved("queries: {q: 'quantile(spend | edu = e, 0.5) for e in levels(edu)'}", table).diagnostics
    assert "`q[low]`, `q[mid]`, `q[top]` have no value" in warning.message
    assert "| not missing(" in warning.hint
