"""`balance`, against each arm's own tilt."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.optimize import root
from scipy.special import softmax

from maxent_cli.report.plot.choice import draw_solution
from tests.model.solving import constraints, errors, solved
from tests.report.solutions import report
from tests.report.test_json import printed

RANDOM = np.random.default_rng(3)
ARM = np.tile([2, 0, 1], 30)
AGE, BASE = RANDOM.integers(20, 60, 90) + 3 * ARM, RANDOM.integers(1, 5, 90)
SITE = RANDOM.choice(["west", "east", "north"], 90)
STUDY = "support: study.csv\nprior: base\n"


@pytest.fixture(autouse=True)
def study(folder):
    rows = (f"{arm},{age},{site},{base},1\n" for arm, age, site, base in zip(ARM, AGE, SITE, BASE, strict=True))
    (folder / "study.csv").write_text("arm,age,site,base,one\n" + "".join(rows))


def balanced(rest="", covariates="[age, site]"):
    return STUDY + constraints(f"{{balance: {covariates}, by: arm{rest}}}")


def expected(to):
    features = np.column_stack([AGE / 10, SITE == "east", SITE == "north"])
    features = features - np.average(features[to], axis=0, weights=BASE[to])
    p = np.zeros(90)
    for own in (arm == ARM for arm in range(3)):

        def tilt(multipliers, own=own):
            return softmax(np.log(BASE[own]) + features[own] @ multipliers)

        found = root(lambda at, own=own: tilt(at) @ features[own], np.zeros(3), tol=1e-13).x
        p[own] = tilt(found) * BASE[own].sum() / BASE.sum()
    return p


@pytest.mark.parametrize(("rest", "to"), [("", ARM >= 0), (", to: arm = 1", ARM == 1), (", to: age > 30", AGE > 30)])
def test_each_arm_keeps_its_share_and_gets_the_means(rest, to):
    assert_allclose(solved(balanced(rest)).p, expected(to), rtol=1e-7)


def test_the_table_has_each_covariate_then_each_group_in_order():
    solution = solved(balanced(", to: arm = 1", "[age, site, one]"))
    rows = json.loads(printed(solution))["balance"]
    names = ["age", "site = east", "site = north", "site = west", "one"]
    assert [(row["name"], row["group"]) for row in rows] == [(name, arm) for name in names for arm in range(3)]
    target, before = (np.average(AGE[arm == ARM], weights=BASE[arm == ARM]) for arm in (1, 0))
    spread = np.sqrt(np.average((AGE[ARM == 1] - target) ** 2, weights=BASE[ARM == 1]) * 30 / 29)
    assert_allclose(list(rows[0].values())[2:], [target, before, target, (before - target) / spread, 0], atol=1e-9)
    assert rows[-1]["smd_before"] is None


@pytest.mark.parametrize(("beside", "count"), [("", 5), ("- E[base] = 3\n", 7)])
def test_the_arm_that_gives_the_targets_is_held_only_if_something_could_move_it(beside, count):
    solution = solved(balanced(", to: arm = 1", "age") + beside)
    assert len(solution.constraints) == count
    assert_allclose([row.smd_after for row in solution.balance[0].rows], 0, atol=1e-9)


def test_within_is_in_standard_deviations():
    [table] = solved(balanced(", within: 0.05")).balance
    assert_allclose(max(abs(row.smd_after) for row in table.rows), 0.05)


def test_the_effective_size_of_an_arm():
    solution = solved(balanced() + "queries:\n  first: ess(arm = 0)\n  all: ess(true) - ess\n  none: ess(age > 99)\n")
    own = expected(ARM >= 0)[ARM == 0]
    size = own.sum() ** 2 / (own @ own)
    assert_allclose([query.value for query in solution.queries.values()], [size, 0, 0], atol=1e-6)
    assert_allclose(solution.balance[0].arms[0].ess, size)


def test_the_arms_take_the_sizes_that_are_given():
    p = solved(balanced() + "- {margin: arm, target: {0: 1/3, 1: 1/3, 2: 1/3}}\n").p
    own = expected(ARM >= 0)
    assert_allclose(p, own / np.bincount(ARM, own)[ARM] / 3, rtol=1e-7)


def test_the_report_and_the_plot_show_the_arms_that_were_off():
    solution = solved(balanced(", to: arm = 1") + "- E[base] = 3\n")
    lines = [" ".join(line) for line in report(solution)]
    assert [line for line in lines if line in ("arm = 0", "arm = 1", "arm = 2")] == ["arm = 0", "arm = 2"]
    assert f"arm = 0 30 {solution.balance[0].arms[0].ess:.1f}" in "\n".join(lines)
    assert any(line.startswith("E[base] = 3") for line in lines)
    assert not any("| arm" in line for line in lines)
    draw_solution(figure := Figure(), solution)
    before = figure.axes[1].collections[1].get_offsets()[:, 0]
    assert_allclose(before, [row.smd_before for row in solution.balance[0].of_arm(2)])


@pytest.mark.parametrize(
    ("text", "status", "says"),
    [
        (balanced(", to: arm = 7"), "invalid", "no row meets `to`"),
        (balanced(", to: age"), "invalid", "not a condition"),
        (balanced(", too: arm = 1"), "invalid", "did you mean `to`"),
        (balanced("", "[agee]"), "invalid", "did you mean `age`"),
        (STUDY + constraints("balance: [age]"), "invalid", "`by` is missing"),
        (STUDY + constraints("{balance: age, by: one}"), "invalid", "nothing to balance"),
        ("support: {x: 1..6}\n" + constraints("{balance: x, by: x > 3}"), "invalid", "rows of a table"),
        (balanced(", to: arm = 1", "[age + 100 * arm]"), "infeasible", "can only lie between"),
    ],
)
def test_mistakes_are_named(text, status, says):
    error = errors(text, status)[0]
    assert says in f"{error.message}; {error.hint}"
