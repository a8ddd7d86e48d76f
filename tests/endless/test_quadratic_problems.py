"""Any quadratic features on the whole line give a normal, in more dimensions than quadrature reaches."""

import math

import numpy as np
import pytest
from scipy import stats

FIVE = dict.fromkeys("abcde", "real")
CENTRED = "E[v] = 0 for v in variables"
UNIT_REST = "E[v^2] = 1 for v in [b, c, d, e]"
IDENTITY = np.eye(5)


@pytest.mark.parametrize(
    ("constraints", "mean", "covariance"),
    [
        (["E[a^2 + b^2 + c^2 + d^2 + e^2] = 5e-42"], 0, 1e-42 * IDENTITY),
        (["lambda[(v - 1e9)^2] = -0.125 for v in variables"], 1e9, 4 * IDENTITY),
        ([CENTRED, "1 <= Var[v] <= 4 for v in variables", "Cov[a, b] <= 1"], 0, 4 * IDENTITY),
        (["E[(a - 5)^2] = 1", UNIT_REST], [5, 0, 0, 0, 0], IDENTITY),
        (["lambda[v^2] = -0.5 for v in variables", "E[a] ~ normal(2, 1)"], [1, 0, 0, 0, 0], IDENTITY),
        (["lambda[v^2] = -0.5 for v in variables", "E[a + b] >= 6"], [3, 3, 0, 0, 0], IDENTITY),
        (
            ["E[a^2] = 1", *(f"E[({u} - {v})^2] = 1" for u, v in ("ab", "bc", "cd", "de"))],
            0,
            np.minimum.outer(range(1, 6), range(1, 6)),
        ),
    ],
)
def test_mean_and_covariance(solve, constraints, mean, covariance):
    found, scale = solve(FIVE, *constraints).family.parameters, covariance.max()
    assert found["mean"] == pytest.approx(np.broadcast_to(mean, 5), rel=1e-14, abs=1e-10 * math.sqrt(scale))
    assert np.array(found["covariance"]) == pytest.approx(covariance, abs=1e-10 * scale)


@pytest.mark.parametrize(
    "constraints", [["E[(x - 2 * y)^2] = 1"], [CENTRED, "Var[x] = 1", "Cov[x, y] = 1.5"], ["E[x * y] = 1"]]
)
def test_a_direction_with_nothing_to_hold_it(solve, constraints):
    assert solve({"x": "real", "y": "real"}, *constraints).status == "no_maximum"


def test_a_stiff_spring_between_two_variables(solve):
    found = solve(FIVE, "lambda[(a - b)^2] = -5e5", UNIT_REST)
    assert found.entropy.nats == pytest.approx(5 * stats.norm.entropy() + math.log(1e-3))


def test_a_flat_normal_is_infeasible_even_beside_a_free_variable(solve):
    found = solve(FIVE, CENTRED, "Var[a] = 1", "Var[b] = 1", "Corr[a, b] = 1")
    assert (found.status, found.conflict.low, found.conflict.high) == ("infeasible", -1, 1)


def test_a_raw_moment_clashes_together_with_its_mean(solve):
    conflict = solve(FIVE, "E[a] = 3", "E[a^2] = 8", UNIT_REST).conflict
    assert (conflict.constraints, conflict.low) == (("E[a] = 3", "E[a^2] = 8"), 9)


def test_maxwell_speeds_from_velocities(solve):
    queries = {"mean": "E[speed]", "fast": "P(speed > 900)", "median": "quantile(speed, 0.5)"}
    features = {"speed": "sqrt(u^2 + v^2 + w^2)"}
    found = solve(dict.fromkeys("uvw", "real"), "E[u^2 + v^2 + w^2] = 3 * 300^2", features=features, queries=queries)
    law = stats.maxwell(scale=300)
    wanted = [law.mean(), law.sf(900), law.median()]
    assert [query.value for query in found.queries.values()] == pytest.approx(wanted, rel=1e-9)
