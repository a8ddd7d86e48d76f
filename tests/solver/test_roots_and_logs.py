import numpy as np
import pytest
from scipy.special import logsumexp

from maxent_cli.solver.arrays import log_sum_exp
from maxent_cli.solver.roots import increasing_root, scalar_root

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("axis", [0, -1, (0, 2), None])
@pytest.mark.parametrize("keepdims", [False, True])
def test_log_sum_exp_agrees_with_scipy(axis, keepdims):
    logs = np.random.default_rng(0).normal(0, 900, (3, 4, 5))
    logs[0] = -np.inf
    np.testing.assert_allclose(log_sum_exp(logs, axis, keepdims=keepdims), logsumexp(logs, axis, keepdims=keepdims))


def test_a_sum_of_no_terms_is_zero():
    assert log_sum_exp(np.empty(0)) == -np.inf


def test_roots_are_found_where_plain_newton_diverges():
    wanted = np.array([-1e6, -3.0, 0.0, 0.1, 40.0])
    found = increasing_root(lambda x, _: (np.arctan(x - wanted), 1 / (1 + (x - wanted) ** 2)), np.zeros(5))
    np.testing.assert_allclose(found, wanted, rtol=1e-15)


def test_a_root_beyond_the_bracket_gives_its_end():
    found = increasing_root(lambda x, _: (x - [5, -5, 0.5], np.ones(3)), np.zeros(3), -1, 1)
    np.testing.assert_allclose(found, [1, -1, 0.5])


def test_a_root_is_found_without_any_slope():
    assert scalar_root(lambda x: (np.sign(x - 1234.5), 0.0), 0.0) == pytest.approx(1234.5, rel=1e-14)
