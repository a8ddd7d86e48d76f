"""Two large margins and nested events, which have storage of their own, against the conditions for an optimum."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression

import maxent_cli
from maxent_cli.solver.features.dense import Dense
from maxent_cli.solver.features.indicators import Indicators
from maxent_cli.solver.features.nested import Nested
from maxent_cli.solver.features.stacked import side_by_side
from maxent_cli.solver.features.two_way import TwoWay

RANDOM = np.random.default_rng(0)
DOWN, ACROSS = np.divmod(np.arange(30), 6)


@pytest.mark.parametrize(
    "features",
    [
        TwoWay(Indicators(DOWN, 5), Indicators(ACROSS, 6)),
        TwoWay(Indicators(DOWN[::-1], 4), Indicators(ACROSS, 5)),
        Nested(DOWN, 4),
        side_by_side(
            [
                (Dense(RANDOM.random((1, 30))), np.array([3])),
                (TwoWay(Indicators(DOWN, 5), Indicators(ACROSS, 6)), np.delete(np.arange(12), 3)),
            ],
            30,
        ),
    ],
    ids=["full table", "some outside", "nested", "bordered"],
)
def test_each_product_is_that_of_the_plain_matrix(features):
    matrix, weights, vector = features.rows(np.arange(30)), RANDOM.random(30), RANDOM.standard_normal(features.count)
    gram, among = matrix.T * weights @ matrix, np.arange(30) > 11
    assert features.scores(vector) == pytest.approx(matrix @ vector)
    assert features.moments(weights) == pytest.approx(weights @ matrix)
    assert features.gram(weights) == pytest.approx(gram)
    assert features.deviations(weights, vector) == pytest.approx(weights @ np.abs(matrix - vector))
    assert np.array(features.extremes(among)) == pytest.approx(np.array([matrix[among].min(0), matrix[among].max(0)]))
    if times := features.gram_times(weights):
        assert times(vector) == pytest.approx(gram @ vector)


def transport(places, pairs, *constraints, empty=0):
    random = np.random.default_rng(1)
    where, sizes = random.random((2, places)), random.dirichlet(np.ones(places), 2)
    sizes[0] = np.append(np.zeros(empty), sizes[0, empty:] / sizes[0, empty:].sum())
    table = pd.DataFrame(dict(zip("od", np.divmod(np.arange(places**2), places), strict=True)))
    table = table.assign(cost=np.abs(where[0, table.o] - where[1, table.d])).query(pairs)
    margins = [{"margin": key, "target": dict(enumerate(own.tolist()))} for key, own in zip("od", sizes, strict=True)]
    return table, sizes, maxent_cli.solve({"support": table, "constraints": [*margins, *constraints]})


@pytest.mark.parametrize(
    ("places", "pairs", "constraint", "empty"),
    [
        (120, "o >= 0", "lambda[cost] = -300", 0),
        (520, "o != d", "E[cost] = 0.1", 0),
        (520, "o >= 0", "lambda[cost] = -40", 3),
    ],
)
def test_a_transport_plan_meets_its_margins_and_has_the_gravity_form(places, pairs, constraint, empty):
    table, sizes, answer = transport(places, pairs, constraint, empty=empty)
    assert np.array([np.bincount(table[key], answer.p) for key in "od"]) == pytest.approx(sizes, rel=1e-8)
    rest = np.full((places, places), np.nan)
    with np.errstate(divide="ignore"):
        rest[table.o, table.d] = np.log(answer.p) - answer.constraints.multipliers[-1] * table.cost
    assert np.nanmax(np.abs(np.diff(np.diff(rest[empty:], axis=0), axis=1))) < 1e-8


def test_margins_that_no_plan_can_meet_are_infeasible():
    assert transport(120, "(o < 100) == (d < 20)")[2].status == "infeasible"


@pytest.mark.parametrize(("count", "symbol"), [(300, "<="), (1200, "<="), (1200, ">")])
def test_bounds_on_a_distribution_function_give_the_taut_string(count, symbol):
    steps = np.arange(1, count) / count
    curve = steps**2 + 0.02 * np.sin(40 * steps) * steps * (1 - steps)
    bounds = pd.DataFrame({"t": np.arange(1, count) * 0.3, "y": curve if symbol == "<=" else 1 - curve})
    constraint = f"P(x {symbol} t) = y +- 0.002 for t, y in bounds"
    answer = maxent_cli.solve(
        {"params": {"bounds": bounds}, "support": {"x": f"0.1..{0.3 * count} step 0.1"}, "constraints": [constraint]}
    )
    rings = answer.p.reshape(-1, 3)
    gaps, bends = np.cumsum(rings.sum(axis=1))[:-1] - curve, np.diff(np.log(rings[:, 0]))
    assert np.ptp(rings, axis=1).max() < 1e-15 and np.abs(gaps).max() < 0.002 + 1e-9
    # The string bends up only at the upper bound, and down only at the lower.
    assert gaps[np.abs(bends) > 1e-8] == pytest.approx(0.002 * np.sign(bends[np.abs(bends) > 1e-8]), abs=1e-9)


@pytest.mark.parametrize("shortcut", [None, (20, 45)])
def test_a_conflict_along_a_chain_is_one_path_from_end_to_end(shortcut):
    links = [*((at, at + 1) for at in range(1, 130)), *([shortcut] if shortcut else [])]
    constraints = [{f"{high}-{low}": f"P(x = {high}) >= P(x = {low})"} for high, low in links]
    answer = maxent_cli.solve(
        {"support": {"x": "1..140"}, "constraints": [*constraints, {"ends": "P(x = 120) >= P(x = 3) + 0.001"}]}
    )
    *path, last = answer.conflict.constraints
    steps = np.array(sorted([*map(int, name.split("-"))] for name in path))
    assert (last, steps[0, 0], steps[-1, 1]) == ("ends", 3, 120)
    assert np.array_equal(steps[1:, 0], steps[:-1, 1])


def test_a_falling_shape_is_the_prior_with_its_violators_pooled():
    """Under a sum alone, the answer is the isotonic regression of the log prior, in few steps however long the runs."""
    log_prior = -3 * np.arange(600) / 600 + 4 * np.exp(-(((np.arange(600) - 400) / 15) ** 2))
    answer = maxent_cli.solve(
        {
            "support": pd.DataFrame({"x": range(600), "q": np.exp(log_prior)}),
            "prior": "q",
            "constraints": ["P(x = k) >= P(x = k + 1) for k in 0..598"],
        }
    )
    pooled = np.exp(isotonic_regression(log_prior, increasing=False).x)
    assert np.asarray(answer.p) == pytest.approx(pooled / pooled.sum(), rel=1e-8)
    assert answer.solver.iterations <= 10


def test_a_column_that_differs_from_a_sum_in_its_tenth_digit_still_counts():
    columns = np.random.default_rng(0).standard_normal((60_000, 8))
    weights = np.exp(0.3 * columns[:, 0] + 0.5 * columns[:, 7])
    weights /= weights.sum()
    columns[:, 7] = columns[:, 0] + columns[:, 1] + 1e-10 * columns[:, 7]
    constraints = [f"E[v{at}] = {mean!r}" for at, mean in enumerate((weights @ columns).tolist())]
    answer = maxent_cli.solve({"support": pd.DataFrame(columns).add_prefix("v"), "constraints": constraints})
    assert np.abs(answer.p - weights).sum() < 1e-3
