"""Conditional models whose columns overlap, or lie far from 0: the right step, from few products."""

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import softmax

import maxent_cli
from maxent_cli.solver.features.contexts import curvature, values
from maxent_cli.solver.features.crossed import Crossed
from maxent_cli.solver.features.stacked import side_by_side
from maxent_cli.solver.newton import curvature as subsystems

CONTEXTS, CLASSES = 60, 3


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def products(monkeypatch):
    counted, solve = [], curvature.conjugate_gradients

    def counting(times, *others, **options):
        return solve(lambda vector: counted.append(1) or times(vector), *others, **options)

    monkeypatch.setattr(curvature, "conjugate_gradients", counting)
    monkeypatch.setattr(subsystems, "conjugate_gradients", counting)
    return counted


def small_model(random, is_measured):
    """The features, their curvature and their covariance."""
    word = random.integers(0, 8, CONTEXTS)
    parts = [np.ones((CONTEXTS, 1)), np.eye(8)[word], np.eye(2)[word % 2]]
    blocks = [
        Crossed(sparse.csr_array(own), np.arange(CLASSES), CLASSES, np.arange(own[0].size * CLASSES)) for own in parts
    ]
    if is_measured:
        parts.append(random.normal(3, 1, (CONTEXTS, 2)))
        blocks.append(Crossed.of_columns(parts[-1].T, CLASSES, np.arange(2 * CLASSES)))
    ends = np.cumsum([block.count for block in blocks])
    features = side_by_side(
        list(zip(blocks, np.split(np.arange(ends[-1]), ends[:-1]), strict=True)), CONTEXTS * CLASSES
    )
    shares, matrix = random.dirichlet(np.ones(CLASSES), CONTEXTS), np.kron(np.hstack(parts), np.eye(CLASSES))
    within = block_diag(*(np.diag(row) - np.outer(row, row) for row in shares)) / CONTEXTS
    return features.curvature(
        shares.ravel() / CONTEXTS, shares.ravel(), np.ones(ends[-1], bool)
    ), matrix.T @ within @ matrix


@pytest.mark.parametrize("is_measured", [False, True])
@pytest.mark.parametrize("share_free", [1, 0.8])
@pytest.mark.parametrize("accuracy", [1e-4, 1e-10], ids=["single", "double"])
def test_the_step_solves_the_system(random, is_measured, share_free, accuracy):
    own, covariance = small_model(random, is_measured)
    right, ridge = random.standard_normal(len(covariance)), random.uniform(1e-3, 2e-3, len(covariance))
    free, hessian = random.random(len(right)) < share_free, covariance + np.diag(ridge)
    step = own.solve(None, free, right, np.diag(hessian), ridge, accuracy)
    exact = np.linalg.solve(hessian[np.ix_(free, free)], right[free])
    np.testing.assert_allclose(step[free], exact, atol=10 * accuracy * np.abs(exact).max())
    assert not step[~free].any()

    precondition = own.subsystem(None, free, np.diag(hessian), ridge).preconditioner(free[free])
    guess = np.array([*map(precondition, np.eye(free.sum()))])
    np.testing.assert_allclose(guess, guess.T, atol=1e-9)
    assert np.linalg.eigvalsh(guess).min() > 0


def test_the_root_squares_to_the_covariance(random):
    own, covariance = small_model(random, is_measured=True)
    np.testing.assert_allclose(own.root().T @ own.root(), covariance, atol=1e-12)


def fitted(table, constraints, **keys):
    problem = {"support": {"y": "observed"}, "data": {"table": table}, "given": [key for key in table if key != "y"]}
    return maxent_cli.solve(problem | {"constraints": constraints, **keys})


@pytest.mark.parametrize("intercepts", [{"margin": "y", "target": "observed"}, "P(y = k) = observed for k in 0..4"])
def test_knowing_how_margins_nest_halves_the_products(random, monkeypatch, products, intercepts):
    table, margins = nested_words(random)
    counts = []
    for share in (values.NESTED_SHARE, 2):
        monkeypatch.setattr(values, "NESTED_SHARE", share)
        products.clear()
        assert fitted(table, [intercepts, *margins], regularize={"l2": 0.1}).status == "solved"
        counts.append(len(products))
    assert 0 < counts[0] < counts[1] / 2


