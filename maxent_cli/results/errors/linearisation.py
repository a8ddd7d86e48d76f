"""Deviations from derivatives: of each statistic of the answer, through the refit and every target that moves."""

from functools import cached_property

import numpy as np

from maxent_cli.backends.sensitivity import Gradient, Sensitivity
from maxent_cli.results.errors.estimands import Estimands
from maxent_cli.results.errors.moving_targets import MovingTargets
from maxent_cli.results.errors.replication import Nudges
from maxent_cli.results.errors.tape import NoDerivative, NoError, Statistic
from maxent_cli.solver.arrays import Floats, Indices

# Dependent constraints that drift apart by this share of how far they move no longer have an answer.
_MOST_SLACK = 1e-6
# Unless the drift, in standard deviations of their features, is only rounding.
_LEAST_DRIFT = 1e-10
# Past this many multipliers the Hessian may never be formed, and each one's error takes a run of conjugate gradients.
MOST_MULTIPLIERS = 1000
# So this then bounds multipliers × outcomes.
_MOST_MULTIPLIER_WORK = 2 * 10**7
# The step for derivatives by refitting, in standard errors. Refits are only as good as the solver's tolerance.
_REFIT_STEP = 3e-3
# But among a table's rows, a step that long would often take one across its cap.
_REFIT_STEP_ON_ROWS = 3e-5
# Each direction of the base weights costs two solves. These bound directions, and directions × rows.
_MOST_DIRECTIONS = 2000
_MOST_REFIT_WORK = 10**7


class NeedsRefits(Exception):
    """The Hessian does not give this derivative. Solving again under `Linearisation.nudges` does."""


class Linearisation:
    """The `Estimator` whose deviations are the clusters' centred sums of each row's influence (Deville 1999)."""

    def __init__(self, estimands: Estimands) -> None:
        self._estimands, self._sample, self._answer = estimands, estimands.sample, estimands.sample.answer

    @cached_property
    def _targets(self) -> MovingTargets:
        return MovingTargets(self._answer, self._sample)

    @cached_property
    def _sensitivity(self) -> Sensitivity | None:
        """None if the back end has none, or if something moves that it knows nothing of."""
        model, reweighting = self._answer.model, self._sample.reweighting
        constraints, claims = model.constraints, reweighting.moving_claims.values()
        moving_rows = {row for each in reweighting.moving_margins for row in constraints.row_of_column[each.columns]}
        is_plain = not (
            reweighting.other_moving_trees
            or any(claim.kind == "lambda" or (model.is_total_free and claim.sigma) for claim in claims)
            or any(moving_rows.intersection(claim.needs) for claim, *_ in constraints.claims())
            or constraints.floors
        )
        return self._sample.sensitivity(self._answer, (lambda: self._targets.tilts) if is_plain else None)

    @cached_property
    def _obstacle(self) -> NoError | None:
        """Why nothing at all has a derivative."""
        if self._sample.reweighting.has_no_derivative:
            return NoDerivative("a constraint observes something that has no derivative")
        can_drift = self._targets.moves or self._answer.model.ratio_limits
        if can_drift and self._sensitivity and (slack := self._sensitivity.of_slack()):
            drift, movement = (np.linalg.norm(self._deviations(gradient)) for gradient in slack)
            if drift > max(_MOST_SLACK * movement, _LEAST_DRIFT):
                return NoError("the constraints agree for these base weights only, so no other sample would meet them")
        return None

    def _ready(self) -> Sensitivity:
        if self._obstacle:
            raise self._obstacle
        if self._sensitivity is None:
            raise NeedsRefits
        return self._sensitivity

    def of_query(self, name: str) -> Floats:
        estimands = self._estimands
        if self._sample.has_no_derivative(*(estimands.trees.get(each) for each in estimands.uses[name])):
            raise NoDerivative("it reads something from the sample that has no derivative")
        return self._sample.tape.deviations(lambda: estimands.on_tape(name), self._of_statistic)

    def _of_statistic(self, statistic: Statistic) -> Floats:
        if statistic.under != "answer":
            return self._sample.deviations(statistic)
        sensitivity, question = self._ready(), statistic.question
        if not isinstance(question, str):
            return self._deviations(sensitivity.of_question(question))
        if question != "chi2":
            return self._deviations(sensitivity.of_figure(question))
        model, constraints = self._answer.model, self._answer.model.constraints
        margins = self._sample.reweighting.moving_margins
        if model.is_total_free or any(each.follows_prior and each.margin.sigma for each in margins):
            raise NeedsRefits
        # A noisy target is missed by σ²λ, so that χ² is Σ σ²λ².
        sigma = constraints.ends[2]
        measured = (sigma > 0) & ~constraints.penalised[constraints.row_of_column]
        multipliers = self._answer.fit.multipliers * measured
        return self._deviations(sensitivity.of_multipliers(2 * sigma**2 * multipliers), multipliers**2)

    def _deviations(self, gradient: Gradient | None, of_variances: Floats | None = None) -> Floats:
        if gradient is None:
            raise NeedsRefits
        total = self._targets.deviations(gradient, of_variances) if self._targets.moves else np.zeros(1)
        if gradient.log_prior is not None:
            total = total + self._sample.of_log_prior(gradient.log_prior)
        if gradient.log_shares is not None:
            total = total + self._sample.of_log_context_shares(gradient.log_shares)
        return total

    def errors_of_multipliers(self, rows: Indices) -> Floats:
        model, sensitivity = self._answer.model, self._ready()
        if len(rows) > MOST_MULTIPLIERS and len(rows) * model.support.space.size > _MOST_MULTIPLIER_WORK:
            raise NoDerivative(f"each of the {len(rows):,} would cost a solve of its own")

        def error(columns: Floats) -> float:
            if columns @ ~sensitivity.determined:
                return np.nan
            return float(np.linalg.norm(self._deviations(sensitivity.of_multipliers(columns))))

        return np.array([error(1.0 * (model.constraints.row_of_column == row)) for row in rows.tolist()])

    def nudges(self) -> Nudges:
        """Along each direction of the base weights that an estimate can depend on.

        Where the rows themselves are fitted, that is every direction. Otherwise only the sample's statistics matter.
        """
        sample, clusters = self._sample, self._sample.design.clusters
        assert clusters is not None
        if sample.design.is_streamed:
            raise NoError("its derivative needs every row in memory, and the table is streamed")
        if sample.reweighting.prior_moves:
            _require_few(len(clusters), self._answer.model.support.space.size)
            span = [clusters.deviations(np.ones(1), row) for row in clusters.groups.first[:, None]]
            return Nudges(clusters, np.array(span), _REFIT_STEP_ON_ROWS)
        in_queries = {each for name in self._estimands.trees for each in self._estimands.statistics(name)}
        observed = [each for each in sample.tape.values if each in in_queries and each.under != "answer"]
        cells = [column for each in sample.reweighting.moving_margins for column in each.columns.tolist()]
        _require_few(len(observed) + len(self._targets.statistics) + len(cells), 1)
        every, nothing = np.arange(len(self._answer.fit.multipliers)), np.zeros(len(clusters))
        of_cells = (nothing + self._targets.through_margins(1.0 * (every == column)) for column in cells)
        span = [nothing, *map(sample.deviations, observed), *self._targets.statistics, *of_cells]
        return Nudges(clusters, np.array(span), _REFIT_STEP)


def _require_few(directions: int, outcomes: int) -> None:
    if directions > _MOST_DIRECTIONS or directions * outcomes > _MOST_REFIT_WORK:
        raise NoDerivative(f"here its derivative would take {2 * directions:,} refits")
