"""Fitting on one rule, and checking that fit on another, built independently and reaching as far as float64 does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import on_faces
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.oracle import OutcomeOracle
from maxent_cli.backends.enumeration.verifier import is_optimal
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.answer import EndlessAnswer
from maxent_cli.backends.quadrature.density import Density
from maxent_cli.backends.quadrature.domain.exponent import Exponent, columns_at, model_trees
from maxent_cli.backends.quadrature.domain.integrals import UndefinedAt, axes_around, middle_and_spread
from maxent_cli.backends.quadrature.integration.estimates import Unresolved
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search.mesh import Mesh
from maxent_cli.backends.quadrature.search.rare import conditions_at, has_underflowed, log_boosts
from maxent_cli.backends.quadrature.search.windows import within
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.trace import Trace


@dataclass(frozen=True, eq=False)
class RuleFit:
    """A fit on one rule. The layout's weights are the nodes' own, times the boosts of any rare conditions."""

    mesh: Mesh
    nodes: Nodes
    layout: Layout
    fit: Fit

    @cached_property
    def exponent(self) -> Exponent:
        model, layout, fit = self.mesh.model, self.layout, self.fit
        log_unit = 0.0
        if model.ratio_limits:
            heaviest = int(layout.space.log_prior.argmax())
            log_unit = float(layout.space.log_prior[heaviest] - np.log(model.unit_ratio(layout.space)[heaviest]))
        alpha, faces = float(fit.alpha[0]), tuple(self._faces())
        exponent = Exponent(model, self.mesh.continuum, layout.centres, fit.multipliers, alpha, faces, log_unit)
        if fit.movable.any():
            return exponent
        # With every node at a limit there is no α, and those that no face places are all full or all empty.
        unplaced = exponent.sides(columns_at(model, layout.centres, layout.space.scope)) == 0
        is_full = (fit.p == layout.program.region.limits[1])[unplaced].all()
        return replace(exponent, alpha=math.inf if is_full else -math.inf)

    def _faces(self) -> Iterator[tuple[Floats, float]]:
        """Each direction with its level. Under caps that is where the filling stops, and not the mean."""
        program = self.layout.program
        for direction in self.fit.directions:
            if program.region.lower is None:
                yield direction, float(direction @ program.targets.ends(direction))
            else:
                yield direction, float(program.region.best(program.features.scores(direction))[1][0])
                program = on_faces(program, direction)

    @cached_property
    def _log_boosts(self) -> Floats:
        return self.layout.space.log_volume - self.nodes.log_weight

    @cached_property
    def _conditions(self) -> list[Mask]:
        return conditions_at(self.mesh.model, self.layout.space.scope)

    def _rounding(self, sizes: Floats) -> float:
        """The mean rounding error of terms of these sizes, overall or within a condition if that is more."""
        p, terms = self.fit.p, np.where(self.fit.p > 0, sizes, 0)
        means = [p[inside] @ terms[inside] / p[inside].sum() for inside in self._conditions if p[inside].any()]
        return ROUNDING * float(max([p @ terms, *means]))

    @cached_property
    def noise(self) -> float:
        """The rounding error in the log density."""
        terms = self.layout.program.features.magnitudes(self.fit.multipliers)
        return self._rounding(terms + np.abs(self.layout.space.log_prior - self.layout.space.log_volume))

    def attainable(self, tolerance: float) -> float:
        """No two rules can agree more closely than float64 knows their weights, as with 1/n! near n = 1e9."""
        noise = self._rounding(np.abs(self.layout.space.log_prior))
        return max(tolerance, noise) if noise < settings.MOST_NOISE else tolerance

    @property
    def has_lost_a_condition(self) -> bool:
        return bool(self._conditions) and has_underflowed(self._log_p + self._log_boosts, self._conditions)

    @cached_property
    def _log_p(self) -> Floats:
        return self.exponent.log_density(self.layout.space.scope) + self.nodes.log_weight

    def boosted(self) -> "RuleFit":
        """With weights under which these multipliers leave every condition a probability that float64 can hold."""
        deviations = self.layout.program.features.deviations(self.fit.p, np.zeros(len(self.fit.multipliers)))
        boosts = log_boosts(self.mesh.model, self._log_p, self._conditions, deviations)
        layout = self.mesh.lay_out(replace(self.nodes, log_weight=self.nodes.log_weight + boosts))
        return self._on(self.nodes, replace(layout, program=layout.program.with_targets(self.layout.program.targets)))

    def finer_nodes(self, watched: Mask, width: float, order: int, tolerance: float) -> Nodes:
        """A rule for this density and the watched features. Raises `Divergent` or `Unresolved` if there is none."""
        mesh, exponent, p = self.mesh, self.exponent, self.fit.p * np.exp(-self._log_boosts)
        has_limits = mesh.model.ratio_limits is not None
        needed = watched | (self.fit.multipliers != 0) | self.fit.infinite

        def functions(scope: PointScope) -> tuple[Floats, Floats]:
            columns = columns_at(mesh.model, exponent.centres, scope, needed)
            logs = exponent.log_density(scope, columns)
            columns = np.where(logs > -np.inf, columns[watched], 0.0)
            prior, ones = [mesh.continuum.log_prior(scope) for _ in range(has_limits)], np.ones((1, len(logs)))
            signs = np.vstack([ones, np.sign(columns), ones[:has_limits]])
            return np.vstack([logs, np.log(np.abs(columns)) + logs, *prior]), signs

        seed = mesh.seed_axes(width)
        axes = axes_around(mesh.continuum.axes, *middle_and_spread(self.nodes, p))
        if len(axes) == 1:  # cheap enough to keep the whole window, which holds Newton's next steps in check
            grading = (*seed[0].grading, *axes[0].grading[1:])
            axes = [replace(seed[0], centres=seed[0].centres or axes[0].centres, grading=grading)]

        def keeps(nodes: Nodes, logs: Floats) -> Mask:
            return np.asarray(within(seed, mesh.break_points, nodes) & ((logs == -np.inf) | (len(axes) == 1)))

        sizes = self.layout.program.features.deviations(p, np.zeros(len(watched)))[watched]
        floor = np.log([1, *sizes, *[0] * has_limits]) - settings.LOG_FLOOR_MARGIN
        accuracy = max(settings.RULE_TOLERANCE_SHARE * tolerance, self.noise, settings.FINEST_TOLERANCE)
        try:
            found = mesh.integrals(axes, functions).run(accuracy, floor, order, keeps)
        except UndefinedAt as error:
            # Laying the point out gives the error that names it. If not, it was only an overflow.
            mesh.lay_out(Nodes.joined([self.nodes, mesh.continuum.inside(error.node)]))
            raise Unresolved from None
        return mesh.continuum.inside(found.kept)

    def _on(self, nodes: Nodes, layout: Layout) -> "RuleFit":
        program = on_faces(layout.program, *self.fit.directions)
        state = program.entropy.at(program.features.scores(self.fit.multipliers))
        moved = replace(self.fit, p=state.p, alpha=state.alpha, movable=program.region.movable)
        return RuleFit(self.mesh, nodes, layout, moved)

    def moved_to(self, nodes: Nodes, layout: Layout) -> "RuleFit":
        """The same multipliers on another rule, unverified."""
        moved = self._on(nodes, layout)
        return moved.boosted() if moved.has_lost_a_condition else moved

    def holds(self, tolerance: float) -> bool:
        fit, program = self.fit, self.layout.program
        is_met = is_optimal(program, fit.directions, fit.multipliers, fit.p, self.attainable(tolerance))
        return is_met and not self.has_lost_a_condition

    def close(self, trace: Trace) -> None:
        program = on_faces(self.layout.program, *self.fit.directions)
        trace.close(OutcomeOracle(program).at(self.fit.multipliers), program.targets)

    def answer(self) -> EndlessAnswer:
        model, noise = self.mesh.model, self.noise if math.isfinite(self.noise) else 0
        p = self.fit.p * np.exp(-self._log_boosts)
        density = Density(self.mesh.continuum, self.exponent.log_density, model_trees(model), self.nodes, p, noise)
        return EndlessAnswer(model, self.fit, self.layout, density)
