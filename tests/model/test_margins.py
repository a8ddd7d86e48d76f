"""Margins, in every unit and from every source. The people are f, m, f, m, r, f, in waves 1, 1, 2, 2, 1, 2."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.model.solving import assert_refused, constraints, errors, solved

PEOPLE = "support: people.csv\nprior: w\ntotal: 1000\n"
PRIOR = np.array([1, 2, 1, 2, 1, 3]) / 10
SEX, WAVE = np.array([0, 1, 0, 1, 2, 0]), np.array([0, 0, 1, 1, 0, 1])


def margin(*lines):
    return PEOPLE + constraints("\n  ".join(lines))


def raked(*margins):
    p = PRIOR
    for codes, shares in margins * 200:
        p = p * np.array(shares)[codes] / np.bincount(codes, p)[codes]
    return p


@pytest.mark.parametrize(
    ("target", "shares"),
    [
        ("{f: 0.5, m: 0.4, r: 0.1}", [0.5, 0.4, 0.1]),
        ("{r: 10%, m: 40%, f: 50%}", [0.5, 0.4, 0.1]),
        ("{f: 500, m: 400, r: 100}", [0.5, 0.4, 0.1]),
        ("{f: 33, m: 33, r: 33}", [1 / 3] * 3),
        ("{f: 1/3, m: 2/3, r: 0}", [1 / 3, 2 / 3, 0]),
        ("{f: 0.5, m: 0.5, r: observed}", [0.45, 0.45, 0.1]),
        ("{f: 600, m: 300, r: observed}", [0.6, 0.3, 0.1]),
        ("sexes.csv", [0.5, 0.4, 0.1]),
        ("kept.csv", [0.45, 0.45, 0.1]),
        ("{table: sexes.csv, encoding: latin-1}", [0.5, 0.4, 0.1]),
        ("[{sex: f, n: 1/4}, {sex: m, n: 3/4}, {sex: r, n: observed}]", [0.225, 0.675, 0.1]),
    ],
)
def test_one_way(target, shares):
    p = solved(margin("margin: sex", f"target: {target}")).p
    assert_allclose(p, PRIOR * (np.array(shares) / [0.5, 0.4, 0.1])[SEX], atol=1e-10)


def test_two_margins_rake():
    statements = "{margin: sex, target: {f: 40, m: 40, r: 20}}", "{margin: wave, target: {1: 0.5, 2: 0.5}}"
    assert_allclose(solved(PEOPLE + constraints(*statements)).p, raked((SEX, [0.4, 0.4, 0.2]), (WAVE, [0.5, 0.5])))


@pytest.mark.parametrize(
    "lines",
    [
        ("margin: [wave, sex]", "target: waves.csv"),
        ("margin: [sex, wave]", "target: {f: {1: 10, 2: 45}, m: {1: 20, 2: 15}, r: {1: 10}}"),
        ("margin: sex", "by: wave", "target: {1: {f: 25, m: 50, r: 25}, 2: {f: 75, m: 25}}"),
        ("margin: sex", "by: wave", "target: waves.csv"),
    ],
)
def test_two_way_and_within_groups(lines):
    assert_allclose(solved(margin(*lines)).p, [0.1, 0.2, 0.1125, 0.15, 0.1, 0.3375])


def test_within_is_in_the_targets_units():
    solution = solved(margin("margin: wave", "target: {1: 500, 2: 500}", "within: 20"))
    assert_allclose(solution.constraints.achieved, [480, 520])


def test_a_group_that_is_all_observed():
    text = margin("margin: sex", "target: {f: 0, m: 0, r: observed}") + "data: {where: sex = 'r'}"
    assert_allclose(solved(text).p, [0, 0, 0, 0, 1, 0])


@pytest.mark.parametrize(
    ("lines", "place", "says"),
    [
        (["target: {f: 0.5, m: 0.4, r: 0.2}"], (5, 11), "sum to 1.1"),
        (["target: {f: 0.500, m: 0.400, r: 0.090}"], (5, 11), "sum to 0.99"),
        (["target: {f: 0.5, m: 0.3, r: observed}"], (5, 11), "the 90%"),
        (["by: wave", "target: {1: {f: 25, m: 50, r: 25}, 2: {f: 7, m: 2}}"], (5, 11), "`wave = 2` sum to 9"),
        (["target: {F: 0.5, m: 0.4, r: 0.1}"], (6, 11), "the same as `F`"),
        (["target: {f: 0.7, m: 0.4, r: -0.1}"], (6, 31), "at least 0"),
        (["target: [0.5, 0.4, 0.1]"], (6, 11), "names its levels"),
        (["target: observed"], (5, 11), "nothing can move"),
        (["target: points.csv"], (6, 11), "no column `sex`"),
        (["target: {table: sexes.csv, sheet: [a]}"], (6, 11), "single values"),
        (["target: sexes.csv", "within: 2%"], (7, 11), "drop the `%`"),
        (["target: sexes.csv", "min_count: 2"], (7, 14), "goes with"),
    ],
)
def test_refusals(lines, place, says):
    assert_refused(margin("margin: sex", *lines), place, says)


@pytest.mark.parametrize("rest", ["{f: 0.5, m: 0.3, r: 0.1, z: 0.1}", "observed\nwhere: sex != 'r'"])
def test_a_level_without_outcomes_is_infeasible(rest):
    assert "no outcome" in errors(margin("margin: sex", f"target: {rest}"), "infeasible")[0].message
