"""A model on a list of outcomes, as a `Problem` for the driver.

The outcomes may be a grid's, a table's rows, a conditional model's contexts × outcomes, or a quadrature rule's nodes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, Self

import numpy as np

from maxent_cli.backends.driver.certificates import LEVEL_SCORES
from maxent_cli.backends.driver.problem import Atoms, Audit, Extremes, Peak, Problem, Reach, Vertex
from maxent_cli.backends.enumeration import tails, verifier
from maxent_cli.backends.enumeration.covariance import hessian_of
from maxent_cli.backends.enumeration.limits import link_on
from maxent_cli.backends.enumeration.matrix import matrix_of
from maxent_cli.backends.enumeration.oracle import OutcomeAtoms, OutcomePoint, OutcomeRun, point_at
from maxent_cli.backends.enumeration.witness import Witness
from maxent_cli.backends.formula import APART_SCORES, Cut
from maxent_cli.language.rounding import difference
from maxent_cli.language.tree import Node, guarded
from maxent_cli.model.model import Model
from maxent_cli.model.support.space import Space
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, UNDERFLOWING, Floats, Mask
from maxent_cli.solver.features.base import MOST_GRAM_COLUMNS, Features
from maxent_cli.solver.features.low_rank import LowRank
from maxent_cli.solver.links import Link
from maxent_cli.solver.newton.oracle import dual_value
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.region import TOTAL_ROUNDING, Region
from maxent_cli.solver.targets import Targets
from maxent_cli.solver.trace import Trace

if TYPE_CHECKING:
    from maxent_cli.backends.enumeration.linear import OutcomeProgram

# What Python spends around any pass, however small, and what an outcome costs in margins or sparse columns, where it
# has few entries but each is a scattered access. The unit is a multiplication and an addition on stored values.
_OVERHEAD_WORK: Final = 30_000
_SPARSE_WORK_AN_OUTCOME: Final = 20
# Under caps each column's exact range takes a sort. With more feature values than this, a wider bound is used.
_EXACT_RANGES_UP_TO: Final = 100_000


@entity
class ListedProblem(Problem[OutcomePoint]):
    """n outcomes × k columns. The features and the targets have had each column's centre taken off."""

    space: Space
    features: Features
    centres: Floats
    targets: Targets
    link: Link
    # The features again, as the verifier sums them.
    witness: Witness
    # The condition of each conditional constraint, with its columns.
    conditions: Sequence[tuple[Node, range]] = ()
    # The faces that it is on, outermost first.
    cuts: tuple[Cut, ...] = ()

    @staticmethod
    def of(model: Model, space: Space, *, is_total_free: bool = False) -> "ListedProblem":
        """The model on these outcomes. With a free total, p holds the weights as shares of `model.total`."""
        constraints = model.constraints
        features, targets, centres, in_groups = matrix_of(constraints, space, may_centre=not is_total_free)
        if is_total_free:  # noise is weighed against the divergence over the prior's sum, whatever p is a share of
            growth = (model.total or 1) / np.exp(space.normalised_prior.log_sum)
            targets = replace(targets, sigma=targets.sigma * np.sqrt(growth))
        witness, link = Witness.of(constraints, space, centres, in_groups), link_on(model, space, is_total_free)
        return ListedProblem(space, features, centres, targets, link, witness, constraints.conditions)

    @property
    def region(self) -> Region:
        return self.link.region

    def with_targets(self, targets: Targets) -> Self:
        return replace(self, targets=targets)

    def with_noise_of(self, model: Model) -> Self:
        """The problem with the σ and the open ends of a model that has the same columns."""
        low, high, sigma = model.constraints.ends
        ends = {"low": difference(low, self.centres), "high": difference(high, self.centres)}
        return self.with_targets(replace(self.targets, sigma=sigma, **ends))

    # Newton's method

    @cached_property
    def pass_cost(self) -> int:  # type: ignore[override]
        return self.features.size * self.features.count

    @cached_property
    def is_smooth(self) -> bool:  # type: ignore[override]
        return self.region.lower is None

    @cached_property
    def may_separate(self) -> bool:  # type: ignore[override]
        return len(self.region.shares) > 1

    @cached_property
    def low_rank(self) -> LowRank | None:
        """A cheaper stand-in for the covariance of noisy features, if they have one."""
        is_worth_trying = self.targets.is_noisy and self.region.has_one_sum
        return LowRank.of(self.features, self.targets.sigma) if is_worth_trying else None

    def at(self, multipliers: Floats) -> OutcomePoint:
        return point_at(self, multipliers)

    def first_point(self, start: Floats | None) -> OutcomePoint:
        point = super().first_point(start)
        if self.targets.are_points and not self.targets.is_noisy and self.region.is_simplex:
            guess = self.features.first_guess(point.state.p, self.targets.low)
            if guess is not None and dual_value(
                better := self.at(point.multipliers + guess), self.targets
            ) < dual_value(point, self.targets):
                return better
        return point

    def descend(
        self, targets: Targets, point: OutcomePoint, tolerance: float, trace: Trace, is_interior: bool
    ) -> OutcomeRun:
        if is_interior:  # the line search cannot see a light tail, where Newton's steps would go unchecked
            point = tails.fitted(self, point, tolerance, tails.LIGHT_TAIL * point.state.p.max())
        return super().descend(targets, point, tolerance, trace, is_interior)

    def with_tails_fitted(self, point: OutcomePoint, tolerance: float) -> OutcomePoint:
        return tails.fitted(self, point, tolerance, UNDERFLOWING)

    def audit(self, directions: Sequence[Floats], point: OutcomePoint) -> Audit | None:
        return verifier.audit(self, directions, point.multipliers, point.state.p, point.alpha)

    def chances(self, point: OutcomePoint) -> Floats:
        chances = np.zeros(self.features.count)
        for condition, columns in self.conditions:
            chances[columns] = point.state.p @ self.values(condition)
        return chances

    def dependent(self, run: OutcomeRun, among: Mask) -> Mask:
        """The Hessian is blind to the columns of a tail that underflows, so they are left out.

        Products show no dependence, so a matrix is made in their place if it is small enough.
        """
        if (
            isinstance(run.hessian, ProductHessian)
            and self.features.count <= MOST_GRAM_COLUMNS
            and self.region.is_simplex
        ):
            run = replace(run, hessian=hessian_of(self, run.point.state.curvature))
        return super().dependent(run, among & ~tails.underflowing_columns(self, run.point.state.p))

    def atoms(self, run: OutcomeRun) -> Atoms:
        return OutcomeAtoms(run.point)

    # The feasible set

    @cached_property
    def sizes(self) -> Floats:
        """Each column's root mean square, under a distribution that is strictly within the region."""
        return np.sqrt(self.features.squares(self.region.inner_point()))

    @property
    def work(self) -> float:
        per_outcome = self.features.count if self.features.is_dense else _SPARSE_WORK_AN_OUTCOME
        return _OVERHEAD_WORK + self.features.size * per_outcome

    @cached_property
    def reach(self) -> Reach:
        """Exact for a simplex or a small problem, and otherwise possibly too wide."""
        features, region = self.features, self.region
        if region.is_simplex:
            return Reach(*features.extremes(region.movable))
        rounding = TOTAL_ROUNDING * self.sizes + self.targets.radius
        if self.pass_cost <= _EXACT_RANGES_UP_TO:
            columns = map(features.column, range(features.count))
            ends = np.array([(-region.highest(-values), region.highest(values)) for values in columns]).reshape(-1, 2)
            return Reach(ends[:, 0], ends[:, 1], rounding)
        # The movable outcomes share what their lower limits leave, as if none had an upper one.
        movable, lower, spare = region.choice()
        held = features.moments(lower)
        if not movable.any():
            return Reach(held, held, rounding)
        least, greatest = features.extremes(movable)
        if spare == np.inf:
            return Reach(np.where(least < 0, -spare, held), np.where(greatest > 0, spare, held), rounding)
        return Reach(held + spare * least, held + spare * greatest, rounding)

    def highest(self, direction: Floats) -> Peak[Self]:
        region, scores, magnitudes = self.region, self.features.scores(direction), self.features.magnitudes(direction)
        raised = scores + 4 * ROUNDING * magnitudes
        if not region.has_sums:  # a weight without any limit would make even the rounding of a score of 0 infinite
            is_level = np.isinf(region.limits[1]) & (np.abs(scores) <= LEVEL_SCORES * magnitudes)
            scores[is_level] = raised[is_level] = 0
        best, level = region.best(scores)
        size = float(best @ magnitudes)

        def face(slack: float) -> Any:
            # The peak is of all groups together, so it says nothing of one in which the direction is only noise.
            typical = np.maximum(region.sums(best * magnitudes) / region.shares, size)
            cut = Cut(direction, region.each(level), slack + APART_SCORES * region.each(typical))
            sides = cut.sides(scores, magnitudes) * region.movable
            return self.on_cut(cut, sides) if sides.any() else None

        return Peak(float(best @ scores), region.ceiling(raised), size, face)

    def on_cut(self, cut: Cut, sides: Floats | None = None) -> Self:
        """The problem with the outcomes that are off a cut held at their limits. `sides` spares working them out."""
        if sides is None:
            scores, magnitudes = self.features.scores(cut.direction), self.features.magnitudes(cut.direction)
            sides = cut.sides(scores, magnitudes) * self.region.movable
        return replace(self, link=self.link.within(self.region.pinned(sides < 0, sides > 0)), cuts=(*self.cuts, cut))

    @cached_property
    def held(self) -> Floats:
        return self.region.held + np.zeros(self.region.size)

    def starved(self) -> Mask:
        starved, possible = super().starved(), self.region.limits[1] > 0
        for condition, columns in self.conditions:
            if self.targets.is_bounded[columns].any():
                rows, holds = self.space.nonzeros(condition, self.space.region.movable) or (..., self.values(condition))
                starved[columns] = not holds[possible[rows]].any()
        return starved

    def values(self, tree: Node) -> Floats:
        """An expression at each outcome."""
        return self.space.finite_feature(tree, self.space.region.movable)

    def inner_means(self) -> Floats:
        return self.features.moments(self.region.inner_point())

    def linear(self) -> "OutcomeProgram":
        from maxent_cli.backends.enumeration.linear import OutcomeProgram

        return OutcomeProgram(self)

    def linear_near(self, point: OutcomePoint) -> "OutcomeProgram":
        from maxent_cli.backends.enumeration.linear import OutcomeProgram

        return OutcomeProgram(self, near=point.scores)

    def extremes(self, subject: Node | int, condition: Node | None) -> Extremes:
        values = (
            self.features.column(subject) + self.centres[subject]
            if isinstance(subject, int)
            else self.values(guarded(subject, condition) if condition else subject)
        )
        return Extremes(values, self.values(condition) if condition else None, self._maximiser)

    @cached_property
    def _maximiser(self) -> Callable[[Floats], Vertex]:
        """What finds the best vertex for an objective.

        It is kept, since each range starts from the basis of the last.
        """
        from maxent_cli.backends.enumeration.linear import Maximiser

        return Maximiser(self)
