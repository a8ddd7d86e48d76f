"""A fit on one rule: as a density that can be evaluated anywhere, and as the source of a finer rule to check it on."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.driver.certificates import LEVEL_SCORES
from maxent_cli.backends.driver.solving import Verified
from maxent_cli.backends.enumeration.oracle import OutcomePoint
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.verifier import SUM_TOLERANCE
from maxent_cli.backends.formula import Cut, Formula, column_tree, columns_at
from maxent_cli.backends.quadrature.density import Density
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.integrals import Integrand, UndefinedAt, axes_around, middles_and_spreads
from maxent_cli.backends.quadrature.integration.adaptive import SignedLogs
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search.mesh import Mesh
from maxent_cli.language.tree import Node, added, call, compared, constant, minus, times
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.model import Model
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask

# A rule gets this share of the tolerance, but is no more accurate than float64 can be.
_RULE_TOLERANCE_SHARE = 0.01
_FINEST_TOLERANCE = 1e-15
# Rounding in the log prior loosens the tolerance, if it is more than ordinary weights have and less than the second.
_HARMLESS_NOISE = 1e-12
MOST_NOISE = 1e-3
# A face keeps this many times the share of its slack that its nodes use. The least share is a few roundings.
_SLACK_MARGIN = 8.0
_LEAST_SLACK_USED = 1e-8


@entity
class ColumnValues:
    """Columns × points, as a `Scorer`."""

    values: Floats

    def scores(self, multipliers: Floats) -> Floats:
        return multipliers @ self.values

    def magnitudes(self, multipliers: Floats) -> Floats:
        return np.abs(multipliers) @ np.abs(self.values)


@entity
class LogDensity:
    """A formula as a function of the points of a continuum. It pickles."""

    model: Model
    continuum: Continuum
    centres: Floats
    formula: Formula

    def columns(self, scope: PointScope, also: Mask | bool = False) -> ColumnValues:
        """The columns that the formula uses, and those in `also`. The others are 0, so that they cannot overflow."""
        used = np.any([self.formula.multipliers, *(cut.direction for cut in self.formula.cuts)], axis=0)
        return ColumnValues(columns_at(self.model, scope, self.centres, used | also))

    def __call__(self, scope: PointScope, columns: ColumnValues | None = None) -> Floats:
        return self.formula.log_p(scope, self.continuum.log_prior(scope), columns or self.columns(scope))

    @property
    def edges(self) -> list[Node]:
        """Conditions that switch where the density meets a limit of `weight_ratio`, and so has a kink or a step.

        Panels must end there: a kink between a panel's edge and its first node would go unseen.
        """
        formula = self.formula
        if not formula.limits:
            return []
        edges = [edge_of(self.model, self.centres, cut) for cut in formula.cuts]
        terms = [*_score_terms(self.model, self.centres, formula.multipliers), *filter(None, [formula.tilt])]
        if terms and math.isfinite(formula.alpha):
            score, level = added(terms), formula.log_unit - formula.alpha
            limits = filter(None, [formula.limits.least, formula.limits.greatest])
            edges += [compared(minus(score, call("log", limit)), ">", level) for limit in limits]
        return edges


def _score_terms(model: Model, centres: Floats, multipliers: Floats) -> list[Node]:
    """The terms of the score Σ λⱼ (fⱼ − centreⱼ)."""
    trees = {at: column_tree(model, at) for at in np.flatnonzero(multipliers).tolist()}
    return [times(constant(multipliers[at], tree.span), minus(tree, centres[at])) for at, tree in trees.items()]


def edge_of(model: Model, centres: Floats, cut: Cut) -> Node:
    """The condition that a point is above a cut."""
    return compared(added(_score_terms(model, centres, cut.direction)), ">", float(np.max(cut.level)))


def extreme_density(mesh: Mesh, centres: Floats, cut: Cut) -> Density:
    """Under limits: the density that is at its upper limit above a cut, and at its lower one below."""
    formula = Formula.of(mesh.model, 0 * cut.direction, 0.0, (cut,), mesh.log_prior_sum)
    return mesh.density(LogDensity(mesh.model, mesh.continuum, centres, formula), edge_of(mesh.model, centres, cut))


def exact_cut(mesh: Mesh, problem: ListedProblem, direction: Floats) -> Cut | None:
    """The cut whose extreme density integrates to 1, which nodes can place only to within their spacing.

    None if there is none, as where the score is level over a whole region.
    """
    from scipy.optimize import brentq

    def surplus(level: float) -> float:
        log_mass = extreme_density(mesh, problem.centres, Cut(direction, level, share=0.0)).log_mass()
        return math.expm1(min(log_mass, 1))

    level, size = problem.region.best(problem.features.scores(direction))[1][0], problem.sizes @ np.abs(direction)
    if surplus(level - LEVEL_SCORES * size) > 0 > surplus(level + LEVEL_SCORES * size):
        return None
    with suppress(ValueError, RuntimeError):  # the limits leave no room, or the integral jumps
        level = brentq(surplus, level - size, level + size, xtol=ROUNDING * size)
        return Cut(direction, level, share=0.0) if abs(surplus(level)) < SUM_TOLERANCE else None
    return None


@entity
class RuleFit:
    """Multipliers on one rule. `problem` is the model on its nodes, and `found` is the solve that they came from."""

    mesh: Mesh
    nodes: Nodes
    problem: ListedProblem
    found: Verified[OutcomePoint]

    @property
    def p(self) -> Floats:
        return self.found.point.state.p

    @cached_property
    def log_density(self) -> LogDensity:
        model, space, point = self.mesh.model, self.problem.space, self.found.point
        region, log_sum = point.problem.region, space.normalised_prior.log_sum
        cuts = tuple(map(self._sharpened, point.problem.cuts))
        formula = Formula.of(model, point.multipliers, float(point.alpha[0]), cuts, log_sum)
        if not region.movable.any():
            # With every node at a limit there is no α, and those that no face places are all full or all empty.
            unplaced = np.resize(formula.sides(self.problem.features) == 0, space.size)
            is_full = (self.p == self.problem.region.limits[1])[unplaced].all()
            formula = replace(formula, alpha=math.inf if is_full else -math.inf)
        return LogDensity(model, self.mesh.continuum, self.problem.centres, formula)

    def _sharpened(self, cut: Cut) -> Cut:
        """The cut with no more slack than the nodes on its face need. More would move the edge of the face's region."""
        if self.mesh.model.ratio_limits and (exact := exact_cut(self.mesh, self.problem, cut.direction)):
            return exact
        features = self.problem.features
        allowed = cut.slack + cut.share * features.magnitudes(cut.direction)
        used = np.abs(features.scores(cut.direction) - cut.level) / allowed
        factor = min(_SLACK_MARGIN * used.max(where=used <= 1, initial=_LEAST_SLACK_USED), 1.0)
        return replace(cut, slack=factor * cut.slack, share=factor * cut.share)

    def _rounding(self, sizes: Floats) -> float:
        """The rounding of terms of these sizes, over the mass and at the heaviest node within each condition."""
        problem, sizes = self.problem, np.nan_to_num(np.abs(sizes), posinf=0)
        log_p = problem.link.log_prior + problem.link.tilt + self.found.point.scores
        heaviest = [np.where(problem.values(each), log_p, -np.inf).argmax() for each, _ in problem.conditions]
        return float(ROUNDING * sizes[heaviest].max(initial=float(self.p @ sizes)))

    @cached_property
    def noise(self) -> float:
        """The rounding error in the log density, wherever a constraint looks at it."""
        terms = self.problem.features.magnitudes(self.found.multipliers)
        return self._rounding(np.abs(self.problem.link.log_prior) + terms)

    def attainable(self, tolerance: float) -> float:
        """The tolerance, unless float64 knows the weights less well than that, as it does 1/n! near n = 1e9."""
        noise = self._rounding(self.problem.link.log_prior)
        return max(tolerance, noise) if _HARMLESS_NOISE < noise < MOST_NOISE else tolerance

    def finer_nodes(self, watched: Mask, width: float, order: int, tolerance: float) -> Nodes:
        """A rule for this density and the watched columns, which reaches as far as float64 does, or `Unresolved`."""
        mesh, log_density = self.mesh, self.log_density
        priors: Sequence[Continuum] = [mesh.continuum] if mesh.model.ratio_limits else []

        def functions(scope: PointScope) -> SignedLogs:
            """The density, its product with each column, and the prior if ratios are to that."""
            columns = log_density.columns(scope, watched)
            logs = log_density(scope, columns)
            factors = np.vstack([np.ones(len(logs)), columns.values[watched], *(np.ones(len(logs)) for _ in priors)])
            factors[:, logs == -np.inf] = 1
            signs = np.sign(factors)
            np.log(np.abs(factors, out=factors), out=factors)  # in place, since there may be millions
            factors += logs
            for continuum in priors:
                factors[-1] = continuum.log_prior(scope)
            return factors, signs

        seed, axes = mesh.seed_axes(width), list(axes_around(mesh.windows, middles_and_spreads(self.nodes, self.p)))
        if len(axes) == 1:  # cheap enough to keep the whole window, which holds Newton's next steps in check
            grading = (*seed[0].grading, *axes[0].grading[1:])
            axes = [replace(axes[0], centres=seed[0].centres or axes[0].centres, grading=grading)]

        def keeps(nodes: Nodes, logs: Floats) -> Mask:
            return np.asarray(mesh.covers(seed, nodes) & ((logs == -np.inf) | (len(axes) == 1)))

        breaks = mesh.with_breaks_of(log_density.edges).breaks
        sizes = self.problem.features.deviations(self.p, np.zeros(len(watched)))[watched]
        accuracy = max(_RULE_TOLERANCE_SHARE * tolerance, self.noise, _FINEST_TOLERANCE)
        try:
            floor = np.log([1, *sizes, *[0] * len(priors)])
            found = Integrand(breaks, axes, functions).integrals(accuracy, floor, order, keeps)
        except UndefinedAt as error:
            # A problem with that node raises the error that names it. If not, it was only an overflow.
            mesh.problem_on(Nodes.joined([self.nodes, mesh.continuum.inside(error.node)]))
            raise
        return mesh.continuum.inside(found.kept)
