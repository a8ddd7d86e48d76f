"""Newton's method on many problems at once, against the conditions for optimality."""

import numpy as np
import pytest

from maxent_cli.backends.enumeration import batch
from maxent_cli.backends.enumeration.batch import BatchSolver
from maxent_cli.backends.enumeration.batch_faces import BatchFaces
from maxent_cli.solver.newton.batch_partition import BatchPartition

TOLERANCE = 1e-10


def households(problems, seed=0):
    """Three complete margins and an income; the targets are those of random reweightings."""
    rng = np.random.default_rng(seed)
    cells = [np.eye(levels)[rng.integers(levels, size=400)] for levels in (3, 4, 5)]
    features = np.column_stack([*cells, 1e4 * rng.integers(2, 9, 400)])
    p = np.exp(rng.normal(0, 0.7, (problems, 13)) / features.max(axis=0) @ features.T)
    return features, rng.uniform(1, 9, 400), p / p.sum(axis=1, keepdims=True) @ features


def solved(features, prior, low, high=None, sigma=0.0, start=0.0):
    solver = BatchSolver(features, np.ones(len(features)), features[:, :0])
    sigma, priors = np.broadcast_to(sigma, low.shape), np.atleast_2d(prior)
    run = solver.solve(low, low if high is None else high, sigma, TOLERANCE, None, priors, start)
    with np.errstate(all="ignore"):
        p, is_optimal = run.verified_probabilities()
    assert (is_optimal == run.converged).all() and (is_optimal == run.sums.is_optimal).all()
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
    warm, _ = solved(features, priors, targets, start=cold.multipliers[0])
    assert warm.converged.all() and warm.iterations[0] <= 1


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
    features, prior = np.eye(4)[:, :2] * 2, np.ones(4)
    interior, zero, hidden_boundary, impossible = [0.1, 0.5], [0, 0.5], [0.5, 0.5], [0.7, 0.7]
    run, p = solved(features, prior, 2 * np.array([interior, zero, hidden_boundary, impossible]))
    assert run.converged.tolist() == [True, True, False, False]
    assert run.directions[:2].tolist() == [[0, 0], [-1, 0]]
    assert p[:2] == pytest.approx(np.array([[0.1, 0.5, 0.2, 0.2], [0, 0.5, 0.25, 0.25]]), rel=1e-10, abs=0)


def test_caps_clip_the_tilt_and_a_target_that_only_they_reach_is_left_alone():
    features, prior, targets = households(50)
    prior, limits = prior / prior.sum(), np.tile([0.2, 2.5], (50, 1))
    targets = (targets + prior @ features) / 2
    solver = BatchSolver(features, prior, features[:, :0])
    run = solver.solve(targets, targets, 0 * targets, TOLERANCE, limits)
    p = np.array([*map(run.probabilities, range(50))])
    assert run.sums.is_optimal.all() and run.sums.at_caps.any()
    assert p @ features == pytest.approx(targets, rel=1e-9)
    assert p / prior == pytest.approx(np.exp(run.multipliers @ features.T + run.caps[:, 2:]).clip(0.2, 2.5))
    share = np.array([[2.5], [2.4]]) * (prior @ features[:, 0])
    one_cell = BatchSolver(features[:, :1], prior, features[:, :0])
    assert one_cell.solve(share, share, 0 * share, TOLERANCE, limits[:2] * [0, 1]).sums.is_optimal.tolist() == [0, 1]


def test_no_more_multipliers_are_infinite_than_must_be():
    counts = np.array([(1, 0, 0), (0.4, 0.6, 0), (0, 0, 0), (0.2, 0.3, 0.5), (0.2, 0.3, 0.4)])
    run, _ = solved(np.eye(4)[:, :3], np.ones(4), counts)
    assert run.directions.tolist() == [[1, 0, 0], [1, 1, 0], [-1, -1, -1], [1, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize("bug", ["multipliers", "forced", "features"])
@pytest.mark.parametrize("limits", [None, np.tile([0.0, 50.0], (5, 1))])
def test_the_verifier_catches_a_bug(monkeypatch, bug, limits):
    features, prior, targets = households(5)
    features, targets = features[:, [-1, 0]], targets[:, [-1, 0]]
    minimise, build, forced = batch.minimise_batch, BatchPartition.__init__, BatchFaces.forced
    if bug == "multipliers":
        wrong = lambda run: run._replace(multipliers=run.multipliers * (1 + 1e-6))  # noqa: E731
        monkeypatch.setattr(batch, "minimise_batch", lambda *own: wrong(minimise(*own)))
    elif bug == "features":
        monkeypatch.setattr(BatchPartition, "__init__", lambda self, own: build(self, own * (1 + 1e-7)))
    else:
        monkeypatch.setattr(BatchFaces, "forced", lambda *own: forced(*own) - (np.arange(2) == 1))
    run = BatchSolver(features, prior / prior.sum(), features[:, :0]).solve(
        targets, targets, 0 * targets, TOLERANCE, limits
    )
    assert run.converged.any() and not run.sums.is_optimal.any()
