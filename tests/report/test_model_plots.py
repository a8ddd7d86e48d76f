"""The pictures that are chosen by what the constraints are: couplings, and noisy measurements."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cli
from tests.report.test_plots import drawn

SPINS = {"s[1..4]": [-1, 1]}


def axes_of(support, *constraints, **keys):
    return drawn(maxent_cli.solve({"support": support, "constraints": list(constraints), **keys}))


@pytest.mark.parametrize("count", [4, 40])
def test_a_chain_has_its_couplings_beside_the_diagonal(count):
    axes, _ = axes_of({f"s[1..{count}]": [-1, 1]}, f"E[s[i + 1] * s[i]] = (-1)^i / 2 for i in 1..{count - 1}")
    beside = np.diag(math.atanh(0.5) * (-1.0) ** np.arange(1, count), 1)
    assert_allclose(axes.images[0].get_array().filled(0), beside + beside.T, rtol=1e-7)


def test_a_pair_with_a_margin_shows_the_norm_of_its_interaction():
    odds = {"margin": ["s[1]", "s[2]"], "target": {-1: {-1: 0.4, 1: 0.1}, 1: {-1: 0.2, 1: 0.3}}}
    axes, _ = axes_of(SPINS, odds, "E[s[3] * s[4]] = 1")
    assert axes.images[0].get_array()[0, 1] == pytest.approx(math.log(6) / 2)
    assert [text.get_text() for text in axes.texts].count("∞") == 2


def test_a_constraint_on_three_variables_is_not_pairwise():
    (axes,) = axes_of(SPINS, "E[s[i] * s[i + 1]] = 0.5 for i in 1..3", "E[s[1] * s[2] * s[3]] = 0.1")
    assert not axes.images


def test_noisy_targets_stand_against_the_fit_with_their_errors():
    problem = {"support": {"x": "1..6"}, "constraints": ["P(x = 1) = 0.1", "E[x^k] ~ normal(4^k, k) for k in 1..2"]}
    p = maxent_cli.solve(problem).p
    fit, _, _ = axes_of(problem["support"], *problem["constraints"])
    fitted = [p @ np.arange(1, 7) ** power for power in (1, 2)]
    bars = [[[fitted[0], 3], [fitted[0], 5]], [[fitted[1], 14], [fitted[1], 18]]]
    assert_allclose(fit.collections[0].get_segments(), bars)


def test_a_penalty_is_no_measurement():
    keys = {"data": [{"x": 1}, {"x": 2}], "regularize": {"l2": 1}}
    (axes,) = axes_of({"x": "1..6"}, "E[x^k] = observed for k in 1..2", **keys)
    assert axes.get_xlabel() == "x"
