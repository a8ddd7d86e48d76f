"""Noisy points of a smooth curve, whose covariance comes from a few directions."""

import numpy as np
import pytest

import maxent_cli
from maxent_cli.solver.features.dense import Dense
from maxent_cli.solver.features.low_rank import LowRank

FRAMES, POINTS = 2500, 150


@pytest.fixture
def curves():
    """Points × frames."""
    sizes = np.random.default_rng(0).uniform(1, 8, (2, FRAMES))
    angles = np.linspace(0.05, 2, POINTS)[:, None]
    return np.sinc(angles * sizes[0] / np.pi) + np.exp(-angles * sizes[1])


def test_the_projected_hessian_is_right_in_every_direction_under_any_weights(curves):
    sigma = np.full(POINTS, 1e-3)
    sigma[7], curves[7] = 0, np.random.default_rng(1).standard_normal(FRAMES)
    low_rank, weights = LowRank.of(Dense(curves), sigma), np.random.default_rng(2).dirichlet(np.full(FRAMES, 0.01))
    exact, projected = (own + np.diag(sigma**2) for own in (curves * weights @ curves.T, low_rank.gram(weights)))
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(exact, projected)), 1, atol=1e-2)


@pytest.mark.parametrize("frames", [slice(None), slice(1700, 1701)], ids=["every frame", "one frame"])
def test_features_that_vary_by_more_than_their_noise_in_many_directions_are_kept(curves, frames):
    rough = curves.copy()
    rough[:, frames] += 1e-3 * np.random.default_rng(1).standard_normal(rough[:, frames].shape)
    if low_rank := LowRank.of(Dense(rough), np.full(POINTS, 1e-3)):
        only = np.zeros(FRAMES)
        only[1700] = 1
        np.testing.assert_allclose(low_rank.moments(only), rough[:, 1700], atol=1e-5)
    else:
        assert frames == slice(None)


@pytest.mark.parametrize("bias", [0, 0.03], ids=["within reach", "out of reach"])
def test_the_answer_meets_the_optimality_conditions(curves, bias):
    targets, sigma = curves[:, :40].mean(axis=1) + bias * np.sin(np.arange(POINTS) / 9), 1e-3
    constraints = [f"E[f{at}] ~ normal({target}, {sigma})" for at, target in enumerate(targets)]
    table = {f"f{at}": column for at, column in enumerate(curves)}
    solution = maxent_cli.solve({"support": {"table": table}, "constraints": constraints})
    multipliers = solution.constraints.multipliers
    scores = multipliers @ curves
    np.testing.assert_allclose(solution.p, np.exp(scores - np.logaddexp.reduce(scores)), atol=1e-9)
    np.testing.assert_allclose(curves @ solution.p, targets - sigma**2 * multipliers, atol=1e-9)
