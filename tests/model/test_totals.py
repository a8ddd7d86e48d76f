"""`Total[f]`. The people's waves are 1, 1, 2, 2, 1, 2, and their base weights sum to 10."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.model.solving import DIE, FACES, constraints, errors, solved, tilted

HUNDRED = DIE + "total: 100\n"


@pytest.mark.parametrize(
    ("statement", "feature", "target"),
    [
        ("Total[x] = 450", FACES, 450),
        ("Total[x | x > 4] = 300", FACES * (FACES > 4), 300),
        ("Total[x = 6] >= 40", FACES == 6, 40),
        ("Total[x = 6] - 2 * Total[x = 1] = 5", (FACES == 6) - 2 * (FACES == 1), 5),
        ("Total[x = 6] + 10 * E[x] = 70", (FACES == 6) + FACES / 10, 70),
    ],
)
def test_a_total_is_reported_in_its_units_and_its_multiplier_is_the_features(statement, feature, target):
    solution = solved(HUNDRED + constraints(statement))
    p, multipliers = tilted(feature - target / 100)
    assert_allclose(solution.p, p)
    assert_allclose(solution.constraints.multipliers, multipliers)
    assert_allclose([solution.constraints.low, solution.constraints.achieved], target)
    assert solution.total == 100


def test_noise_on_a_total_is_in_its_units():
    total, mean = (
        solved(HUNDRED + constraints(each)) for each in ("Total[x] ~ normal(450, 50)", "E[x] ~ normal(4.5, 0.5)")
    )
    assert_allclose(total.p, mean.p)
    assert total.constraints.sigma.tolist() == [50]


def test_an_observed_total_sums_the_weights_of_the_data():
    queries = 'queries:\n  f: Total[sex = "f"]\n  seen: observed(Total[w | sex = "m"])\n  all: Total[1]\n'
    solution = solved(
        "support: people.csv\nprior: w\ntotal: 20\n" + constraints('Total[sex = "f"] = observed') + queries
    )
    assert_allclose([query.value for query in solution.queries.values()], [5, 8, 20])


def test_a_total_out_of_reach_is_explained_in_its_units():
    [error] = errors(HUNDRED + constraints("Total[x | x > 4] = 700"), "infeasible")
    assert error.hint == "Total[x | x > 4] can only lie between 0 and 600"


def test_a_total_at_the_edge_is_a_boundary():
    assert np.array_equal(solved(DIE + "total: 49\n" + constraints("Total[x] = 294")).p, FACES == 6)


@pytest.mark.parametrize("use", [constraints("Total[x] = 4"), "queries:\n  q: Total[x]\n"])
def test_variables_have_no_total_by_default(use):
    [error] = errors(DIE + use)
    assert error.message == "`Total[x]` needs a `total`"
