"""Where the mass could be, before anything is solved: near the points at which features cross their targets."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.breaks import BreakPoints, Line, held_at, roots_along
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.language.tree import minus
from maxent_cli.model.model import Model
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Mask


@frozen
class Window:
    """On one axis: places that may hold mass, and the least and greatest distances that matter."""

    axis: Axis
    centres: tuple[float, ...]
    finest: float
    radius: float
    # How far the features can be computed, down and up.
    limits: tuple[float, float] = (math.inf, math.inf)

    @staticmethod
    def around(axis: Axis, clusters: Sequence[Sequence[float]], breaks: Floats) -> "Window":
        """Centred on the middle mark of each cluster. Breaks set distances only: they are anchors already."""
        ends = [end for end in (axis.low, axis.high) if math.isfinite(end)]
        nearest = breaks[np.argsort(np.abs(breaks))[: settings.MOST_MARKS]].tolist()
        every = np.unique([*chain(*clusters), *nearest, *ends] or [0.0])
        gaps = np.diff(every)
        gaps = gaps[gaps > settings.THINNEST_REGION * np.abs(every[1:])]
        radius = float(np.ptp(every)) if len(gaps) else float(abs(every[0])) or 1.0
        least = 1.0 if axis.is_whole else 0.0
        centres = tuple(sorted(marks)[len(marks) // 2] for marks in clusters if marks)
        return Window(axis, centres, max(float(gaps.min(initial=radius)), least), max(radius, least))

    @property
    def middle(self) -> float:
        """A point well inside, at no special place."""
        axis = self.axis
        start = (
            self.centres[0] if self.centres else next((end for end in (axis.low, axis.high) if math.isfinite(end)), 0.0)
        )
        point = start + settings.NOWHERE_SPECIAL * self.finest * (1 if start + self.finest / 2 < axis.high else -1)
        return float(np.clip(round(point), axis.low + 0.5, axis.high - 0.5)) if axis.is_whole else point

    def seeded(self, width: float, dimensions: int) -> Axis:
        """Panels at every scale from `width` times finer to `width` times wider."""
        if width == settings.FIRST_LOOK_WIDTH and dimensions == 1:
            return replace(
                self.axis, grading=tuple((self.axis.high - self.axis.low) * share for share in settings.FIRST_LOOK_CUTS)
            )
        nearest = max(
            self.finest / (width if dimensions == 1 else width**settings.FINER_WITH_SEVERAL_AXES),
            1.0 if self.axis.is_whole else 1 / settings.LARGEST_FEATURE,
        )
        furthest = min(self.radius * width, self.axis.high - self.axis.low, settings.LARGEST)
        cuts = int(
            np.clip(
                (math.log(furthest) - math.log(nearest)) / math.log(settings.GRADING_RATIO) + 2,
                2,
                settings.MOST_CUTS[dimensions],
            )
        )
        down, up = (min(furthest, limit) for limit in self.limits)
        grading = np.geomspace(nearest, furthest, cuts)
        if dimensions == 1:  # however wide it gets, the scales in between stay well covered
            finer, wider, count = settings.CORE_GRADING
            grading = np.append(grading, np.geomspace(self.finest / finer, self.radius * wider, count))
        return replace(self.axis, centres=self.centres, grading=tuple(np.sort(grading).tolist()), reach=(down, up))

    def with_centres(self, places: Floats, dimensions: int) -> "Window":
        fresh = tuple(dict.fromkeys(place for place in places.tolist() if place not in self.centres))
        return replace(
            self, centres=self.centres[:1] + (fresh + self.centres[1:])[: settings.MOST_CENTRES[dimensions] - 1]
        )


def typical_point(windows: Sequence[Window]) -> Nodes:
    return Nodes.at(np.array([[window.middle] for window in windows]))


def within(axes: Sequence[Axis], break_points: BreakPoints, nodes: Nodes) -> Mask:
    """Whether each node lies in the window that these axes' panels cover."""
    inside = np.ones(len(nodes), bool)
    for axis, breaks, values in zip(axes, break_points.fixed, nodes.coordinates, strict=True):
        anchors = [*axis.centres, *breaks.tolist(), *(end for end in (axis.low, axis.high) if math.isfinite(end))] or [
            0.0
        ]
        inside &= (values >= min(anchors) - axis.reach[0]) & (values <= max(anchors) + axis.reach[1])
    return inside


def windows_from_targets(
    model: Model, continuum: Continuum, break_points: BreakPoints, hints: Sequence[Sequence[float]]
) -> list[Window]:
    """`hints` holds further marks for each axis."""
    names, variables = continuum.names, list(continuum.intervals)
    gaps = [
        minus(formula.tree, end)
        for formula in model.constraints.formulas.values()
        for end in {formula.low, formula.high}
        if math.isfinite(end)
    ]
    windows = [
        Window.around(axis, [own], breaks)
        for axis, own, breaks in zip(continuum.axes, hints, break_points.fixed, strict=True)
    ]
    for _ in range(1 + (len(variables) > 1)):
        for at, axis in enumerate(continuum.axes):
            point = typical_point(windows).coordinates[:, 0]
            marks: list[float] = []
            for gap in gaps[: settings.MOST_TARGETS_LOCATED]:
                if any(node.kind == "name" and node.word == variables[at] for node in names.nodes(gap)):
                    line = Line(continuum, gap, Nodes.at(point[:at, None]), held_at(point[at + 1 :], at))
                    roots = roots_along(line, np.sign, axis, needs_all=False)
                    marks += roots[
                        np.argsort(np.abs(roots))[
                            : settings.MOST_MARKS if len(roots) <= settings.MOST_MARKS else settings.ROOTS_OF_A_WAVE
                        ]
                    ].tolist()
            windows[at] = Window.around(axis, [marks, hints[at]], break_points.fixed[at])
    return windows
