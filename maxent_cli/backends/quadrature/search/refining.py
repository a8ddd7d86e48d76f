"""Fitting on one rule, and checking that fit on another, built independently and reaching as far as float64 does."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import on_faces
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.oracle import OutcomeOracle
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.backends.enumeration.tails import tail_program, underflowing_columns
from maxent_cli.backends.enumeration.verifier import is_optimal
from maxent_cli.backends.formula import columns_at
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.answer import EndlessAnswer
from maxent_cli.backends.quadrature.density import Density
from maxent_cli.backends.quadrature.domain.exponent import Exponent, model_trees
from maxent_cli.backends.quadrature.domain.integrals import UndefinedAt, axes_around, middle_and_spread
from maxent_cli.backends.quadrature.integration.estimates import Unresolved
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search.mesh import Mesh
from maxent_cli.backends.quadrature.search.windows import within
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask
from maxent_cli.solver.trace import Trace


@entity
class _Part:
    """A program, and what is claimed to be its optimum."""

    program: Program
    directions: tuple[Floats, ...]
    multipliers: Floats
    p: Floats
    alpha: Floats

    @cached_property
    def in_tail(self) -> Mask:
        return underflowing_columns(on_faces(self.program, *self.directions), self.p)

    def _rounding(self, sizes: Floats) -> float:
        return ROUNDING * float(self.p @ np.where(self.p > 0, np.abs(sizes), 0))

    @cached_property
    def _prior_noise(self) -> float:
        return self._rounding(self.program.entropy.log_prior)

    @property
    def noise(self) -> float:
        return self._prior_noise + self._rounding(self.program.features.magnitudes(self.multipliers))

    def attainable(self, tolerance: float) -> float:
        """No two rules can agree more closely than float64 knows their weights, as with 1/n! near n = 1e9."""
        is_limiting = settings.HARMLESS_NOISE < self._prior_noise < settings.MOST_NOISE
        return max(tolerance, self._prior_noise) if is_limiting else tolerance

    def holds(self, tolerance: float) -> bool:
        tolerance = self.attainable(tolerance)
        return is_optimal(self.program, self.directions, self.multipliers, self.p, tolerance, elsewhere=self.in_tail)


@entity
class RuleFit:
    """A fit on one rule."""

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
    def _parts(self) -> list[_Part]:
        """The whole program, then each tail whose probability underflows in the one before."""
        fit, program = self.fit, self.layout.program
        parts = [_Part(program, fit.directions, fit.multipliers, fit.p, fit.alpha)]
        while (last := parts[-1]).in_tail.any():
            tail = tail_program(
                on_faces(last.program, *last.directions), last.in_tail, last.multipliers, last.alpha, last.p
            )
            state = tail.entropy.at(tail.features.scores(multipliers := last.multipliers * last.in_tail))
            parts.append(_Part(tail, (), multipliers, state.p, state.alpha))
        return parts

    @cached_property
    def noise(self) -> float:
        """The rounding error in the log density, wherever a constraint looks at it."""
        return max(part.noise for part in self._parts)

    def attainable(self, tolerance: float) -> float:
        return max(part.attainable(tolerance) for part in self._parts)

    def finer_nodes(self, watched: Mask, width: float, order: int, tolerance: float) -> Nodes:
        """A rule for this density and the watched features. Raises `Divergent` or `Unresolved` if there is none."""
        mesh, exponent, p = self.mesh, self.exponent, self.fit.p
        has_limits = mesh.model.ratio_limits is not None
        needed = watched | (self.fit.multipliers != 0) | self.fit.infinite

        def functions(scope: PointScope) -> tuple[Floats, Floats]:
            columns = columns_at(mesh.model, exponent.centres, scope, needed)
            logs = exponent.log_density(scope, columns)
            columns = columns[watched]
            columns[:, ~(logs > -np.inf)] = 0.0
            # The density, its product with each column, and the prior under `weight_ratio`.
            every, signs = np.ones((2, 1 + len(columns) + has_limits, len(logs)))
            products = every[1 : 1 + len(columns)]
            np.sign(columns, out=signs[1 : 1 + len(columns)])
            np.add(np.log(np.abs(columns, out=products), out=products), logs, out=products)
            every[0] = logs
            if has_limits:
                every[-1] = mesh.continuum.log_prior(scope)
            return every, signs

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

    def moved_to(self, nodes: Nodes, layout: Layout) -> "RuleFit":
        """The same multipliers on another rule, unverified."""
        program = on_faces(layout.program, *self.fit.directions)
        state = program.entropy.at(program.features.scores(self.fit.multipliers))
        moved = replace(self.fit, p=state.p, alpha=state.alpha, movable=program.region.movable)
        return RuleFit(self.mesh, nodes, layout, moved)

    def holds(self, tolerance: float) -> bool:
        return all(part.holds(tolerance) for part in self._parts)

    def close(self, trace: Trace) -> None:
        program = on_faces(self.layout.program, *self.fit.directions)
        trace.close(OutcomeOracle(program).at(self.fit.multipliers), program.targets)

    def answer(self) -> EndlessAnswer:
        model, noise = self.mesh.model, self._parts[0].noise
        trees, noise = model_trees(model), noise if math.isfinite(noise) else 0.0
        density = Density(self.mesh.continuum, self.exponent.log_density, trees, self.nodes, self.fit.p, noise)
        return EndlessAnswer(model, self.fit, self.layout, density)
