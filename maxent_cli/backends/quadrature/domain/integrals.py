"""Integrals over a continuum, of functions that are given at its points."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from maxent_cli.backends.quadrature import MAX_AXES
from maxent_cli.backends.quadrature.domain.breaks import BreakPoints
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.integration.adaptive import AxisIntegrals, Integration, SignedLogs, Unresolved
from maxent_cli.backends.quadrature.integration.nodes import LARGEST, Axis, Nodes, clearance
from maxent_cli.backends.quadrature.integration.panels import LOW_ORDER, ORDER, PanelRules, first_panels
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask

# A larger number leaves no room for a few more operations.
NEAR_OVERFLOW = 1e290
# An integral's rough size may be too large by this much, in the log, and still serve as a floor for its errors.
LOG_FLOOR_MARGIN = 4.0
# In three variables `where`, or a break on every axis, makes many small panels, each costing the order cubed.
_ORDER_SAVED_IN_A_SOLID = 8
# By the number of axes: the nodes in a panel of a rule that is not refined, so that their product stays affordable.
_PLAIN_ORDER = {1: 20, 2: 6, 3: 4}
# Multiples of its scale at which an endless axis is tried for overflow: closely at first, then in strides.
_STEPS_OUT = 2.0 ** np.hstack([np.arange(-40, 12, 0.25), np.arange(12, 1000, 6)])
# It is followed to this share of the last that will do, or else for this many scales.
_REACH_SHARE = 0.9
_LEAST_REACH = 3.6
# Products of several coordinates overflow sooner, and every panel of one axis is paid for on the others.
_FURTHEST_WITH_SEVERAL_AXES = 1e25
# A distribution's middle and spread come from the quantiles at a normal's mean and one SD either side.
_ONE_SD_LEVELS = (0.16, 0.5, 0.84)
# Of a larger rule, an even sample of the mass gives them as well.
_MOST_NODES_SORTED = 20_000
# With one axis, the first panels end at these many spreads from each anchor; with more, only at the one.
_GRADING = (0.25, 1.0, 3.0, 7.0, 30.0, 1e3, 1e8)
_SPARSE_GRADING = (7.0,)
# The middle is an anchor if it is this many spreads clear of the ends.
_CLEAR_OF_AN_END = 3.0

A = TypeVar("A", bound=Axis)


class UndefinedAt(Unresolved):
    """An integrand has no value at a node."""

    def __init__(self, node: Nodes) -> None:
        self.node = node


@entity
class Integrand:
    """Some functions on a continuum, with their break points and the axes that say where the first panels lie."""

    breaks: BreakPoints
    axes: Sequence[Axis]
    functions: Callable[[PointScope], SignedLogs]

    def logs(self, nodes: Nodes) -> SignedLogs:
        """The functions at some nodes. Only a node without weight may be where one is undefined."""
        logs, signs = self.functions(self.breaks.continuum.scope(nodes))
        if (undefined := np.isnan(logs)).any():
            if (counted := undefined.any(axis=0) & (nodes.log_weight > -np.inf)).any():
                raise UndefinedAt(nodes.take(np.flatnonzero(counted)[:1]))
            logs[undefined], signs[undefined] = -np.inf, 0
        return logs, signs

    def integration(
        self, tolerance: float, order: int, keeps: Callable[[Nodes, Floats], Mask] | None = None
    ) -> Integration:
        if len(self.axes) == MAX_AXES and (self.breaks.continuum.where or all(map(len, self.breaks.fixed))):
            order = max(order - _ORDER_SAVED_IN_A_SOLID, LOW_ORDER)
        return Integration(self.axes, self.logs, partial(self.breaks.at, self.axes), order, tolerance, keeps)

    def integrals(
        self,
        tolerance: float,
        floor: Floats | float,
        order: int = ORDER,
        keeps: Callable[[Nodes, Floats], Mask] | None = None,
    ) -> AxisIntegrals:
        """The integrals for each combination of the finite variables. `floor` is the log of their rough sizes."""
        rows = Nodes.of_rows(self.breaks.continuum.grid.size)
        return self.integration(tolerance, order, keeps).run(rows, floor - LOG_FLOOR_MARGIN)


def plain_rule(breaks: BreakPoints, axes: Sequence[Axis], order: int | None = None) -> Nodes:
    """The first panels' nodes, with no refinement."""
    nodes, order = Nodes.of_rows(breaks.continuum.grid.size), order or _PLAIN_ORDER[len(axes)]
    for axis in axes:
        # A short run of whole numbers has no room for a longer rule's nodes to differ.
        own_order = min(max(order, LOW_ORDER), ORDER) if axis.is_whole and len(axes) < MAX_AXES else order
        nodes = PanelRules(first_panels(axis, breaks.at(axes, nodes)), own_order, axis.is_whole).nodes(nodes)
        nodes = nodes.take(nodes.log_weight > -np.inf)
    return breaks.continuum.inside(nodes.take(clearance(axes, nodes) >= 1))


