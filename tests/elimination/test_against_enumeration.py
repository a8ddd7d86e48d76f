"""Wherever both back ends apply, they agree, and the choice between them loses nothing."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import maxent_cli
from maxent_cli.backends.elimination import tree
from maxent_cli.backends.factors import columns, terms
from maxent_cli.cli.app import app
from maxent_cli.model.evaluation import splitting
from tests.soak.families.junction_trees import PLACES, grid

CHAIN = {
    "support": {"s[1..18]": [-1, 1]},
    "constraints": ["E[s[i] * s[i + 1]] = 0.5 for i in 1..17", "E[s[1] + 2 * s[9] * s[10] * s[11]] = 0.3"],
    "queries": {"wide": "E[max(sum(s[i] for i in 1..9), sum(s[i] for i in 10..18)) * s[1]]"},
}


@pytest.mark.parametrize("place", PLACES)
def test_random_grids(place):
    assert [(seed, fault) for seed in range(20) for fault in grid(seed, place).faults()] == []


def both(problem, **options):
    return [maxent_cli.solve(problem, backend=name, **options) for name in ("elimination", "enumeration")]


def test_bounds():
    problem = {
        "support": {"x[1..5]": "0..2"},
        "constraints": ["E[x[i] * x[i + 1]] = 1.5 for i in 1..4", "E[v] = 1.1 for v in x"],
        "queries": {"far": "3 - 2 * E[x[1] * x[4]]", "given": "E[x[2] | x[1] = 2]"},
    }
    ours, theirs = ([(query.low, query.high) for query in each.queries.values()] for each in both(problem, bounds=True))
    np.testing.assert_allclose(np.array(ours, float), theirs, atol=1e-7)


def test_likelihood_and_standard_errors():
    random = np.random.default_rng(0)
    rows = (random.integers(3, size=(400, 6)) + random.integers(2, size=(400, 1))) % 3
    margins = [{"margin": [f"x[{at}]", f"x[{at % 5 + 1}]"], "target": "observed"} for at in range(1, 6)]
    problem = {
        "support": {"x[1..6]": "0..2"},
        "data": {"table": pd.DataFrame(rows, columns=[f"x{at}" for at in range(1, 7)])},
        "design": "independent",
        "constraints": [*margins, "E[x[6] | x[1] > 0] = observed"],
        "queries": {"a": "E[x[1] * x[3] | x[6] = 1]", "b": "Var[x[2] + x[6]]", "c": "entropy(x[1], x[3])", "d": "kl"},
    }
    ours, theirs = (
        np.array([each.fit.log_likelihood, *(query.se for query in each.queries.values()), each.constraints.se[-1]])
        for each in both(problem)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def run(folder, problem, *options):
    (folder / "p.yaml").write_text(yaml.safe_dump(problem))
    return CliRunner().invoke(app, ["solve", "p.yaml", *options])


def test_outcomes_are_listed_only_when_they_are_wanted(folder):
    brief, listed = (
        json.loads(run(folder, CHAIN, "--json", "--summary", *options).stdout) for options in ((), ("-o", "p.csv"))
    )
    assert (brief["solver"]["backend"], listed["solver"]["backend"]) == ("elimination", "enumeration")
    assert brief["weights"] == pytest.approx(listed["weights"])
    assert brief["queries"]["wide"]["value"] == pytest.approx(listed["queries"]["wide"]["value"])
    assert len(maxent_cli.solve(CHAIN).p) == 2**18


@pytest.mark.parametrize(
    "awkward", [{"constraints": ["P(sum(v for v in s) = 0) = 0.1"]}, {"prior": "(s[1] - 2) * (s[2] - 2)"}]
)
def test_enumeration_takes_what_does_not_split(folder, monkeypatch, awkward):
    monkeypatch.setattr(terms, "MOST_CELLS", 2**10)
    found = json.loads(run(folder, CHAIN | awkward, "--json", "--summary").stdout)
    assert (found["status"], found["solver"]["backend"]) == ("solved", "enumeration")


@pytest.mark.parametrize(
    ("problem", "options", "says"),
    [
        ({"support": {"s[1..30]": [-1, 1]}}, ("-o", "p.csv"), "`-o` writes every outcome"),
        (CHAIN, ("--format", "csv", "--backend", "elimination"), "lists none"),
        ({"support": {"x": "real 0..1"}}, ("--backend", "elimination"), "does not take this kind of support"),
        (CHAIN, ("--backend", "magic"), "must be one of"),
    ],
)
def test_what_a_back_end_cannot_give_is_refused(folder, problem, options, says):
    result = run(folder, problem, *options)
    assert says in result.output + str(result.exception)
    assert not (folder / "p.csv").exists()


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (tree.Stage, "sums"),
        (columns.TableFeatures, "means"),
        (columns.TableFeatures, "scores"),
        (splitting, "constant_of"),
    ],
)
def test_a_fault_in_a_kernel_is_never_solved(monkeypatch, owner, name):
    for budget in ("loop.FIRST_RUN_STEPS", "loop.INTERIOR_RUN_STEPS", "line_search.LINE_SEARCH_TRIALS"):
        monkeypatch.setattr(f"maxent_cli.solver.newton.{budget}", 10)
    sound = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: sound(*arguments) * 1.001 + 1e-5)
    assert maxent_cli.solve(CHAIN, backend="elimination").status == "not_converged"


@pytest.mark.parametrize("sigma", [1e-2, 1e-5, 1e-7])
def test_unrelated_bits_change_no_answer_to_noisy_targets_out_of_reach(sigma):
    targets = {"E[a]": 5, "E[a * b]": 3, "E[b]": 3, "P(a = b)": 0.9}
    problem = {
        "constraints": [f"{moment} ~ normal({target}, {sigma})" for moment, target in targets.items()],
        "prior": "1 + c * (a + b)",
        "queries": {"cell": "P(a = i and b = j and c = 1) for i in 1..4 for j in 1..4"},
    }
    support = {"a": "1..4", "b": "1..4", "c": "0..1"}
    listed, on_a_tree = (maxent_cli.solve(problem | {"support": support | bits}) for bits in ({}, {"s[1..40]": "0..1"}))
    assert (listed.status, on_a_tree.status, on_a_tree.solver.backend) == ("solved", "solved", "elimination")
    ours, theirs = ([query.value for query in each.queries.values()] for each in (on_a_tree, listed))
    np.testing.assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize("forcing", ["P(b = 1) = 1", "P(b = 0 and a != 2) = 0", "P(b = 0) <= 0"])
def test_a_feature_whose_tables_cancel_on_a_face(forcing):
    constraints = ["P(b = 1) = P(a = 2 or b = 1)", forcing]
    problem = {
        "support": {"a": "1..3", "b": [0, 1]},
        "constraints": constraints,
        "queries": {"p": "P(a = 1 and b = 1)"},
    }
    for solution in both(problem):
        assert solution.boundary
        assert solution.queries["p"].value == pytest.approx(1 / 3)


@pytest.mark.parametrize("far", [1e8, 1e10])
def test_a_far_value_does_not_keep_a_near_one_on_a_face(far):
    problem = {"support": {"x": [0, 1, far], "y": [0, 1]}, "constraints": ["E[x] = 0"], "queries": {"p": "P(x > 0)"}}
    assert [solution.queries["p"].value for solution in both(problem)] == [0, 0]


@pytest.mark.parametrize("offset", [0, 1])
def test_a_ratio_whose_denominator_is_a_long_sum(offset):
    below = f"E[{offset} + sum(sqrt(i) * s[i] for i in 2..40)]"
    queries = {"above": "E[s[1]]", "below": below}
    solution = maxent_cli.solve(
        {"support": {"s[1..40]": [0, 1]}, "constraints": [f"E[s[1]] / {below} = 0.01"], "queries": queries}
    )
    assert solution.status == "solved"
    assert solution.queries["above"].value == pytest.approx(0.01 * solution.queries["below"].value, rel=1e-9)
