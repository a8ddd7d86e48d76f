"""Surveys as they come: with labelled codes, scales labelled at their ends, and rows that were given no weight."""

import numpy as np
import pandas as pd
import pytest

from tests.model.solving import solved
from tests.report.solutions import report

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "arm": np.tile([0.0, 1.0], 60),
        "age": RANDOM.integers(70, 86, 120).astype(float),
        "rating": np.tile([3.0, 5.0, 1.0, 4.0, 2.0], 24),
        "school": np.tile([2.0, 3.0, 1.0], 40),
        "base": np.tile([1.0, 1.0, 1.0, 1.0, 0.0, 0.0], 20),
    }
)
LABELS = {"age": {85: "85 or older"}, "rating": {1: "poor", 5: "good"}, "school": {1: "low", 2: "mid", 3: "high"}}


@pytest.fixture
def labelled(folder):
    pytest.importorskip("pyreadstat").write_sav(TABLE, str(folder / "poll.sav"), variable_value_labels=LABELS)
    return "support: poll.sav\n"


def test_labelled_levels_come_in_the_order_of_their_codes(labelled):
    text = "queries:\n  r: P(rating = v) for v in levels(rating)\n  s: P(school = v) for v in levels(school)\n"
    names = " ".join(solved(labelled + text).queries)
    assert names == "r[poor] r[2] r[3] r[4] r[good] s[low] s[mid] s[high]"


def test_a_number_with_a_few_labels_is_balanced_by_its_mean(labelled):
    assert TABLE.age.max() == 85
    [table] = solved(labelled + "constraints: [{balance: [age, rating, school], by: arm}]").balance
    rows = table.of_arm(0)
    assert [row.name for row in rows] == ["age", "rating", "school = high", "school = low", "school = mid"]
    assert rows[0].after == pytest.approx(TABLE.age.mean())


def test_rows_with_no_base_weight_are_no_part_of_the_design_effect(folder):
    TABLE.to_csv(folder / "poll.csv", index=False)
    solution = solved("support: poll.csv\nprior: base\nconstraints: [{balance: [age], by: arm}]")
    lines = [" ".join(line) for line in report(solution, 100)]
    p = solution.p[solution.p > 0]
    assert any(line.startswith(f"design effect {len(p) * (p @ p):.3f}") for line in lines)
    assert [arm.rows for arm in solution.balance[0].arms] == [40, 40]
