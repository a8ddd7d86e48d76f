"""Each way of storing features against the plain matrix that it stands for."""

import math

import numpy as np
import pytest
from scipy import sparse

from maxent_cli.solver.features.crossed import Crossed
from maxent_cli.solver.features.dense import Dense, Tall
from maxent_cli.solver.features.factored import Factored
from maxent_cli.solver.features.indicators import Indicators, Joined
from maxent_cli.solver.features.sparse import Sparse
from maxent_cli.solver.features.stacked import side_by_side

SIZE = 72


def dense(random):
    matrix = random.standard_normal((SIZE, 5))
    return Dense(matrix.T.copy()), matrix


def mostly_zero(random):
    matrix = random.standard_normal((SIZE, 6)) * (random.random((SIZE, 6)) < 0.2)
    return Sparse([(np.flatnonzero(column), column[column != 0]) for column in matrix.T], SIZE), matrix


def indicators(random):
    codes = random.integers(0, 5, SIZE)
    return Indicators(codes, 4), np.eye(5)[codes, :4]


def factored(random, shape=(2, 3, 2, 3, 2)):
    factors, columns = [], []
    for axes in [(0,), (1, 3), (0, 4), (1, 3), (0, 1, 3), (2, 3, 4)]:
        table = random.standard_normal([length if axis in axes else 1 for axis, length in enumerate(shape)])
        kept = np.flatnonzero(np.maximum(table, 0, out=table))
        factors.append((axes, [(kept, table.ravel()[kept])]))
        columns.append(np.broadcast_to(table, shape).ravel())
    return Factored(shape, factors), np.array(columns).T


def crossed(random):
    counts, classes, cells = random.integers(0, 2, (SIZE // 3, 4)), np.array([0, 1, 0]), np.array([0, 1, 3, 4, 7])
    matrix = np.kron(counts, np.eye(2)[classes])[:, cells]
    return Crossed(sparse.csr_array(counts.astype(float)), classes, 2, cells), matrix


def measured(random):
    columns = np.c_[np.ones(SIZE // 3), random.normal([0, 5], size=(SIZE // 3, 2)), random.integers(0, 2, SIZE // 3)]
    cells = np.array([0, 2, 3, 4, 5, 7, 10])
    return Crossed.of_columns(columns.T, 3, cells), np.kron(columns, np.eye(3))[:, cells]


def crossed_in_another_order(random):
    counts, classes, cells = random.integers(0, 2, (SIZE // 3, 4)), np.array([2, 0, 1]), np.array([0, 1, 3, 5, 7])
    matrix = np.kron(counts, np.eye(3)[classes])[:, cells]
    return Crossed(sparse.csr_array(counts.astype(float)), classes, 3, cells), matrix


def tall(random):
    matrix, offsets = random.standard_normal((SIZE, 5)), random.standard_normal(5)
    return Tall(list((matrix + offsets).T), offsets, (matrix.min(axis=0), matrix.max(axis=0))), matrix


def joined(random):
    margins, matrices = zip(*(indicators(random) for _ in range(3)), strict=True)
    return Joined(margins), np.hstack(matrices)


def two_joined(random):
    return _together(random, joined, joined)


def crossed_with_intercepts(random):
    codes = np.tile([0, 1, 0], SIZE // 3)
    return _together(random, crossed, lambda _: (Indicators(codes, 2), np.eye(2)[codes]), crossed)


def stacked(random):
    return _together(random, dense, indicators, indicators, mostly_zero)


def _together(random, *kinds):
    blocks, matrices = zip(*(kind(random) for kind in kinds), strict=True)
    places = random.permutation(sum(block.count for block in blocks))
    own = np.split(places, np.cumsum([block.count for block in blocks])[:-1])
    return side_by_side(list(zip(blocks, own, strict=True)), SIZE), np.hstack(matrices)[:, np.argsort(places)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind",
    [
        dense,
        tall,
        mostly_zero,
        indicators,
        joined,
        two_joined,
        factored,
        stacked,
        crossed,
        crossed_with_intercepts,
        crossed_in_another_order,
        measured,
    ],
)
def test_agrees_with_a_plain_matrix(kind, seed):
    random = np.random.default_rng(seed)
    features, matrix = kind(random)
    weights, among = random.random(SIZE), random.random(SIZE) < 0.3
    multipliers, aims = random.standard_normal(features.count), random.random(features.count)
    magnitudes, least = features.magnitudes(multipliers), np.abs(matrix) @ np.abs(multipliers)
    for found, expected in [
        (features.scores(multipliers), matrix @ multipliers),
        (magnitudes, np.maximum(least, magnitudes) if kind is tall else least),  # its offsets add rounding of their own
        (features.moments(weights), weights @ matrix),
        (features.squares(weights), weights @ matrix**2),
        (features.deviations(weights, aims), weights @ np.abs(matrix - aims)),
        (features.rows(np.flatnonzero(among)), matrix[among]),
        (features.column(2), matrix[:, 2]),
        (features.gram(weights), matrix.T * weights @ matrix),
    ]:
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-11)
    ends, true_ends = features.extremes(among), (matrix[among].min(axis=0), matrix[among].max(axis=0))
    if kind is measured:  # a bound is enough
        assert (ends[0] <= true_ends[0]).all()
        assert (ends[1] >= true_ends[1]).all()
    else:
        np.testing.assert_allclose(ends, true_ends, rtol=1e-11, atol=1e-11)


def test_a_cell_that_holds_nearly_everything_is_summed_to_the_last_digit():
    weights, codes = np.full(10**6, 1e-6), (np.arange(10**6) == 0).astype(np.intp)
    assert Indicators(codes, 2).moments(weights)[0] == pytest.approx(math.fsum(weights[1:]), rel=3e-15, abs=0)


def test_factors_on_many_axes_are_summed_as_their_matrix_is():
    random = np.random.default_rng(0)
    features, matrix = factored(random, (2, 3, 2, 3, 2, 2, 3, 2, 2))
    weights, multipliers = random.random(len(matrix)), random.standard_normal(features.count)
    np.testing.assert_allclose(features.moments(weights), weights @ matrix)
    np.testing.assert_allclose(features.scores(multipliers), matrix @ multipliers, atol=1e-14)
