"""The range of a moment on an endless support. It may be infinite, or approached only by mass ever further out."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from maxent_cli.backends.answer import Span
from maxent_cli.backends.enumeration.conflicts import Explainer
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.ranges import Extremes, range_of_form
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.backends.quadrature.search.mesh import Mesh
from maxent_cli.backends.quadrature.search.random_search import scattered
from maxent_cli.backends.quadrature.search.windows import within
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.model import Model
from maxent_cli.solver.arrays import Floats, Mask

RangeOn = Callable[[Extremes], Span | None]


class _Recorded(Extremes):
    """Remembers which points the extreme distributions sit on."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.touched = np.zeros(layout.space.size, bool)

    def maximiser(self, among: Mask | None) -> Callable[[Floats], Floats | None]:
        maximise = super().maximiser(among)

        def recorded(values: Floats) -> Floats | None:
            if (p := maximise(values)) is not None:
                self.touched |= p > 0
            return p

        return recorded


def query_range(model: Model, feasible: Nodes, form: LinearForm) -> Span | None:
    """`feasible` holds nodes on which the constraints can be met."""
    trees = [arg.args[0] if arg.kind == "given" else arg for _, moment in form.terms for arg in moment.args]
    with suppress(LinearFailure):
        return _limit(model, trees, feasible, lambda extremes: range_of_form(form, extremes))
    return None


class EndlessExplainer(Explainer):
    def __init__(self, model: Model, layout: Layout, nodes: Nodes) -> None:
        super().__init__(model, layout)
        self._nodes = nodes

    def range_of(self, rows: Mask, row: int) -> Span | None:
        group, others = self._model.constraints.locate(row)[0], rows & (np.arange(len(rows)) != row)
        if not isinstance(group, Claim):
            return super().range_of(rows, row)
        among = others[self._model.constraints.row_of_column]
        with suppress(LinearFailure):
            found = _limit(self._model, [], self._nodes, lambda on: on.of_moment(group.subject, group.condition, among))
            return found and (group.as_stated(found[0]), group.as_stated(found[1]))
        return None


def _limit(model: Model, trees: Sequence[Node], known: Nodes, range_on: RangeOn) -> Span | None:
    mesh = Mesh.plain(model, trees).located()
    known = known.take(np.random.default_rng(0).permutation(len(known))[: settings.FEASIBLE_NODES_KEPT])
    try:
        found = [_range_within(mesh, width, known, range_on) for width in settings.LIMIT_WIDTHS]
    except LinearFailure:  # high powers can span more than a linear program resolves
        found = [
            _range_within(mesh, width**settings.NARROWER_LIMIT, known, range_on) for width in settings.LIMIT_WIDTHS
        ]
    if len(spans := [span for span in found if span]) < len(found):
        return None
    ends = [end for end in spans[0] if math.isfinite(end)]
    size = ends[1] - ends[0] if len(ends) == 2 else max(map(abs, ends), default=0.0)
    digits = settings.DIGITS_UNDER_CAPS if _has_limits(model) else settings.RANGE_DIGITS[len(mesh.windows)]
    low, high = (_extrapolated([span[side] for span in spans], 2 * side - 1, size, digits) for side in (0, 1))
    return low, high


def _has_limits(model: Model) -> bool:
    """Limits on each outcome depend on the nodes' volumes, which extra points would upset."""
    return model.ratio_limits is not None or model.statistics == "fermi-dirac"


def _range_within(mesh: Mesh, width: float, known: Nodes, range_on: RangeOn) -> Span | None:
    nodes, axes, random = mesh.seed(width), mesh.seed_axes(width), np.random.default_rng(0)
    if _has_limits(mesh.model):
        return range_on(Extremes(mesh.lay_out(nodes)))
    nodes = Nodes.joined([nodes, known])
    span = range_on(extremes := _Recorded(mesh.lay_out(nodes)))
    with suppress(LinearFailure):
        for decades in settings.CLOSER_LOOKS:
            around = nodes.take(np.flatnonzero(extremes.touched)[: settings.MOST_ATOMS])
            fresh = scattered(mesh.windows, around, settings.POINTS_ROUND_AN_ATOM * len(axes), decades, random)
            fresh = fresh.take(within(axes, mesh.break_points, fresh) & _clear_of_the_ends(axes, fresh))
            nodes = Nodes.joined([nodes, mesh.continuum.inside(fresh)])
            span = range_on(extremes := _Recorded(mesh.lay_out(nodes)))
    return span


def _clear_of_the_ends(axes: Sequence[Axis], nodes: Nodes) -> Mask:
    """No closer than the window allows, so that a pole grows from one window to the next as a tail does."""
    clear = np.ones(len(nodes), bool)
    for axis, base, offset in zip(axes, nodes.base, nodes.offset, strict=True):
        clear &= (
            np.minimum(base - axis.low + offset, axis.high - base - offset) >= settings.NEAREST_NODE * axis.grading[0]
        )
    return clear


def _extrapolated(ends: list[float], outward: int, size: float, digits: int) -> float:
    """The limit of one end of the range as the window widens, by Aitken's Δ² process."""
    if not all(map(math.isfinite, ends)):
        return outward * math.inf
    first, second = outward * (ends[1] - ends[0]), outward * (ends[2] - ends[1])
    doubt, is_converging = 10.0 ** (settings.DOUBTFUL_DIGITS - digits), second < settings.CONVERGING * first
    if first > 0 and not is_converging and second > min(doubt, settings.SURELY_GROWING) * max(abs(ends[0]), size):
        return outward * math.inf
    limit = ends[2] + (outward * second**2 / (first - second) if second > 0 and is_converging else 0.0)
    is_noise = abs(limit) <= min(2 * (max(ends) - min(ends)) + settings.RANGE_ROUNDING * size, doubt * size)
    return 0.0 if is_noise else float(f"{limit:.{digits}g}")
