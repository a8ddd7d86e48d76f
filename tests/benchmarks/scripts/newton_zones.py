"""One textbook Newton solve for each zone, saving λ. With --round, it saves counts by truncate-replicate-sample."""

import sys

import numpy as np

features, prior, totals, controls, sigma = np.load(sys.argv[1]).values()
log_prior = np.log(prior)


def solve(targets, variance):
    def dual(multipliers):
        scores = log_prior + features @ multipliers
        top = scores.max()
        weights = np.exp(scores - top)
        total = weights.sum()
        return top + np.log(total) + multipliers @ (variance * multipliers / 2 - targets), weights / total

    multipliers = np.zeros(len(targets))
    value, p = dual(multipliers)
    for _ in range(100):
        means = p @ features
        gradient = means - targets + variance * multipliers
        if np.abs(gradient).max() < 1e-10:
            break
        scaled = features * np.sqrt(p)[:, None]
        hessian = scaled.T @ scaled - np.outer(means, means) + variance * np.eye(len(targets))
        step = np.linalg.solve(hessian, -gradient)
        for _ in range(50):
            trial, p = dual(multipliers + step)
            if trial <= value + 1e-4 * gradient @ step + 1e-13 * (1 + abs(value)):
                break
            step /= 2
        multipliers, value = multipliers + step, trial
    return multipliers, p


def truncate_replicate_sample(weights, total, rng):
    """Lovelace and Ballas (2013)."""
    counts, remainders = np.divmod(weights, 1)
    counts[rng.choice(len(counts), int(total - counts.sum()), replace=False, p=remainders / remainders.sum())] += 1
    return counts


answers, rng = [], np.random.default_rng(0)
for total, own in zip(totals, controls, strict=True):
    multipliers, p = solve(own / total, (sigma / total) ** 2)
    answers.append(truncate_replicate_sample(total * p, total, rng) if "--round" in sys.argv else multipliers)
np.save("answer.npy", answers)