def with_reach(
    continuum: Continuum, axes: Sequence[A], typical: Nodes, is_usable: Callable[[PointScope], Mask]
) -> Iterator[A]:
    """Each axis, reaching as far from a typical point as the functions can be computed, wherever it has no end."""
    for at, axis in enumerate(axes):
        scale, reach = max(axis.grading), []
        distances = scale * _STEPS_OUT
        distances = distances[distances < (_FURTHEST_WITH_SEVERAL_AXES * scale if axes[1:] else LARGEST)]
        for end in (axis.low, axis.high):
            usable = 0
            if np.isinf(end):
                # They are anchors, since that way of evaluating overflows first.
                probes = typical.take(np.zeros(len(distances), np.intp))
                probes = replace(probes, base=probes.coordinates, offset=0 * probes.offset)
                probes.base[at] += np.sign(end) * (np.rint(distances) if axis.is_whole else distances)
                usable = np.logical_and.accumulate(is_usable(continuum.scope(probes))).sum()
            # What is undefined from the start is an error to report, not an overflow to stop short of.
            reach.append(_REACH_SHARE * distances[usable - 1] if usable > 1 else _LEAST_REACH * scale)
        yield replace(axis, reach=tuple(reach))


def rough_quantiles(values: Floats, p: Floats, levels: Sequence[float] | Floats) -> Floats:
    """The quantiles of some values with these weights."""
    order = np.argsort(values)
    reached = np.searchsorted(np.cumsum(p[order]), np.multiply(levels, p.sum()))
    return np.asarray(values[order.take(reached, mode="clip")])


def middles_and_spreads(nodes: Nodes, p: Floats) -> Floats:
    """A middle and a width for each axis, as axes × 2. They come from quantiles, since a heavy tail has no moments."""
    sample: Indices | slice = slice(None)
    if len(p) > _MOST_NODES_SORTED:
        levels = (np.arange(_MOST_NODES_SORTED) + 0.5) / _MOST_NODES_SORTED
        sample, p = np.searchsorted(np.cumsum(p), levels * p.sum()), np.ones(_MOST_NODES_SORTED)
    found = []
    for values in nodes.coordinates:
        low, middle, high = rough_quantiles(values[sample], p, _ONE_SD_LEVELS)
        gaps = np.abs(values - middle)
        found.append((middle, (high - low) / 2 or gaps.min(where=gaps > 0, initial=1.0)))
    return np.array(found)


def axes_around(axes: Sequence[Axis], places: Floats) -> Iterator[Axis]:
    """The axes, with first panels for a distribution that has these middles and spreads."""
    for axis, (middle, spread) in zip(axes, places, strict=True):
        if axes[1:]:  # a round number is likelier to be where a symmetric law has its peak or its kink
            unit = 2 ** np.floor(np.log2(spread))
            middle = np.rint(middle / unit) * unit
        is_clear = min(middle - axis.low, axis.high - middle) > _CLEAR_OF_AN_END * spread
        grading = tuple(cut * spread for cut in (_SPARSE_GRADING if axes[1:] else _GRADING))
        yield replace(axis, centres=(middle,) if is_clear else (), grading=grading)
