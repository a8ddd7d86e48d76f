"""The places where expressions jump, bend or blow up. Panels must end there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, islice, pairwise, product

import numpy as np

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, minus
from maxent_cli.model.continuum.continuum import Continuum
from maxent_cli.model.names import Names
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.quadrature.crossings import Function, crossings, near_misses, padded, wide_scan
from maxent_cli.solver.quadrature.nodes import Axis, Nodes

State = Callable[[Floats], Floats]
_MOST_CORNERS = 16
_NEAR_SCAN = np.concatenate([np.geomspace(1e-3, 0.1, 3), np.linspace(0.2, 1, 5), np.geomspace(2, 1e6, 5)])


def _switches(node: Node) -> Iterator[tuple[Node, State]]:
    """Expressions whose change of sign, or of whole part, is a break in this node."""
    args = node.args
    yield from ((arg, np.sign) for arg in _singular_at_zero(node))
    if node.kind == "compare":
        yield from ((minus(left, right), np.sign) for left, right in pairwise(args))
    elif node.kind == "in":
        yield from ((minus(args[0], option), np.sign) for option in args[1:])
    elif node.is_call("bin") and len(args) == 2:
        yield from ((minus(args[0], edge), np.sign) for edge in args[1].args)
    elif node.is_call("min", "max"):
        yield from ((minus(*pair), np.sign) for pair in combinations(args, 2))
    elif node.is_call("abs", "sign"):
        yield from ((arg, np.sign) for arg in args[:1])
    elif node.is_call("floor", "ceil"):
        yield args[0], np.floor
    elif node.is_call("round"):
        yield (
            node,
            lambda values: np.cumsum(np.diff(values, axis=1, prepend=values[:, :1]) != 0, axis=1).astype(np.float64),
        )
    elif node.kind == "product":
        for at, symbol in enumerate(node.operators, 1):
            if symbol in ("//", "%"):
                yield Node("product", node.span, args[: at + 1], operators=(*node.operators[: at - 1], "/")), np.floor


def _singular_at_zero(node: Node) -> Sequence[Node]:
    if node.is_call("sqrt", "log", "log2", "log10") or (node.kind == "power" and not _is_polynomial(node)):
        return node.args[:1]
    return [node.args[at] for at, symbol in enumerate(node.operators, 1) if symbol == "/"]


def _axes_in(continuum: Continuum, tree: Node) -> list[int]:
    used = {node.word for node in continuum.names.nodes(tree) if node.kind == "name"}
    return [at for at, name in enumerate(continuum.intervals) if name in used]


def _peaks(names: Names, trees: Sequence[Node]) -> Iterator[tuple[Node, State]]:
    """The middles of bells in a sum. Beside a broader term, a narrow one leaves no trace at any distance."""
    terms = [arg for node in names.nodes(*trees) if node.kind == "sum" for arg in node.args]
    exponents = [node for node in names.nodes(*terms) if node.is_call("exp")]
    yield from ((node.args[0], np.sign) for node in names.nodes(*exponents) if node.kind == "power")


def _is_polynomial(power: Node) -> bool:
    return power.args[1].kind == "number" and power.args[1].number >= 0 and power.args[1].number.is_integer()


class Breaks:
    """Those that do not move with the outer variables are found once."""

    def __init__(self, continuum: Continuum, trees: Sequence[Node]) -> None:
        self._continuum = continuum
        names, order = continuum.names, list(continuum.intervals)
        self._moving: list[list[tuple[Node, State, list[int]]]] = [[] for _ in order]
        fixed: list[list[tuple[Node, State, list[int]]]] = [[] for _ in order]
        every = [*trees, *(tree for tree in (continuum.where, continuum.prior) if tree)]
        parts = list(names.nodes(*every))
        remainders = (_axes_in(continuum, node) for node in parts if "%" in node.operators)
        self._jagged = {at for axes in remainders for at in axes if continuum.axes[at].is_whole}
        singular = (_axes_in(continuum, arg) for node in parts for arg in _singular_at_zero(node))
        self._with_moving_poles = {axes[-1] for axes in singular if len(axes) > 1}
        for tree, state in dict.fromkeys(chain(*map(_switches, parts), _peaks(names, every))):
            used = {node.word for node in names.nodes(tree) if node.kind == "name"}
            axes = _axes_in(continuum, tree)
            # On whole numbers, remainders and roundings switch at every step, and are simply summed.
            is_periodic = state is not np.sign or any("%" in node.operators for node in names.nodes(tree))
            for axis in axes:
                if not (is_periodic and continuum.axes[axis].is_whole):
                    moves = axis != axes[0] or not used.isdisjoint(continuum.grid.names)
                    (self._moving if moves else fixed)[axis].append((tree, state, [at for at in axes if at > axis]))
        self.fixed = [np.empty(0)] * len(order)
        for axis in reversed(range(len(order))):
            self.fixed[axis] = self._find_fixed(axis, fixed[axis])

    def marked(self, axes: Sequence[Axis]) -> list[Axis]:
        """With what the expressions make hard about each."""
        return [
            replace(
                axis, is_jagged=at in self._jagged, has_moving_poles=at in self._with_moving_poles and not axis.is_whole
            )
            for at, axis in enumerate(axes)
        ]

    def _corners(self, axes: Sequence[Axis], axis: int, inner: list[int]) -> Iterator[Floats]:
        """A break along an inner axis makes a kink in its integral where it meets that axis's ends or other breaks."""
        choices = []
        for at in range(axis + 1, len(axes)):
            marks = [
                axes[at].low,
                axes[at].high,
                *self.fixed[at][:4].tolist(),
                float(np.clip(0, axes[at].low, axes[at].high)),
            ]
            marks = list(dict.fromkeys(mark for mark in marks if np.isfinite(mark)))
            choices.append(marks if at in inner else marks[:1])
        return map(np.array, islice(product(*choices), _MOST_CORNERS))

    def _find_fixed(self, axis: int, switches: list[tuple[Node, State, list[int]]]) -> Floats:
        axes, found = self._continuum.axes, [np.empty(0)]
        outer = Nodes.at(np.zeros((axis, 1)))
        for tree, state, inner in switches:
            for corner in self._corners(axes, axis, inner):
                found.append(roots_along(along(self._continuum, tree, outer, corner), state, axes[axis]))
        places = np.concatenate(found)
        return np.asarray(padded(np.zeros(len(places), np.intp), places, 1)[0])

    def at(self, axes: Sequence[Axis], outer: Nodes) -> Floats:
        axis = len(outer.base)
        fixed = np.broadcast_to(self.fixed[axis], (len(outer), len(self.fixed[axis])))
        if not self._moving[axis]:
            return fixed
        scan = _near_scan(axes[axis], self.fixed[axis])
        found = [
            crossings(along(self._continuum, tree, outer, corner), state, scan, len(outer))
            for tree, state, inner in self._moving[axis]
            for corner in self._corners(axes, axis, inner)
        ]
        owner, places = (np.concatenate(part) for part in zip(*found, strict=True))
        return np.hstack([fixed, padded(owner, places, len(outer))])


def along(continuum: Continuum, tree: Node, outer: Nodes, inner: Floats) -> Function:
    """The tree along the axis that follows `outer`, with the later axes held at `inner`."""

    def values(owner: Indices, coordinate: Floats) -> Floats:
        rest = np.vstack([coordinate, np.broadcast_to(inner[:, None], (len(inner), len(owner)))])
        base, offset = (
            np.vstack([outer.base[:, owner], np.zeros(rest.shape)]),
            np.vstack([outer.offset[:, owner], rest]),
        )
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
