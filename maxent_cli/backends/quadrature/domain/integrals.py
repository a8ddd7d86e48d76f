"""Integrals over a continuum of functions that are given at points."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from maxent_cli.backends.quadrature import MAX_AXES, settings
from maxent_cli.backends.quadrature.domain.breaks import BreakPoints
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.integration.adaptive import Integration
from maxent_cli.backends.quadrature.integration.estimates import AxisIntegrals
from maxent_cli.backends.quadrature.integration.narrow import IsFelt
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes, clearance
from maxent_cli.backends.quadrature.integration.panels import first_panels
from maxent_cli.backends.quadrature.integration.rules import place
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.logs import log_sum_exp

# Functions × points: the log of each value's size, and its sign.
LogFunctions = Callable[[PointScope], tuple[Floats, Floats]]

# Multiples of the scale at which an endless axis is tried for overflow: closely at first, then in strides.
_STEPS_NEAR = np.linspace(0, 1, 120)
_STEPS_OUT = 2.0 ** np.concatenate([np.arange(3, 12, 0.25), np.arange(12, 1000, 6)])


class UndefinedAt(Exception):
    def __init__(self, node: Nodes) -> None:
        self.node = node


@frozen
class Integrals:
    continuum: Continuum
    break_points: BreakPoints
    axes: Sequence[Axis]
    functions: LogFunctions

    def logs(self, nodes: Nodes) -> tuple[Floats, Floats]:
        logs, signs = self.functions(self.continuum.scope(nodes))
        if (undefined := np.isnan(logs)).any():
            if (counted := undefined & (nodes.log_weight > -np.inf)).any():
                raise UndefinedAt(nodes.take(np.flatnonzero(counted.any(axis=0))[:1]))
            logs, signs = np.where(undefined, -np.inf, logs), np.where(undefined, 0.0, signs)
        return logs, signs

    def breaks(self, outer: Nodes, is_felt: IsFelt) -> Floats:
        return self.break_points.at(self.axes, outer, is_felt)

    def run(
        self,
        tolerance: float,
        floor: Floats | float = -np.inf,
        order: int = settings.ORDER,
        keeps: Callable[[Nodes, Floats], Mask] | None = None,
    ) -> AxisIntegrals:
        if len(self.axes) == MAX_AXES and (self.continuum.where or all(map(len, self.break_points.roots))):
            order = max(order - settings.ORDER_SAVED_IN_A_SOLID, settings.LOW_ORDER)
        return Integration(self.axes, self, order, tolerance, floor, keeps).run(Nodes.of_rows(self.continuum.grid.size))

    def pilot_floor(self) -> Floats:
        """From the first panels alone. Without a floor, rows of an inner axis that hold no mass are refined in vain."""
        nodes = plain_rule(self.continuum, self.break_points, self.axes, settings.SEED_ORDER[len(self.axes)])
        return log_sum_exp(self._log_masses(nodes)) - settings.LOG_FLOOR_MARGIN

    def rough_rule(self) -> tuple[Nodes, Floats]:
        """Nodes that show where the first function's mass is, and the log of each one's."""
        tolerance, floor = settings.LOCATING_TOLERANCE, self.pilot_floor()
        nodes = self.run(tolerance, floor, settings.LOW_ORDER, lambda _, logs: np.zeros(len(logs), bool)).kept
        return nodes, self._log_masses(nodes)[0]

    def _log_masses(self, nodes: Nodes) -> Floats:
        return self.logs(nodes)[0] + nodes.log_weight if len(nodes) else np.empty((1, 0))

    def to_the_limit(self, typical: Nodes, is_usable: Callable[[PointScope], Mask] | None = None) -> "Integrals":
        """Reaching as far along each endless axis as the functions can be computed."""
        if self.continuum.is_bounded:
            return replace(self, axes=self.break_points.marked(self.axes))
        axes = []
        for at, axis in enumerate(self.axes):
            size = max(axis.grading, default=1.0)
            furthest = settings.LARGEST if len(self.axes) == 1 else settings.FURTHEST_WITH_SEVERAL_AXES * size
            nearest, least = min(axis.grading, default=1.0) / 100, settings.LEAST_REACH * size
            near = nearest * (least / settings.REACH_SHARE / nearest) ** _STEPS_NEAR
            distances = np.append(near, size * _STEPS_OUT[size * _STEPS_OUT < furthest])
            is_open = np.isinf([axis.low, axis.high])
            reach = np.zeros(2)
            if is_open.any():
                reach[is_open] = self._furthest(typical, at, np.outer([-1, 1], distances)[is_open], is_usable)
            down, up = np.where(is_open & (reach == 0), least, reach).tolist()
            axes.append(replace(axis, reach=(down, up)))
        return replace(self, axes=self.break_points.marked(axes))

    def _furthest(
        self, typical: Nodes, axis: int, offsets: Floats, is_usable: Callable[[PointScope], Mask] | None
    ) -> Floats:
        """Along each row of offsets."""
        coordinates = typical.coordinates[:, :1].repeat(offsets.size, axis=1)
        coordinates[axis] += (np.rint(offsets) if self.axes[axis].is_whole else offsets).ravel()
        # As anchors, since that way of evaluating overflows first.
        probes = Nodes.at(coordinates, typical.row[0])
        scope = self.continuum.scope(replace(probes, base=probes.offset, offset=probes.base))
        usable = is_usable(scope) if is_usable else (self.functions(scope)[0] < settings.NEAR_OVERFLOW).all(axis=0)
        # What is undefined from the start is an error to report, not an overflow to stop short of.
        last = np.logical_and.accumulate(usable.reshape(offsets.shape), axis=1).sum(axis=1) - 1
        return np.where(last > 0, np.abs(offsets[0, last]) * settings.REACH_SHARE, 0.0)


def plain_rule(continuum: Continuum, break_points: BreakPoints, axes: Sequence[Axis], order: int) -> Nodes:
    """The first panels' nodes, with no refinement."""
    nodes = Nodes.of_rows(continuum.grid.size)
    for axis in axes:
        panels = first_panels(axis, break_points.at(axes, nodes))
        # A short run of whole numbers has no room for a longer rule's nodes to differ.
        own_order = (
            min(max(order, settings.LOW_ORDER), settings.ORDER) if axis.is_whole and len(axes) < MAX_AXES else order
        )
        panels = panels.in_runs_of(own_order) if axis.is_whole else panels
        placed = place(panels, own_order, axis.is_whole)
        which, at = np.nonzero(placed.log_weight > -np.inf)
        offsets = panels.sign[which] * placed.distance[which, at]
        nodes = nodes.extended(panels.owner[which], panels.anchor[which], offsets, placed.log_weight[which, at])
    return continuum.inside(nodes.take(clearance(break_points.marked(axes), nodes) >= 1))


