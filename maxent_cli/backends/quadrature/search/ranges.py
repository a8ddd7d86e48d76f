"""The range of a moment on a continuum, from the ranges on ever wider rules.

An end may be infinite, or approached only by mass ever further out. It is found by search, and so is no proof.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Bounds
from maxent_cli.backends.driver.problem import FeasibleSet, Undecidable, Vertex
from maxent_cli.backends.driver.ranges import span_of
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search.mesh import Mesh
from maxent_cli.language.tree import Node
from maxent_cli.model.model import Model
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask

_WIDTHS = (1e2, 1e4, 1e6)
# High powers can span more than a linear program resolves. It is then given this power of each width.
_NARROWER = 0.4
# Of the nodes on which the constraints can be met, this many are added to each rule.
_FEASIBLE_NODES_KEPT = 3000
# The extreme distribution sits on a few atoms. Points are added round them, at these decades of distance in turn.
_MOST_ATOMS = 60
_POINTS_ROUND_AN_ATOM = 100
_CLOSER_LOOKS = ((-2.5, 0.0), (-4.0, -1.2), (-5.5, -2.4), (-7.0, -3.6))
# Leaving some axes still lets a point follow an edge.
_CHANCE_OF_MOVING = 0.6
# About where a panel's first node lies, as a share of its length.
_NEAREST_NODE = 3e-3
# The digits that this gives, of which the last two are in doubt: with one axis, with several, and under limits.
_DIGITS, _DIGITS_WITH_SEVERAL_AXES, _DIGITS_UNDER_LIMITS = 7, 5, 3
_RANGE_ROUNDING = 1e-13
# An end has a limit if each widening moves it less than this share of the last; none if it still moves by the second.
_CONVERGING = 0.6
_SURELY_GROWING = 0.01


@entity
class RangeSearch:
    """The ranges of a model's moments. `feasible` holds nodes on which its constraints can be met."""

    model: Model
    feasible: Nodes

    def range_of(self, problem: FeasibleSet, subject: Node | int, condition: Node | None) -> Bounds | None:
        """The range of E[subject | condition], under the targets that `problem` has. It may raise `Undecidable`."""
        mesh = Mesh.plain(self.model, *(tree for tree in (subject, condition) if isinstance(tree, Node))).located()
        moment = problem.targets.is_bounded, subject, condition
        try:
            spans = [self._within(mesh, width, *moment) for width in _WIDTHS]
        except Undecidable:
            spans = [self._within(mesh, width**_NARROWER, *moment) for width in _WIDTHS]
        if None in spans:
            return None
        lows, highs = np.array(spans).T
        finite = [end for end in (lows[0], highs[0]) if math.isfinite(end)]
        size = highs[0] - lows[0] if len(finite) == 2 else max(map(abs, finite), default=0.0)
        digits = _DIGITS_UNDER_LIMITS if mesh.has_limits else _DIGITS_WITH_SEVERAL_AXES if mesh.windows[1:] else _DIGITS
        low, high = 0.0 - _limit(-lows, size, digits), _limit(highs, size, digits)
        if math.isinf(high - low) and problem.targets.is_bounded.any():
            # An end that creeps on, as it does beside E[log(x)], is still within the subject's own range.
            own = self.range_of(problem.only(np.zeros(len(problem.sizes), bool)), subject, condition) or (low, high)
            return own[0] if math.isinf(low) else low, own[1] if math.isinf(high) else high
        return low, high

    def _within(
        self, mesh: Mesh, width: float, columns: Mask, subject: Node | int, condition: Node | None
    ) -> Bounds | None:
        """The range on a seed of this width, with more and more points round the atoms of the extreme distributions."""

        def range_on(nodes: Nodes) -> tuple[Bounds | None, Nodes]:
            extremes = mesh.problem_on(nodes).only(columns).extremes(subject, condition)
            is_atom = np.zeros(len(nodes), bool)

            def maximise(values: Floats) -> Vertex:
                vertex = extremes.maximise(values)
                is_atom[vertex.p > 0] = True
                return vertex

            return span_of(extremes._replace(maximise=maximise)), nodes.take(is_atom)

        nodes, random = mesh.seed(width), np.random.default_rng(0)
        if mesh.has_limits:  # extra points would upset the volumes
            return range_on(nodes)[0]
        nodes = Nodes.joined([nodes, self.feasible.take(random.permutation(len(self.feasible))[:_FEASIBLE_NODES_KEPT])])
        span, atoms = range_on(nodes)
        if span is None:
            return None
        with suppress(Undecidable):
            for decades in _CLOSER_LOOKS:
                # The atoms alone are enough to start from, and make a far smaller program than the seed does.
                closer, atoms = range_on(Nodes.joined([atoms, _scattered(mesh, width, atoms, decades, random)]))
                if closer is None:
                    break
                span = min(span[0], closer[0]), max(span[1], closer[1])
        return span


def _scattered(mesh: Mesh, width: float, atoms: Nodes, decades: Bounds, random: np.random.Generator) -> Nodes:
    """Points round the atoms, at distances of 10^decades times the local scale, and within the seed of this width."""
    axes = mesh.seed_axes(width)
    points = atoms.take(np.arange(len(atoms))[:_MOST_ATOMS].repeat(_POINTS_ROUND_AN_ATOM * len(axes)))
    distances, is_kept = 10 ** random.uniform(*decades, len(points)), np.ones(len(points), bool)
    for window, axis, base, offset in zip(mesh.windows, axes, points.base, points.offset, strict=True):
        steps = (
            random.standard_normal(len(points)) * distances * (window.finest + np.abs(base + offset - window.middle))
        )
        steps *= random.random(len(points)) < (_CHANCE_OF_MOVING if axes[1:] else 1)
        offset += np.rint(steps) if axis.is_whole else steps
        # No nearer to an end than the seed's own nodes, so that a pole grows from one width to the next as a tail does.
        is_kept &= np.minimum(base - axis.low + offset, axis.high - base - offset) >= _NEAREST_NODE * axis.grading[0]
    points = replace(points, log_weight=np.zeros(len(points)))
    return mesh.continuum.inside(points.take(is_kept & mesh.covers(axes, points)))


def _limit(highs: Floats, size: float, digits: int) -> float:
    """The limit of a range's upper end as the rule widens, from three of its values, by Aitken's Δ² process."""
    first, second = np.diff(highs)
    doubt, is_converging = 100 / 10**digits, second < _CONVERGING * first
    is_growing = first > 0 and not is_converging and second > min(doubt, _SURELY_GROWING) * max(abs(highs[0]), size)
    if is_growing or not np.isfinite(highs).all():
        return math.inf
    limit = highs[2] + (second**2 / (first - second) if second > 0 and is_converging else 0.0)
    is_noise = abs(limit) <= min(2 * np.ptp(highs) + _RANGE_ROUNDING * size, doubt * size)
    return 0.0 if is_noise else float(f"{limit:.{digits}g}")
