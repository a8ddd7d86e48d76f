"""The places where expressions jump, bend, blow up or change quickly. Panels must end there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, product

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.enclosures import Degrees, Segments
from maxent_cli.backends.quadrature.domain.switches import (
    axes_in,
    is_jagged,
    quadratics_in,
    rounds,
    shapes_in,
    singular_at_zero,
    switches_of,
)
from maxent_cli.backends.quadrature.integration.crossings import State, crossings, padded, wide_scan
from maxent_cli.backends.quadrature.integration.narrow import Flanked, IsFelt, narrow_features
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Node
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices

# Where an inner axis is first looked at, for each outer node, in units of its scale.
_NEAR_SCAN = np.concatenate([np.geomspace(1e-3, 0.1, 3), np.linspace(0.2, 1, 5), np.geomspace(2, 1e6, 5)])


@entity
class Line:
    """A tree along the axis that follows `outer`. The later axes are `inner` times 1 and those up to this one."""

    continuum: Continuum
    tree: Node
    outer: Nodes
    inner: Floats

    @cached_property
    def _degrees(self) -> Degrees:
        axis, variables = len(self.outer.base), list(self.continuum.intervals)
        following = (name for name, slope in zip(variables[axis + 1 :], self.inner[:, -1], strict=True) if slope)
        return Degrees(self.continuum.names, [variables[axis], *following])

    @cached_property
    def degree(self) -> float:
        return self._degrees.of(self.tree)

    def _segments(self, owner: Indices, points: Floats) -> Segments:
        axis, outer = len(self.outer.base), self.outer.take(owner).repeated(points.shape[1])
        base, offset = np.zeros((2, len(self.continuum.axes), points.size))
        base[:axis], offset[:axis], offset[axis] = outer.base, outer.offset, points.ravel()
        offset[axis + 1 :] = self.inner[:, :1] + self.inner[:, 1:] @ (base[: axis + 1] + offset[: axis + 1])
        return Segments(self.continuum.scope(replace(outer, base=base, offset=offset)), len(owner), self._degrees)

    def values(self, owner: Indices, points: Floats) -> Floats:
        try:
            return self._segments(owner, points).values(self.tree)
        except ProblemError:  # a comparison of labels, whose own conditions are looked at separately
            return np.zeros(points.shape)

    def enclosure(self, owner: Indices, points: Floats) -> tuple[Floats, Floats, Floats]:
        with_middles = points.repeat(2, axis=1)[:, :-1]
        with_middles[:, 1::2] = points[:, :-1] / 2 + points[:, 1:] / 2
        segments = self._segments(owner, with_middles)
        try:
            return segments.values(self.tree)[:, ::2], *segments.enclosure(self.tree)
        except ProblemError:
            return np.zeros(points.shape), np.zeros(points[:, 1:].shape), np.zeros(points[:, 1:].shape)


@entity
class _Source:
    """An expression that makes break points: where its state changes or, if it has none, round its narrow features."""

    tree: Node
    state: State | None
    axes: list[int]
    quadratics: list[Floats]


class BreakPoints:
    """Those that do not move with the outer variables are found once."""

    def __init__(self, continuum: Continuum, trees: Sequence[Node]) -> None:
        self._continuum = continuum
        names, count = continuum.names, len(continuum.axes)
        trees = [*trees, *([continuum.where] if continuum.where else [])]
        parts = list(names.nodes(*trees, *([continuum.prior] if continuum.prior else [])))
        self._jagged = {at for node in parts if is_jagged(names, node) for at in axes_in(continuum, node)}
        singular = (axes_in(continuum, arg) for node in parts for arg in singular_at_zero(node))
        self._with_moving_poles = {axes[-1] for axes in singular if len(axes) > 1}
        self._moving: list[list[_Source]] = [[] for _ in range(count)]
        fixed: list[list[_Source]] = [[] for _ in range(count)]
        shapes = shapes_in(names, Degrees(names, continuum.intervals), trees, continuum.prior)
        for tree, state in dict.fromkeys(chain(*map(switches_of, parts), ((shape, None) for shape in shapes))):
            axes, inside = axes_in(continuum, tree), list(names.nodes(tree))
            has_rows = any(node.kind == "name" and node.word in continuum.grid.names for node in inside)
            source = _Source(tree, state, axes, quadratics_in(continuum, tree) if len(axes) > 1 else [])
            # On whole numbers, remainders and roundings switch at every step, and are simply summed.
            is_periodic = state not in (np.sign, None) or (
                not self._jagged.isdisjoint(axes) and any(map(rounds, inside))
            )
            for axis in axes:
                if not (is_periodic and continuum.axes[axis].is_whole):
                    (self._moving if has_rows or axis != axes[0] else fixed)[axis].append(source)
        # For each axis: the breaks; the same with the centres of narrow features; and those features.
        self.roots, self.fixed = [np.empty(0)] * count, [np.empty(0)] * count
        self._features: list[list[Flanked]] = [[] for _ in range(count)]
        for axis in reversed(range(count)):
            if fixed[axis]:
                self._find_fixed(axis, fixed[axis])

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

    def _lines(self, source: _Source, outer: Nodes) -> Iterator[Line]:
        """The inner axes' integral has a kink where a break meets an end or another break, or turns back."""
        axis, choices = len(outer.base), []
        for at, inner in list(enumerate(self._continuum.axes))[axis + 1 :]:
            breaks = self.fixed[at][: settings.MOST_MARKS_AN_EDGE].tolist()
            marks = [inner.low, inner.high, *breaks, float(np.clip(0, inner.low, inner.high))]
            marks = list(dict.fromkeys(mark for mark in marks if np.isfinite(mark)))
            choices.append(marks if at in source.axes else marks[:1])
        for held in islice(product(*choices), settings.MOST_EDGES):
            yield Line(self._continuum, source.tree, outer, held_at(np.array(held), axis))
        for quadratic in source.quadratics if axis < source.axes[-1] else ():
            later = quadratic[axis + 2 :]
            if (vertex := -np.linalg.pinv(later[:, axis + 2 :]) @ later[:, : axis + 2]).any():
                yield Line(self._continuum, source.tree, outer, vertex)

    def _find_fixed(self, at: int, sources: list[_Source]) -> None:
        axis, outer = self._continuum.axes[at], Nodes.at(np.zeros((at, 1)))
        roots, centres, searched = [np.empty(0)], [], self._continuum.searched
        for source in sources:
            for line in self._lines(source, outer):
                if (key := (source.tree, source.state, at, line.inner.tobytes())) not in searched:
                    searched[key] = (
                        roots_along(line, source.state, axis)
                        if source.state
                        else _narrow(line, axis, 0.0, settings.FURTHEST_FEATURE)
                    )
                if isinstance(found := searched[key], Flanked):
                    self._features[at].append(found)
                    centres.append(found.centres)
                else:
                    roots.append(found)
        self.roots[at], self.fixed[at] = _inside(axis, np.hstack(roots)), _inside(axis, np.hstack(roots + centres))

    def at(self, axes: Sequence[Axis], outer: Nodes, is_felt: IsFelt | None = None) -> Floats:
        """For each outer node, the break points along the next axis, padded with NaN."""
        at, rows = len(outer.base), len(outer)
        axis, roots = axes[at], np.broadcast_to(self.roots[at], (rows, len(self.roots[at])))
        found, features = [], [each.for_each_of(rows) for each in self._features[at]]
        for source in self._moving[at]:
            for line in self._lines(source, outer):
                if source.state:
                    found.append(crossings(line, source.state, _near_scan(axis, self.fixed[at]), rows))
                else:
                    middle = np.clip(next(iter(axis.centres), 0.0), axis.low, axis.high)
                    features.append(_narrow(line, axis, middle, settings.FURTHEST_INNER_FEATURE * _scale(axis)))
        # A spike in several variables is narrow along every row, and far too faint to matter in most.
        found += [each.break_points(is_felt if at and not axis.is_whole else None) for each in features]
        if not found:
            return roots
        found.append((np.arange(rows).repeat(roots.shape[1]), roots.ravel()))
        owner, places = (np.concatenate(part) for part in zip(*found, strict=True))
        return padded(owner, places, rows)


