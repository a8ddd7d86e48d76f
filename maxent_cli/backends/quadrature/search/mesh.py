"""A *mesh* is what is known, before a solve, of where a model's mass can be. It gives the first rules.

That is near the ends, the break points, the prior's own mass, and the places at which features cross their targets.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.formula import columns_at, tilt_at
from maxent_cli.backends.quadrature import NODES_AN_AXIS
from maxent_cli.backends.quadrature.density import Density
from maxent_cli.backends.quadrature.domain.breaks import BreakPoints
from maxent_cli.backends.quadrature.domain.continuum import THINNEST_REGION, Continuum
from maxent_cli.backends.quadrature.domain.integrals import NEAR_OVERFLOW, middles_and_spreads, plain_rule, with_reach
from maxent_cli.backends.quadrature.domain.lines import Line, crossings, wide_scan
from maxent_cli.backends.quadrature.integration.adaptive import Unresolved
from maxent_cli.backends.quadrature.integration.nodes import LARGEST, Axis, Nodes
from maxent_cli.language.tree import Node, minus
from maxent_cli.limits import require_memory
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.model import Model
from maxent_cli.records import entity, frozen
from maxent_cli.solver.arrays import Floats, Mask

# The solver squares features, so nodes stay where those are smaller than this.
LARGEST_AT_A_NODE = 1e140
# The memory for a node itself, and for each of its features.
_BYTES_A_NODE = 200
_BYTES_A_CELL = 16
# By the number of axes: the cuts from each anchor and the centres on an axis, so that their product stays affordable.
_MOST_CUTS = {1: 48, 2: 9, 3: 4}
_MOST_CENTRES = {1: 16, 2: 4, 3: 2}
# Each panel is about this many times as long as the last, which keeps it off the log scale.
_GRADING_RATIO = 4.0
# With several axes the few cuts are spent on going wider, and go finer only by this power of the width.
_FINER_WITH_SEVERAL_AXES = 0.25
# The width of a first look at a bounded domain. On one axis it is cut at these shares of the way from each end.
FIRST_LOOK_WIDTH = 2.0
_FIRST_LOOK_CUTS = (0.1, 0.3)
# The scale is set by this many targets, and this many crossings of each: fewer if there are so many as to be a wave.
_MOST_TARGETS_LOCATED = 40
_MOST_CROSSINGS = 12
_CROSSINGS_OF_A_WAVE = 4
# A fraction of the scale at which no pole or symmetry is likely to lie.
NOWHERE_SPECIAL = 0.37


@frozen
class Window(Axis):
    """An axis, with the least and the greatest distance that matter on it. It reaches until the features overflow."""

    finest: float = 1.0
    radius: float = 1.0

    @staticmethod
    def of(axis: Axis, clusters: Sequence[Sequence[float]], breaks: Floats) -> "Window":
        """The window centred on the middle mark of each cluster. Breaks are anchors already, and only set distances."""
        marks = np.unique([*chain(*clusters), *sorted(breaks, key=abs)[:_MOST_CROSSINGS], *axis.ends] or [0.0])
        gaps = np.diff(marks)
        gaps = gaps[gaps > THINNEST_REGION * np.abs(marks[1:])]
        radius = max(np.ptp(marks) if len(gaps) else abs(marks[0]) or 1.0, axis.is_whole)
        window = Window(**vars(axis), finest=max(gaps.min(initial=radius), axis.is_whole), radius=radius)
        centres = tuple(sorted(own)[len(own) // 2] for own in clusters if own)
        return replace(window, centres=centres, grading=(radius,), reach=(radius, radius))

    @property
    def middle(self) -> float:
        """A point well inside, at no special place."""
        start = (*self.centres, *self.anchors)[0]
        point = start + NOWHERE_SPECIAL * self.finest * (1 if start + self.finest / 2 < self.high else -1)
        return min(max(round(point), self.low + 0.5), self.high - 0.5) if self.is_whole else point

    def seeded(self, width: float, dimensions: int) -> Axis:
        """The axis with panels at every scale, from `width` times finer than the window to `width` times wider."""
        if width == FIRST_LOOK_WIDTH and dimensions == 1:
            return replace(self, grading=tuple(self.length * share for share in _FIRST_LOOK_CUTS))
        nearest = self.finest / width ** (1 if dimensions == 1 else _FINER_WITH_SEVERAL_AXES)
        nearest = max(nearest, self.is_whole, 1 / LARGEST_AT_A_NODE)
        furthest = min(self.radius * width, self.length, LARGEST)
        cuts = int(
            min(
                max(math.log(furthest, _GRADING_RATIO) - math.log(nearest, _GRADING_RATIO), 0) + 2,
                _MOST_CUTS[dimensions],
            )
        )
        grading = list(np.geomspace(nearest, furthest, cuts))
        if dimensions == 1:  # however wide it gets, the scales of the window itself stay well covered
            grading += list(np.geomspace(self.finest / 8, self.radius * 16, 8))
        return replace(self, grading=tuple(sorted(grading)), reach=tuple(np.minimum(self.reach, furthest)))


def model_trees(model: Model) -> list[Node]:
    """Every expression that shapes the answer, but for `where` and the prior."""
    constraints, limits = model.constraints, model.ratio_limits
    return [
        *(formula.tree for formula in constraints.formulas.values()),
        *(key.tree for margin, _ in constraints.margins() for key in margin.cells.keys),
        *(claim.subject for claim in constraints.fixed),
        *filter(None, limits[:2] if limits else ()),
    ]


@entity
class Mesh:
    """A model on its continuum, with its break points and a window on each axis."""

    model: Model
    continuum: Continuum
    breaks: BreakPoints
    windows: Sequence[Window]

    @staticmethod
    def plain(model: Model, *also: Node) -> "Mesh":
        """The mesh that knows only the domain, and the breaks of the model's expressions and of `also`."""
        continuum = Continuum.of(model.support)
        nodes = continuum.grid.size * NODES_AN_AXIS ** len(continuum.axes)
        what = f"integrating for each of {continuum.grid.size:,} combinations of the finite variables"
        require_memory(nodes * (_BYTES_A_NODE + _BYTES_A_CELL * len(model.constraints)), what, model.support.position)
        breaks = BreakPoints(continuum, [*model_trees(model), *also])
        windows = [Window.of(axis, [], fixed) for axis, fixed in zip(breaks.axes, breaks.fixed, strict=True)]
        return Mesh(model, continuum, breaks, windows)

    def located(self) -> "Mesh":
        """The mesh that also knows where the prior lies, and where features cross their targets or overflow."""
        axes, fixed, prior_marks = self.breaks.axes, self.breaks.fixed, self._marks_of_the_prior()
        windows = [Window.of(axis, [prior_marks[at]], fixed[at]) for at, axis in enumerate(axes)]
        # Each axis is searched through the middles of the others, which move, and so with several it is done twice.
        for at in list(range(len(axes))) * min(len(axes), 2):
            windows[at] = Window.of(axes[at], [self._crossings(windows, at), prior_marks[at]], fixed[at])
        return replace(self, windows=list(with_reach(self.continuum, windows, _middle(windows), self._is_usable)))

    def _marks_of_the_prior(self) -> list[list[float]]:
        """On each axis, the middle of the prior and a spread either side, if it has a finite sum once it is tilted."""

        def log_density(scope: PointScope) -> Floats:
            log_prior = self.continuum.log_prior(scope)
            return np.where(log_prior > -np.inf, log_prior + tilt_at(self.model, scope), log_prior)

        with suppress(Unresolved):
            if self.continuum.prior or self.model.constraints.fixed:
                found, log_mass = self.density(log_density).located()
                if log_mass > -np.inf:
                    marks = middles_and_spreads(found.nodes, found.p) @ [[1, 1, 1], [-1, 0, 1]]
                    pairs = zip(self.windows, marks, strict=True)
                    return [[mark for mark in own if axis.low < mark < axis.high] for axis, own in pairs]
        return [[] for _ in self.windows]

    def _crossings(self, windows: Sequence[Window], at: int) -> list[float]:
        """The places on one axis at which features cross their targets."""
        formulas, point, marks = self.model.constraints.formulas.values(), _middle(windows).offset, []
        gaps = [minus(each.tree, end) for each in formulas for end in {each.low, each.high} if math.isfinite(end)]
        for gap in gaps[:_MOST_TARGETS_LOCATED]:
            if at in self.continuum.axes_in(gap):
                line = Line.through(self.continuum, gap, Nodes.at(point[:at]), point[at + 1 :])
                roots = sorted(crossings(line, windows[at], wide_scan(windows[at]))[1], key=abs)
                marks += roots if len(roots) <= _MOST_CROSSINGS else roots[:_CROSSINGS_OF_A_WAVE]
        return marks

    def _is_usable(self, scope: PointScope) -> Mask:
        """Whether nothing overflows at each point, or the prior leaves it out anyway."""
        columns = columns_at(self.model, scope)
        log_prior = self.continuum.log_prior(scope)
        fits = (np.abs(columns) < LARGEST_AT_A_NODE).all(axis=0)
        fits &= np.maximum(np.abs(tilt_at(self.model, scope)), log_prior) < NEAR_OVERFLOW
        return np.asarray(fits | (np.isneginf(log_prior) & ~np.isinf(columns).any(axis=0)))

    def density(self, log_density: Callable[[PointScope], Floats], *trees: Node) -> Density:
        """A density of the model's expressions and these, of which it is known only that it lies in the windows."""
        nodes = Nodes.at(np.array([each.middle + each.radius * np.arange(-1, 2) for each in self.windows]))
        return Density(self.continuum, log_density, [*model_trees(self.model), *trees], nodes, np.full(3, 1 / 3))

    @cached_property
    def log_prior_sum(self) -> float:
        return self.density(self.continuum.log_prior).log_mass()

    @cached_property
    def log_prior_size(self) -> float:
        """How far from 0 the log prior is where the features cross their targets."""
        if self.model.ratio_limits or not len(self.model.constraints.row_of_column):
            return 0.0
        centres = Nodes.at(np.array([window.centres[:1] or [window.middle] for window in self.windows], np.float64))
        return float(np.nan_to_num(abs(self.continuum.log_prior(self.continuum.scope(centres))[0]), posinf=0))

    @property
    def has_limits(self) -> bool:
        """Whether each outcome's probability has limits of its own, which depend on the nodes' volumes."""
        return bool(self.model.ratio_limits) or self.model.statistics == "fermi-dirac"

    def seed_axes(self, width: float) -> list[Axis]:
        return [window.seeded(width, len(self.windows)) for window in self.windows]

    def seed(self, width: float) -> Nodes:
        """A rule that covers `width` times the windows' scales, finer and wider."""
        return plain_rule(self.breaks, self.seed_axes(width))

    def covers(self, axes: Sequence[Axis], nodes: Nodes) -> Mask:
        """Whether each node lies within the first panels of these axes."""
        inside = np.ones(len(nodes), bool)
        for axis, breaks, values in zip(axes, self.breaks.fixed, nodes.coordinates, strict=True):
            anchors = np.append(axis.anchors, breaks)
            inside &= (values >= anchors.min() - axis.reach[0]) & (values <= anchors.max() + axis.reach[1])
        return inside

    def with_breaks_of(self, trees: Sequence[Node]) -> "Mesh":
        """The mesh whose panels end at the break points of these trees too."""
        return replace(self, breaks=BreakPoints(self.continuum, [*model_trees(self.model), *trees])) if trees else self

    def with_centres(self, nodes: Nodes) -> "Mesh":
        """The mesh whose panels grow from these nodes too."""
        windows = []
        for window, places in zip(self.windows, nodes.coordinates, strict=True):
            centres = tuple(dict.fromkeys([*window.centres[:1], *places, *window.centres]))
            windows.append(replace(window, centres=centres[: _MOST_CENTRES[len(self.windows)]]))
        return replace(self, windows=windows)

    def problem_on(self, nodes: Nodes) -> ListedProblem:
        """The model as a finite problem, whose outcomes are these nodes."""
        return ListedProblem.of(self.model, self.continuum.space(nodes))


def _middle(windows: Sequence[Window]) -> Nodes:
    return Nodes.at(np.array([[window.middle] for window in windows], np.float64))
