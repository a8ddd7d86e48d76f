"""The answer depends on what the constraints say, not on how they say it."""

import numpy as np
import pytest

import maxent_cli

SIGNS = ("=", ">=", "<=", "=")


def solve(columns, targets, order=range(4)):
    table = {f"x{at}": column for at, column in enumerate(columns)}
    constraints = [f"E[x{at}] {SIGNS[at]} {float(targets[at])!r}" for at in order]
    solution = maxent_cli.solve({"support": {"table": table}, "constraints": constraints})
    assert solution.status == "solved"
    return solution


@pytest.fixture(params=range(6))
def posed(request):
    """Every number is a multiple of 1/1024, so a shift loses nothing."""
    random = np.random.default_rng(request.param)
    columns = random.integers(-9, 10, (4, 12)).astype(float)
    targets = columns @ (1 + random.multinomial(1012, random.dirichlet(np.ones(12)))) / 1024
    return columns, targets, solve(columns, targets)


def test_rescaling_divides_the_multipliers(posed):
    columns, targets, plain = posed
    scales = np.array([1e-21, 1e12, 0.3, 1e-6])
    scaled = solve(columns * scales[:, None], targets * scales)
    np.testing.assert_allclose(scaled.p, plain.p, rtol=1e-9)
    np.testing.assert_allclose(scaled.constraints.multipliers * scales, plain.constraints.multipliers, rtol=1e-8)


def test_shifting_changes_nothing(posed):
    columns, targets, plain = posed
    shifts = np.array([1e9, -1e6, 1e12, 7])
    np.testing.assert_allclose(solve(columns + shifts[:, None], targets + shifts).p, plain.p, rtol=1e-9)


@pytest.mark.parametrize("order", [(3, 2, 1, 0), (0, 1, 2, 3, 0, 1, 2, 3, 3)])
def test_reordering_and_repeating_change_nothing(posed, order):
    columns, targets, plain = posed
    np.testing.assert_allclose(solve(columns, targets, order).p, plain.p, rtol=1e-9)
