"""The `Tangent` on listed outcomes, where a function of the outcomes is an array with a value for each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.covariance import hessian_of
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.weighted_answer import Fit
from maxent_cli.backends.sensitivity import GroupSlopes, NeedsRefits, Tangent, as_points
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.measures import Weighted
from maxent_cli.model.evaluation.questions import Mean, Question, effective_size_slopes
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.solver.arrays import TINY, Floats, Indices
from maxent_cli.solver.links import Boltzmann
from maxent_cli.solver.newton.hessian import Hessian

# A group's features are made dense. With more values than this many times the rows, a pass over all rows is cheaper.
_MOST_GROUP_PASSES = 4


class ListedTangent(Tangent[Floats]):
    """The covariances of an answer on listed outcomes.

    With a free total, p holds the weights as shares of the total that was found, and has no sum to keep.
    """

    def __init__(self, model: Model, problem: ListedProblem, fit: Fit) -> None:
        self._model, self._problem, self._fit, self._p = model, problem, fit, fit.p
        self._space, self._region, self.size = problem.space, problem.region, problem.space.size
        self._measure, self._prior = Weighted(problem.space.scope, fit.p), problem.space.normalised_prior.p

    @cached_property
    def _curvature(self) -> Floats:
        """dp/dscore, which is 0 for the outcomes that a cap or the boundary holds."""
        problem, fit = self._problem, self._fit
        if isinstance(problem.link, Boltzmann):
            return fit.p
        is_low = fit.p <= self._region.limits[0]
        on_boundary = self._region.pinned(~fit.movable & is_low, ~fit.movable & ~is_low)
        return problem.link.within(on_boundary).at(problem.features.scores(fit.multipliers)).curvature

    def hessian(self) -> Hessian:
        return hessian_of(self._problem, self._curvature, as_points(self._problem.targets))

    def slopes(self, question: Question | str) -> Floats:
        p = self._p
        if isinstance(question, Question):
            slopes = question.slopes(self._measure)
        elif question == "total":
            return np.full(len(p), self._model.total)
        elif question == "ess":
            slopes = effective_size_slopes(p)
        elif question == "kl":
            slopes = np.where(p > 0, np.log(p / self._prior), 0.0)
        elif question == "entropy" and self._model.statistics == "boltzmann":
            slopes = np.where(p > 0, -np.log(p / self._region.each(self._space.shares)), 0.0)
        else:
            raise NeedsRefits
        # None of these changes if all the weights grow alike.
        return slopes if self._region.has_sums else slopes - p @ slopes

    def feature(self, tree: Node) -> Floats:
        return self._space.finite_feature(tree, self._p > 0)

    def covariances(self, function: Floats, others: Sequence[Floats]) -> Floats:
        weighted = self._curvature * self._region.centred(function, self._curvature)
        return np.append(self._problem.features.moments(weighted), [other @ weighted for other in others])

    def influence(self, slopes: Floats | None, coefficients: Floats) -> Floats | None:
        model, problem = self._model, self._problem
        if not isinstance(model.support, Rows) and not model.support.is_conditional:
            return None
        unexplained = (0.0 if slopes is None else slopes) - problem.features.scores(coefficients)
        if model.support.is_conditional:
            return self._region.sums(self._p * unexplained)
        residuals = self._region.centred(unexplained, self._curvature)
        influence = self._p * residuals
        if self._space.ties is not None:
            influence += self._through_ties(self._space.ties, coefficients, residuals)
        if model.ratio_limits and not model.has_absolute_ratios:  # the caps then follow the prior's sum
            influence -= influence.sum() * self._prior
        if model.is_total_free:  # a larger prior gives noisy targets more force, and shrinks their misses in proportion
            influence += coefficients @ (problem.targets.variance * self._fit.multipliers) * self._prior
        return influence

    def group_slopes(self, question: Question | str) -> GroupSlopes | None:
        """The `covariances` and `influence` of slopes h that are 0 outside a group, from the group's rows alone.

        With curvatures w and c = Σ w h / Σ w, those are Σ w h f − c Σ w f, and p h − c p.
        """
        model, features = self._model, self._problem.features
        if not (isinstance(question, Mean) and isinstance(model.support, Rows) and self._space.ties is None):
            return None
        rows, part = self._measure.part(question.condition or question.tree)
        if isinstance(rows, slice) or len(rows) * features.count > _MOST_GROUP_PASSES * self.size:
            return None
        slopes = question.slopes(part) if question.condition else part.values(question.tree)
        weighted, mean = self._curvature[rows] * slopes, part.p @ slopes
        mass, moments = self._sums_of_curvature
        centre = weighted.sum() / mass if self._region.has_sums else mean
        of_prior = centre - mean if model.ratio_limits and not model.has_absolute_ratios else 0.0
        covariances = weighted @ features.rows(rows) - centre * moments
        return GroupSlopes(covariances, rows, part.p * slopes, np.array([-centre, of_prior]))

    def common_influences(self) -> Sequence[Floats]:
        return self._p, self._prior

    @cached_property
    def _sums_of_curvature(self) -> tuple[float, Floats]:
        """Σ w, and Σ w f for each feature, where w is each outcome's curvature."""
        return float(self._curvature.sum()) or 1.0, self._problem.features.moments(self._curvature)

    @cached_property
    def _untied(self) -> ListedProblem:
        return ListedProblem.of(self._model, replace(self._space, ties=None), is_total_free=self._model.is_total_free)

    def _beyond_tie(self, coefficients: Floats) -> Floats:
        """A mix of each row's own features, less the same mix of its group's."""
        own, tied = (
            each.features.scores(coefficients) + each.centres @ coefficients for each in (self._untied, self._problem)
        )
        return np.asarray(own - tied)

    def _through_ties(self, ties: Indices, coefficients: Floats, residuals: Floats) -> Floats:
        """Under `same_ratio`, a row's weight also draws its group's features, which are means, towards its own."""
        scores = self._beyond_tie(self._fit.multipliers) + self._untied.link.tilt - self._problem.link.tilt
        of_group = np.bincount(ties, self._curvature * residuals) / np.maximum(np.bincount(ties, self._prior), TINY)
        return np.asarray(self._prior * scores * of_group[ties] - self._p * self._beyond_tie(coefficients))
