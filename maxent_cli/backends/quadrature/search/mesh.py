"""A model on a continuum, with what is known of where its mass can be, and the rules that follow from that."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.layout import Layout, lay_out
from maxent_cli.backends.formula import columns_at, tilt_at
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.breaks import BreakPoints
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.exponent import model_trees
from maxent_cli.backends.quadrature.domain.integrals import (
    Integrals,
    LogFunctions,
    UndefinedAt,
    middle_and_spread,
    plain_rule,
)
from maxent_cli.backends.quadrature.integration.estimates import Divergent, Unresolved
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.backends.quadrature.search.windows import Window, typical_point, windows_from_targets
from maxent_cli.diagnostics import ProblemError, invalid
from maxent_cli.language.tree import Node
from maxent_cli.limits import require_memory
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.model import Model
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.logs import log_sum_exp


@entity
class Mesh:
    model: Model
    continuum: Continuum
    break_points: BreakPoints
    windows: Sequence[Window]

    @staticmethod
    def plain(model: Model, also: Sequence[Node] = ()) -> "Mesh":
        """Knowing only the domain, and the breaks of the model's expressions and of `also`."""
        continuum = Continuum.of(model.support, model.names)
        nodes = continuum.grid.size * settings.NODES_AN_AXIS ** len(continuum.axes)
        what = f"integrating for each of {continuum.grid.size:,} combinations of the finite variables"
        require_memory(
            nodes * (settings.BYTES_A_NODE + settings.BYTES_A_CELL * len(model.constraints)),
            what,
            model.support.position,
        )
        break_points = BreakPoints(continuum, [*model_trees(model), *also])
        windows = [
            Window.around(axis, [], breaks) for axis, breaks in zip(continuum.axes, break_points.fixed, strict=True)
        ]
        return Mesh(model, continuum, break_points, windows)

    def located(self) -> "Mesh":
        """Also knowing where features cross their targets, where the prior lies, and where they overflow."""
        hints: list[list[float]] = [[] for _ in self.windows]
        if self._base_measure is not None:
            hints = [
                [mark for mark in (middle - spread, middle, middle + spread) if axis.low < mark < axis.high]
                for axis, middle, spread in zip(
                    self.continuum.axes, *(part.tolist() for part in self._base_measure), strict=True
                )
            ]
        located = replace(self, windows=windows_from_targets(self.model, self.continuum, self.break_points, hints))
        axes = [replace(window.axis, grading=(window.radius,)) for window in located.windows]
        reaches = located.integrals(axes, self._log_base).axes
        limits = [tuple(reach or math.inf for reach in axis.reach) for axis in reaches]
        return replace(
            self,
            windows=[
                replace(window, limits=(down, up)) for window, (down, up) in zip(located.windows, limits, strict=True)
            ],
        )

    def _log_base(self, scope: PointScope) -> tuple[Floats, Floats]:
        log_prior = self.continuum.log_prior(scope)
        logs = np.where(log_prior > -np.inf, log_prior + tilt_at(self.model, scope), log_prior)
        return logs[None], np.ones((1, len(logs)))

    @cached_property
    def _base_measure(self) -> tuple[Floats, Floats] | None:
        """The middle and spread of the prior, tilted by any fixed multipliers, if it has a finite sum."""
        if not (self.continuum.prior or self.model.constraints.fixed):
            return None
        axes = [replace(window.axis, grading=(window.radius,)) for window in self.windows]
        try:
            nodes, log_masses = self.integrals(axes, self._log_base).rough_rule()
        except (Divergent, Unresolved, UndefinedAt):
            return None
        return middle_and_spread(nodes, np.exp(log_masses - log_sum_exp(log_masses))) if len(nodes) else None

    @cached_property
    def log_prior_size(self) -> float:
        """How far from 0 the log prior is where the features cross their targets."""
        if not (self.continuum.prior and len(self.model.constraints.row_of_column)) or self.model.ratio_limits:
            return 0.0
        centres = np.array([window.centres[:1] or (window.middle,) for window in self.windows])
        return float(np.nan_to_num(abs(self.continuum.log_prior(self.continuum.scope(Nodes.at(centres)))[0]), posinf=0))

    @cached_property
    def log_prior_sum(self) -> float:
        def functions(scope: PointScope) -> tuple[Floats, Floats]:
            return self.continuum.log_prior(scope)[None], np.ones((1, scope.points.size))

        axes = [replace(window.axis, centres=window.centres, grading=(window.radius,)) for window in self.windows]
        try:
            return float(log_sum_exp(self.integrals(axes, functions).run(settings.PRIOR_SUM_TOLERANCE).logs[0]))
        except (Divergent, Unresolved, UndefinedAt):
            return math.inf

    @property
    def may_hold_the_total(self) -> bool:
        """Whether the whole domain might have room for a total that some nodes have not."""
        if self.model.ratio_limits:
            return not self.continuum.is_bounded and self.model.total_position is not None
        return self.log_prior_sum > math.log(self.model.total or 1)

    def _is_usable(self, scope: PointScope) -> Mask:
        columns = columns_at(self.model, np.zeros(len(self.model.constraints.row_of_column)), scope)
        log_prior = self.continuum.log_prior(scope)
        fits = (np.abs(columns) < settings.LARGEST_FEATURE).all(axis=0) & (
            np.abs(tilt_at(self.model, scope)) < settings.NEAR_OVERFLOW
        )
        return np.asarray(
            (fits & (log_prior < settings.NEAR_OVERFLOW)) | (np.isneginf(log_prior) & ~np.isinf(columns).any(axis=0))
        )

    def integrals(self, axes: Sequence[Axis], functions: LogFunctions) -> Integrals:
        return Integrals(self.continuum, self.break_points, axes, functions).to_the_limit(
            typical_point(self.windows), self._is_usable
        )

    def seed_axes(self, width: float) -> list[Axis]:
        return [window.seeded(width, len(self.windows)) for window in self.windows]

    def seed(self, width: float) -> Nodes:
        return plain_rule(
            self.continuum, self.break_points, self.seed_axes(width), settings.SEED_ORDER[len(self.windows)]
        )

    def with_centres(self, nodes: Nodes) -> "Mesh":
        places = zip(self.windows, nodes.coordinates, strict=True)
        return replace(self, windows=[window.with_centres(values, len(self.windows)) for window, values in places])

    def with_centres_near(self, points: Nodes) -> "Mesh":
        """At a few of the points, leaving the very far ones to the widening of the window."""
        places = zip(self.windows, points.coordinates, strict=True)
        distance = np.max([np.abs(values - window.middle) / window.radius for window, values in places], axis=0)
        return self.with_centres(
            points.take(np.flatnonzero(distance < settings.NEAR_COUNTEREXAMPLE)[: settings.NEW_CENTRES - 1])
        )

    def lay_out(self, nodes: Nodes) -> Layout:
        space = self.continuum.space(nodes)
        if not space.region.movable.any():
            raise self.nothing_there()
        return lay_out(self.model, space)

    def nothing_there(self) -> ProblemError:
        cause = self.continuum.where or self.continuum.prior
        hint = "on a continuous domain, an equation such as `x = y` leaves no volume"
        return invalid(
            "empty-support",
            "no part of the domain is left by `where` and `prior`",
            cause.span.position if cause else None,
            hint,
        )