@pytest.mark.parametrize("penalty", [{}, {"regularize": {"l2": 0.01}}], ids=["plain", "l2"])
@pytest.mark.parametrize("form", ["(y = k) * {}", "{} * (1 - (y != k)) + 0"], ids=["separable", "opaque"])
@pytest.mark.parametrize("root_work", [0, 1e10], ids=["products", "root"])
def test_columns_far_from_zero_take_as_few_steps_as_centred_ones(random, monkeypatch, penalty, form, root_work):
    monkeypatch.setattr(curvature, "ROOT_WORK", root_work)
    columns = random.standard_normal((8000, 1)) + 0.01 * random.standard_normal((8000, 4))
    y = (columns @ random.standard_normal((4, 3)) + random.gumbel(size=(8000, 3))).argmax(axis=1)
    crossed = [f"E[{form.format(f'x{at}')}] = observed for k in 0..2" for at in range(4)]
    near, far = (
        fitted(
            {"y": y} | {f"x{at}": column + offset for at, column in enumerate(columns.T)},
            [{"margin": "y", "target": "observed"}, *crossed],
            **penalty,
        )
        for offset in (0, 2000)
    )
    assert far.solver.iterations <= near.solver.iterations + 2
    slopes = far.constraints.multipliers[3:].reshape(4, 3)
    table = np.column_stack([far.distribution.column(f"x{at}", slice(None, None, 3)) for at in range(4)])
    expected = softmax(table @ slopes + far.constraints.multipliers[:3], axis=1)
    np.testing.assert_allclose(far.p.reshape(-1, 3) / far.p.reshape(-1, 3).sum(axis=1)[:, None], expected, rtol=1e-7)
    np.testing.assert_allclose(far.p, near.p, rtol=1e-5)


def nested_words(random):
    word, other = random.zipf(1.3, (2, 6000)) % 900
    y = np.where(random.random(6000) < 0.8, word % 5, random.integers(0, 5, 6000))
    margins = [{"margin": ["y", key], "target": "observed"} for key in ("word", "suffix", "other")]
    return {"y": y, "word": word, "suffix": word % 40, "other": other}, margins


@pytest.mark.parametrize("timestamps", [[], ["E[(y = k) * time] = observed for k in 0..4"]], ids=["words", "mixed"])
def test_a_very_weak_penalty_neither_overshoots_nor_chases_rounding(random, timestamps):
    table, margins = nested_words(random)
    table["time"] = 1e9 + 1e4 * random.standard_normal(6000)
    constraints = [{"margin": "y", "target": "observed"}, *margins, *timestamps]
    solution = fitted(table, constraints, regularize={"l2": 1e-3})
    assert solution.status == "solved"
    assert solution.solver.iterations < 30


def test_intercepts_that_do_not_add_up_are_refuted(random):
    table, margins = nested_words(random)
    solution = fitted(table, ["P(y = k) = 0.21 for k in 0..4", *margins], regularize={"l2": 1})
    assert solution.status == "infeasible"


def rare_words(random, classes):
    """Most words are seen once or twice, so many of them cancel."""
    words = random.zipf(1.15, (3, 3000)) % 4000
    y = (random.normal(0, 2, (4000, classes))[words].sum(axis=0) + random.gumbel(size=(3000, classes))).argmax(axis=1)
    table = {"y": y} | {f"w{at}": own for at, own in enumerate(words)}
    return table, [
        {"margin": "y", "target": "observed"},
        *({"margin": ["y", f"w{at}"], "target": "observed"} for at in range(3)),
    ]


