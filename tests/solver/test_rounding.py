"""Balanced rounding, against the totals that it must keep."""

import numpy as np
import pytest

from maxent_cli.solver.rounding import BalancedRounding


def raked(rng, rows, levels, total):
    """Indicators of some margins, and weights that give every cell a whole number."""
    margins = [np.eye(count)[rng.integers(count, size=rows)] for count in levels]
    people, weights = rng.multinomial(total, np.full(rows, 1 / rows)), rng.uniform(0.3, 3, rows)
    for cells in margins * 100:
        weights *= cells @ (people @ cells / (weights @ cells))
    return np.hstack(margins), weights


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("rows", "levels", "total"), [(30, (3, 2), 77), (900, (25, 30), 1234), (2000, (4, 5), 60)])
def test_two_margins_are_exact_whatever_else_is_balanced(seed, rows, levels, total):
    rng = np.random.default_rng(seed)
    margins, weights = raked(rng, rows, levels, total)
    features = np.column_stack([margins, rng.lognormal(10, 1, rows), rng.integers(2, size=rows)])
    counts = BalancedRounding(features).counts(weights, total, rng)
    assert counts.sum() == total
    assert ((counts == np.floor(weights)) | (counts == np.ceil(weights))).all()
    assert (counts @ margins).tolist() == np.rint(weights @ margins).tolist()


def test_twenty_controls_are_missed_far_less_than_by_drawing_the_remainders():
    rng = np.random.default_rng(0)
    features, weights = raked(rng, 2000, (4, 4, 4, 4, 4), 700)
    rounding, fractions = BalancedRounding(features), weights % 1
    ours = [(rounding.counts(weights, 700, rng) - weights) @ features for _ in range(10)]
    drawn = [((rng.random(2000) < fractions) - fractions) @ features for _ in range(10)]
    assert 50 * np.sqrt(np.mean(np.square(ours))) < np.sqrt(np.mean(np.square(drawn)))


def test_counts_average_to_the_weights():
    rng = np.random.default_rng(1)
    features, weights = raked(rng, 40, (3, 4), 90)
    rounding, fractions, draws = BalancedRounding(features), weights % 1, 600
    mean = np.mean([rounding.counts(weights, 90, rng) for _ in range(draws)], axis=0)
    assert (np.abs(mean - weights) < 4 * np.sqrt(fractions * (1 - fractions) / draws) + 1e-9).all()


@pytest.mark.parametrize(("weights", "total"), [([0.2, 0.1], 0), ([0.4, 0.3], 1), ([2, 3 - 1e-12], 5), ([7.5], 8)])
def test_counts_sum_to_the_rounded_total_without_any_constraint(weights, total):
    counts = BalancedRounding(np.zeros((len(weights), 0))).counts(np.array(weights), total, np.random.default_rng(0))
    assert counts.sum() == total and (np.abs(counts - weights) < 1).all()
