"""Linearised errors for many groups, each from its own rows, against a pass over all the rows for each."""

import math

import numpy as np
import pytest

from maxent_cli import solve
from maxent_cli.backends.enumeration.tangent import ListedTangent
from maxent_cli.model.evaluation import subgroups

RANDOM, ROWS = np.random.default_rng(2), 12_000
X = RANDOM.gamma(2, 1, ROWS)
TABLE = {
    "g": RANDOM.integers(0, 25, ROWS),
    "sex": RANDOM.integers(0, 2, ROWS),
    "x": X,
    "y": X + RANDOM.normal(size=ROWS),
    "base": RANDOM.uniform(1, 3, ROWS),
    "psu": RANDOM.integers(0, 60, ROWS),
}
TABLE["population"] = 1000 + 10 * TABLE["psu"]
QUERIES = {
    "mean": "E[y | g = k] for k in levels(g)",
    "share": "P(g = k) for k in levels(g)",
    "sum": "Total[y * (g = k)] for k in levels(g)",
    "spread": "SD[y | g = k] for k in levels(g)",
    "relative": "E[y | g = k] / E[y] for k in levels(g)",
    "overlapping": "E[y | g = k] - E[x | g = k and sex = 1] for k in levels(g)",
    "cancelling": "E[y + x / 1e5 | g = k] - E[y | g = k] for k in levels(g)",
    "poor": "P(y < 0.6 * quantile(y, 0.5) | g = k) for k in levels(g)",
    "long": "sum(E[y^k] / 10^k + E[y | g = k] for k in 1..6)",
}
DESIGNS = {"clusters": {"cluster": "psu"}, "rows in strata": {"strata": "psu", "fpc": "population"}}
SEXES = {"margin": "sex", "target": {0: 0.45, 1: 0.55}}
PROBLEMS = {
    "raked": {"constraints": [SEXES, "E[x] = 2.2"], "total": 3e4},
    "absolute caps": {"constraints": ["E[x] = 2.3"], "total": 2.4e4, "weight_ratio": {"min": 0.8, "max": 1.4}},
    "relative caps": {"constraints": ["E[x] = 2.3"], "weight_ratio": {"min": 0.8, "max": 1.4}},
    "a free total": {"constraints": ["Total[x] = 5e4", "Total[sex] ~ normal(1.3e4, 50)"], "total": "free"},
    "observed": {"where": "y > 0.5", "constraints": [{"margin": "sex", "target": "observed"}, "E[x] = 2.2"]},
    "slack": {"constraints": ["E[x] <= 9", "E[y] = 2.1"]},
}


@pytest.mark.parametrize("drawn", DESIGNS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_group_has_the_error_that_a_full_pass_gives(name, drawn, monkeypatch):
    design = {**DESIGNS[drawn], "method": "linearised"}
    problem = {"support": {"table": TABLE}, "prior": "base", "design": design, "queries": QUERIES, **PROBLEMS[name]}
    passes, covariances = [], ListedTangent.covariances
    monkeypatch.setattr(ListedTangent, "covariances", lambda *given: passes.append(1) or covariances(*given))
    grouped = solve(problem)
    assert len(passes) < 25

    monkeypatch.setattr(subgroups, "_FEWEST_POINTS", math.inf)
    errors = {label: query.se for label, query in solve(problem).queries.items()}
    assert len(passes) > 100
    assert all(errors.values())
    assert {label: query.se for label, query in grouped.queries.items()} == pytest.approx(errors, rel=1e-7)


def test_without_constraints_a_group_has_the_textbook_error_of_a_domain_mean():
    design = {"strata": "psu", "method": "linearised"}
    solution = solve({"support": {"table": TABLE}, "prior": "base", "design": design, "queries": QUERIES})
    for group in range(25):
        weights = TABLE["base"] * (TABLE["g"] == group)
        scores = weights * (TABLE["y"] - np.average(TABLE["y"], weights=weights)) / weights.sum()
        strata = [scores[TABLE["psu"] == stratum] for stratum in range(60)]
        variance = sum(len(own) * own.var(ddof=1) for own in strata)
        assert solution.queries[f"mean[{group}]"].se == pytest.approx(math.sqrt(variance), rel=1e-7)
