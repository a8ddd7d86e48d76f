"""Searching the whole domain, beyond any rule's nodes, by random search that closes in on the best so far."""

from collections.abc import Callable, Sequence

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search.windows import Window
from maxent_cli.solver.arrays import Floats


def scattered(
    windows: Sequence[Window], around: Nodes, each: int, decades: tuple[float, float], random: np.random.Generator
) -> Nodes:
    """Points at distances of 10^decades times the local scale, along one axis or several, and inside the domain."""
    start = around.repeated(each)
    shape = start.offset.shape
    moves = random.standard_normal(shape) * 10 ** random.uniform(*decades, shape[1])
    moves *= (random.random(shape) < settings.CHANCE_OF_MOVING) | (len(windows) == 1)
    offsets = []
    for window, base, offset, move in zip(windows, start.base, start.offset, moves, strict=True):
        axis, (down, up) = window.axis, window.limits
        step = move * (window.finest + np.abs(base + offset - window.middle))
        low, high = max(axis.low, window.middle - down) - base, min(axis.high, window.middle + up) - base
        if axis.is_whole:
            offsets.append(np.clip(np.rint(base + offset + step), np.ceil(low + base), np.floor(high + base)) - base)
        else:  # a step past an end stops just short of it
            wanted = offset + step
            inside = np.where(
                wanted <= low,
                low + (offset - low) * settings.SHORT_OF_AN_END,
                np.where(wanted >= high, high - (high - offset) * settings.SHORT_OF_AN_END, wanted),
            )
            offsets.append(np.where((inside > low) & (inside < high), inside, offset))
    return Nodes(start.row, start.base, np.array(offsets), np.zeros(len(start)))


def highest_points(
    continuum: Continuum, windows: Sequence[Window], nodes: Nodes, height: Callable[[Nodes], Floats]
) -> tuple[Nodes, Floats]:
    """Some of the highest points that can be found, from these nodes and from far beyond them."""
    random = np.random.default_rng(0)
    starts, each = settings.FAR_POINTS
    far = scattered(
        windows, nodes.take(random.integers(len(nodes), size=starts)), each, (0, settings.FAR_DECADES), random
    )
    nodes = Nodes.joined([nodes, continuum.inside(far)])
    heights = np.nan_to_num(height(nodes), nan=-np.inf)
    # From the best in each of several stretches, so that one summit does not draw every climber.
    stretches = np.array_split(np.argsort(nodes.coordinates[0], kind="stable"), min(settings.CLIMBERS, len(nodes)))
    best = np.array([stretch[heights[stretch].argmax()] for stretch in stretches])
    nodes, heights = nodes.take(best), heights[best]
    each = settings.TRIALS_AN_AXIS * len(windows)
    for decade in np.arange(0, -settings.NEAR_DECADES, -settings.DECADES_A_STEP / len(windows)).tolist():
        trials = scattered(
            windows, nodes, each, (decade - settings.DECADES_TRIED, decade + settings.DECADES_A_STEP), random
        )
        allowed = continuum.log_prior(continuum.scope(trials)) > -np.inf
        tried = np.where(allowed, np.nan_to_num(height(trials), nan=-np.inf), -np.inf).reshape(len(nodes), each)
        top = tried.argmax(axis=1) + each * np.arange(len(nodes))
        better = tried.ravel()[top] > heights
        nodes = Nodes.joined([nodes, trials]).take(np.where(better, len(nodes) + top, np.arange(len(nodes))))
        heights = np.maximum(heights, tried.ravel()[top])
    order = np.argsort(-heights)
    return nodes.take(order), heights[order]
