"""What the far tails demand of the multipliers, if the density is to have a finite integral.

Along a *ray* out of the domain, only the fastest-growing terms of the exponent count. On the line, x³ leads both ways
with opposite signs, so its multiplier must be 0. On the half line, x² leads alone, so its multiplier is at most 0.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.formula import tilt_at
from maxent_cli.backends.quadrature.integration.adaptive import LEVEL_TAIL
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search.fitted import RuleFit
from maxent_cli.backends.quadrature.search.mesh import NOWHERE_SPECIAL, Mesh
from maxent_cli.solver.arrays import Floats

# Points on a ray, evenly spaced in the log; and the combinations of the finite variables that are tried.
_RAY_STEPS = 9
_MOST_RAY_ROWS = 12
# In scales. A diagonal is shorter, so that a unit step beside it is not lost to rounding.
_RAY_LENGTH = 1e100
_DIAGONAL_LENGTH = 1e7
_RAY_TO_AN_END = np.geomspace(1e-15, 1e-30, _RAY_STEPS)
# Growth is the last rise over the first. A logarithm's is 1, and two within this factor are of one order.
_UNBOUNDED_GROWTH = 0.8
_SAME_GROWTH = 1.2
# A feature is bounded if its rises shrink to the first share, or its size stays within the second factor.
_LEVELLED_OFF = 1e-3
_WAVERING = 10.0


class MultiplierLimits(NamedTuple):
    """The range that each multiplier has to lie in, or else a ray along which none makes the density fall off."""

    least: Floats
    greatest: Floats
    escape: str | None = None


def multiplier_limits(fit: RuleFit) -> MultiplierLimits:
    """The limits that the rays set. A limit on one multiplier can leave another in the lead, so this repeats."""
    targets = fit.problem.targets
    least, greatest = np.where(targets.high < np.inf, -np.inf, 0.0), np.where(targets.low > -np.inf, np.inf, 0.0)
    # A combination of the finite variables that has no limit draws the mass to itself.
    rows = np.linspace(0, fit.mesh.continuum.grid.size - 1, _MOST_RAY_ROWS, dtype=np.intp)
    rays = product(np.unique([*rows, fit.nodes.row[fit.p.argmax()]]), _rays(fit.mesh))
    growths = [(name, *found) for row, (name, ray) in rays if (found := _growth(fit, replace(ray, row=ray.row + row)))]
    for _ in range(2 * len(least) + 2):
        before = least.copy(), greatest.copy()
        for name, rise, growth in growths:
            growth = np.where(np.append((least < 0) | (greatest > 0), True), growth, 0)
            if np.isnan(growth).any():
                continue
            leads = (growth > 0) & (growth * _SAME_GROWTH >= growth.max())
            leaders, drift = np.flatnonzero(leads[:-1]), rise[-1] if leads[-1] else 0.0
            # The steepest fall that the leading multipliers can give the exponent.
            lowest = drift + np.minimum(rise[leaders] * least[leaders], rise[leaders] * greatest[leaders]).sum()
            if lowest >= -LEVEL_TAIL * abs(drift) and (drift or not len(leaders)):
                return MultiplierLimits(least, greatest, name)
            if lowest >= 0:
                least[leaders] = greatest[leaders] = 0
            elif len(leaders) == 1:
                [at] = leaders
                (greatest if rise[at] > 0 else least)[at] = np.clip(-drift / rise[at], least[at], greatest[at])
        if np.array_equal(before, (least, greatest)):
            break
    return MultiplierLimits(least, greatest)


def _rays(mesh: Mesh) -> Iterator[tuple[str, Nodes]]:
    """Each ray's name and points: along each open axis, between each two, and up to each end of a continuous one."""
    windows, variables = mesh.windows, list(mesh.continuum.intervals)
    middle = np.outer([window.middle for window in windows], np.ones(_RAY_STEPS))
    ends = {(at, side): end for at, each in enumerate(windows) for side, end in ((-1, each.low), (1, each.high))}
    exits = [way for way, end in ends.items() if math.isinf(end)]
    diagonals = [(first, second) for first, second in combinations(exits, 2) if first[0] != second[0]]
    for ways in (*zip(exits), *diagonals):
        size = max(windows[at].radius for at, _ in ways)
        reach = min(windows[at].reach[side > 0] for at, side in ways)
        furthest = min(reach / 2, size * (_DIAGONAL_LENGTH if ways[1:] else _RAY_LENGTH))
        distances = np.geomspace(min(math.sqrt(size) * math.sqrt(furthest), furthest / 3), furthest, _RAY_STEPS)
        distances = np.rint(distances) if any(windows[at].is_whole for at, _ in ways) else distances
        offset = np.zeros(middle.shape)
        for at, side in ways:
            offset[at] = side * distances
        for at, side in ways[
            :-1
        ]:  # beside the diagonal, since a ridge that narrows along it can have a finite integral
            offset[at] += side * (windows[at].is_whole or (1 - NOWHERE_SPECIAL) * windows[at].finest)
        name = " and ".join(f"{variables[at]} → {'∞' if side > 0 else '−∞'}" for at, side in ways)
        yield name, Nodes(np.zeros(_RAY_STEPS, np.intp), middle, offset, np.log(distances))
    for (at, side), end in ends.items():
        if math.isfinite(end) and not windows[at].is_whole:
            base, offset, distances = middle.copy(), np.zeros(middle.shape), windows[at].finest * _RAY_TO_AN_END
            base[at], offset[at] = end, -side * distances
            yield f"{variables[at]} → {end:g}", Nodes(np.zeros(_RAY_STEPS, np.intp), base, offset, np.log(distances))


def _growth(fit: RuleFit, ray: Nodes) -> tuple[Floats, Floats] | None:
    """Each column's rise over the ray's last step, and how fast its rises grow. None if the ray leaves the support.

    The growth is 0 for a column that stays bounded, and NaN for one that does neither. The base measure comes last.
    """
    continuum, log_density = fit.mesh.continuum, fit.log_density
    scope = continuum.scope(ray)
    columns = log_density.columns(scope, True)
    base = continuum.log_prior(scope) + tilt_at(fit.mesh.model, scope) + ray.log_weight
    if not np.isfinite(base).all() or np.min(log_density.formula.sides(columns)) < 0:
        return None
    values = np.vstack([columns.values, base])
    rises, sizes = np.diff(values), np.abs(values)
    first, last = rises[:, 0], rises[:, -1]
    growth = last / first
    is_steady = (rises * np.sign(last)[:, None] > 0).all(axis=1) & (np.abs(last) > LEVEL_TAIL * sizes[:, -1])
    level = LEVEL_TAIL * sizes.max(axis=1) + _LEVELLED_OFF * np.abs(first) * (growth < _LEVELLED_OFF)
    early, late = (half.max(axis=1) for half in np.hsplit(sizes, [_RAY_STEPS // 2]))
    is_bounded = (np.abs(rises[:, -3:]).max(axis=1) <= level) | (~is_steady & (late <= _WAVERING * early))
    return last, np.where(is_steady & (growth > _UNBOUNDED_GROWTH), growth, np.where(is_bounded, 0.0, np.nan))
