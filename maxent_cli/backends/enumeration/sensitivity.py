"""Gradients on listed outcomes, by the adjoint method.

Let h be a number's derivative with respect to p. Regress h on the features, with the entropy's curvature as weights.
The coefficients are its derivatives with respect to the targets. A change in p that comes before the refit, as one in
the prior does, counts only through the residual. For calibration this is Deville's linearisation (1999).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.entropy import Boltzmann
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.oracle import hessian_of
from maxent_cli.backends.enumeration.program import Program
from maxent_cli.backends.sensitivity import Gradient, Sensitivity
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.measures import Weighted
from maxent_cli.model.evaluation.questions import Question, effective_size_slopes
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.solver.arrays import Floats

# For conjugate gradients, where the Hessian is too large to form.
_ACCURACY = 1e-9


def _curvature(program: Program, fit: Fit) -> Floats:
    """dp/dscore, which is 0 for the outcomes that a cap or the boundary holds."""
    if isinstance(program.entropy, Boltzmann):
        return fit.p
    region, is_low = program.region, fit.p <= program.region.limits[0]
    on_boundary = region.pinned(~fit.movable & is_low, ~fit.movable & ~is_low)
    return program.entropy.within(on_boundary).at(program.features.scores(fit.multipliers)).curvature


class OutcomeSensitivity(Sensitivity):
    def __init__(self, model: Model, layout: Layout, fit: Fit, tilts: Sequence[Node]) -> None:
        self._model, self._space, self._p = model, layout.space, fit.p
        self._features, self._region, targets = layout.program.features, layout.program.region, layout.program.targets
        self._measure = Weighted(layout.space.scope, fit.p)
        self._curvature = _curvature(layout.program, fit)
        self._active = ~targets.is_interval | (fit.multipliers != 0) | fit.infinite
        as_points = replace(targets, low=np.zeros(len(targets.low)), high=np.zeros(len(targets.low)))
        self._hessian = hessian_of(layout.program.with_targets(as_points), self._curvature)
        self._dependent = self._hessian.dependent(self._active)
        self.determined = ~(self._dependent | fit.infinite)
        self._tilts = [self._curvature * self._measure.values(tree) for tree in tilts]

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

    def of_multipliers(self, coefficients: Floats) -> Gradient:
        return self._gradient(0.0, self._solve(coefficients))

    def of_slack(self) -> tuple[Gradient, Gradient] | None:
        if not self._dependent.any():
            return None
        probe = np.random.default_rng(0).standard_normal(len(self._active)) * self._active / self._hessian.scale
        return self._gradient(0.0, self._hessian.flat_part(self._active, probe)), self._gradient(0.0, probe)

    def _solve(self, right: Floats) -> Floats:
        """The least-norm solution. Left in, a part that dependent columns cannot meet would be taken for a slope."""
        if self._dependent.any():
            squares = self._hessian.scale**2
            right = right - squares * self._hessian.flat_part(self._active, right / squares)
        return self._hessian.solve(self._active, right, _ACCURACY) if right.any() else right * 0.0

    def _of(self, slopes: Floats) -> Gradient:
        """`slopes` holds the derivative with respect to each outcome's p."""
        covariances = self._features.moments(self._curvature * self._region.centred(slopes, self._curvature))
        return self._gradient(slopes, self._solve(covariances))

    def _gradient(self, slopes: Floats | float, coefficients: Floats) -> Gradient:
        unexplained = slopes - self._features.scores(coefficients)
        residuals = self._region.centred(unexplained, self._curvature)
        tilts = np.array([tilt @ residuals for tilt in self._tilts])
        if self._model.support.is_conditional:
            return Gradient(coefficients, tilts, log_shares=self._region.sums(self._p * unexplained))
        if not isinstance(self._model.support, Rows):
            return Gradient(coefficients, tilts)
        log_prior = self._p * residuals
        if self._caps_follow_the_sum:
            log_prior -= log_prior.sum() * self._space.normalised_prior.p
        return Gradient(coefficients, tilts, log_prior)

    @cached_property
    def _caps_follow_the_sum(self) -> bool:
        return self._model.ratio_limits is not None and not self._model.has_absolute_ratios