def _inside(axis: Axis, places: Floats) -> Floats:
    places = places[(places > axis.low) & (places < axis.high)]
    return padded(np.zeros(len(places), np.intp), places, 1).ravel()


def held_at(values: Floats, axis: int) -> Floats:
    """For a `Line`: the axes after this one stay at these values."""
    return np.column_stack([values, np.zeros((len(values), axis + 1))])


def roots_along(line: Line, state: State, axis: Axis, *, needs_all: bool = True) -> Floats:
    roots = crossings(line, state, wide_scan(axis.low, axis.high), 1, needs_all=needs_all)[1]
    return roots[(roots > axis.low) & (roots < axis.high)]


def _narrow(line: Line, axis: Axis, middle: float, reach: float) -> Flanked:
    """An endless axis is searched as far as `reach` from `middle`."""
    low, high = (end if np.isfinite(end) else middle + np.sign(end) * reach for end in (axis.low, axis.high))
    owner, centres, widths = narrow_features(line, low, high, len(line.outer))
    is_narrow = widths < settings.BROAD_FEATURE * (high - low)
    # What only grows is steepest where the search stops.
    for end, searched in ((axis.low, low), (axis.high, high)):
        is_narrow &= (end == searched) | (np.abs(centres - searched) > settings.BROAD_FEATURE * (high - low))
    owner, centres, widths = owner[is_narrow], centres[is_narrow], widths[is_narrow]
    if len(line.continuum.axes) == 1:
        return Flanked.at_every_scale(owner, centres, widths, axis.high - axis.low)
    return Flanked.sparingly(owner, centres, widths, line)


def _scale(axis: Axis) -> float:
    return (
        axis.high / 2 - axis.low / 2
        if np.isfinite([axis.low, axis.high]).all()
        else axis.grading[len(axis.grading) // 2]
    )


def _near_scan(axis: Axis, fixed: Floats) -> Floats:
    ends = [end for end in (axis.low, axis.high) if np.isfinite(end)]
    anchors = np.array([*ends, *axis.centres[:2]] or [0.0])[:, None]
    steps = _scale(axis) * np.concatenate([-_NEAR_SCAN, [0], _NEAR_SCAN])
    points = np.unique(np.concatenate([(anchors + steps).ravel(), fixed[: settings.MOST_EDGES], [0]]))
    return np.asarray(points[(points >= axis.low) & (points <= axis.high)])
