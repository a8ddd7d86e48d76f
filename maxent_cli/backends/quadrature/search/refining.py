"""Checking a fit on a rule of its own, built independently and reaching as far as float64 does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import on_faces
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.oracle import OutcomeOracle
from maxent_cli.backends.enumeration.verifier import is_optimal
from maxent_cli.backends.quadrature.answer import EndlessAnswer
from maxent_cli.backends.quadrature.density import Density
from maxent_cli.backends.quadrature.domain.exponent import Exponent, columns_at, model_trees
from maxent_cli.backends.quadrature.domain.integrals import UndefinedAt, axes_around, middle_and_spread
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.integration.tally import Unresolved
from maxent_cli.backends.quadrature.search.frames import within
from maxent_cli.backends.quadrature.search.terrain import Terrain
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.solver.arrays import EPSILON, Floats, Mask
from maxent_cli.solver.trace import Trace


@dataclass(frozen=True, eq=False)
class Trial:
    """A fit on one rule."""

    terrain: Terrain
    nodes: Nodes
    layout: Layout
    fit: Fit

    @property
    def exponent(self) -> Exponent:
        model, layout, fit = self.terrain.model, self.layout, self.fit
        log_unit = 0.0
        if model.ratio_limits:
            heaviest = int(layout.space.log_prior.argmax())
            log_unit = float(layout.space.log_prior[heaviest] - np.log(model.unit_ratio(layout.space)[heaviest]))
        alpha = float(fit.alpha[0])
        exponent = Exponent(
            model, self.terrain.continuum, layout.centres, fit.multipliers, alpha, tuple(self._faces()), log_unit
        )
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

    @property
    def noise(self) -> float:
        """The rounding error in the log density."""
        space, p = self.layout.space, self.fit.p
        terms = self.layout.program.features.magnitudes(self.fit.multipliers) + np.abs(
            space.log_prior - space.log_volume
        )
        return 4 * EPSILON * float(p[p > 0] @ terms[p > 0])

    def finer_nodes(self, watched: Mask, width: float, order: int, tolerance: float) -> Nodes:
        """A rule for this density and the watched features. Raises `Divergent` or `Unresolved` if there is none."""
        terrain, exponent, p = self.terrain, self.exponent, self.fit.p
        has_limits = terrain.model.ratio_limits is not None
        needed = watched | (self.fit.multipliers != 0) | self.fit.infinite

        def functions(scope: PointScope) -> tuple[Floats, Floats]:
            columns = columns_at(terrain.model, exponent.centres, scope, needed)
            logs = exponent.log_density(scope, columns)
            columns = np.where(logs > -np.inf, columns[watched], 0.0)
            prior = [terrain.continuum.log_prior(scope)] * has_limits
            ones = np.ones((1, len(logs)))
            return np.vstack([logs, np.log(np.abs(columns)) + logs, *prior]), np.vstack(
                [ones, np.sign(columns), ones[:has_limits]]
            )

        window = terrain.seed_axes(width)
        axes = axes_around(terrain.continuum.axes, *middle_and_spread(self.nodes, p))
        if len(axes) == 1:  # cheap enough to keep the whole window, which holds Newton's next steps in check
            axes = [
                replace(
                    window[0],
                    centres=window[0].centres or axes[0].centres,
                    ladder=(*window[0].ladder, *axes[0].ladder[1:]),
                )
            ]

        def spare(nodes: Nodes, logs: Floats) -> Mask:
            return np.asarray(within(window, terrain.finder, nodes) & ((logs == -np.inf) | (len(axes) == 1)))

        sizes = self.layout.program.features.deviations(p, np.zeros(len(watched)))[watched]
        floor = np.log([1, *sizes, *[0] * has_limits]) - 4
        try:
            level = terrain.integrals(axes, functions).run(max(tolerance / 100, self.noise, 1e-15), floor, order, spare)
        except UndefinedAt as error:
            # Laying the point out gives the error that names it. If not, it was only an overflow.
            terrain.lay_out(Nodes.joined([self.nodes, terrain.continuum.inside(error.node)]))
            raise Unresolved from None
        return terrain.continuum.inside(level.leaves)

    def moved_to(self, nodes: Nodes, layout: Layout) -> "Trial":
        """The same multipliers on another rule, unverified."""
        program = on_faces(layout.program, *self.fit.directions)
        state = program.entropy.at(program.features.scores(self.fit.multipliers))
        return Trial(
            self.terrain, nodes, layout, replace(self.fit, p=state.p, alpha=state.alpha, movable=program.region.movable)
        )

    def holds(self, tolerance: float) -> bool:
        return is_optimal(self.layout.program, self.fit.directions, self.fit.multipliers, self.fit.p, tolerance)

    def close(self, trace: Trace) -> None:
        program = on_faces(self.layout.program, *self.fit.directions)
        trace.close(OutcomeOracle(program).at(self.fit.multipliers), program.targets)

    def answer(self) -> EndlessAnswer:
        model, noise = self.terrain.model, self.noise
        density = Density(
            self.terrain.continuum,
            self.exponent.log_density,
            model_trees(model),
            self.nodes,
            self.fit.p,
            noise if math.isfinite(noise) else 0,
        )
        return EndlessAnswer(model, self.fit, self.layout, density)
