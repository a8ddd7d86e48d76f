"""A model bound again: to other params, or in another process."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest

from maxent_cli.backends.backend import Request
from maxent_cli.backends.choice import solve_model
from maxent_cli.model.binding import Binding
from maxent_cli.model.builder import bind, build_model
from maxent_cli.model.sources.table_cache import TableCache
from maxent_cli.problem.loader import load
from maxent_cli.workflows.attempts import overriding
from maxent_cli.workflows.options import Options
from maxent_cli.workflows.run import solve_all

PEOPLE = """
params: {pay: 3.2, last: 2}
support: people.csv
where: wave <= last
prior: w
constraints:
- E[net_pay] = pay
- {margin: sex, target: sexes.csv}
"""
KINDS = {
    "rows": PEOPLE,
    "grid": "support: {x: 1..6}\ndata: {table: throws.csv, weight: n}\nconstraints: ['E[x] = observed']",
    "contexts": "support: {treated: [0, 1]}\ndata: people.csv\ngiven: [w]\nconstraints: ['E[treated * w] = observed']",
    "quadrature": "support: {x: real 0..3}\nconstraints: ['E[x] = 1']",
    "gaussian": "support: {x: real, y: real}\nconstraints: ['E[x^2] = 2', 'E[y^2] = 3', 'E[x * y] = 1']",
}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def binding_of(text):
    Path("p.yaml").write_text(text)
    [file] = load(Path("p.yaml"))
    return Binding(file, TableCache(), {})


def model_of(text):
    return bind(binding_of(text))


def answer(model):
    return solve_model(model, Request(1e-10))[1]


@pytest.mark.parametrize("text", KINDS.values(), ids=KINDS)
def test_a_pickled_model_solves_to_the_same_answer(text):
    model = model_of(text)
    first, second = answer(model), answer(pickle.loads(pickle.dumps(model)))
    assert first.fit.multipliers.any()
    assert first.fit.multipliers.tolist() == second.fit.multipliers.tolist()
    assert first.figures.entropy == second.figures.entropy


def test_a_table_from_standard_input_is_pickled_with_its_model(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"x\n0\n1\n")))
    Path("p.yaml").write_text("support: absent.csv\nconstraints: ['E[x] = 0.75']")
    [file] = load(Path("p.yaml"))
    copy = pickle.loads(pickle.dumps(build_model(file, TableCache(), {}, support="-")))
    assert next(answer(copy).blocks()).p == pytest.approx([0.25, 0.75])


def test_the_support_is_shared_until_a_param_changes_it():
    binding = binding_of(PEOPLE)
    model, richer, earlier = (bind(binding.with_params(overriding(own))) for own in ({}, {"pay": "3.5"}, {"last": "1"}))
    assert richer.support.space.points is model.support.space.points
    assert next(answer(richer).blocks()).p @ np.arange(1, 7) == pytest.approx(3.5)
    assert (model.support.space.size, earlier.support.space.size) == (6, 3)


def test_a_sweep_with_a_margin_starts_from_the_point_before():
    Path("p.yaml").write_text(PEOPLE)
    cold, warm = solve_all(Path("p.yaml"), Options(sweep="pay=4.5,4.5"))
    assert warm.p == pytest.approx(cold.p, rel=1e-9)
    assert warm.solver.iterations <= 1 < cold.solver.iterations
