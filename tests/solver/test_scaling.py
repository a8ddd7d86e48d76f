import pandas as pd
import pytest
from typer.testing import CliRunner

import maxent_cli
from maxent_cli.cli.app import app
from tests.workflows.classifiers import margin, measurements, messages, problem, solved

DIE = {"support": {"x": "1..6"}, "constraints": ["E[x] = 4.8"]}
EXACT = {
    "die": DIE,
    "nothing to fit": {"support": {"x": "1..6"}},
    "shifted": {"support": {"x": "1..6"}, "constraints": ["E[x + 1e9] = 1e9 + 4.75"]},
    "negative, in two units": {"support": {"x": "-3..3"}, "constraints": ["E[-1e6 * x] = 5e5", "E[x^2 / 1e6] = 3e-6"]},
    "prior and fixed multiplier": {**DIE, "prior": "x", "constraints": ["E[x] = 4", "lambda[x = 2] = 1"]},
    "boundary": {"support": {"x": "1..6"}, "constraints": ["P(x > 4) = 0", "E[x] = 2"]},
    "redundant": {**DIE, "constraints": ["E[x] = 4.8", "E[2 * x] = 9.6"]},
    "free total": {
        "support": {"table": {"age": [20, 40, 60], "base": [10, 20, 10]}},
        "prior": "base",
        "total": "free",
        "constraints": ["Total[age] = 1700", "E[age] = 42"],
    },
    "conditional margins": problem(measurements(0, classes=3), [margin("y", "colour"), margin("y", "size")]),
    "logistic": problem(measurements(1), ["E[y] = observed", "E[y * a] = observed"]),
    "words": problem(messages(2, rows=200, classes=2, vocabulary=4, length=2), [margin("y", "words(text)")]),
}

# Here the bound that a step minimises is all but the dual itself, so scaling does not crawl.
ONE_FREE_DIRECTION = {"die", "prior and fixed multiplier", "boundary", "redundant", "shifted"}


@pytest.mark.parametrize("name", EXACT)
def test_scaling_agrees_with_newton(name):
    newton, scaled = solved(EXACT[name]), solved(EXACT[name], method="scaling")
    assert scaled.p == pytest.approx(newton.p, rel=1e-7, abs=0)
    assert scaled.solver.method == "scaling"
    if name in ONE_FREE_DIRECTION:
        assert 0 < scaled.solver.iterations < 10
    else:
        assert scaled.solver.iterations > newton.solver.iterations or not len(newton.constraints)
    assert [found.code for found in scaled.diagnostics] == [found.code for found in newton.diagnostics]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"constraints": ["E[x] >= 4"]}, "not exact"),
        ({"constraints": ["E[x] ~ normal(4, 1)"]}, "not exact"),
        ({"support": {"x": "0..inf"}}, "endless"),
        ({"weight_ratio": {"max": 3}}, "weight_ratio"),
        ({"statistics": "fermi-dirac", "total": 2}, "quantum"),
        (
            {"data": pd.DataFrame({"x": [1, 5]}), "constraints": ["E[x] = observed"], "regularize": {"l2": 1}},
            "regularize",
        ),
    ],
)
def test_what_scaling_cannot_take_is_refused(changes, reason):
    solution = maxent_cli.solve({**DIE, **changes}, method="scaling")
    assert solution.status == "invalid"
    assert reason in solution.diagnostics[0].message


def test_an_infeasible_problem_is_still_shown_to_be():
    assert maxent_cli.solve({**DIE, "constraints": ["E[x] = 7"]}, method="scaling").status == "infeasible"


def test_running_out_of_steps_points_to_newton(monkeypatch):
    monkeypatch.setattr("maxent_cli.backends.enumeration.scaling._WORK", -1)
    solution = maxent_cli.solve(DIE, method="scaling")
    assert solution.status == "not_converged"
    assert "--method newton" in solution.diagnostics[0].hint


def test_the_trace_shows_the_steps_of_scaling_thinned():
    problem = "support: {x: 1..6}\nconstraints:\n  - E[x] = 4.6\n  - E[x^2] = 23\n"
    printed = CliRunner().invoke(app, ["solve", "-", "--method", "scaling", "--trace"], input=problem).output
    rows = [line.split() for line in printed.split("by iterative scaling")[1].split("\n\n")[0].strip().splitlines()]
    steps, duals = [int(row[0]) for row in rows], [float(row[1]) for row in rows]
    assert steps[:13] == [*range(11), 20, 30]
    assert len(steps) < 50 < steps[-1]
    assert duals == sorted(duals, reverse=True)
