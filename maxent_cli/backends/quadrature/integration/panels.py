"""A *panel* is a stretch of an axis that one Gauss-Legendre rule covers.

It is measured from an *anchor*: an end of the axis, a break point, or the middle of the mass. The integrand may have a
kink or a pole there, and distances from it keep their digits however small they are.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from maxent_cli.backends.quadrature.integration.nodes import SMALLEST, Axis, Nodes, Parallel
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices, Mask

# Nodes in a panel: enough for 1e-12 across e^±10, and fewer where a few digits will do.
ORDER = 20
LOW_ORDER = 12
# A panel whose far end is this many times its near end spaces its nodes on a log scale.
LOGARITHMIC_RATIO = 4.5
# Fewer whole numbers than this are summed one by one: a longer run leaves room for a rule's nodes to be whole.
SHORTEST_SAMPLED = 400
# Past this, neighbouring whole numbers are too close for a sum to differ from an integral.
AS_GOOD_AS_REAL = 1e13
# A weightless guard node lies this share of the way from each edge to the first node.
GUARD_SHARE = 1e-4
# The decay of the Legendre coefficients is extrapolated as if it were this many times slower.
DECAY_MARGIN = 10.0


@entity
class Panels(Parallel):
    """Each panel covers anchor + sign × [near, far], for the outer node numbered `owner`."""

    owner: Indices
    anchor: Floats
    sign: Floats
    near: Floats
    far: Floats
    # How often it has been cut back towards its anchor.
    depth: Indices
    # Whether the axis goes on beyond it, unexplored.
    is_outermost: Mask

    @property
    def is_logarithmic(self) -> Mask:
        return (self.near > 0) & (self.far > LOGARITHMIC_RATIO * self.near)

    def cut_at(self, distance: Floats) -> "Panels":
        """The two parts of each panel."""
        inner = replace(self, far=distance, depth=self.depth + 1, is_outermost=np.zeros(len(self), bool))
        return Panels.joined([inner, replace(self, near=distance)])

    def in_runs_of(self, length: int) -> "Panels":
        """The same stretches of whole numbers, with each short one as runs that a rule can sum in full."""
        size = self.far - self.near
        step = np.where(size < SHORTEST_SAMPLED, length, size)
        parent = np.arange(len(self)).repeat(np.ceil(size / step).astype(np.intp))
        runs, step = self.take(parent), step[parent]
        near = runs.near + step * (np.arange(len(parent)) - np.searchsorted(parent, parent))
        far = np.minimum(near + step, runs.far)
        return replace(runs, near=near, far=far, is_outermost=runs.is_outermost & (far == runs.far))

    def distance_at(self, fractions: Floats | float, is_whole: bool) -> tuple[Floats, Floats]:
        """The distance from the anchor at these fractions of each panel, and its derivative: panels × fractions.

        Beside an anchor that keeps failing, distances go as squares, which makes a square root there smooth.
        """
        near, far = self.near[:, None], self.far[:, None]
        distance = near + (far - near) * fractions
        stretch = (far - near).repeat(distance.shape[1], axis=1)
        if (is_log := self.is_logarithmic[:, None]).any():
            width = np.log(far) - np.log(near)
            np.exp(np.log(near) + width * fractions, out=distance, where=is_log)
            np.multiply(distance, width, out=stretch, where=is_log)
        if not is_whole and (is_squared := (near == 0) & (self.depth[:, None] > 1)).any():
            np.multiply(far, fractions**2, out=distance, where=is_squared)
            np.multiply(far, 2 * fractions, out=stretch, where=is_squared)
        return distance, stretch


def first_panels(axis: Axis, breaks: Floats) -> Panels:
    """Panels that grow from each anchor halfway to the next. `breaks` is outer nodes × points, padded with NaN."""
    fixed, grading, reach = np.array(axis.anchors), np.array(axis.grading), np.array(axis.reach)
    if axis.is_whole:  # a number at which a comparison turns gets a panel of its own
        breaks = np.hstack([np.rint(breaks) - 0.5, np.rint(breaks) + 0.5])
        fixed, grading, reach = np.floor(fixed) + 0.5, np.ceil(grading), np.ceil(reach)
    anchors = np.hstack([np.tile(fixed, (len(breaks), 1)), np.where(np.isnan(breaks), fixed[0], breaks)])
    anchors = np.sort(anchors.clip(axis.low, axis.high))
    gaps = np.diff(anchors)
    # Outer nodes × anchors × (down, up): how far each anchor's panels go.
    lengths = np.empty((*anchors.shape, 2))
    lengths[:, :-1, 1] = halves = gaps // 2 if axis.is_whole else gaps / 2
    lengths[:, 1:, 0] = gaps - halves
    lengths[:, 0, 0], lengths[:, -1, 1] = np.isinf([axis.low, axis.high]) * reach
    cuts = np.array(sorted({0, *grading, np.inf}))
    owner, place, side, rung = np.nonzero(cuts[:-1] < lengths[..., None])
    length = lengths[owner, place, side]
    far = np.minimum(cuts[rung + 1], length)
    is_outermost = (place == side * gaps.shape[1]) & (far == length)
    return Panels(owner, anchors[owner, place], 2.0 * side - 1, cuts[rung], far, np.zeros_like(owner), is_outermost)


@lru_cache(maxsize=4096)
def unit_rule(order: int, length: float = np.inf) -> tuple[Floats, Floats, Floats]:
    """Nodes and weights on 0..1, and the matrix from weighted values to the coefficients of orthogonal polynomials.

    It is Gauss's rule and Legendre's polynomials (Golub and Welsch 1969). For a sum over `length` whole numbers, each
    node moves to the nearest of those, and the polynomials are Gram's, which are orthogonal over evenly spaced points.
    """
    degree = np.arange(1, order)
    nodes = (np.linalg.eigvalsh(np.diag(degree / np.sqrt(4.0 * degree**2 - 1), -1)) + 1) / 2
    if length < np.inf:
        nodes = (np.floor(nodes * length) + 0.5) / length
    values = [np.ones(order), 2 * nodes - 1]
    for k in range(1, order - 1):
        values.append(((2 * k + 1) * values[1] * values[k] - k * (1 - (k / length) ** 2) * values[k - 1]) / (k + 1))
    inverse = np.linalg.inv(values)
    return nodes, inverse[:, 0], inverse / inverse[:, :1]


class PanelRules:
    """The nodes of each panel, as panels × nodes. The first and last weigh nothing: they guard its edges."""

    def __init__(self, panels: Panels, order: int, is_whole: bool) -> None:
        self.panels = panels = panels.in_runs_of(order) if is_whole else panels
        self.order = order
        nodes, weights, _ = unit_rule(order)
        guard = GUARD_SHARE * nodes[0]
        self.distance, stretch = panels.distance_at(np.hstack([guard, nodes, 1 - guard]), is_whole)
        weight = stretch * np.hstack([0, weights, 0])
        # Panels of whole numbers are summed in full, or at a sample of their terms, or only roughly estimated.
        self.is_exact = self._is_rough = np.zeros(len(panels), bool)
        self._sampled: dict[float, Mask] = {}
        if is_whole:
            self._move_to_whole_numbers(weight)
        self.log_weight = np.log(weight)

    def _move_to_whole_numbers(self, weight: Floats) -> None:
        near, lengths, is_log = self.panels.near, self.panels.far - self.panels.near, self.panels.is_logarithmic
        self.is_exact = exact = lengths <= self.order
        self._is_rough = ~exact & is_log & (near < AS_GOOD_AS_REAL)
        steps = np.arange(-1, self.order + 1)
        terms = steps.clip(0, lengths[exact, None] - 1)
        self.distance[exact], weight[exact] = near[exact, None] + terms, terms == steps
        is_sampled = ~exact & ~is_log & (lengths < AS_GOOD_AS_REAL)
        for length in set(lengths[is_sampled]):
            self._sampled[length] = alike = is_sampled & (lengths == length)
            nodes, weights, _ = unit_rule(self.order, length)
            self.distance[alike, 1:-1] = near[alike, None] + np.floor(nodes * length)
            weight[alike, 1:-1] = weights * length
        self.distance = np.floor(self.distance) + 0.5

    def nodes(self, outer: Nodes) -> Nodes:
        """Every node, panel after panel, as a point of the outer axes and this one."""
        panels, width = self.panels, self.order + 2
        offsets = (panels.sign[:, None] * self.distance).ravel()
        return outer.extended(panels.owner.repeat(width), panels.anchor.repeat(width), offsets, self.log_weight.ravel())

    def coefficients(self, weighted: Floats, degrees: Sequence[int]) -> Floats:
        """Some coefficients of the polynomial through each panel's values, given as … × panels × nodes, weights in."""
        found: Floats = weighted[..., 1:-1] @ unit_rule(self.order)[2][:, degrees]
        for length, alike in self._sampled.items():
            found[..., alike, :] = weighted[..., alike, 1:-1] @ unit_rule(self.order, length)[2][:, degrees]
        return found

    def errors(self, weighted: Floats) -> Floats:
        """The error of each panel's sum, given its weighted values as … × panels × nodes.

        Gauss's rule is exact to twice the degree of the last coefficient, so their decay so far is carried on,
        cautiously. A sample of whole numbers is exact to no further degree.
        """
        order = self.order
        sizes = np.abs(self.coefficients(weighted, [order - 1, order - 2, order // 2, order // 2 - 1]))
        last, middle = sizes[..., 0] + sizes[..., 1], sizes[..., 2] + sizes[..., 3]
        decay = np.minimum(1, DECAY_MARGIN * last / (middle + SMALLEST))
        for alike in self._sampled.values():
            decay[..., alike] = 1
        errors = last * decay / order
        errors[..., self._is_rough] = np.abs(weighted[..., self._is_rough, :]).sum(axis=-1)
        return np.where(self.is_exact, 0, errors)
