"""A *continuum* is a support with continuous or endless variables, as axes that nodes can be placed on."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.backends.quadrature.integration.panels import GUARD_SHARE
from maxent_cli.language.anchored import Anchored
from maxent_cli.language.evaluate import condition, numbers
from maxent_cli.language.logarithms import signed_log
from maxent_cli.language.tree import Node
from maxent_cli.language.uses import nodes_of, uses
from maxent_cli.model.evaluation.judging import holds
from maxent_cli.model.evaluation.points import Part, Points, PointScope, Values
from maxent_cli.model.support.domains import Interval
from maxent_cli.model.support.kinds import Endless, Support
from maxent_cli.model.support.space import Space, log_prior_at
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats

# A node this near its anchor, relative to the anchor's size, is evaluated as anchor + offset to keep its digits.
ANCHORED_OFFSET = 2e-4
# A region thinner than this share of its coordinates is a surface that rounding has thickened.
THINNEST_REGION = 1e-13
# A direction, by axis, that no surface is likely to lie along.
ASKEW = np.array([[1.0], [-0.618], [0.371]])


@entity
class Continuum:
    """An endless range's coordinate counts steps from its finite end, or from 0. Any other is the variable's value."""

    intervals: Mapping[str, Interval]
    # Every combination of the finite variables.
    grid: Points
    where: Node | None = None
    prior: Node | None = None

    @staticmethod
    def of(support: Support) -> "Continuum":
        assert isinstance(support, Endless)
        return Continuum(support.intervals, Points.grid(support.finite), support.where, support.prior)

    def along(self, *variables: str) -> "Continuum":
        """The continuum of only these axes, in this order."""
        return replace(self, intervals={name: self.intervals[name] for name in variables})

    @cached_property
    def axes(self) -> list[Axis]:
        return [
            Axis(-0.5 if math.isfinite(each.low) else each.low, 0.5 if math.isfinite(each.high) else each.high, True)
            if each.step
            else Axis(each.low, each.high)
            for each in self.intervals.values()
        ]

    @cached_property
    def known_breaks(self) -> dict[Hashable, Floats]:
        """What has been found along fixed lines, since every query meets the model's own break points again."""
        return {}

    @property
    def continuous(self) -> tuple[str, ...]:
        """The variables that are real, and not an endless range."""
        return tuple(name for name, interval in self.intervals.items() if not interval.step)

    @property
    def volume(self) -> float:
        """Before `where` takes any away."""
        return self.grid.size * math.prod(axis.length for axis in self.axes)

    @cached_property
    def is_restricted(self) -> bool:
        """Whether `where`, or a condition in the prior, may leave out part of it."""
        return bool(self.where) or any(node.kind == "compare" for node in nodes_of(self.prior))

    def axes_in(self, tree: Node) -> list[int]:
        """The numbers of the axes that a tree depends on."""
        columns = uses(tree).columns
        return [at for at, name in enumerate(self.intervals) if name in columns]

    def value_of(self, name: str, coordinate: Floats) -> Floats:
        interval = self.intervals[name]
        if not interval.step:
            return coordinate
        origin = Axis(interval.low, interval.high).anchors[0]
        per_unit = 1 / interval.step  # dividing by 10 gives 0.3, where multiplying by 0.1 does not
        return origin + (coordinate / per_unit if per_unit.is_integer() else coordinate * interval.step)

    def scope(self, nodes: Nodes) -> PointScope:
        """The variables' values at some nodes."""
        columns: dict[str, Values] = {}
        # A guard adds nothing to a sum, so it is enough that it stays clear of its anchor.
        nearest = ANCHORED_OFFSET * np.where(nodes.log_weight > -np.inf, 1, GUARD_SHARE)
        for (name, interval), base, offset in zip(self.intervals.items(), nodes.base, nodes.offset, strict=True):
            needs_digits = not interval.step and (np.abs(offset) < nearest * np.abs(base)).any()
            columns[name] = Anchored(base, offset) if needs_digits else self.value_of(name, base + offset)
        return PointScope(Points((len(nodes),), (*self.grid.take(nodes.row).parts, Part(columns))))

    def log_prior(self, scope: PointScope) -> Floats:
        """The prior's logarithm: −inf outside `where`, and NaN where it is undefined or negative."""
        logs = np.zeros(scope.points.size)
        if self.prior:
            sign, size = signed_log(self.prior, scope)
            logs += np.where((sign < 0) & (size > -np.inf), np.nan, size)
        if self.where:
            inside = condition(self.where, scope)
            logs = np.where(inside == 0, -np.inf, logs + 0 * inside)
        return logs

    def inside(self, nodes: Nodes) -> Nodes:
        """The nodes in the volume that `where` leaves. A surface such as x + y = 1 has none, even with nodes on it."""
        if not (self.is_restricted and len(nodes)):
            return nodes
        if self.where:
            nodes = nodes.take(holds(self.where, self.scope(nodes)))
        is_real = [[not axis.is_whole] for axis in self.axes]
        step = THINNEST_REGION * np.abs(nodes.coordinates) * ASKEW[: len(is_real)] * is_real
        moved = (replace(nodes, offset=nodes.offset + side * step) for side in (-1, 1))
        return nodes.take(np.any([self.log_prior(self.scope(each)) != -np.inf for each in moved], axis=0))

    def space(self, nodes: Nodes) -> Space:
        """Nodes that are `inside`, as the outcomes of a finite problem."""
        scope = self.scope(nodes)
        return Space(scope, log_prior_at(self.prior, scope) + nodes.log_weight, np.ones(1), log_volume=nodes.log_weight)


def values_at(tree: Node, scope: PointScope) -> Floats:
    """A tree's value at each point, unjudged: it may be NaN or infinite."""
    return np.asarray(scope.points.flat(numbers(tree, scope)), np.float64)
