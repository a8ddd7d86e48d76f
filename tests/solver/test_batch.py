"""Newton's method on many problems at once, against the conditions for optimality."""

import numpy as np
import pytest

from maxent_cli.backends.enumeration.batch_verifier import BatchVerifier, Claimed
from maxent_cli.solver.newton.batch import BatchNewton

TOLERANCE = 1e-10


def households(problems, seed=0):
    """Three complete margins and an income; the targets are those of random reweightings."""
    rng = np.random.default_rng(seed)
    cells = [np.eye(levels)[rng.integers(levels, size=400)] for levels in (3, 4, 5)]
    features = np.column_stack([*cells, 1e4 * rng.integers(2, 9, 400)])
    p = np.exp(rng.normal(0, 0.7, (problems, 13)) / features.max(axis=0) @ features.T)
    return features, rng.uniform(1, 9, 400), p / p.sum(axis=1, keepdims=True) @ features


def solved(features, prior, low, high=None, sigma=0.0, start=None):
    newton, high = BatchNewton(features), low if high is None else high
    run = newton.solve(prior, low, high, np.broadcast_to(sigma, low.shape), TOLERANCE, start)
    verifier = BatchVerifier(features, np.ones(len(features)), features[:, :0], ())
    claimed = Claimed(low, high, np.broadcast_to(sigma, low.shape), run.multipliers, run.forced)
    with np.errstate(all="ignore"):
        p, is_optimal = verifier.under_priors(prior, claimed, TOLERANCE)
    assert is_optimal[run.converged].all()
    return run, p


def tilted(features, prior, multipliers):
    scores = multipliers @ features.T
    weights = prior * np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("problems", [1, 300])
def test_dependent_margins_are_met_by_a_tilt_of_the_prior(problems):
    features, prior, targets = households(problems)
    run, p = solved(features, prior, targets)
    assert run.converged.all()
    assert p @ features == pytest.approx(targets, rel=1e-10)
    assert p == pytest.approx(tilted(features, prior, run.multipliers), rel=1e-9)


def test_each_problem_may_have_its_own_prior_and_start():
    features, prior, targets = households(20)
    priors = prior * (np.arange(400) % 20 != np.arange(20)[:, None])
    cold, p = solved(features, priors, targets)
    assert p @ features == pytest.approx(targets, rel=1e-10)
    assert p == pytest.approx(tilted(features, priors, cold.multipliers), rel=1e-9)
    warm, _ = solved(features, priors, targets, start=cold.multipliers)
    assert warm.converged.all() and warm.iterations.max() <= 1


@pytest.mark.parametrize("noise", [0.1, 0.003])
def test_noisy_targets_need_not_be_within_reach(noise):
    features, prior, targets = households(100)
    targets[::5, 0] += 0.9
    sigma = noise * features.max(axis=0)
    run, p = solved(features, prior, targets, sigma=sigma)
    assert run.converged.all()
    assert (p @ features + sigma**2 * run.multipliers) / sigma == pytest.approx(targets / sigma, abs=1e-7)


def test_an_interval_has_a_multiplier_only_at_its_ends():
    features, prior, targets = households(200)
    features, low, high = features[:, 1::2], 0.9 * targets[:, 1::2], 1.1 * targets[:, 1::2]
    high[:, 0] = np.inf
    run, p = solved(features, prior, low, high)
    means = p @ features
    assert run.converged.all() and (run.multipliers == 0).any() and (run.multipliers < 0).any()
    ends = np.where(run.multipliers > 0, low, np.where(run.multipliers < 0, high, means.clip(low, high)))
    assert means == pytest.approx(ends, rel=1e-10)


def test_a_zero_target_removes_its_rows_and_the_misbehaving_drop_out():
    features, prior = np.eye(4)[:, :2], np.ones(4)
    interior, zero, hidden_boundary, impossible = [0.1, 0.5], [0, 0.5], [0.5, 0.5], [0.7, 0.7]
    run, p = solved(features, prior, np.array([interior, zero, hidden_boundary, impossible]))
    assert run.converged.tolist() == [True, True, False, False]
    assert run.forced[:2].tolist() == [[0, 0], [-1, 0]]
    assert p[:2] == pytest.approx(np.array([[0.1, 0.5, 0.2, 0.2], [0, 0.5, 0.25, 0.25]]), rel=1e-10, abs=0)
