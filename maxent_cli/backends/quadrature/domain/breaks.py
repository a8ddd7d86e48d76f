"""The places where expressions jump, bend or blow up. Panels must end there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, product

import numpy as np

from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.switches import (
    State,
    axes_in,
    bowl_in,
    is_jagged,
    peaks_in,
    rounds,
    singular_at_zero,
    switches_of,
)
from maxent_cli.backends.quadrature.integration.crossings import Function, crossings, near_misses, padded, wide_scan
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.solver.arrays import Floats, Indices

_MOST_CORNERS = 16
_NEAR_SCAN = np.concatenate([np.geomspace(1e-3, 0.1, 3), np.linspace(0.2, 1, 5), np.geomspace(2, 1e6, 5)])


@dataclass(frozen=True, eq=False)
class _Switch:
    tree: Node
    state: State
    axes: list[int]
    bowl: Floats | None

    def vertex(self, first: int) -> Floats:
        """The bowl's lowest point on the axes from `first` on, as a matrix that acts on 1 and the axes before."""
        assert self.bowl is not None
        return np.asarray(-np.linalg.pinv(self.bowl[first + 1 :, first + 1 :]) @ self.bowl[first + 1 :, : first + 1])


class Breaks:
    """Those that do not move with the outer variables are found once."""

    def __init__(self, continuum: Continuum, trees: Sequence[Node]) -> None:
        self._continuum = continuum
        names, count = continuum.names, len(continuum.axes)
        every = [*trees, *(tree for tree in (continuum.where, continuum.prior) if tree)]
        parts = list(names.nodes(*every))
        self._jagged = {at for node in parts if is_jagged(names, node) for at in axes_in(continuum, node)}
        singular = (axes_in(continuum, arg) for node in parts for arg in singular_at_zero(node))
        self._with_moving_poles = {axes[-1] for axes in singular if len(axes) > 1}
        self._moving: list[list[_Switch]] = [[] for _ in range(count)]
        fixed: list[list[_Switch]] = [[] for _ in range(count)]
        for tree, state in dict.fromkeys(chain(*map(switches_of, parts), peaks_in(names, trees, continuum.prior))):
            axes, inside = axes_in(continuum, tree), list(names.nodes(tree))
            has_rows = any(node.kind == "name" and node.word in continuum.grid.names for node in inside)
            switch = _Switch(tree, state, axes, bowl_in(continuum, tree) if len(axes) > 1 else None)
            # On whole numbers, remainders and roundings switch at every step, and are simply summed.
            is_periodic = state is not np.sign or (not self._jagged.isdisjoint(axes) and any(map(rounds, inside)))
            for axis in axes:
                if not (is_periodic and continuum.axes[axis].is_whole):
                    (self._moving if has_rows or axis != axes[0] else fixed)[axis].append(switch)
        self.fixed = [np.empty(0)] * count
        for axis in reversed(range(count)):
            self.fixed[axis] = self._find_fixed(axis, fixed[axis])

    def marked(self, axes: Sequence[Axis]) -> list[Axis]:
        """With what the expressions make hard about each."""
        return [
            replace(
                axis,
                is_jagged=at in self._jagged and axis.is_whole,
                has_moving_poles=at in self._with_moving_poles and not axis.is_whole,
            )
            for at, axis in enumerate(axes)
        ]

    def _corners(self, axis: int, switch: _Switch) -> list[Floats]:
        """Where to hold the inner axes. Their integral has a kink where a break meets an end or another, or turns."""
        choices = []
        for at, inner in list(enumerate(self._continuum.axes))[axis + 1 :]:
            marks = [inner.low, inner.high, *self.fixed[at][:4].tolist(), float(np.clip(0, inner.low, inner.high))]
            marks = list(dict.fromkeys(mark for mark in marks if np.isfinite(mark)))
            choices.append(marks if at in switch.axes else marks[:1])
        corners = [held_at(np.array(marks), axis) for marks in islice(product(*choices), _MOST_CORNERS)]
        if switch.bowl is not None and axis < switch.axes[-1] and (vertex := switch.vertex(axis + 1)).any():
            corners.append(vertex)
        return corners

    def _find_fixed(self, axis: int, switches: list[_Switch]) -> Floats:
        outer, found = Nodes.at(np.zeros((axis, 1))), [np.empty(0)]
        for switch in switches:
            for corner in self._corners(axis, switch):
                function = along(self._continuum, switch.tree, outer, corner)
                found.append(roots_along(function, switch.state, self._continuum.axes[axis]))
        places = np.concatenate(found)
        return np.asarray(padded(np.zeros(len(places), np.intp), places, 1)[0])

    def at(self, axes: Sequence[Axis], outer: Nodes) -> Floats:
        axis = len(outer.base)
        fixed = np.broadcast_to(self.fixed[axis], (len(outer), len(self.fixed[axis])))
        if not self._moving[axis]:
            return fixed
        found, shared = [], _near_scan(axes[axis], self.fixed[axis])
        for switch in self._moving[axis]:
            scan = shared
            if switch.bowl is not None:  # two crossings on either side of the vertex could hide between neighbours
                turns = np.clip(_applied(switch.vertex(axis), outer.coordinates)[0], axes[axis].low, axes[axis].high)
                scan = np.sort(np.column_stack([np.broadcast_to(shared, (len(outer), len(shared))), turns]), axis=1)
            for corner in self._corners(axis, switch):
                function = along(self._continuum, switch.tree, outer, corner)
                found.append(crossings(function, switch.state, scan, len(outer)))
        owner, places = (np.concatenate(part) for part in zip(*found, strict=True))
        return np.hstack([fixed, padded(owner, places, len(outer))])


