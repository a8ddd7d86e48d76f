"""Slips that would otherwise be read, in silence, as something else."""

import pytest

from maxent_cli.diagnostics import ProblemError
from maxent_cli.workflows.sweep import sweep_points
from tests.model.solving import DIE, constraints, errors, solved

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    "text",
    [
        "where: x = 1 or 2",
        "where: x = 2 or 1",
        "where: x > 1 and 5",
        "params: {other: 2}\nwhere: x = 1 or other",
        "queries: {low: P(x = 1 or -2)}",
        constraints("P(x = 1 or k) = 0.5 for k in [2]"),
    ],
)
def test_a_bare_number_is_no_condition(text):
    assert "needs a condition" in errors(DIE + text)[0].message


def test_a_switch_is_a_condition():
    assert len(solved(DIE + "params: {every: 0}\nwhere: x > 4 or every").p) == 2


@pytest.mark.parametrize("text", [DIE + "where: x in [1,000, 2]", DIE + "prior: min(x, 10,050)"])
def test_a_thousands_mark_does_not_part_items(text):
    assert "thousands" in errors(text)[0].message


def test_items_need_no_spaces():
    assert len(solved("support: {x: [100,200,300]}\nwhere: x in [100,200,0]").p) == 2


@pytest.mark.parametrize(
    ("statement", "holds"),
    [
        ("E[t] >= 1700000006", False),
        ("E[t] = 1700000005.001", False),
        ("E[t] = 1700000005", True),
        ("E[t] > 1700000004.999", True),
        ("abs(E[t]) / 2 = 850000003", False),
        ("mean - 1 >= 1700000005", False),
        ("E[t | t > 1700000008] = 1700000010", False),
        ("quantile(t, 0.5) = 1700000006", False),
        ("Total[t] = 17000000060", False),
        ("exp(E[t] - 1700000004) = e", True),
        ("sqrt(Var[t]) = 3.16227766", True),
    ],
)
def test_expect_is_unmoved_by_a_shift(statement, holds):
    text = "support: {t: 1700000000..1700000010}\ntotal: 10\nqueries: {mean: 'E[t]'}\nexpect:\n- " + statement
    assert solved(text).expect[0].holds == holds


@pytest.mark.parametrize(
    ("written", "points"),
    [
        ("0.01..100 times 10", [0.01, 0.1, 1, 10, 100]),
        ("-8..-1 times 1/2", [-8, -4, -2, -1]),
        ("1..10 times 10^(1/2)", [1, pytest.approx(10**0.5), 10]),
    ],
)
def test_a_geometric_sweep(written, points):
    assert [*map(float, sweep_points("t=" + written)[1])] == points


@pytest.mark.parametrize("written", ["1..50 times 10", "0..1 times 2", "1..8 times 1", "8..1 times 2", "1,000,2,000"])
def test_a_sweep_that_cannot_be(written):
    with pytest.raises(ProblemError):
        sweep_points("t=" + written)