def residual_counts(table, solution):
    """For each word and class, the model's count less the data's."""
    keys = [key for key in table if key != "y"]
    classes = len(set(table["y"]))
    contexts = zip(*(solution.distribution.column(key, slice(None, None, classes)) for key in keys), strict=True)
    p = solution.p.reshape(-1, classes)
    given = dict(zip(contexts, p / p.sum(axis=1, keepdims=True), strict=True))
    gaps = (
        np.array([given[row] for row in zip(*(table[key] for key in keys), strict=True)]) - np.eye(classes)[table["y"]]
    )
    return np.concatenate([np.bincount(table[key], gap) for key in keys for gap in gaps.T])


@pytest.mark.parametrize("classes", [2, 5])
def test_a_weak_l1_on_rare_words_is_settled_in_few_products(random, products, classes):
    table, constraints = rare_words(random, classes)
    solution = fitted(table, constraints, regularize={"l1": 0.1})
    assert solution.status == "solved"
    misses, multipliers = np.abs(residual_counts(table, solution)), solution.constraints.multipliers[classes:]
    assert misses.max() < 0.1 + 1e-7
    assert np.count_nonzero(misses > 0.1 - 1e-7) >= np.count_nonzero(multipliers) > 500
    assert len(products) < 4000


@pytest.mark.parametrize("classes", [2, 5])
def test_rare_words_with_no_penalty_end_on_a_boundary(random, products, classes):
    table, constraints = rare_words(random, classes)
    solution = fitted(table, constraints)
    assert (solution.status, solution.boundary) == ("solved", True)
    assert np.abs(residual_counts(table, solution)).max() < 1e-7
    assert len(products) < 4000


def test_a_boundary_among_rare_words_leaves_the_other_multipliers_finite(random):
    """Two words that only together decide some rows, beside many words whose classes are mixed."""
    first, second = random.integers(0, 300, (2, 12000))
    y = random.integers(0, 2, 12000)
    # Word 300 with 300 is mixed. Alone, one always has class 0 and the other class 1.
    extra = np.array([[300, 300, 0], [300, 300, 1], [300, 1, 0], [2, 300, 1]])
    table = dict(zip(("first", "second", "y"), np.hstack([[first, second, y], extra.T]), strict=True))
    solution = fitted(table, [{"margin": ["y", key], "target": "observed"} for key in ("first", "second")])
    assert (solution.status, solution.boundary) == ("solved", True)
    assert 2 <= np.count_nonzero(~np.isfinite(solution.constraints.multipliers)) <= 4


def test_separable_text_is_recognised_without_waiting_for_the_drift(random):
    words = random.integers(0, 400, (3, 2500))
    y = random.standard_normal((400, 3))[words].sum(axis=0).argmax(axis=1)
    table = {"y": y, "text": [" ".join(f"w{word}" for word in row) for row in words.T]}
    solution = fitted(table, [{"margin": ["y", "words(text)"], "target": "observed"}])
    assert (solution.status, solution.boundary, solution.fit.log_likelihood) == ("solved", True, 0)
    assert solution.solver.iterations < 16


@pytest.mark.parametrize("offset", [0, 2000])
def test_l1_with_a_measurement_in_every_class_keeps_the_intercepts_in_bounds(random, offset):
    town, age = random.zipf(1.3, 5000) % 400, random.normal(40, 12, 5000)
    scores = random.standard_normal((400, 3))[town] + np.outer(age - 40, [0.03, 0, -0.03])
    table = {"y": (scores + random.gumbel(size=(5000, 3))).argmax(axis=1), "town": town, "age": age + offset}
    margins = [{"margin": keys, "target": "observed"} for keys in ("y", ["y", "town"])]
    solution = fitted(table, [*margins, "E[(y = k) * age] = observed for k in 0..2"], regularize={"l1": 0.5})
    assert (solution.status, solution.solver.iterations < 40) == ("solved", True)
    assert np.abs(solution.constraints.multipliers[:3]).max() < 0.1 * (40 + offset)


def test_a_penalty_that_leaves_every_cell_slack_gives_the_prior(random):
    table, constraints = rare_words(random, 5)
    solution = fitted(table, constraints[1:], regularize={"l1": 1e5})
    assert solution.status == "solved"
    assert not solution.constraints.multipliers.any()
