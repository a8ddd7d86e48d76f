"""Linearised errors on a stream are those in memory, which are tested against refits."""

import numpy as np
import pytest

from maxent_cli import solve

SEX = {"margin": "sex", "target": {"f": 0.52, "m": 0.48}}
QUERIES = {"mean": "E[y | job = j] for j in levels(job)", "sum": "Total[kids]", "sd": "SD[y]", "known": 'P(sex = "f")'}
CLUSTERS = {"cluster": "psu", "strata": "year", "method": "linearised"}
PROBLEMS = {
    "rows": {"design": "independent", "constraints": [SEX], "queries": {**QUERIES, "median": "quantile(x, 0.5)"}},
    "strata": {"design": {"strata": "coast"}, "constraints": [SEX, "E[x] = 0.6"], "where": "kids > 0", "total": 1e5},
    "clusters": {"design": {**CLUSTERS, "fpc": "year"}, "constraints": ["E[x] = 0.6", "E[kids] ~ normal(2, 0.5)"]},
    "caps": {"design": CLUSTERS, "constraints": ["E[x] = 0.75"], "weight_ratio": {"min": 0.7, "max": 1.4}},
    "balance": {"design": {}, "constraints": [{"balance": ["x"], "by": "treated", "to": "treated"}]},
    "observed": {
        "design": CLUSTERS,
        "where": "not treated",
        "data": {"where": "treated"},
        "constraints": ["E[x] = observed", {"margin": "gappy", "target": "observed", "missing": "ignore"}],
    },
    "by": {"design": {}, "constraints": [{**SEX, "by": "coast"}, {"margin": "kids", "target": "observed"}]},
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_errors_agree(people, name):
    problem = {"support": str(people), "prior": "base", "queries": QUERIES, **PROBLEMS[name]}
    held, streamed = solve(problem), solve(problem, memory="2MB")
    assert (streamed.status, streamed.design, streamed.distribution) == ("solved", held.design, None)
    for key, query in held.queries.items():
        assert streamed.queries[key].se == pytest.approx(query.se, rel=1e-5, abs=1e-10), key
        assert streamed.queries[key].ci == pytest.approx(query.ci, rel=1e-6), key
    np.testing.assert_allclose(streamed.constraints.se, held.constraints.se, rtol=1e-5, atol=1e-12)


def test_the_jackknife_is_refused_if_asked_for_and_replaced_if_not(people):
    problem = {"support": str(people), "queries": {"q": "E[x]"}}
    [refusal] = solve({**problem, "design": {"cluster": "psu", "method": "jackknife"}}, memory="2MB").diagnostics
    found = solve({**problem, "design": {"cluster": "psu"}}, memory="2MB")
    assert "`method: jackknife`" in refusal.message
    assert (found.design.method, [note.code for note in found.diagnostics]) == ("linearised", ["linearised"])
