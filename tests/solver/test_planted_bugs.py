"""A fault in any of the solver's kernels must cost the answer, never pass as `solved`."""

import numpy as np
import pytest

import maxent_cli
from maxent_cli.solver.features.crossed import Crossed
from maxent_cli.solver.features.dense import Dense, Tall
from maxent_cli.solver.features.factored import Factored
from maxent_cli.solver.features.indicators import Indicators, Joined
from maxent_cli.solver.features.sparse import Sparse
from maxent_cli.solver.links import Boltzmann, BoseEinstein, Capped, FermiDirac, Free

DIE = {"support": {"x": "1..6"}, "constraints": ["E[x] = 4.2"]}


def rows(size, **levels):
    random = np.random.default_rng(1)
    return {"table": {name: random.integers(count, size=size).astype(float) for name, count in levels.items()}}


def margin(name):
    return {"margin": name, "target": {0: 0.2, 1: 0.3, 2: 0.5}}


def tall():
    names = [f"x{number}" for number in range(8)]
    return {"support": rows(2**19 + 1, **dict.fromkeys(names, 5)), "constraints": [f"E[{x}] = 2.1" for x in names]}


def sparse():
    return {"support": rows(50_000, x=100), "constraints": ["P(x = k) = 0.011 for k in 0..80"]}


def spins():
    support = {f"s{number}": [-1, 1] for number in range(15)}
    return {"support": support, "constraints": ["E[s0 * s9] = 0.2", "E[s3] = 0.1"]}


def classifier():
    crossed = {"margin": ["y", "x"], "target": "observed"}
    return {"support": {"y": "observed"}, "data": rows(200, y=3, x=4), "given": "x", "constraints": [crossed]}


PROBLEMS = {
    Dense: lambda: DIE,
    Tall: tall,
    Sparse: sparse,
    Factored: spins,
    Indicators: lambda: {"support": rows(100, a=3), "constraints": [margin("a")]},
    Joined: lambda: {"support": rows(50_000, a=3, b=3), "constraints": [margin("a"), margin("b")]},
    Crossed: classifier,
}


@pytest.mark.parametrize("kernel", ["moments", "scores"])
@pytest.mark.parametrize("kind", PROBLEMS, ids=lambda kind: kind.__name__)
def test_a_bug_in_a_feature_matrix_is_caught(kind, kernel, monkeypatch):
    problem, right = PROBLEMS[kind](), getattr(kind, kernel)
    assert maxent_cli.solve(problem).status == "solved"
    skew = {
        "moments": lambda self, weights: right(self, weights * (1 + 1e-6 * weights / weights.max())),
        "scores": lambda self, multipliers: right(self, multipliers) * (1 + 1e-4 * np.cos(np.arange(self.size))),
    }
    monkeypatch.setattr("maxent_cli.solver.newton.loop.INTERIOR_RUN_STEPS", 20)
    monkeypatch.setattr(kind, kernel, skew[kernel])
    assert maxent_cli.solve(problem).status != "solved"


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        (Boltzmann, {}),
        (Free, {"total": "free"}),
        (Capped, {"weight_ratio": {"max": 1.5}}),
        (FermiDirac, {"statistics": "fermi-dirac", "total": 2}),
        (BoseEinstein, {"statistics": "bose-einstein", "total": 2}),
    ],
)
def test_a_bug_in_a_link_is_caught(kind, keys, monkeypatch):
    assert maxent_cli.solve(DIE | keys).status == "solved"
    right = kind.at
    monkeypatch.setattr(kind, "at", lambda self, scores, near=None: right(self, scores + 1e-6 * np.eye(6)[2], near))
    assert maxent_cli.solve(DIE | keys).status != "solved"
