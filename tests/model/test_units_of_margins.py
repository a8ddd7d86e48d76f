"""The key `unit`, sums that do not show their unit, and target tables whose columns could be mistaken."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.model.solving import constraints, errors, solved

SAMPLE = "sex,age,band,weight\nf,18-44,1,10\nf,45+,2,20\nm,18-44,1,15\nm,45+,2,5\n"
FREE = "total: free\n"


@pytest.fixture
def problem(folder):
    def written(*items, table="", head=""):
        (folder / "sample.csv").write_text(SAMPLE)
        (folder / "c.csv").write_text(table)
        return "support: sample.csv\nprior: weight\n" + head + constraints(*items)

    return written


def by_sex(text):
    return solved(text).distribution.weight.reshape(2, 2).sum(axis=1)


@pytest.mark.parametrize(
    ("head", "margin", "weights"),
    [
        ("", "{f: 60, m: 40}, unit: count", [60, 40]),
        ("", "{f: 3, m: 4}, unit: count", [3, 4]),
        ("", "{f: 60, m: 40}, unit: percent", [30, 20]),
        ("", "{f: 0.6, m: 0.4}, unit: share", [30, 20]),
        ("", "{f: 12, m: suppressed}, unit: count", [12, 38]),
        ("", "{f: 12, m: suppressed}, unit: percent", [6, 44]),
        ("total: 101\n", "{f: 60, m: 41}, unit: percent", [60, 41]),
        ("total: 102\n", "{f: 60, m: 40}, unit: count, within: 1", [61, 41]),
        (FREE, "{f: 60, m: 41}, unit: count", [60, 41]),
        (FREE, "{f: 0.25, m: 0.75}, unit: count", [0.25, 0.75]),
        (FREE, "{f: 60, m: 40}, unit: percent", [30, 20]),
        (FREE, "{f: 60%, m: 40%}", [30, 20]),
        (FREE, "{f: 60, m: 43}", [60, 43]),
    ],
)
def test_the_unit_that_is_stated_is_taken(problem, head, margin, weights):
    assert_allclose(by_sex(problem(f"{{margin: sex, target: {margin}}}", head=head)), weights)


@pytest.mark.parametrize(
    ("head", "margin", "says"),
    [
        (FREE, "{f: 60, m: 40}", "`unit: count`"),
        (FREE, "{f: 60, m: 42}", "`unit: count`"),
        (FREE, "{f: 58.5, m: 40}", "`unit: count`"),
        (FREE, "{f: 60, m: 39}, sigma: 1", "`unit: count`"),
        ("", "{f: 3, m: 4}", "`unit: count`"),
        ("", "{f: 60, m: 40}, unit: share", "must sum to 1"),
        ("", "{f: 0.6%, m: 0.4%}", "must sum to 100"),
        ("total: 500\n", "{f: 60, m: 40}, unit: count", "must sum to `total` (500)"),
        ("", "{f: 60%, m: 40%}, unit: count", "have `%`"),
        ("", "observed, unit: count", "goes with amounts"),
        ("", "{f: 60, m: 40}, unit: people", "percent"),
    ],
)
def test_a_unit_that_is_unclear_or_wrong_is_refused(problem, head, margin, says):
    [error] = errors(problem(f"{{margin: sex, target: {margin}}}", head=head))
    assert says in f"{error.message}; {error.hint}"


def test_within_and_other_amounts_may_name_the_total_that_a_margin_sets(problem):
    ages = "{margin: band, target: {1: 0.3 * total, 2: total - 300}}"
    weights = solved(problem(ages, "{margin: sex, target: {f: 500, m: 500}, within: total / 100}")).distribution.weight
    assert_allclose([weights[::2].sum(), weights[:2].sum()], [300, 510])


@pytest.mark.parametrize("target", ["{f: 1010, m: -12}", "c.csv"])
def test_a_noisy_cell_may_be_negative(problem, target):
    text = problem(
        f"{{margin: sex, target: {target}, sigma: 400}}", table="sex,n\nf,1010\nm,-12\n", head="total: 1000\n"
    )
    women, men = by_sex(text)
    # The divergence and the two squared misses have equal and opposite slopes.
    assert np.log(women / 30 / (men / 20)) == pytest.approx(1000 * ((1010 - women) - (-12 - men)) / 400**2)
    assert "at least 0" in errors(text.replace("sigma", "within"))[0].message


@pytest.mark.parametrize(
    "table",
    [
        "sex,age,weight\nf,18-44,210\nf,45+,330\nm,18-44,270\nm,45+,190\n",
        "sex,weight,band\nf,210,1\nf,330,2\nm,270,1\nm,190,2\n",
        "sex,year,weight\nf,2021,540\nm,2021,460\n",
        "sex,ages,n\nf,18+,540\nm,18+,460\n",
        "age,year,f,m\n18-44,2021,210,270\n45+,2021,330,190\n",
    ],
)
def test_the_amounts_are_told_from_the_columns_beside_them(problem, table):
    assert_allclose(by_sex(problem("{margin: sex, target: c.csv}", table=table)), [540, 460])


@pytest.mark.parametrize(("covariate", "filler"), [("x", "0"), ("g", '"none"')])
def test_a_gap_in_a_covariate_is_counted_in_all_groups_and_its_hint_works(folder, covariate, filler):
    (folder / "s.csv").write_text("t,x,g\n1,,\n1,2,a\n1,4,b\n0,,\n0,,\n0,1,a\n0,5,b\n0,2,b\n")
    text = "support: s.csv\nconstraints:\n- balance: {}\n  by: t\n  to: t = 1\nqueries:\n  gaps: P(missing(x) | t = 0)"
    mended = f"[missing({covariate}), '{filler} if missing({covariate}) else {covariate}']"
    [error] = errors(text.format(covariate))
    assert "2 more" in error.message and mended in error.hint
    assert solved(text.format(mended)).queries["gaps"].value == pytest.approx(1 / 3)
