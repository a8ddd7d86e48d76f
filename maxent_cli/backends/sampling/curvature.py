"""The features' covariance under independent variables, which damps and preconditions Newton's steps.

A sample has fewer outcomes than a large model has columns, so its covariance is right only in the strongest directions.
Under independence it is known exactly, and splits into main effects and each table's interaction (Hoeffding 1948).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.program import Program
from maxent_cli.solver.arrays import Floats, Indices, Mask

_Entries = tuple[Floats, Indices, Indices]


class Independent:
    """The features' covariance, were the variables independent with these log-probabilities."""

    def __init__(self, program: Program, log_p: Floats) -> None:
        mains, interactions = (part @ program.columns.matrix for part in _effects(program.scopes, np.exp(log_p)))
        self._mains, self._within = sparse.csc_array(mains), sparse.csc_array(interactions.T @ interactions)
        variances = self._within.diagonal() + self._mains.power(2).sum(axis=0)
        self._ridge = settings.RIDGE * np.where(variances > 0, variances, 1.0)

    def times(self, vector: Floats) -> Floats:
        return np.asarray(self._within @ vector + self._mains.T @ (self._mains @ vector))

    def solver(self, free: Mask, diagonal: Floats) -> Callable[[Floats], Floats]:
        """For the free columns, with this added. The main effects stay apart, since their product is nearly dense."""
        scale = np.sqrt((self._ridge / settings.RIDGE + diagonal)[free])
        unit = sparse.diags_array(1 / scale)
        within = unit @ (self._within + sparse.diags_array(self._ridge + diagonal))[free][:, free] @ unit
        mains = self._mains[:, free] @ unit
        system = sparse.block_array([[within, mains.T], [mains, -sparse.eye_array(mains.shape[0])]], format="csc")
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

        def solve(vector: Floats) -> Floats:
            solution = np.zeros(len(free))
            solution[free] = factors.solve(np.pad(vector[free] / scale, (0, mains.shape[0])))[: len(scale)] / scale
            return solution

        return solve

    def flat_part(self, solve: Callable[[Floats], Floats], gaps: Floats) -> Floats:
        """What no multipliers can change, as when margins disagree on what they share."""
        return self._ridge * solve(gaps)

    def dependent(self, among: Mask) -> Mask:
        """The columns that have a part in a combination that is constant."""
        solve, scale = self.solver(among, np.zeros(len(among))), np.sqrt(self._ridge)
        flat = np.random.default_rng(0).standard_normal(len(among)) * scale
        for _ in range(settings.FLAT_PASSES):
            flat = self.flat_part(solve, flat)
        return np.asarray(np.abs(flat) > settings.FLAT * scale)


def _effects(scopes: Scopes, p: Floats) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Two matrices A, with the variance of a total score about the sum of their |A · scores by cell|²."""
    starts, levels = scopes.starts, np.arange(len(p))
    means: list[_Entries] = [(np.ones(len(p)), levels, levels)]
    interactions: list[_Entries] = []
    for shape, numbers, variables in scopes.by_shape():
        values = np.indices(shape).reshape(len(shape), 1, -1)
        level = starts[variables.T][:, :, None] + values
        cells, factors = starts[numbers, None] + np.arange(math.prod(shape)), p[level]
        chance = factors.prod(axis=0)
        if cells.size * cells.shape[1] > settings.MOST_BLOCK_ENTRIES:
            interactions.append((np.sqrt(chance), cells, cells))
            continue
        given = np.divide(chance, factors, out=np.zeros(factors.shape), where=factors > 0)
        means.append((given, level, np.broadcast_to(cells, level.shape)))
        rest = np.eye(cells.shape[1]) + (len(shape) - 1) * chance[:, None, :]
        for own, others in zip(values, given, strict=True):
            rest -= (own == own.T) * others[:, None, :]
        rows, columns = np.broadcast_arrays(cells[:, :, None], cells[:, None, :])
        interactions.append((np.sqrt(chance)[:, :, None] * rest, rows, columns))

    def matrix(entries: list[_Entries], height: int) -> sparse.csr_array:
        values, rows, columns = (
            np.concatenate([np.zeros(0, int), *(own[at].ravel() for own in entries)]) for at in range(3)
        )
        return sparse.csr_array((values, (rows, columns)), (height, scopes.cell_count), np.float64)

    # Centring would fill in a long domain's rows, and the ridge and the sample make up for going without.
    sizes = np.array(scopes.sizes)
    longest = math.sqrt(settings.MOST_BLOCK_ENTRIES / len(sizes))
    is_short = np.repeat(sizes <= longest, sizes)
    own = sparse.csr_array((is_short * 1.0, (levels, np.repeat(np.arange(len(sizes)), sizes))))
    own.eliminate_zeros()
    centring = sparse.diags_array(np.sqrt(p)) @ (sparse.eye_array(len(p)) - own @ (own.T * p))
    return centring @ matrix(means, len(p)), matrix(interactions, scopes.cell_count)
