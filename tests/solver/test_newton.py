"""Newton's method, its line search and conjugate gradients, on an oracle that has no list of outcomes."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit, logit

from maxent_cli.solver.newton.conjugate_gradients import conjugate_gradients
from maxent_cli.solver.newton.hessian import GramHessian, RootHessian
from maxent_cli.solver.newton.line_search import wolfe_search
from maxent_cli.solver.newton.loop import minimise
from maxent_cli.solver.newton.oracle import Oracle, Point, SearchLine, dual_gradient, dual_value
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.newton.stopping import Ending
from maxent_cli.solver.targets import Targets
from maxent_cli.solver.trace import KeptTrace

FORMS = {
    "root": lambda variance, targets: RootHessian(np.diag(np.sqrt(variance)), variance, targets, 1.0),
    "gram": lambda variance, targets: GramHessian(np.diag(variance), variance, targets, 1.0),
    "products": lambda variance, targets: ProductHessian(lambda vector: variance * vector, variance, targets),
}


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


class Coins(Oracle):
    """Independent coins, each with the feature "heads": A(λ) = Σ log(1 + exp λ)."""

    pass_cost = 1

    def __init__(self, form="gram"):
        self.form = FORMS[form]

    def at(self, multipliers):
        return CoinsAt(self, np.asarray(multipliers, float))


class CoinsAt(Point):
    def __init__(self, coins, multipliers):
        self.coins, self.multipliers, self.value = coins, multipliers, float(np.logaddexp(0, multipliers).sum())
        self.variance = expit(multipliers) * expit(-multipliers)

    @property
    def means(self):
        return expit(self.multipliers)

    def hessian(self, targets):
        return self.coins.form(self.variance, targets)

    def deviations(self, centres):
        return self.means * np.abs(1 - centres) + expit(-self.multipliers) * np.abs(centres)

    def highest_score(self):
        return float(np.maximum(self.multipliers, 0).sum())

    def along(self, step):
        return CoinsAlong(self, step)


class CoinsAlong(SearchLine):
    def __init__(self, start, step):
        self.start, self.step, self.decrement = start, step, float(np.sqrt(start.variance @ step**2))

    def largest_change(self, least_weight):
        return float(np.abs(self.step).sum())

    def longest(self):
        return np.inf

    def at(self, length):
        return self.start.coins.at(self.start.multipliers + length * self.step)

    def slope(self, point):
        return float(point.means @ self.step)

    def slope_size(self, point):
        return float(point.means @ np.abs(self.step))


def targets_of(low, high=None, sigma=0.0):
    low = np.array(low, float)
    return Targets(low, low if high is None else np.array(high, float), np.full(len(low), sigma), np.zeros(len(low)))


def run(targets, form="gram", start=None, **options):
    coins = Coins(form)
    return minimise(coins, targets, coins.at(np.zeros(len(targets.low)) if start is None else start), 1e-10, **options)


@pytest.mark.parametrize("form", FORMS)
def test_exact_targets(form):
    chances = [1e-6, 0.3, 0.5, 0.99]
    found = run(targets_of(chances), form)
    assert found.ending == Ending.CONVERGED
    np.testing.assert_allclose(found.point.multipliers, logit(chances), atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_an_interval_is_active_only_at_the_end_that_binds(form):
    found = run(targets_of([0.7, -np.inf, 0.4], [0.9, 0.2, 0.6]), form, start=[-1, -5, 2])
    np.testing.assert_allclose(found.point.multipliers[:2], logit([0.7, 0.2]), atol=1e-9)
    assert found.point.multipliers[2] == 0


def test_a_noisy_target_is_missed_by_its_variance_times_lambda():
    point = run(targets_of([0.8, 1.5], sigma=0.2)).point
    np.testing.assert_allclose(point.means, [0.8, 1.5] - 0.04 * point.multipliers, rtol=1e-10)


def test_the_dual_falls_and_the_digits_double():
    trace = KeptTrace(np.arange(1), np.ones(1))
    run(targets_of([0.9]), trace=trace)
    assert all(after.dual <= before.dual + 1e-15 for before, after in pairwise(trace.lines))
    assert all(after.residual <= 10 * before.residual**2 + 1e-15 for before, after in pairwise(trace.lines))
    assert trace.lines[-1].dual == pytest.approx(-0.9 * np.log(0.9) - 0.1 * np.log(0.1), rel=1e-14)


@pytest.mark.parametrize(("target", "ending"), [(1.0, Ending.DRIFTING), (1.1, Ending.UNBOUNDED)])
def test_a_boundary_and_a_conflict_end_the_run_early(target, ending):
    assert run(targets_of([target, 0.3])).ending == ending


@pytest.mark.parametrize("size", [1.0, 30.0, 1e8])
def test_the_line_search_meets_the_wolfe_conditions(size):
    targets, start, step = targets_of([0.7, 0.4]), Coins().at([-3, 2]), size * np.array([1.0, -1.0])
    length, point = wolfe_search(start.along(step), start, step, targets)
    slope = dual_gradient(start, targets) @ step
    assert dual_value(point, targets) <= dual_value(start, targets) + 1e-4 * length * slope
    assert length == 1 or dual_gradient(point, targets) @ step >= 0.9 * slope
    assert (length == 1) == (size == 1)


def test_conjugate_gradients_take_one_step_for_each_distinct_eigenvalue():
    random = np.random.default_rng(0)
    basis = np.linalg.qr(random.standard_normal((60, 60)))[0]
    matrix, right, products = basis * np.repeat([1.0, 10, 100], 20) @ basis.T, random.standard_normal(60), []
    found = conjugate_gradients(lambda vector: products.append(1) or matrix @ vector, right, np.copy, 1e-10)
    np.testing.assert_allclose(found, np.linalg.solve(matrix, right), rtol=1e-8)
    assert len(products) == 3


def test_conjugate_gradients_solve_a_singular_system_that_has_a_solution():
    root = np.random.default_rng(0).standard_normal((5, 12)) * np.logspace(-3, 3, 12)
    matrix = root.T @ root
    right = matrix @ np.ones(12)
    found = conjugate_gradients(
        lambda vector: matrix @ vector, right, lambda r: r / np.diag(matrix), 1e-12, diagonal=np.diag(matrix)
    )
    np.testing.assert_allclose(matrix @ found, right, rtol=1e-8)


def test_conjugate_gradients_go_downhill_where_there_is_no_curvature():
    right = np.array([1.0, -2.0])
    assert conjugate_gradients(lambda vector: 0 * vector, right, np.copy, 1e-6) @ right > 0


@pytest.mark.parametrize("is_dependent", [False, True])
def test_a_large_gram_matrix_needs_its_eigenvectors_only_if_it_is_singular(monkeypatch, is_dependent):
    random, count, eigh, calls = np.random.default_rng(0), 120, np.linalg.eigh, []
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: calls.append(1) or eigh(matrix))
    rows = random.standard_normal((400, count)) / 20
    rows[:, 0] = rows[:, 1] - rows[:, 2] + (0 if is_dependent else rows[:, 0])
    covariance, nothing, free = rows.T @ rows, np.zeros(count), np.ones(count, bool)
    hessian = GramHessian(covariance, np.diag(covariance), Targets(nothing, nothing, nothing, nothing), 1.0)
    right = covariance @ random.standard_normal(count)
    np.testing.assert_allclose(covariance @ hessian.solve(free, right, 0), right, atol=1e-10)
    assert np.flatnonzero(hessian.dependent(free)).tolist() == ([0, 1, 2] if is_dependent else [])
    assert len(calls) == is_dependent


def test_a_root_whose_decomposition_fails_is_decomposed_through_its_transpose(monkeypatch):
    root, svd = np.random.default_rng(0).standard_normal((5, 3)), np.linalg.svd

    def failing_when_tall(matrix, **options):
        if len(matrix) > matrix.shape[1]:
            raise np.linalg.LinAlgError
        return svd(matrix, **options)

    monkeypatch.setattr(np.linalg, "svd", failing_when_tall)
    hessian = RootHessian(root, np.square(root).sum(axis=0), Targets(*np.zeros((4, 3))), 1.0)
    np.testing.assert_allclose(root.T @ root @ hessian.solve(np.ones(3, bool), np.ones(3)), 1)
