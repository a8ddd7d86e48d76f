"""The normal of most entropy under any quadratic constraints, by moving its mean and covariance.

The driver cannot do this: it needs nodes, and in many dimensions no rule covers a normal that is not yet known. Each
step here takes the normal so far as standard. Moving its mean by m and its second moments by D then changes the entropy
by about tr D / 2 − |D|² / 4 − |m|² / 2, and every constraint linearly. The dual of that is an ordinary Newton step.

A quadratic in n variables is the (n + 1) × (n + 1) matrix F for which it is (1, z)ᵀ F (1, z).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.gaussian.covariance import ROUNDING_LEVEL
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.active_set import active_set_step
from maxent_cli.solver.newton.hessian import RootHessian
from maxent_cli.solver.targets import Targets

# A variance changes by a bounded factor a step, and may have hundreds of decades to go.
_MOST_STEPS = 400
# No whole step leaves less than this of the variance in any direction.
_LEAST_VARIANCE_KEPT = 0.2
# A larger number would overflow when squared.
_LARGEST_TO_SQUARE = 1e150
# Convergence is quadratic, so a step below this that does not halve the last is rounding.
_STALLED_STEP = 1e-7
# A step that misses a constraint by this share of its scale cannot meet them all.
_INCONSISTENT_MISS = 1e-11


class NormalFit(NamedTuple):
    """A normal, whose mean is measured from the quadratics' origin, and the multipliers that should give it."""

    mean: Floats
    covariance: Floats
    multipliers: Floats
    dependent: Mask


def feasible_normals(matrices: Floats, targets: Targets) -> Iterator[NormalFit]:
    """Normals that meet the constraints, ever closer to the best if there is one. The last matrix is the tilt."""
    size, last_length = matrices.shape[1] - 1, math.inf
    # From (1, standard normal) to (1, variables).
    transform = np.eye(size + 1)
    # Starting across a steep valley of the tilt, steps would only creep round to lie along it.
    curvatures, directions = np.linalg.eigh(matrices[-1, 1:, 1:])
    transform[1:, 1:] = directions / np.sqrt(1 + np.maximum(-2 * curvatures, 0))
    as_typed, entropy_slope = _hessian(_slopes(matrices[:-1]), targets), _slopes(np.eye(size + 1)[None] / 2)[0]
    for _ in range(_MOST_STEPS):
        local = transform.T @ matrices @ transform
        if not np.abs(local).max() < _LARGEST_TO_SQUARE:
            return
        slopes, free_step = _slopes(local[:-1]), _slopes(local[-1:])[0] + entropy_slope
        hessian, means = _hessian(slopes, targets), np.einsum("kii->k", local[:-1]) + slopes @ free_step
        multipliers = active_set_step(np.zeros(len(means)), means, targets, hessian)
        step = free_step + multipliers @ slopes
        if not (length := np.abs(step).max()) < _LARGEST_TO_SQUARE:
            return
        mean, root, is_whole_step = _moved(step[:size], math.sqrt(2) * step[size:].reshape(size, size))
        transform[1:, 0] += transform[1:, 1:] @ mean
        transform[1:, 1:] = root = transform[1:, 1:] @ root
        if not is_whole_step:
            continue
        means += hessian.times(multipliers)
        misses = np.abs(means - targets.effective(multipliers, means)) / hessian.scale
        binding = targets.binding(multipliers)
        dependent = as_typed.dependent(binding)
        # Constraints that only now look dependent have squeezed the normal flat.
        if (misses > _INCONSISTENT_MISS * (1 + length)).any() or (hessian.dependent(binding) > dependent).any():
            return
        yield NormalFit(transform[1:, 0].copy(), root @ root.T, multipliers, dependent)
        if length < ROUNDING_LEVEL or last_length / 2 < length < _STALLED_STEP:
            return
        last_length = length


def _slopes(matrices: Floats) -> Floats:
    """How each quadratic's mean changes with m and D / √2, in which the entropy's curvature is the identity."""
    size = matrices.shape[1] - 1
    return np.hstack([2 * matrices[:, 0, 1:], math.sqrt(2) * matrices[:, 1:, 1:].reshape(-1, size * size)])


def _hessian(slopes: Floats, targets: Targets) -> RootHessian:
    """The quadratics' covariance under the standard normal, which is slopes × slopesᵀ, with their noise."""
    root = np.asarray(np.linalg.qr(slopes.T, mode="r"))
    return RootHessian(root, np.square(slopes).sum(axis=1), targets, 1.0)


def _moved(shift: Floats, moment_change: Floats) -> tuple[Floats, Floats, bool]:
    """The mean and a root of the covariance after a step, and whether that is the whole step."""
    covariance = np.eye(len(shift)) + moment_change - np.outer(shift, shift)
    if np.linalg.eigvalsh(covariance)[0] > _LEAST_VARIANCE_KEPT * (1 + ROUNDING_LEVEL * np.abs(moment_change).max()):
        return shift, np.asarray(np.linalg.cholesky(covariance), np.float64), True
    # Adding to the precision where it should narrow, and to the variance where it should widen, cannot overshoot 0.
    changes, directions = np.linalg.eigh(moment_change)
    narrowing, widening = 1 + np.maximum(-changes, 0), 1 + np.maximum(changes, 0)
    return directions @ (shift @ directions / narrowing), directions * np.sqrt(widening / narrowing), False