def held_at(values: Floats, axis: int) -> Floats:
    """For `along`: the axes after this one stay at these values."""
    return np.column_stack([values, np.zeros((len(values), axis + 1))])


def _applied(matrix: Floats, coordinates: Floats) -> Floats:
    return np.asarray(matrix[:, :1] + matrix[:, 1:] @ coordinates)


def along(continuum: Continuum, tree: Node, outer: Nodes, inner: Floats) -> Function:
    """The tree along the axis that follows `outer`. The later axes are `inner` times 1 and those up to this one."""

    def values(owner: Indices, coordinate: Floats) -> Floats:
        base, offset = np.zeros((2, len(continuum.axes), len(owner)))
        axis = len(outer.base)
        base[:axis], offset[:axis], offset[axis] = outer.base[:, owner], outer.offset[:, owner], coordinate
        offset[axis + 1 :] = _applied(inner, base[: axis + 1] + offset[: axis + 1])
        scope = continuum.scope(Nodes(outer.row[owner], base, offset, np.zeros(len(owner))))
        try:
            return scope.points.flat(numbers(tree, scope))
        except ProblemError:  # a comparison of labels, whose own conditions are looked at separately
            return np.zeros(len(owner))

    return values


def roots_along(function: Function, state: State, axis: Axis, anchors: Sequence[float] = ()) -> Floats:
    scan = wide_scan(axis.low, axis.high, list(anchors))
    if state is np.sign and len(dips := near_misses(function, scan)):
        scan = wide_scan(axis.low, axis.high, [*anchors, *dips.tolist()])
    roots = crossings(function, state, scan, 1)[1]
    return roots[(roots > axis.low) & (roots < axis.high)]


def _near_scan(axis: Axis, fixed: Floats) -> Floats:
    ends = [end for end in (axis.low, axis.high) if np.isfinite(end)]
    anchors = np.array([*ends, *axis.centres[:2]] or [0.0])[:, None]
    size = axis.high / 2 - axis.low / 2 if len(ends) == 2 else axis.ladder[len(axis.ladder) // 2]
    steps = size * np.concatenate([-_NEAR_SCAN, [0], _NEAR_SCAN])
    points = np.unique(np.concatenate([(anchors + steps).ravel(), fixed[:20], [0]]))
    return np.asarray(points[(points >= axis.low) & (points <= axis.high)])
