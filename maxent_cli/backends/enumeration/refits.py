"""One listed problem solved again under the base weights of many replicates.

Rows with the same features and caps keep one ratio, and make a *class*. Replicates that keep the classes are solved on
them: as a batch or, under caps, one by one. Those with negative weights, which no solver takes, are solved by a short
series of ordinary problems.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from maxent_cli.backends.answer import Answer, Failure
from maxent_cli.backends.driver.solving import Verified, solve
from maxent_cli.backends.enumeration.answer import FiniteAnswer
from maxent_cli.backends.enumeration.batch import BatchSolver
from maxent_cli.backends.enumeration.limits import link_on
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.solving import answer_of
from maxent_cli.backends.enumeration.weighted_answer import Fit
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.model.design.reweighting import ReweightedRows
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.model import Model
from maxent_cli.model.support.space import Space
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.grouping import Groups, group_by
from maxent_cli.solver.links import Boltzmann, Capped
from maxent_cli.solver.region import Region

# Numbers held at once: in the dense features, and in a batch's priors.
_MOST_FEATURE_CELLS = 2**25
_BATCH_CELLS = 2**20
# Each problem of a batch has a dense Hessian of its own.
_MOST_COLUMNS = 300
# With more classes than this, solving on them saves less than going to and from the rows costs.
_MOST_CLASSES_A_ROW = 0.5
# Each round cuts the error to about twice the negative weights' share of a cell. This allows for a share of 40%.
_MOST_SIGNED_ROUNDS = 100


class ListedRefits:
    """Solves replicates from the full sample's answer, many at a time where their features are the same."""

    def __init__(self, answer: FiniteAnswer, tolerance: float) -> None:
        self._answer, self._problem, self._tolerance = answer, answer.problem, tolerance

    def of(self, models: Iterator[Model]) -> Iterator[Answer | Failure | Model]:
        """Each model's answer, or the model itself if it needs an ordinary solve."""
        while some := list(islice(models, max(1, _BATCH_CELLS // self._problem.space.size))):
            signed = [(model, _signs_in(model)) for model in some]
            solved = self._on_classes([model for model, signs in signed if signs is None])
            for model, signs in signed:
                yield solved.get(model, model) if signs is None else self._with_signs(model, signs)

    def _on_classes(self, models: Sequence[Model]) -> dict[Model, Answer]:
        """The answers of those that can be solved on the full sample's classes."""
        alike = [model for model in models if self._may_use_classes and self._keeps_classes(model)]
        if self._answer.model.ratio_limits:
            return {model: answer for model in alike if (answer := self._under_caps(model))}
        return dict(self._together(alike)) if alike else {}

    @cached_property
    def _may_use_classes(self) -> bool:
        model, features = self._answer.model, self._problem.features
        constraints = model.constraints
        is_small = 0 < features.count <= _MOST_COLUMNS and features.size * features.count <= _MOST_FEATURE_CELLS
        has_checks = any(claim.divisor for claim, *_ in constraints.claims()) or constraints.fixed or constraints.floors
        has_own_features = self._problem.space.ties is not None or model.support.is_conditional
        if has_checks or has_own_features or model.is_total_free:
            return False
        if isinstance(self._problem.link, Capped):
            return len(self._classes) <= _MOST_CLASSES_A_ROW * features.size
        return is_small and isinstance(self._problem.link, Boltzmann)

    def _keeps_classes(self, model: Model) -> bool:
        """Whether the full sample's classes are this model's too."""
        if not (model.support.is_listed and _features_of(model) == _features_of(self._answer.model)):
            return False
        classes = self._classes
        return all(np.array_equal(own, own[classes.first][classes.of_row]) for own in self._varying_caps(model))

    def _varying_caps(self, model: Model) -> list[Floats]:
        """Each row's value of those ends of `weight_ratio` that are not one number."""
        scope, trees = self._problem.space.scope, filter(None, (model.ratio_limits or ())[:2])
        return [scope.points.flat(own) for own in (numbers(tree, scope) for tree in trees) if own.size > 1]

    @cached_property
    def _classes(self) -> Groups:
        """The outcomes that have the same features and caps. Two random mixes of the features tell them apart."""
        features, random = self._problem.features, np.random.default_rng(0)
        sizes = np.where(self._problem.sizes > 0, self._problem.sizes, 1)
        mixes = (features.scores(random.standard_normal(features.count) / sizes) for _ in range(2))
        return group_by(*mixes, *self._varying_caps(self._answer.model))

    @cached_property
    def _solver(self) -> BatchSolver:
        rows = self._problem.features.rows(self._classes.first)
        return BatchSolver(rows, self._classes.sums(self._problem.space.normalised_prior.p), rows[:, :0])

    def _together(self, models: Sequence[Model]) -> Iterator[tuple[Model, Answer]]:
        """The answers of those that a batch can solve and verify, from the full sample's λ."""
        whole, full_fit = self._problem, self._answer.fit
        classes = self._classes
        priors = np.array([classes.sums(model.support.space.normalised_prior.p) for model in models])
        low, high, sigma = np.array([model.constraints.ends for model in models]).transpose(1, 0, 2)
        low, high = low - whole.centres, high - whole.centres
        found = self._solver.solve(low, high, sigma, self._tolerance, None, priors, full_fit.multipliers)
        distributions, are_optimal = found.verified_probabilities()
        for at in np.flatnonzero(are_optimal).tolist():
            model, multipliers, space = models[at], found.multipliers[at], models[at].support.space
            ratios, peak = _ratios(distributions[at], priors[at]), int(distributions[at].argmax())
            p = ratios[classes.of_row] * space.normalised_prior.p
            alpha = np.log(ratios[[peak]]) - space.normalised_prior.log_sum - self._solver.features[peak] @ multipliers
            directions = (found.directions[at],) if found.forced[at].any() else ()
            fit = Fit(multipliers, directions, full_fit.dependent, 0, p, alpha, p > 0)
            link = Boltzmann(Region(space.shares, fit.movable), space.log_prior, 0.0)
            problem = replace(whole, space=space, link=link)
            if not problem.starved().any():
                yield model, type(self._answer)(model, fit, problem)

    @cached_property
    def _scope_of_classes(self) -> PointScope:
        scope = self._problem.space.scope
        return scope.at(scope.points.take(self._classes.first))

    def _under_caps(self, model: Model) -> Answer | None:
        """The answer, if the driver finds it with one outcome for each class, and off any boundary."""
        whole, space = self._problem, model.support.space
        prior, log_sum = space.normalised_prior
        of_classes = self._classes.sums(prior)
        try:
            small = ListedProblem.of(model, Space(self._scope_of_classes, np.log(of_classes) + log_sum, space.shares))
            found = solve(small, self._tolerance, self._answer.fit.multipliers)
            problem = replace(whole, space=space, link=link_on(model, space, is_total_free=False))
        except ProblemError:  # an ordinary solve will say why
            return None
        if not isinstance(found, Verified) or found.directions or problem.starved().any():
            return None
        fit, region = Fit.of(found), problem.region
        # Rounding may take a row that is on its cap just past it.
        p = np.clip(_ratios(fit.p, of_classes)[self._classes.of_row] * prior, *region.limits)
        alpha = fit.alpha + fit.multipliers @ (whole.centres - small.centres)
        return type(self._answer)(model, replace(fit, p=p, alpha=alpha, movable=region.movable), problem)

    def _with_signs(self, model: Model, signs: Floats) -> Answer | Failure:
        """The weights d × exp(λ·f) that meet the targets, where some base weights d are negative.

        Their sizes are the answer for the prior |d|, with the targets and caps moved by what the signs take away. That
        depends on the answer, so it is solved again until they stay where they are.
        """
        problem = whole = ListedProblem.of(model, model.support.space, is_total_free=model.is_total_free)
        start, shift, scale = self._answer.fit.multipliers, np.zeros(whole.features.count), 1.0
        of_prior = 1.0 if model.has_absolute_ratios else float(signs @ whole.space.normalised_prior.p)
        for _ in range(_MOST_SIGNED_ROUNDS if model.statistics == "boltzmann" else 0):
            if not isinstance(found := solve(problem, self._tolerance, start), Verified):
                break
            sizes, start = found.point.state.p, found.multipliers
            net = float(signs @ sizes) if whole.region.has_sums else 1.0
            p = signs * sizes / net
            before, shift, scale = np.append(shift, scale), whole.features.moments(sizes - p), net / of_prior
            if (np.abs(np.append(shift, scale) - before) <= self._tolerance * np.append(whole.sizes, 1)).all():
                return answer_of(model, whole, replace(Fit.of(found), p=p))
            problem = whole.with_targets(whole.targets.moved(shift))
            if model.ratio_limits and whole.region.has_sums:
                lower, upper = whole.region.limits
                problem = replace(problem, link=whole.link.within(Region.boxed(scale * lower, scale * upper)))
        message = "with its negative base weights, no weights were found that meet the constraints"
        return Failure.of("not_converged", message, None)


def _ratios(p: Floats, prior: Floats) -> Floats:
    """Each class's p over its prior, and 0 for one that a replicate leaves out."""
    return np.where(prior > 0, p / prior, 0)


def _features_of(model: Model) -> list[Node]:
    keys = [key.tree for margin, _ in model.constraints.margins() for key in margin.cells.keys]
    return keys + [formula.tree for formula in model.constraints.formulas.values()]


def _signs_in(model: Model) -> Floats | None:
    """The signs of a replicate's base weights, if any is negative."""
    prior = model.env.prior
    return np.sign(prior.measure.p) if isinstance(prior, ReweightedRows) and prior.measure.p.min() < 0 else None
