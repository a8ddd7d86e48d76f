"""What the far tails demand of the multipliers, if the density is to have a finite integral.

Along each ray, only the fastest-growing terms of the exponent count. On the line, x³ leads both ways with opposite
signs, so its multiplier must be 0; on the half line, x² leads alone, so its multiplier cannot be positive.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from maxent_cli.backends.formula import columns_at, tilt_at
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.exponent import Exponent
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search.windows import Window
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.targets import Targets


@frozen
class _Ray:
    """Each column's rise over the last step and how fast its rises grow, with the base measure as the last column."""

    name: str
    rise: Floats
    # 0 for one that stays bounded, NaN for one that does neither.
    growth: Floats


@frozen
class MultiplierLimits:
    least: Floats
    greatest: Floats
    # A ray along which no multipliers at all make the density fall off.
    escape: str | None = None

    @property
    def zero(self) -> Mask:
        return np.asarray((self.least == 0) & (self.greatest == 0))


def multiplier_limits(
    exponent: Exponent, windows: Sequence[Window], targets: Targets, heaviest_row: int
) -> MultiplierLimits:
    """Of many combinations of the finite variables, a few are tried. One with no limit draws the mass to itself."""
    least, greatest = np.where(np.isfinite(targets.high), -np.inf, 0.0), np.where(np.isfinite(targets.low), np.inf, 0.0)
    rows = np.linspace(0, exponent.continuum.grid.size - 1, settings.MOST_RAY_ROWS).astype(np.intp).tolist()
    rays = list(_rays(exponent, windows, sorted({*rows, heaviest_row})))
    for _ in range(2 * len(least) + 2):
        before = least.copy(), greatest.copy()
        for ray in rays:
            growth = np.where(np.append((least < 0) | (greatest > 0), True), ray.growth, 0)
            if np.isnan(growth).any():
                continue
            leads = (growth > 0) & (growth * settings.SAME_GROWTH >= growth.max())
            leaders, rise = np.flatnonzero(leads[:-1]), ray.rise[:-1]
            drift = ray.rise[-1] if leads[-1] else 0.0
            lowest = drift + sum(min(rise[at] * least[at], rise[at] * greatest[at]) for at in leaders.tolist())
            if lowest >= -settings.LEVEL_TAIL * abs(drift) and (drift or not len(leaders)):
                return MultiplierLimits(least, greatest, ray.name)
            if lowest >= 0:
                least[leaders] = greatest[leaders] = 0
            elif len(leaders) == 1:
                bound = -drift / rise[leaders]
                if rise[leaders] > 0:
                    greatest[leaders] = np.minimum(greatest[leaders], bound)
                else:
                    least[leaders] = np.maximum(least[leaders], bound)
        if np.array_equal(before, (least, greatest)):
            break
    return MultiplierLimits(least, greatest)


def _rays(exponent: Exponent, windows: Sequence[Window], rows: Sequence[int]) -> Iterator[_Ray]:
    variables = list(exponent.continuum.intervals)
    middle = np.array([window.middle for window in windows])[:, None].repeat(settings.RAY_STEPS, axis=1)
    exits = [
        (at, side)
        for at, window in enumerate(windows)
        for side in (-1, 1)
        if math.isinf(window.axis.high if side > 0 else window.axis.low)
    ]
    diagonals = [pair for pair in combinations(exits, 2) if pair[0][0] != pair[1][0]]
    for row in rows:
        for moving in (*((ray,) for ray in exits), *diagonals):
            size = max(windows[at].radius for at, _ in moving)
            limit = min(windows[at].limits[side > 0] for at, side in moving)
            furthest = min(limit / 2, size * (settings.RAY_LENGTH if len(moving) == 1 else settings.DIAGONAL_LENGTH))
            distances = np.geomspace(
                min(math.sqrt(size) * math.sqrt(furthest), furthest / 3), furthest, settings.RAY_STEPS
            )
            distances = np.rint(distances) if any(windows[at].axis.is_whole for at, _ in moving) else distances
            offset = np.zeros(middle.shape)
            for at, side in moving:
                offset[at] = side * distances
            if len(moving) > 1:  # beside the diagonal, since a ridge that narrows along it can have a finite integral
                at, side = moving[0]
                offset[at] += side * (
                    1 if windows[at].axis.is_whole else (1 - settings.NOWHERE_SPECIAL) * windows[at].finest
                )
            name = " and ".join(f"{variables[at]} → {'∞' if side > 0 else '−∞'}" for at, side in moving)
            yield from _ray(name, exponent, Nodes(np.full(settings.RAY_STEPS, row), middle, offset, np.log(distances)))
        for (at, window), side in product(enumerate(windows), (-1, 1)):
            end = window.axis.high if side > 0 else window.axis.low
            if math.isfinite(end) and not window.axis.is_whole:
                base, offset, distances = (
                    middle.copy(),
                    np.zeros(middle.shape),
                    window.finest * np.geomspace(*settings.RAY_TO_AN_END, settings.RAY_STEPS),
                )
                base[at], offset[at] = end, -side * distances
                yield from _ray(
                    f"{variables[at]} → {end:g}",
                    exponent,
                    Nodes(np.full(settings.RAY_STEPS, row), base, offset, np.log(distances)),
                )


def _ray(name: str, exponent: Exponent, nodes: Nodes) -> Iterator[_Ray]:
    scope = exponent.continuum.scope(nodes)
    columns = columns_at(exponent.model, exponent.centres, scope)
    base = exponent.continuum.log_prior(scope) + tilt_at(exponent.model, scope) + nodes.log_weight
    if not np.isfinite(base).all() or not exponent.stays(columns).all():
        return
    values = np.vstack([columns, base])
    rises, sizes = np.diff(values, axis=1), np.abs(values)
    growth = rises[:, -1] / rises[:, 0]
    is_steady = ((rises > 0).all(axis=1) | (rises < 0).all(axis=1)) & (
        np.abs(rises[:, -1]) > settings.LEVEL_TAIL * sizes[:, -1]
    )
    has_settled = np.abs(rises[:, -3:]).max(axis=1) <= settings.LEVEL_TAIL * np.maximum(
        sizes.max(axis=1), settings.SMALLEST
    ) + settings.SETTLED * np.abs(rises[:, 0]) * (growth < settings.SETTLED)
    wavers = ~is_steady & (
        sizes[:, settings.RAY_STEPS // 2 :].max(axis=1)
        <= settings.WAVERING * sizes[:, : settings.RAY_STEPS // 2].max(axis=1)
    )
    yield _Ray(
        name,
        rises[:, -1],
        np.where(is_steady & (growth > settings.UNBOUNDED_GROWTH), growth, np.where(has_settled | wavers, 0.0, np.nan)),
    )
