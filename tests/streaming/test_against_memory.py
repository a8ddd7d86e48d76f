"""A streamed table gives the answer that it gives in memory."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from maxent_cli import solve, solve_all

SMALL = "2MB"
SEX, JOB = {"f": 0.52, "m": 0.48}, {"farm": 0.2, "shop": 0.3, "desk": 0.499, "monk": 0.001}
MARGINS = [{"margin": "sex", "target": SEX}, {"margin": "job", "target": JOB}]
MEANS = ["E[x] = 0.8", "E[y] = 3"]
QUERIES = {
    "mean": "E[y | job = j] for j in levels(job)",
    "spread": "SD[y]",
    "link": "Corr[x, y]",
    "median": "quantile(y, 0.5)",
    "top": "quantile(x, 1)",
    "tail": "cvar(x, 0.9)",
    "above": "P(y > E[y])",
    "mix": "entropy(sex, kids)",
    "size": 'ess(sex = "f")',
    "sum": "Total[kids]",
    "never": "E[x | kids > 9]",
}
SOLVED = {
    "nothing": {},
    "raking": {"constraints": MARGINS, "prior": "base", "queries": QUERIES},
    "means": {"constraints": MEANS, "prior": "base", "where": "kids != 1", "queries": QUERIES},
    "both": {"constraints": [*MARGINS, *MEANS], "total": 1e6},
    "names": {
        "params": {"m": 0.7},
        "features": {"z": "(x - m)^2"},
        "constraints": ["E[x] = m", "E[z] = 1.2", "lambda[kids] = 0.1", 'E[y | coast = "west"] = 3'],
    },
    "spreads": {"constraints": ["E[x] = 0.4", "SD[x] = 0.9", "Var[y] >= 4"]},
    "loose": {"constraints": ["0.6 <= E[x] <= 0.7", "E[y] <= 9", "E[kids] ~ normal(2, 0.3)", "E[x * y] = 2 +- 0.1"]},
    "huge prior": {"constraints": MEANS, "prior": "exp(900 + 200 * (year - 2020) / 100 + x)"},
    "observed": {
        "where": "year = 2020",
        "prior": "base",
        "data": {"where": "year = 2021 and not rare"},
        "constraints": ["E[x] = observed", "SD[x] = observed", {"margin": ["sex", "kids"], "target": "observed"}],
    },
    "by": {"constraints": [{"margin": "sex", "by": "year", "target": SEX}], "prior": "base"},
    "bins": {"features": {"high": "x > 1"}, "constraints": [{"margin": "high", "target": {"true": 0.5, "false": 0.5}}]},
    "gaps": {"constraints": [{"margin": "gappy", "target": {"a": 0.7, "b": 0.3}, "missing": "ignore"}]},
    "balance": {"constraints": [{"balance": ["x", "y", "sex"], "by": "treated", "to": "treated"}], "prior": "base"},
    "capped cells": {"constraints": [MARGINS[0], "E[kids] = 1.66"], "weight_ratio": {"min": 0.8, "max": 1.22}},
    "capped": {"constraints": MEANS, "weight_ratio": {"min": 0.5, "max": 1.6}, "prior": "base", "total": 50000},
    "cap by row": {"constraints": MEANS, "weight_ratio": {"max": "1.3 + kids / 4"}},
    "tuned": {
        "params": {"m": 0.5},
        "constraints": ["E[x] = m"],
        "tune": {"m": "E[y] = 3"},
        "expect": ["SD[x] > 1"],
    },
    "dates": {"constraints": ["E[x] = 0.6", 'P(day = "2021-12-31") = 0.01']},
    "rare": {"constraints": [*MEANS, "P(rare) = 0.01"]},
    "rare condition": {"constraints": [*MEANS, "E[kids | rare] = 1.5"]},
    "rare rows": {"constraints": ["E[x] = 4"], "where": "x > 3.3"},
    "far": {"constraints": ["E[x] = 4.2", "E[y] = 6"]},
    "no rare": {"constraints": [*MEANS, "P(rare) = 0"]},
    "face": {"constraints": [*MEANS, "P(kids = 0) = 0.4", "P(kids <= 1) = 0.4"]},
    "capped face": {"constraints": [*MEANS, "P(kids = 0) = 0"], "weight_ratio": {"max": 2.5}},
    "empty cell": {"constraints": [{"margin": "kids", "target": {0: 0.5, 1: 0, 2: 0.25, 3: 0.25}}], "prior": "base"},
    "all at a cap": {"constraints": ["P(kids = 0) = 1 - 0.5 * observed(P(kids > 0))"], "weight_ratio": {"min": 0.5}},
}
INFEASIBLE = {
    "alone": {"constraints": ["E[y] = 3", "E[x] = 7"]},
    "pair": {"constraints": ["E[kids] = 1", "E[x] = 3", "E[y] = 0.1"]},
    "conditional": {"constraints": ["E[x] = 0.5", 'E[y | job = "monk"] = 90']},
    "starved": {"constraints": ["E[x] = 0.5", "P(kids = 0) = 0", "E[y | kids = 0] = 3"]},
    "starved under caps": {
        "constraints": ["E[x] = 0.5", "P(kids = 0) = 0", "E[y | kids = 0] = 3"],
        "weight_ratio": {"max": 3},
    },
    "caps alone": {"constraints": MEANS, "weight_ratio": {"max": "0.5 + kids / 10"}},
    "cells": {"constraints": [*MARGINS, 'P(sex = "f" and job = "farm") = 0.3']},
    "margin": {"constraints": [*MARGINS[1:], 'P(sex = "f") = 0.52', 'E[x * (sex = "f")] = 4']},
    "capped": {"constraints": ["E[y] = 3", "E[x] = 2"], "weight_ratio": {"min": 0.2, "max": 2}},
}


def both(people, problem, **options):
    problem = {"support": str(people), **problem}
    return solve(problem, **options), solve(problem, memory=SMALL, **options)


def figures(found):
    table, weights = found.constraints, found.weights
    return {
        "entropy": [found.entropy.nats, found.entropy.uniform.nats, found.kl.nats, found.total or 0],
        "weights": [*vars(weights).values()],
        "constraints": [table.low, table.high, table.achieved, found.details.before, found.details.spreads],
        "queries": [np.nan if query.value is None else query.value for query in found.queries.values()],
        "balance": [row[2:] for own in found.balance for row in own.rows],
        "arms": [arm[1:] for own in found.balance for arm in own.arms],
        "p": np.concatenate([block.p for block in found.blocks()]) * weights.outcomes,
    }


@pytest.mark.parametrize("name", SOLVED)
def test_answers_agree(people, name):
    held, streamed = both(people, SOLVED[name])
    assert (held.status, streamed.status) == ("solved", "solved"), (held.diagnostics, streamed.diagnostics)
    assert (held.is_streamed, streamed.distribution) == (False, None)
    assert (streamed.boundary, [*streamed.queries]) == (held.boundary, [*held.queries])
    assert [*streamed.constraints.names] == [*held.constraints.names]
    assert [found.message for found in streamed.diagnostics] == [found.message for found in held.diagnostics]
    for (key, ours), theirs in zip(figures(streamed).items(), figures(held).values(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-8, err_msg=key)
    if not any("not unique" in found.message for found in held.diagnostics):
        np.testing.assert_allclose(streamed.constraints.multipliers, held.constraints.multipliers, 1e-6, 1e-8)
        assert streamed.log_z == pytest.approx(held.log_z, abs=1e-7)


@pytest.mark.parametrize("name", INFEASIBLE)
def test_conflicts_agree(people, name):
    held, streamed = both(people, INFEASIBLE[name])
    assert (held.status, streamed.status) == ("infeasible", "infeasible"), streamed.diagnostics
    assert streamed.conflict.constraints == held.conflict.constraints
    assert (streamed.conflict.low, streamed.conflict.high) == pytest.approx((held.conflict.low, held.conflict.high))


def test_the_highest_value_leaves_one_row(people):
    top = solve({"support": str(people), "queries": {"top": "quantile(x, 1)"}}).queries["top"].value
    found = solve({"support": str(people), "constraints": [f"E[x] = {top!r}"]}, memory=SMALL)
    assert (found.status, found.boundary, found.weights.ess) == ("solved", True, 1)


@pytest.mark.parametrize("constraints", [MEANS, [*MARGINS, "E[kids] = 1.6"]])
def test_bounds_agree(people, constraints):
    queries = {"a": "E[kids^2]", "b": 'P(sex = "f" | job = "farm")'}
    held, streamed = both(people, {"constraints": constraints, "queries": queries}, bounds=True)
    for ours, theirs in zip(streamed.queries.values(), held.queries.values(), strict=True):
        assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), abs=1e-8)


def test_rows_of_each_agree(people):
    zones = [{"zone": at, "m": 0.5 + at / 10, "n": 100} for at in range(4)]
    problem = {"support": str(people), "each": zones, "where": "kids = each.zone", "constraints": ["E[x] = each.m"]}
    held, streamed = ([own.kl.nats for own in solve_all(problem, memory=size)] for size in (None, SMALL))
    np.testing.assert_allclose(streamed, held, atol=1e-10)


def test_a_small_table_is_weighted_to_streamed_data(people):
    rows = pa.table({"x": np.linspace(-2, 3, 40), "sex": ["f", "m"] * 20})
    constraints = ["E[x] = observed", {"margin": "sex", "target": "observed"}]
    held, streamed = both(people, {"support": rows, "data": str(people), "constraints": constraints})
    np.testing.assert_allclose(streamed.p, held.p, rtol=1e-9)


@pytest.mark.parametrize(
    "problem",
    [
        {"constraints": ['P(job = "mnok") = 0.1']},
        {"constraints": ["E[xx] = 0.1"]},
        {"constraints": ["E[x] = 1"], "where": "x > 99"},
        {"constraints": ["E[x] = observed"]},
        {"constraints": [{"margin": "job", "target": {"farm": 0.2, "shop": 0.3, "desk": 0.5}}]},
        {"constraints": [{"margin": "gappy", "target": {"a": 0.7, "b": 0.3}}]},
        {"constraints": ["E[x / (1 - rare)] = 1"]},
        {"prior": "1 - 2 * rare"},
    ],
)
def test_errors_agree(people, problem):
    held, streamed = both(people, problem)
    assert streamed.status == held.status == "invalid"
    [ours], [theirs] = streamed.diagnostics, held.diagnostics
    assert (ours.code, ours.position) == (theirs.code, theirs.position)
    assert ours.message.split(" (and")[0] == theirs.message.split(" (and")[0]


@pytest.mark.parametrize("excess", [1e-3, 1e-5, 1e-7])
def test_a_mean_just_beyond_what_caps_allow_is_infeasible(tmp_path, excess):
    """At a ratio of 2, the highest mean is that of the upper half of the rows."""
    x = np.random.default_rng(3).random(40_000)
    pq.write_table(pa.table({"x": x}), path := tmp_path / "rows.parquet", row_group_size=5000)
    highest = float(np.sort(x)[len(x) // 2 :].mean())
    problem = {"support": str(path), "weight_ratio": {"max": 2}, "constraints": [f"E[x] = {highest + excess!r}"]}
    assert solve(problem, memory="1MB").conflict.high == pytest.approx(highest, abs=1e-9)
