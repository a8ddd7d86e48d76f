"""Intervals among more columns than a matrix is used for."""

import numpy as np
import pytest

import maxent_cli

TOWNS = 1100


@pytest.fixture
def table():
    town = np.arange(8 * TOWNS) % TOWNS
    return {"town": town, "region": town % 4, "income": np.random.default_rng(0).lognormal(1, 0.5, len(town))}


def solved(table, *constraints):
    solution = maxent_cli.solve({"support": {"table": table}, "constraints": list(constraints)})
    assert solution.status == "solved"
    return solution


def test_if_all_are_slack_the_answer_is_the_prior(table):
    towns = {"margin": "town", "target": dict.fromkeys(range(TOWNS), 1 / TOWNS), "within": 1e-4}
    np.testing.assert_allclose(solved(table, towns, "E[income] >= 1").p, 1 / len(table["town"]))


def test_a_slack_one_does_not_slow_noisy_targets_that_need_large_multipliers(table):
    towns = {"margin": "town", "target": dict.fromkeys(range(TOWNS), 1 / TOWNS), "sigma": 1e-4}
    regions = {"margin": "region", "target": dict(enumerate([0.3, 0.3, 0.2, 0.2]))}
    without, beside = solved(table, towns, regions), solved(table, towns, regions, "E[income] >= 1")
    np.testing.assert_allclose(beside.p, np.array([0.3, 0.3, 0.2, 0.2])[table["region"]] / (2 * TOWNS), rtol=1e-8)
    assert beside.solver.iterations < without.solver.iterations + 10
