"""Problems that once got a wrong answer, or none."""

import math

import numpy as np
import pytest

import maxent_cli
from tests.soak.generator import random_problem
from tests.soak.judge import faults_of, solved


def on_table(table, constraints, **keys):
    columns = {name: np.array(values, float) for name, values in table.items()}
    return maxent_cli.solve({"support": {"table": columns}, "constraints": constraints, **keys})


def test_dependent_targets_may_disagree_by_the_rounding_of_a_shifted_one():
    solution = on_table({"x": [0, 1], "y": [1e9, 1e9 + 1]}, ["E[x] = 0.985", "E[y] = 1000000000.985"])
    assert solution.p == pytest.approx([0.015, 0.985], rel=1e-10)


def test_a_spread_that_is_constant_but_for_rounding_constrains_nothing():
    table = {"x": [1.1e-5, 1e-5, 1.1e-5], "y": [0, 0, 1]}
    solution = on_table(table, ["E[x] = 1.05e-5", "SD[x] = 5e-7", "E[y] = 0.1"])
    assert solution.p == pytest.approx([0.4, 0.5, 0.1], rel=1e-9)


def test_an_interval_that_the_face_can_do_without_keeps_a_finite_multiplier():
    solution = maxent_cli.solve({"support": {"x": "1..6"}, "constraints": ["E[x] = 6", "E[x^2] >= 36"]})
    assert solution.p.tolist() == [0, 0, 0, 0, 0, 1]
    assert np.isnan(solution.constraints.multipliers).sum() == 1


def test_a_vast_far_end_does_not_blur_the_near_one():
    solution = maxent_cli.solve({"support": {"x": "1..6"}, "constraints": ["4.8 <= E[x] <= 1e300", "E[x^2] = 22"]})
    assert (solution.status, solution.conflict.low) == ("infeasible", pytest.approx(23.2))


def test_a_tiny_end_keeps_its_digits_beside_a_large_one():
    solution = on_table({"a": [0, 1], "q": [1, 1e-40]}, ["1e-20 <= E[a] <= 0.5"], prior="q")
    assert solution.p[1] == pytest.approx(1e-20, rel=1e-10, abs=0)


def test_a_crowd_of_bosons_meets_an_interval():
    table, constraints = {"x": [0, 1, 2]}, ["E[x] = 0.7", "0.3 <= P(x = 2) <= 0.5"]
    solution = on_table(table, constraints, statistics="bose-einstein", total=6e23)
    assert solution.p == pytest.approx([0.6, 0.1, 0.3], rel=1e-9)


def test_means_that_clash_by_themselves_do_not_drag_in_their_covariance():
    solution = on_table({"x": [0, 1], "y": [0, 1]}, ["E[x] = 0.2", "E[y] = 0.7", "Cov[x, y] = 5"])
    assert solution.conflict.constraints == ("E[x] = 0.2", "E[y] = 0.7")


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(57, id="a conditional target within rounding of its reach under a floor"),
        pytest.param(99, id="a face that rounding turns into p = 2e-12"),
        pytest.param(164, id="features that differ on a face only by rounding"),
        pytest.param(201, id="a margin cell of 1 when p sums to 1 and a bit"),
        pytest.param(688, id="tails that balance only at underflow"),
        pytest.param(718, id="fermions whose capacity went through a logarithm"),
        pytest.param(763, id="bounds where the targets leave no room"),
        pytest.param(867, id="a conditional target that rounds differently from the rest"),
        pytest.param(957, id="a starved condition hidden by underflow"),
        pytest.param(975, id="a noisy target far out of reach"),
        pytest.param(1419, id="a reach under fermions' capacity"),
        pytest.param(1832, id="a conditional bound on a face"),
        pytest.param(4972, id="a conditional target out of reach by 1e-8"),
        pytest.param(6090, id="bounds on features whose median is tiny"),
        pytest.param(7269, id="bounds beside a variance that is shifted by 1e9"),
        pytest.param(8783, id="a miss below the linear program's tolerance"),
        pytest.param(1000376, id="a face under caps with a cell that no loose outcome has"),
        pytest.param(2000104, id="bounds that room for rounding would inflate"),
        pytest.param(3000641, id="no range for a condition that the others starve"),
        pytest.param(3003862, id="a conflict's conditional range on a face"),
        pytest.param(3004291, id="a condition with probability 1e-300"),
        pytest.param(8001535, id="a target near 1e15 that rounded to a whole number"),
        pytest.param(7000899, id="a linear mix whose terms cancel"),
        pytest.param(7003034, id="outcomes that only rounding sets apart"),
    ],
)
def test_a_problem_from_the_soak_gets_the_exact_verdict(seed):
    problem = random_problem(seed)
    assert faults_of(problem, solved(problem)) == []


