"""Quadrature nodes as points of the support."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import field, replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.narrow import Flanked
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.language.anchored import Anchored
from maxent_cli.language.evaluate import condition
from maxent_cli.language.logarithms import signed_log
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.judging import holds
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Part, Points, Values
from maxent_cli.model.support.domains import Interval
from maxent_cli.model.support.kinds import Endless, Support
from maxent_cli.model.support.space import Space, log_prior_at
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask


@entity
class Continuum:
    """An endless range's coordinate counts steps from its finite end, or from 0."""

    names: Names
    intervals: Mapping[str, Interval]
    grid: Points
    where: Node | None = None
    prior: Node | None = None
    # What `BreakPoints` has found along fixed lines, since every query meets the model's own breaks again.
    searched: dict[Hashable, Floats | Flanked] = field(default_factory=dict, init=False)

    @staticmethod
    def of(support: Support, names: Names) -> "Continuum":
        assert isinstance(support, Endless)
        return Continuum(names, support.intervals, Points.grid(support.finite), support.where, support.prior)

    def along(self, *variables: str) -> "Continuum":
        """With these axes, in this order."""
        return replace(self, intervals={name: self.intervals[name] for name in variables})

    @cached_property
    def axes(self) -> list[Axis]:
        return [
            Axis(-0.5 if math.isfinite(i.low) else i.low, 0.5 if math.isfinite(i.high) else i.high, is_whole=True)
            if i.step
            else Axis(i.low, i.high)
            for i in self.intervals.values()
        ]

    @property
    def is_bounded(self) -> bool:
        return all(math.isfinite(axis.high - axis.low) for axis in self.axes)

    @cached_property
    def is_restricted(self) -> bool:
        """By `where`, or by a condition in the prior."""
        return bool(self.where or (self.prior and any(node.kind == "compare" for node in self.names.nodes(self.prior))))

    def value_of(self, name: str, coordinate: Floats) -> Floats:
        interval = self.intervals[name]
        if not interval.step:
            return coordinate
        per_unit = 1 / interval.step  # dividing by 10 gives 0.3, where multiplying by 0.1 does not
        return _origin(interval) + (coordinate / per_unit if per_unit.is_integer() else coordinate * interval.step)

    def coordinate_of(self, name: str, value: Floats) -> Floats:
        interval = self.intervals[name]
        return (value - _origin(interval)) / interval.step if interval.step else value

    def scope(self, nodes: Nodes) -> PointScope:
        columns: dict[str, Values] = {}
        # A guard adds nothing to a sum, so it is enough that it stays clear of its anchor.
        nearest = settings.ANCHORED_OFFSET * np.where(nodes.log_weight > -np.inf, 1, settings.GUARD_SHARE)
        for (name, interval), base, offset in zip(self.intervals.items(), nodes.base, nodes.offset, strict=False):
            needs_digits = not interval.step and (np.abs(offset) < nearest * np.abs(base)).any()
            columns[name] = Anchored(base, offset) if needs_digits else self.value_of(name, base + offset)
        finite = self.grid.take(nodes.row).parts if self.grid.parts else ()
        return PointScope(self.names, Points((len(nodes),), (*finite, Part(columns))))

    def log_prior(self, scope: PointScope) -> Floats:
        """−inf outside `where`, and NaN where the prior is undefined or negative."""
        logs = np.zeros(scope.points.size)
        if self.prior:
            sign, size = signed_log(self.prior, scope)
            logs = logs + np.where((sign < 0) & (size > -np.inf), np.nan, size)
        if self.where:
            inside = condition(self.where, scope)
            logs = np.where(inside == 0, -np.inf, logs + 0 * inside)
        return logs

    def inside(self, nodes: Nodes) -> Nodes:
        """Those in the volume that `where` leaves. A surface such as x + y = 1 has none, though nodes can lie on it."""
        if self.where and len(nodes):
            nodes = nodes.take(holds(self.where, self.scope(nodes)))
        if not self.is_restricted:
            return nodes
        steps = settings.THINNEST_REGION * np.abs(nodes.coordinates)
        return nodes.take(self.has_room(nodes, steps, lambda moved: self.log_prior(self.scope(moved)) != -np.inf))

    def has_room(self, nodes: Nodes, steps: Floats, stays: Callable[[Nodes], Mask]) -> Mask:
        """Whether each node can take its step along every continuous axis, one way or the other, and stay in a set."""
        roomy = np.ones(len(nodes), bool)
        for at, axis in enumerate(self.axes):
            stuck = np.flatnonzero(roomy & (not axis.is_whole))
            for side in (-1, 1):
                if len(stuck):
                    moved = nodes.take(stuck)
                    moved.offset[at] += side * np.broadcast_to(steps[at], len(nodes))[stuck]
                    place = moved.coordinates[at]
                    stuck = stuck[~(stays(moved) & (place >= axis.low) & (place <= axis.high))]
            roomy[stuck] = False
        return roomy

    def space(self, nodes: Nodes) -> Space:
        """Of nodes that are `inside`."""
        scope = self.scope(nodes)
        return Space(scope, log_prior_at(self.prior, scope) + nodes.log_weight, np.ones(1), log_volume=nodes.log_weight)


def _origin(interval: Interval) -> float:
    return next((end for end in (interval.low, interval.high) if math.isfinite(end)), 0.0)
