"""The counts do not depend on the weights' last digits, which differ with the solver's path."""

import numpy as np

from maxent_cli.solver.rounding import BalancedRounding


def test_weights_that_differ_by_the_solver_s_error_get_the_same_counts():
    rng = np.random.default_rng(0)
    features = np.column_stack([np.eye(levels)[rng.integers(levels, size=600)] for levels in (3, 4, 5, 6)])
    rounding = BalancedRounding(features)
    for _ in range(5):
        weights = 0.5 + rng.integers(0, 3, 600) + np.arange(600) % 2 * 0.25
        nudged = weights * (1 + 1e-10 * rng.standard_normal(600))
        first, second = (
            rounding.counts(own, round(weights.sum()), np.random.default_rng(1)) for own in (weights, nudged)
        )
        assert first.tolist() == second.tolist()
