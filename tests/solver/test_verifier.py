"""The verifier and the certificates refuse wrong claims."""

import numpy as np
import pytest

from maxent_cli.backends.driver.certificates import exposed_face, refutes
from maxent_cli.backends.driver.solving import solve, verifies
from maxent_cli.backends.enumeration.oracle import OutcomePoint
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.witness import Witness
from maxent_cli.solver.features.dense import Dense
from maxent_cli.solver.links import Boltzmann, State
from maxent_cli.solver.region import Region
from maxent_cli.solver.targets import Targets

FACES = np.arange(1.0, 7)
UP = np.ones(1)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def problem_of(columns, link, targets):
    witness = Witness(columns.shape[1:], [(at, lambda own=own: (own, 0.0)) for at, own in enumerate(columns)])
    return ListedProblem(None, Dense(columns), np.zeros(len(columns)), targets, link, witness)


def die(low, high, sigma=0.0, radius=0.0, conditional=False):
    targets = Targets(*(np.array([value], float) for value in (low, high, sigma, radius)), conditional)
    return problem_of(FACES[None], Boltzmann(Region(np.ones(1), FACES > 0), np.zeros(6), 0.0), targets)


def accepts(problem, multiplier, p=None, directions=()):
    if p is None:
        p = np.exp(multiplier * FACES) / np.exp(multiplier * FACES).sum()
    point = OutcomePoint(problem, np.array([multiplier]), multiplier * FACES, 0.0, State(0.0, p, p, np.zeros(1)))
    return verifies(problem, directions, point, 1e-10)


@pytest.fixture
def right():
    multiplier = solve(die(4.5, 4.5), 1e-10).multipliers[0]
    assert multiplier == pytest.approx(0.37105, abs=1e-5)  # Jaynes's Brandeis die
    return multiplier


def test_a_multiplier_must_be_right_to_the_tolerance(right):
    assert accepts(die(4.5, 4.5), right)
    assert not accepts(die(4.5, 4.5), right + 1e-9)
    assert not accepts(die(4.5, 4.5), np.nan)


def test_meeting_the_constraints_is_not_enough(right):
    assert not accepts(die(4.5, 4.5), right, np.array([0, 0, 0, 0.5, 0.5, 0]))


def test_p_must_sum_to_one():
    assert not accepts(die(3.5, 3.5), 0.0, np.full(6, 1 / 6 + 1e-10))


def test_an_interval_needs_a_multiplier_of_the_right_sign(right):
    assert accepts(die(4.5, 5), right)
    assert not accepts(die(3, 4.5), right)
    assert not accepts(die(-np.inf, 4.5), right)
    assert not accepts(die(4, 5), right)
    assert not accepts(die(4, 5), 0.0)


def test_a_noisy_target_is_not_met_exactly(right):
    assert not accepts(die(4.5, 4.5, sigma=0.1), right)
    assert accepts(die(4.5 + 0.01 * right, 4.5 + 0.01 * right, sigma=0.1), right)


def test_a_boundary_needs_a_direction_that_proves_it():
    six = np.eye(6)[5]
    assert accepts(die(6, 6), 0.0, six, [UP])
    assert not accepts(die(6, 6), 0.0, six)
    assert not accepts(die(6, 6), 0.0, six, [-UP])
    assert not accepts(die(5, 6), 0.0, six, [UP])
    assert exposed_face(die(6 - 1e-9, 6 - 1e-9), UP) is None


def test_rounding_excuses_no_more_than_itself(right):
    assert not accepts(die(4.5 + 1e-8, 4.5 + 1e-8), right)
    assert accepts(die(4.5 + 1e-8, 4.5 + 1e-8, radius=2e-8), right)
    assert not accepts(die(4.5 + 3e-8, 4.5 + 3e-8, radius=2e-8), right)


def test_rounding_does_not_excuse_a_condition_that_is_rarer_than_it():
    assert not accepts(die(4.5, 4.5, radius=10, conditional=True), 0.0)


def test_a_refutation_needs_a_hard_target_out_of_reach_by_more_than_rounding():
    assert refutes(die(6 + 1e-12, np.inf), UP)
    assert not refutes(die(6, np.inf), UP)
    assert not refutes(die(6 + 1e-12, np.inf, radius=2e-12), UP)
    assert not refutes(die(7, np.inf), -UP)
    assert not refutes(die(7, 7, sigma=0.1), UP)


def test_noise_in_a_direction_holds_down_nothing_in_a_context_of_its_own():
    # The first context always has its first outcome, and the second has each half of the time.
    ends, none = np.array([0.5, 0.25]), np.zeros(2)
    link = Boltzmann(Region(np.array([0.5, 0.5]), np.ones(4, bool)), np.zeros(4), 0.0)
    problem = problem_of(np.eye(4)[[0, 2]], link, Targets(ends, ends, none, none))
    assert exposed_face(problem, np.array([1, 4e-15])).problem.held.tolist() == [0, -1, 0, 0]
