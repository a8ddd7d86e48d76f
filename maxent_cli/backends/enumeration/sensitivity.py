"""Gradients on listed outcomes, by the adjoint method.

Let h be a number's derivative with respect to p. Regress h on the features, with the entropy's curvature as weights.
The coefficients are its derivatives with respect to the targets. A change in p that comes before the refit, as one in
the prior does, counts only through the residual. For calibration this is Deville's linearisation (1999).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout, lay_out
from maxent_cli.backends.enumeration.oracle import hessian_of
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.backends.sensitivity import Gradient, HessianSensitivity
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.measures import Weighted
from maxent_cli.model.evaluation.questions import Question, effective_size_slopes
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.solver.arrays import TINY, Floats, Indices
from maxent_cli.solver.links import Boltzmann
from maxent_cli.solver.newton.hessian import GramHessian, Hessian
from maxent_cli.solver.targets import Targets


def _curvature(program: Program, fit: Fit) -> Floats:
    """dp/dscore, which is 0 for the outcomes that a cap or the boundary holds."""
    if isinstance(program.entropy, Boltzmann):
        return fit.p
    region, is_low = program.region, fit.p <= program.region.limits[0]
    on_boundary = region.pinned(~fit.movable & is_low, ~fit.movable & ~is_low)
    return program.entropy.within(on_boundary).at(program.features.scores(fit.multipliers)).curvature


class OutcomeSensitivity(HessianSensitivity):
    def __init__(self, model: Model, layout: Layout, fit: Fit, tilts: Sequence[Node]) -> None:
        self._model, self._layout, self._space, self._fit, self._p = model, layout, layout.space, fit, fit.p
        self._features, self._region, targets = layout.program.features, layout.program.region, layout.program.targets
        self._measure = Weighted(layout.space.scope, fit.p)
        self._curvature = _curvature(layout.program, fit)
        active = ~targets.is_interval | (fit.multipliers != 0) | fit.infinite
        as_points = replace(targets, low=np.zeros(len(targets.low)), high=np.zeros(len(targets.low)))
        hessian = self._hessian_with(as_points)
        super().__init__(hessian, active, hessian.dependent(active), fit.infinite)
        self._tilts = [self._curvature * layout.space.finite_feature(tree, fit.p > 0) for tree in tilts]

    def _hessian_with(self, targets: Targets) -> Hessian:
        return hessian_of(self._layout.program.with_targets(targets), self._curvature)

    def _scores(self, coefficients: Floats) -> Floats:
        return self._features.scores(coefficients)

    def _covariances(self, slopes: Floats) -> Floats:
        return self._features.moments(self._curvature * self._centred(slopes))

    def _centred(self, values: Floats) -> Floats:
        """Less what the normalisation takes up."""
        return self._region.centred(values, self._curvature)

    def of_question(self, question: Question) -> Gradient:
        return self._of(question.slopes(self._measure))

    def of_figure(self, name: str) -> Gradient | None:
        p, space = self._p, self._space
        if name == "ess":
            return self._of(effective_size_slopes(p))
        if name == "entropy" and self._model.statistics == "boltzmann":
            return self._of(np.where(p > 0, -np.log(p / space.region.each(space.shares)), 0.0))
        if name == "kl":
            prior = space.normalised_prior.p
            found = self._of(np.where(p > 0, np.log(p / prior), 0.0))
            return found if found.log_prior is None else found._replace(log_prior=found.log_prior + prior - p)
        return None

    def _of_targets(self, coefficients: Floats) -> Gradient:
        return self._gradient(0.0, coefficients)

    def _of(self, slopes: Floats) -> Gradient:
        """`slopes` holds the derivative with respect to each outcome's p."""
        return self._gradient(slopes, self._solve(self._covariances(slopes)))

    def _gradient(self, slopes: Floats | float, coefficients: Floats) -> Gradient:
        unexplained = slopes - self._scores(coefficients)
        residuals = self._centred(unexplained)
        tilts = np.array([tilt @ residuals for tilt in self._tilts])
        if self._model.support.is_conditional:
            return Gradient(coefficients, tilts, log_shares=self._region.sums(self._p * unexplained))
        if not isinstance(self._model.support, Rows):
            return Gradient(coefficients, tilts)
        log_prior = self._p * residuals
        if self._space.ties is not None:
            log_prior += self._through_ties(self._space.ties, coefficients, residuals)
        if self._model.ratio_limits and not self._model.has_absolute_ratios:
            log_prior -= log_prior.sum() * self._space.normalised_prior.p
        return Gradient(coefficients, tilts, log_prior)

    @cached_property
    def _untied(self) -> Layout:
        return lay_out(self._model, replace(self._space, ties=None))

    def _beyond_tie(self, coefficients: Floats) -> Floats:
        """A mix of each row's own features, less the same mix of its group's."""
        own, tied = (
            each.program.features.scores(coefficients) + each.centres @ coefficients
            for each in (self._untied, self._layout)
        )
        return np.asarray(own - tied)

    def _through_ties(self, ties: Indices, coefficients: Floats, residuals: Floats) -> Floats:
        """A row's weight also draws its group's features, which are means under the prior, towards its own."""
        prior, scores = self._space.normalised_prior.p, self._beyond_tie(self._fit.multipliers)
        scores += self._untied.program.entropy.tilt - self._layout.program.entropy.tilt
        of_group = np.bincount(ties, self._curvature * residuals) / np.maximum(np.bincount(ties, prior), TINY)
        return np.asarray(prior * scores * of_group[ties] - self._p * self._beyond_tie(coefficients))


class FreeSensitivity(OutcomeSensitivity):
    """Without a sum to keep, the regression has no intercept. Weights are in units of the total that was found."""

    def _hessian_with(self, targets: Targets) -> Hessian:
        assert self._model.total is not None
        weights, centres = self._curvature, self._layout.centres
        cross = np.outer(self._features.moments(weights), centres)
        gram = self._features.gram(weights) + cross + cross.T + weights.sum() * np.outer(centres, centres)
        # The noise is weighed against a divergence in shares of the prior's sum, and these are shares of the total.
        targets = replace(
            targets, sigma=targets.sigma * np.sqrt(self._model.total / np.exp(self._space.normalised_prior.log_sum))
        )
        self._misses = targets.variance * self._fit.multipliers
        return GramHessian(gram, np.maximum(np.diag(gram), 0), targets, float(weights.sum()))

    def _scores(self, coefficients: Floats) -> Floats:
        return np.asarray(self._features.scores(coefficients) + self._layout.centres @ coefficients)

    def _covariances(self, slopes: Floats) -> Floats:
        weighted = self._curvature * slopes
        return np.asarray(self._features.moments(weighted) + self._layout.centres * weighted.sum())

    def _centred(self, values: Floats) -> Floats:
        return values

    def _gradient(self, slopes: Floats | float, coefficients: Floats) -> Gradient:
        """A larger prior also gives the noisy targets more force, and so shrinks their misses in proportion."""
        found = super()._gradient(slopes, coefficients)
        through_noise = coefficients @ self._misses * self._space.normalised_prior.p
        return found if found.log_prior is None else found._replace(log_prior=found.log_prior + through_noise)

    def _of(self, slopes: Floats) -> Gradient:
        """A figure of p does not change if all the weights grow alike."""
        return super()._of(slopes - self._p @ slopes)

    def of_figure(self, name: str) -> Gradient | None:
        return super()._of(np.full(len(self._p), self._model.total)) if name == "total" else super().of_figure(name)
