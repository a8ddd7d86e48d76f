"""`group_by` and `match` against plain dictionaries."""

import numpy as np
import pytest

from maxent_cli.solver.grouping import group_by, match

RANDOM = np.random.default_rng(0)
KEYS = {
    "codes": RANDOM.integers(-1, 4, 300),
    "sparse": RANDOM.choice([-(2**61), 3, 2**61, 2**61 + 1], 300),
    "wide": RANDOM.integers(0, 5000, 300),
    "truths": RANDOM.random(300) < 0.5,
    "floats": RANDOM.choice([0.5, 0.25, np.inf, 7.0], 300),
}


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize("names", [*KEYS, "codes truths", "wide wide wide wide wide wide codes", "floats sparse codes"])
def test_groups_are_the_distinct_rows(names, sort):
    keys = [KEYS[name] for name in names.split()]
    rows = list(zip(*(key.tolist() for key in keys), strict=True))
    distinct = sorted(set(rows)) if sort else list(dict.fromkeys(rows))
    groups = group_by(*keys, sort=sort)
    assert groups.of_row.tolist() == [distinct.index(row) for row in rows]
    assert groups.first.tolist() == [rows.index(row) for row in distinct]
    assert [own.tolist() for own in groups.rows] == [[at for at in range(300) if rows[at] == row] for row in distinct]
    assert groups.sums(np.ones(300)).tolist() == [rows.count(row) for row in distinct]


def test_nan_is_one_value_and_keys_broadcast():
    across = np.array([[np.nan, 1, np.nan]])
    groups = group_by(np.array([[0], [1]]), across)
    assert groups.of_row.tolist() == [[0, 1, 0], [2, 3, 2]]
    np.testing.assert_array_equal(groups.values(across), [np.nan, 1, np.nan, 1])


def test_no_rows_make_no_groups():
    groups = group_by(np.zeros(0), np.zeros(0, np.intp))
    assert (len(groups), groups.rows, groups.first_repeat()) == (0, [], None)


def test_the_first_repeat():
    assert group_by(np.array([4, 5, 6, 5, 4])).first_repeat() == (1, 3)


@pytest.mark.parametrize("scale", [1, 10**6])
def test_match_finds_each_known_row(scale):
    known = [np.array([2, 0, 2]) * scale, np.array([1, 1, 0]) * scale]
    keys = [np.array([[2 * scale], [0], [-1], [9 * scale]]), np.array([[0, scale, -1]])]
    assert match(known, keys).tolist() == [[2, 0, 3], [3, 1, 3], [3, 3, 3], [3, 3, 3]]
