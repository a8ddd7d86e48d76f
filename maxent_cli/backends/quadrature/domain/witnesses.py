"""Whether a condition holds anywhere in a continuum, by branch and bound over boxes.

A *witness* is a point at which it holds. A box is cleared once the condition's enclosure over it is 0, so if every box
is cleared there is surely no witness, however thin a region might have been missed by nodes.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from maxent_cli.backends.quadrature.domain.breaks import BreakPoints
from maxent_cli.backends.quadrature.domain.continuum import THINNEST_REGION, values_at
from maxent_cli.backends.quadrature.domain.enclosures import Enclosures
from maxent_cli.backends.quadrature.integration.adaptive import Unresolved
from maxent_cli.backends.quadrature.integration.nodes import LARGEST, SMALLEST, Axis, Nodes, Parallel
from maxent_cli.language.tree import Node
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Indices

# The work of a search, in samples, and what a round counts for however few boxes it has. That is about a second.
_MOST_WORK = 6_000_000
_WORK_A_ROUND = 4000


@entity
class Boxes(Parallel):
    """Boxes, each for one combination of the finite variables. `low` and `high` are axes × boxes."""

    row: Indices
    low: Floats
    high: Floats

    @property
    def middle(self) -> Floats:
        """Where each is cut. Far from 0 it is the geometric mean, so 1..1e300 takes ten cuts and not a thousand."""
        near, far = np.sort(np.abs([self.low, self.high]), axis=0)
        size: Floats = np.minimum(near / 2 + far / 2, np.sqrt(near + 1) * np.sqrt(far))
        return np.copysign(size, self.low + self.high)

    def halved(self, at: int, is_whole: bool) -> "Boxes":
        lower, upper = Boxes(self.row, self.low, self.high.copy()), Boxes(self.row, self.low.copy(), self.high)
        lower.high[at] = np.floor(self.middle[at]) if is_whole else self.middle[at]
        upper.low[at] = lower.high[at] + is_whole
        both = Boxes.joined([lower, upper])
        return both.take(both.low[at] <= both.high[at])


def _stretches(axis: Axis, breaks: Floats) -> Floats:
    """The stretches between 0 and the break points, as pairs of ends. Each stops just short of a jump."""
    edges = np.hstack([axis.low, axis.high, 0, breaks]).clip(max(axis.low, -LARGEST), min(axis.high, LARGEST))
    if axis.is_whole:
        edges = np.unique([np.ceil(edges - 0.5) - 0.5, np.floor(edges + 0.5) + 0.5]).clip(axis.low, axis.high)
    edges = np.unique(edges)
    margin = 0.5 + 0 * edges if axis.is_whole else THINNEST_REGION * np.abs(edges) + SMALLEST
    return np.column_stack([(edges + margin)[:-1], (edges - margin)[1:]])


def witnesses(breaks: BreakPoints, conditions: Sequence[Node]) -> Nodes:
    """Some points at which the conditions all hold, or none if that is proved. Otherwise it raises `Unresolved`.

    The proof covers the numbers of float64, but for slivers beside the break points and the ends. Those are surfaces.
    """
    continuum, condition = breaks.continuum, Node("and", conditions[0].span, tuple(conditions))
    used = continuum.axes_in(condition) or [0]
    stretches = [_stretches(*pair) for pair in zip(breaks.axes, breaks.fixed, strict=True)]
    choices = (each if at in used else each[:1, [0, 0]] for at, each in enumerate(stretches))
    low, high = np.array(list(product(*choices))).T
    rows = continuum.grid.size
    first = Boxes(np.arange(rows).repeat(low.shape[1]), np.tile(low, rows), np.tile(high, rows))
    # For each sample of a box and each axis, whether it is at the low end, the middle or the high end.
    steps = np.array(list(product(*(range(3) if at in used else [0] for at in range(len(stretches))))))
    found, work = [], 0

    def undecided(boxes: Boxes) -> Boxes:
        nonlocal work
        if (work := work + _WORK_A_ROUND + len(steps) * len(boxes)) > _MOST_WORK:
            raise Unresolved
        is_whole = [[axis.is_whole] for axis in breaks.axes]
        middles = Nodes.at(np.where(is_whole, np.floor(boxes.middle), boxes.middle), boxes.row)
        found.append(middles.take(values_at(condition, continuum.scope(middles)) == 1))
        places = np.array([boxes.low, boxes.low / 2 + boxes.high / 2, boxes.high])[steps, np.arange(len(stretches))]
        scope = continuum.scope(Nodes.at(np.hstack(places), np.tile(boxes.row, len(steps))))
        may_hold = Enclosures(scope, len(used), continuum.intervals).of(condition)[1] != 0
        return boxes.take(may_hold & (boxes.low < boxes.high).any(axis=0))

    boxes = undecided(first)
    while len(boxes) and not any(found):
        # The cut that leaves the fewest boxes is taken, and axes that do equally well take turns.
        used = [*used[1:], used[0]]
        halves = (boxes.halved(at, breaks.axes[at].is_whole) for at in used if (boxes.low < boxes.high)[at].any())
        boxes = min(map(undecided, halves), key=len)
    return Nodes.joined(found)
