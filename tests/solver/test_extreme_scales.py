"""Rare events, far tails, tiny σ and condensates, against closed forms."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import gammaln, softmax

import maxent_cli

BITS = {"a": [0, 1], "b": [0, 1], "r": [0, 1]}
A_IMPLIES_B = ["P(a = 1) = 0.4", "P(a = 1 and b = 1) = 0.4"]


def values(problem, **queries):
    solution = maxent_cli.solve(problem | {"queries": queries})
    assert solution.status == "solved", solution.diagnostics
    return solution, [query.value for query in solution.queries.values()]


@pytest.mark.parametrize("sign", ["=", "<="])
@pytest.mark.parametrize("chance", [1e-9, 1e-12, 1e-14, 1e-40, 1e-200])
def test_a_rare_event_beside_a_boundary_keeps_its_probability(chance, sign):
    problem = {"support": BITS, "constraints": [f"P(r = 1) {sign} {chance}", *A_IMPLIES_B]}
    solution, found = values(problem, rare="P(r = 1)", common="P(b = 1)", none="P(a > b)")
    assert found == pytest.approx([chance, 0.7, 0], rel=1e-9, abs=0)
    assert np.isnan(solution.constraints.multipliers).tolist() == [False, True, True]


def test_a_boundary_within_a_rare_event():
    problem = {"support": BITS, "constraints": ["P(r = 1) = 1e-13", "P(r = 1 and a = 1) = 1e-13", "E[b] = 0.2"]}
    solution, found = values(problem, given="P(a = 1 | r = 1)", none="P(r > a)")
    assert (solution.boundary, found) == (True, [1, 0])


def test_a_condition_that_two_targets_barely_leave_room_for():
    constraints = ["P(a = 1) = 0.4", "P(a = 1 and b = 1) = 0.3999999999999", "E[r | a > b] = 0.25"]
    assert values({"support": BITS, "constraints": constraints}, given="E[r | a > b]")[1] == pytest.approx([0.25])


def test_a_rare_event_that_the_boundary_rules_out_is_a_conflict():
    solution = maxent_cli.solve({"support": BITS, "constraints": [*A_IMPLIES_B, "P(a > b and r = 1) = 1e-12"]})
    assert (solution.status, len(solution.conflict.constraints)) == ("infeasible", 3)


@pytest.mark.parametrize("chance", [1e-17, 1e-30])
@pytest.mark.parametrize("as_margin", [False, True])
def test_a_rare_event_beside_its_complement_that_rounds_to_one(chance, as_margin):
    margin = [{"margin": "r", "target": {0: 1 - chance, 1: chance}}]
    both = margin if as_margin else [f"P(r = 1) = {chance}", f"P(r = 0) = 1 - {chance}"]
    problem = {"support": BITS, "constraints": [*both, "P(a = 1) = 1", "P(b = 1 | r = 1) = 0.2"]}
    _, found = values(problem, rare="P(r = 1)", within="P(r = 1 and b = 1)", none="P(a = 0)")
    assert found == pytest.approx([chance, 0.2 * chance, 0], rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "constraints",
    [
        ["P(r = 1) = 1e-14", "P(r = 0) = 1"],
        ["P(r = 1 and a = 1) = 1e-30", "P(r = 1) = 0"],
        ["P(a = 1) = 1e-15", "P(a = 1 and b = 1) = 1.001e-15"],
    ],
)
def test_a_tiny_clash_that_is_more_than_rounding_is_a_conflict(constraints):
    solution = maxent_cli.solve({"support": BITS, "constraints": [*constraints, "E[b] <= 0.4"]})
    assert (solution.status, solution.conflict.constraints) == ("infeasible", tuple(constraints))


def test_a_clash_among_events_too_rare_to_certify_is_never_solved():
    constraints = ["P(a = 1) = 1e-30", "P(a = 1 and b = 1) = 1.001e-30", "E[b] <= 0.4"]
    assert maxent_cli.solve({"support": BITS, "constraints": constraints}).status in ("infeasible", "not_converged")


def test_a_conflict_at_the_end_of_a_range_names_the_condition_that_it_rules_out():
    solution = maxent_cli.solve({"support": BITS, "constraints": ["P(a = 1 | r = 1) = 0.9", "P(a = 1) = 0"]})
    assert solution.diagnostics[0].hint.endswith("at that end, the condition `r = 1` has probability 0")


@pytest.mark.parametrize("cut", [40, 2500])
def test_quantiles_given_a_far_tail(cut):
    problem = {"support": {"x": "0..3000"}, "constraints": ["E[x] = 1"]}
    _, found = values(problem, high=f"quantile(x | x >= {cut}, 0.9)", beyond=f"cvar(x | x >= {cut}, 0.75)")
    assert found == pytest.approx([cut + 3, cut + 3], rel=1e-9)


@pytest.mark.parametrize("cut", [500, 1010, 1070, 2500])
def test_a_geometric_tail_forgets_how_far_out_it_is(cut):
    problem = {"support": {"x": "0..3000"}, "constraints": ["E[x] = 1"]}
    _, found = values(problem, mean=f"E[x | x >= {cut}]", spread=f"Var[x | x >= {cut}]", top="quantile(x, 1)")
    assert found == pytest.approx([cut + 1, 2, 3000], rel=1e-9)


@pytest.mark.parametrize("cut", [60, 170, 176, 450])
def test_a_constraint_on_a_far_tail_has_the_multiplier_of_that_tail_alone(cut):
    n, target = np.arange(cut + 1, 501.0), cut + 2.5
    truth = brentq(lambda tilt: softmax(tilt * n - gammaln(n + 1)) @ n - target, 0, 7, xtol=1e-14)
    problem = {"support": {"n": "0..500"}, "prior": "1 / factorial(n)", "constraints": [f"E[n | n > {cut}] = {target}"]}
    stated = values(problem)[0].constraints
    assert (stated.multipliers[0], stated.achieved[0]) == pytest.approx((truth, target), rel=1e-9)


@pytest.mark.parametrize("sigma", [1e-2, 1e-5])
@pytest.mark.parametrize("copies", [1, 9000])
def test_noisy_margins_that_cannot_be_met_split_the_difference_and_keep_the_prior_within_it(sigma, copies):
    table = {"a": [0, 0, 0, 0, 1], "b": [0, 0, 0, 0, 1], "c": [0, 0, 1, 1, 1], "d": [0, 1, 0, 1, 1]}
    targets = {"a": [6000, 4000], "b": [8000, 2000], "c": [2800, 7200], "d": [1400, 8600]}
    margins = [{"margin": key, "sigma": sigma, "target": dict(enumerate(own))} for key, own in targets.items()]
    table = {key: np.tile(column, copies) for key, column in table.items()}
    solution, _ = values({"support": {"table": table}, "total": 10_000, "constraints": margins})
    # 7,000 in the first four rows, with c and d independent among them.
    expected = [*(0.7 * np.outer([0.4, 0.6], [0.2, 0.8]).ravel()), 0.3]
    assert solution.p.reshape(copies, 5).sum(axis=0) == pytest.approx(expected, rel=1e-6)


def test_an_empty_noisy_cell_with_a_target_of_zero():
    margin = {"margin": ["a", "b"], "sigma": 0.1, "target": {0: {0: 0.5, 1: 0.2}, 1: {0: 0, 1: 0.3}}}
    solution, _ = values({"support": BITS, "where": "a <= b", "constraints": [margin, "E[r * (1 + a)] = 0.4"]})
    assert solution.constraints.achieved[2] == 0


@pytest.mark.parametrize("total", [1e6, 1e9, 1e12])
def test_a_condensate_in_two_levels_leaves_the_third_its_planted_occupancy(total):
    energy, spin, states = np.array([0.0, 3, 1, 5]), np.array([0.0, 1, 0, -1]), np.array([2.0, 1, 3, 4])
    gaps = 0.5 * (energy - 3 * spin) + 1 / total + 1.5 / total * spin
    counts = states / np.expm1(gaps)
    p = counts / counts.sum()
    problem = {
        "statistics": "bose-einstein",
        "support": {"table": {"energy": energy, "spin": spin, "g": states}},
        "prior": "g",
        "total": counts.sum(),
        "constraints": [f"E[energy] = {float(p @ energy)!r}", f"E[spin] = {float(p @ spin)!r}"],
    }
    # The targets' last digits are worth 1e-16 × total particles.
    assert values(problem)[0].p * counts.sum() == pytest.approx(counts, rel=1e-9, abs=1e-14 * total)