def test_a_margin_on_a_million_equal_weights_meets_the_tolerance():
    groups = np.arange(10**6) % 3
    margin = {"margin": "g", "target": {0: 0.2, 1: 0.3, 2: 0.5}}
    solution = maxent_cli.solve({"support": {"table": {"g": groups}}, "constraints": [margin]})
    assert [solution.p[groups == level].sum() for level in range(3)] == pytest.approx([0.2, 0.3, 0.5], rel=1e-11)


def test_a_far_mean_does_not_excuse_a_variance_that_is_too_small():
    constraints = ["E[x] = 1000000.5", "Var[x] = 0.2499"]
    solution = maxent_cli.solve({"support": {"x": [0, 1000000, 1000001, 2000000]}, "constraints": constraints})
    assert solution.status == "infeasible"


def test_a_dependence_among_common_features_does_not_pass_a_near_face_for_one():
    """P(a and not b) is 2.6e-13, and holding it at 0 would take E[b] from its optimum to 3.7 / 7.2."""
    common = ["E[c] = 0.32857142857206534", "E[d] = 0.6285714285718083", "E[b * c] >= 0.2142857142867755"]
    rare = ["E[a] / E[b] = 7.222222222170061e-12", "E[a * b] >= 3.714285714271918e-12"]
    others = ["E[d * f - d] = -0.3714285714284775", "P(d = f) <= 0.4000000000002286"]
    constraints = [*common[:2], *rare, common[2], "E[c] / E[d] = 0.52272727272797", *others]
    support = {name: [0, 1] for name in "abcdf"}
    solution = maxent_cli.solve({"support": support, "constraints": constraints, "queries": {"b": "E[b]"}})
    assert (solution.status, solution.boundary) == ("solved", False)
    assert solution.queries["b"].value == pytest.approx(0.2142857142867755 + (1 - 0.32857142857206534) / 2)


def test_a_constraint_on_a_tail_that_underflows_is_not_called_redundant():
    constraints = ["E[n] = 1", "E[n | n > 500] = 501.5"]
    solution = maxent_cli.solve({"support": {"n": "0..1000"}, "prior": "1 / factorial(n)", "constraints": constraints})
    assert solution.status == "solved"
    assert "redundant" not in [found.code for found in solution.diagnostics]


def test_a_floor_keeps_a_rare_condition_possible_in_a_conflict():
    problem = {"support": {"n": "0..60"}, "prior": "1 / factorial(n)", "weight_ratio": {"min": 0.5, "max": 2}}
    conflict = maxent_cli.solve({**problem, "constraints": ["E[n | n > 30] = 40"]}).conflict
    tail = np.arange(31, 61)
    prior = np.array([1 / math.factorial(n) for n in tail])
    ends = [np.average(tail, weights=prior * np.where(tail == 31, *ratios)) for ratios in ((2, 0.5), (0.5, 2))]
    assert (conflict.low, conflict.high) == pytest.approx(ends)


@pytest.mark.parametrize("target", [40.5, 31.2])
def test_the_rounding_of_a_rare_conditional_mean_does_not_cover_a_miss(target):
    problem = {"support": {"n": "0..60"}, "prior": "1 / factorial(n)", "weight_ratio": {"min": 0.5, "max": 2}}
    solution = maxent_cli.solve({**problem, "constraints": [f"E[n | n > 30] = {target}"]})
    assert solution.status in ("infeasible", "not_converged")


@pytest.mark.parametrize("limits", [{}, {"weight_ratio": {"max": 3}}])
@pytest.mark.parametrize("edge", [18, 33])
def test_a_ratio_of_tiny_means_is_met_as_a_ratio_or_not_at_all(edge, limits):
    problem = {"support": {"n": "0..60"}, "prior": "1 / factorial(n)", "queries": {"mean": f"E[n | n > {edge}]"}}

    def solved(target):
        constraint = f"E[n * (n > {edge})] / P(n > {edge}) = {target}"
        return maxent_cli.solve({**problem, **limits, "constraints": [constraint]})

    assert solved(edge + 1.06).queries["mean"].value == pytest.approx(edge + 1.06, rel=1e-9)
    assert solved(edge + 0.12).status in ("infeasible", "not_converged")
