"""What small problems never reach: a reused covariance, conjugate gradients, factors and generated columns."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linprog

import maxent_cli


@pytest.fixture
def random():
    return np.random.default_rng(0)


def tilted(scores):
    weights = np.exp(scores - scores.max())
    return weights / weights.sum()


def with_means(columns, targets, **keys):
    table = {f"x{at}": column for at, column in enumerate(columns)}
    constraints = [f"E[x{at}] = {target!r}" for at, target in enumerate(targets.tolist())]
    return maxent_cli.solve({"support": {"table": table}, "constraints": constraints, **keys})


@pytest.mark.parametrize("share", [1, 0.02], ids=["dense", "sparse"])
def test_planted_multipliers_are_recovered(random, share):
    columns = random.standard_normal((70, 60_000)) * (random.random((70, 60_000)) < share)
    multipliers = random.normal(0, 0.1, 70)
    solution = with_means(columns, columns @ tilted(multipliers @ columns))
    np.testing.assert_allclose(solution.constraints.multipliers, multipliers, atol=1e-8)


@pytest.mark.parametrize("keys", [{}, {"weight_ratio": {"max": 3}}], ids=["plain", "capped"])
def test_a_face_and_a_conflict_among_many_outcomes(random, keys):
    columns, excluded = random.standard_normal((5, 12_000)), random.random(12_000) < 0.1
    columns[4] = columns[0] + columns[3] - excluded * random.uniform(0.1, 1, 12_000)
    targets = columns[:, ~excluded].mean(axis=1)
    solution = with_means(columns, targets, **keys)
    assert np.array_equal(solution.p == 0, excluded)
    assert np.flatnonzero(np.isnan(solution.constraints.multipliers)).tolist() == [0, 3, 4]
    conflict = with_means(columns, targets + 0.01 * np.eye(5)[4], **keys).conflict
    assert [name[:5] for name in conflict.constraints] == ["E[x0]", "E[x3]", "E[x4]"]
    assert conflict.high == pytest.approx(targets[4], abs=1e-8)


def test_a_wide_conflict_needs_each_of_its_members(random):
    columns, targets = random.standard_normal((70, 400)), np.full(70, 0.4)
    members = [int(name[3 : name.index("]")]) for name in with_means(columns, targets).conflict.constraints]

    def can_hold(rows):
        return linprog(np.zeros(400), A_eq=[*columns[rows], np.ones(400)], b_eq=[*targets[rows], 1]).success

    assert len(members) > 10
    assert not can_hold(members)
    assert all(can_hold([row for row in members if row != member]) for member in members)


def test_a_conflict_among_hundreds_of_probabilities():
    constraints = ["P(x = k) >= 0.002502 for k in 1..400"]
    conflict = maxent_cli.solve({"support": {"x": "1..800"}, "constraints": constraints}).conflict
    assert len(conflict.constraints) == 400
    assert (conflict.low, conflict.high) == (0, pytest.approx(1 - 399 * 0.002502, rel=1e-9))


@pytest.mark.parametrize("within", [0, 5e-5])
def test_margins_with_thousands_of_cells(random, within):
    codes = {"u": random.integers(0, 1200, 20_000), "v": random.integers(0, 300, 20_000)}
    weights = random.dirichlet(np.full(20_000, 3))
    shares = [np.bincount(column, weights) for column in codes.values()]
    margins = [
        {"margin": name, "target": dict(enumerate(own.tolist()))} | ({"within": within} if within else {})
        for name, own in zip(codes, shares, strict=True)
    ]
    solution = maxent_cli.solve({"support": {"table": codes}, "constraints": margins})
    p, multipliers = solution.p, solution.constraints.multipliers
    misses = np.concatenate([np.bincount(column, p) for column in codes.values()]) - np.concatenate(shares)
    assert np.abs(misses).max() <= within + 1e-12
    np.testing.assert_allclose(misses[multipliers != 0], -within * np.sign(multipliers[multipliers != 0]), atol=1e-12)
    np.testing.assert_allclose(p, tilted(multipliers[codes["u"]] + multipliers[1200 + codes["v"]]), rtol=1e-8)


@pytest.mark.parametrize("where", [False, True])
@pytest.mark.parametrize(("states", "axes"), [(2, 15), (3, 10)])
def test_factors_on_a_grid_give_the_planted_distribution(random, states, axes, where):
    grid = np.array(list(product(range(states), repeat=axes)), float).T
    kept = grid[:, grid[0] + grid[5] > 0] if where else grid
    pairs = list(combinations(range(1, 7), 2))
    columns = np.array([kept[first] * kept[second] for first, second in pairs])
    cell = (kept[7] * states + kept[8]) * states + kept[9]
    p = tilted(random.normal(0, 0.2, len(pairs)) @ columns + random.standard_normal(states**3)[cell.astype(int)])
    constraints = [f"E[s{a} * s{b}] = {float(mean)!r}" for (a, b), mean in zip(pairs, columns @ p, strict=True)]
    problem = {
        "support": {f"s{axis}": f"0..{states - 1}" for axis in range(axes)},
        "data": {"table": {"w": p} | {f"s{axis}": kept[axis] for axis in range(axes)}, "weight": "w"},
        "constraints": [*constraints, {"margin": ["s7", "s8", "s9"], "target": "observed"}],
    }
    np.testing.assert_allclose(maxent_cli.solve(problem | ({"where": "s0 + s5 > 0"} if where else {})).p, p, rtol=1e-7)


def classifier(y, a, b, **keys):
    margins = [{"margin": margin, "target": "observed"} for margin in ("y", ["y", "a"], ["y", "b"])]
    problem = {"support": {"y": "observed"}, "data": {"table": {"y": y, "a": a, "b": b}}, "given": ["a", "b"]}
    return maxent_cli.solve(problem | {"constraints": margins, **keys})


def test_quasi_separable_data_is_a_boundary_without_a_linear_program(random, monkeypatch):
    monkeypatch.delattr("maxent_cli.backends.enumeration.linear.OutcomeProgram")
    a, b = random.integers(0, 60, (2, 8000))
    y = np.where((a < 5) & (b >= 30), 0, np.where((a >= 5) & (b < 30), 1, random.integers(0, 3, 8000)))
    solution = classifier(y, a, b)
    assert solution.boundary
    first, second, label = (solution.distribution.column(name, slice(None)) for name in "aby")
    assert (solution.p[(first >= 5) & (second < 30) & (label != 1)] == 0).all()


def test_l1_leaves_exact_zeros_where_the_gradient_is_small(random):
    a, b = random.integers(0, 200, (2, 5000))
    constraints = classifier((a + random.integers(0, 2, 5000)) % 3, a, b, regularize={"l1": 2}).constraints
    multipliers = constraints.multipliers[3:]
    low, high, achieved = (values[3:] for values in (constraints.low, constraints.high, constraints.achieved))
    gradient = (low + high - 2 * achieved) / (high - low)  # in units of the penalty
    assert 0 < np.count_nonzero(multipliers) < len(multipliers)
    assert np.abs(gradient).max() <= 1 + 1e-7
    np.testing.assert_allclose(gradient[multipliers != 0], np.sign(multipliers[multipliers != 0]), atol=1e-7)


def test_thousands_of_inequalities_on_a_die():
    constraints = ["E[x] >= 4.8 - k / 1000 for k in 0..2000"]
    solution = maxent_cli.solve({"support": {"x": "1..6"}, "constraints": constraints})
    assert np.flatnonzero(solution.constraints.multipliers).tolist() == [0]
    assert solution.constraints.multipliers[0] == pytest.approx(0.5142, abs=1e-4)
