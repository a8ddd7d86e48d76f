import pytest

import maxent_cli
from maxent_cli import limits
from maxent_cli.model.support import storage


def test_dense_features_are_refused_before_their_loop_ends_and_sparse_ones_fit(monkeypatch):
    for module in (limits, storage):
        monkeypatch.setattr(module, "memory_limit", lambda: 9e7)
    support = {"x": "1..100000"}
    dense = maxent_cli.solve({"support": support, "constraints": ["E[sin(k * x)] = 0 for k in 1..1000"]})
    assert dense.diagnostics[0].code == "limit"
    assert dense.diagnostics[0].message.startswith("101 features on 100,000 outcomes")
    sparse = maxent_cli.solve({"support": support, "constraints": ["P(x = k) = 0.001 for k in 1..200"]})
    assert sparse.p[:200].sum() == pytest.approx(0.2)