def rough_quantiles(values: Floats, p: Floats, levels: Sequence[float] | Floats) -> Floats:
    order = np.argsort(values)
    reached = np.searchsorted(np.cumsum(p[order]), np.multiply(levels, p.sum()))
    return np.asarray(values[order][np.minimum(reached, len(order) - 1)])


def middle_and_spread(nodes: Nodes, p: Floats) -> tuple[Floats, Floats]:
    """A middle and a width for each axis, from quantiles, since a heavy tail may leave no moments."""
    middles, spreads = [], []
    sample: Indices | slice = slice(None)
    if len(p) > (most := settings.MOST_NODES_SORTED):
        sample, p = np.searchsorted(np.cumsum(p), (np.arange(most) + 0.5) / most * p.sum()), np.ones(most)
    for values in nodes.coordinates:
        low, middle, high = rough_quantiles(values[sample], p, settings.ONE_SD_LEVELS)
        gaps = np.abs(values - middle)
        middles.append(middle)
        spreads.append((high - low) / 2 or gaps.min(where=gaps > 0, initial=1.0))
    return np.array(middles), np.array(spreads)


def axes_around(axes: Sequence[Axis], middles: Floats, spreads: Floats) -> list[Axis]:
    """First panels for a distribution that is known to lie there."""
    cuts = settings.GRADING[len(axes)]
    if len(axes) > 1:  # a round number is likelier to be where a symmetric law has its peak or its kink
        units = 2.0 ** np.floor(np.log2(spreads))
        middles = np.rint(middles / units) * units
    return [
        replace(
            axis,
            centres=(float(middle),)
            if min(middle - axis.low, axis.high - middle) > settings.CLEAR_OF_AN_END * spread
            else (),
            grading=tuple(float(cut * spread) for cut in cuts),
        )
        for axis, middle, spread in zip(axes, middles, spreads, strict=True)
    ]
