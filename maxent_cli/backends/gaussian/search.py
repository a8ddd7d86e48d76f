"""The normal of most entropy under any quadratic constraints, by moving its mean and covariance.

The usual solver cannot do this: it needs nodes, and in many dimensions no rule covers a normal that is not yet known.
Each step here takes the normal so far as standard. Moving its mean by m and its second moments by D then changes the
entropy by about tr D / 2 − |D|² / 4 − |m|² / 2, and every constraint linearly.
"""

import math
from collections.abc import Iterator

import numpy as np

from maxent_cli.backends.gaussian import settings
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.targets import Targets


@frozen
class Candidate:
    mean: Floats
    covariance: Floats
    multipliers: Floats
    dependent: Mask


def feasible_normals(matrices: Floats, targets: Targets) -> Iterator[Candidate]:
    """Normals that meet the constraints, ever closer to the best if there is one. The last matrix is the tilt."""
    size = matrices.shape[1] - 1
    # From (1, standard normal) to (1, variables).
    transform, identity = np.eye(size + 1), np.eye(size)
    # Starting across a steep valley of the tilt, steps would only creep round to lie along it.
    curvatures, directions = np.linalg.eigh(matrices[-1, 1:, 1:])
    transform[1:, 1:] = directions / np.sqrt(1 + np.maximum(-2 * curvatures, 0))
    sides, last_length = np.zeros(len(targets.low)), math.inf
    shapes = _unit_rows(_slopes(matrices[:-1]))[0]
    gram = shapes @ shapes.T
    for _ in range(settings.MOST_STEPS):
        local = transform.T @ matrices @ transform
        slopes = _slopes(local)
        if not np.isfinite(np.square(slopes).sum()):
            return
        free_step = slopes[-1] + np.append(np.zeros(size), identity.ravel() / math.sqrt(2))
        moments = np.trace(local[:-1], axis1=1, axis2=2) + slopes[:-1] @ free_step
        multipliers, sides, rank, is_consistent = _multipliers(slopes[:-1], moments, targets, sides)
        step = free_step + multipliers @ slopes[:-1]
        if not np.abs(step).max() < settings.LONGEST_STEP:
            return
        shift, moment_change = step[:size], math.sqrt(2) * step[size:].reshape(size, size)
        mean, root, is_whole_step = _moved(shift, moment_change)
        transform[1:, 0] += transform[1:, 1:] @ mean
        transform[1:, 1:] = transform[1:, 1:] @ root
        if not is_whole_step:
            continue
        binding = targets.hard & (~targets.is_interval | (sides != 0))
        own_rank = _rank(gram[np.ix_(binding, binding)])
        # Constraints that only now look dependent have squeezed the normal flat.
        if rank < own_rank or not is_consistent:
            return
        root = transform[1:, 1:]
        yield Candidate(transform[1:, 0].copy(), root @ root.T, multipliers, binding & (own_rank < binding.sum()))
        length = float(np.linalg.norm(step))
        if length < settings.ROUNDING_LEVEL or last_length / 2 < length < settings.STALLED_STEP:
            return
        last_length = length


def _slopes(matrices: Floats) -> Floats:
    """How each mean changes with m and D / √2, in which the entropy's curvature is the identity."""
    size = matrices.shape[1] - 1
    return np.hstack([2 * matrices[:, 0, 1:], math.sqrt(2) * matrices[:, 1:, 1:].reshape(-1, size * size)])


def _unit_rows(rows: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(rows, axis=1)
    lengths[lengths == 0] = 1
    return rows / lengths[:, None], lengths


def _rank(gram: Floats) -> int:
    sizes = np.linalg.eigvalsh(gram)
    return int(np.count_nonzero(sizes > settings.ROUNDING_LEVEL * sizes.max(initial=0)))


def _multipliers(slopes: Floats, moments: Floats, targets: Targets, sides: Floats) -> tuple[Floats, Floats, int, bool]:
    """Those of one step; the end that each interval presses on; the hard ones' rank; and whether all can be met."""
    units, lengths = _unit_rows(slopes)
    gram = units @ units.T + np.diag(targets.variance / lengths**2)
    to_low, to_high, sides = (targets.low - moments) / lengths, (targets.high - moments) / lengths, sides.copy()
    for _ in range(settings.ACTIVE_SET_CHANGES * len(sides) + 1):
        active, scaled = ~targets.is_interval | (sides != 0), np.zeros(len(sides))
        wanted = np.where(sides < 0, to_high, to_low)[active]
        scaled[active], _, rank, _ = np.linalg.lstsq(
            gram[np.ix_(active, active)], wanted, rcond=settings.ROUNDING_LEVEL
        )
        moved = gram @ scaled
        misses = (np.clip(moved, to_low, to_high) - moved) / (1 + np.abs(gram) @ np.abs(scaled))
        if (scaled * sides < 0).any():
            sides[np.argmin(scaled * sides)] = 0
        elif (unmet := np.abs(misses) * ~active).max(initial=0) > settings.ACTIVATING_MISS:
            sides[unmet.argmax()] = np.sign(misses[unmet.argmax()])
        else:
            break
    return (
        scaled / lengths,
        sides,
        int(rank - (~targets.hard).sum()),
        bool((np.abs(misses) < settings.INCONSISTENT_MISS).all()),
    )


def _moved(shift: Floats, moment_change: Floats) -> tuple[Floats, Floats, bool]:
    """The mean and a root of the covariance after a step, and whether that is the whole step."""
    covariance = np.eye(len(shift)) + moment_change - np.outer(shift, shift)
    if np.linalg.eigvalsh(covariance)[0] > settings.LEAST_VARIANCE_KEPT * (
        1 + settings.ROUNDING_LEVEL * np.abs(moment_change).max()
    ):
        return shift, np.asarray(np.linalg.cholesky(covariance), np.float64), True
    # Adding to the precision where it should narrow, and to the variance where it should widen, cannot overshoot 0.
    changes, directions = np.linalg.eigh(moment_change)
    narrowing, widening = 1 + np.maximum(-changes, 0), 1 + np.maximum(changes, 0)
    return directions @ (shift @ directions / narrowing), directions * np.sqrt(widening / narrowing), False
