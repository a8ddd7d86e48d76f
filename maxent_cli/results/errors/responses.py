"""The linearised deviations of what an answer says, through the refit and through every target that moves."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.sensitivity import Gradient, Sensitivity
from maxent_cli.model.evaluation.questions import Question
from maxent_cli.results.errors import settings
from maxent_cli.results.errors.moving_targets import MovingTargets
from maxent_cli.results.errors.refits import Refits, determined_multipliers
from maxent_cli.results.errors.sample import Sample
from maxent_cli.results.errors.tape import NoError
from maxent_cli.results.figures import figures_of
from maxent_cli.solver.arrays import Floats

USE_THE_JACKKNIFE = "`method: jackknife` needs no derivative"


class Response(ABC):
    @abstractmethod
    def of_question(self, question: Question) -> Floats: ...

    @abstractmethod
    def of_figure(self, name: str) -> Floats: ...

    @abstractmethod
    def of_multiplier(self, row: int) -> Floats | None:
        """None for one that is not determined."""


def response_of(answer: Answer, sample: Sample, refits: Refits) -> Response:
    """From the Hessian if the back end offers it, and nothing moves that it knows nothing of."""
    reweighting, constraints = sample.reweighting, answer.model.constraints
    if reweighting.has_no_derivative:
        raise NoError(f"a constraint observes something that has no derivative; {USE_THE_JACKKNIFE}")
    targets = MovingTargets(answer, sample)
    moving_rows = {row for each in reweighting.moving_margins for row in constraints.row_of_column[each.columns]}
    is_plain = not (
        reweighting.other_moving_trees
        or any(claim.kind == "lambda" for claim in reweighting.moving_claims.values())
        or any(moving_rows.intersection(claim.needs) for claim, *_ in constraints.claims())
        or constraints.floors
        or (answer.model.is_total_free and any(claim.sigma for claim in reweighting.moving_claims.values()))
    )
    if sensitivity := sample.sensitivity(answer, (lambda: targets.tilts) if is_plain else None):
        return _FromHessian(answer, sample, targets, sensitivity)
    return _FromRefits(answer, sample, targets, refits)


class _FromHessian(Response):
    def __init__(self, answer: Answer, sample: Sample, targets: MovingTargets, sensitivity: Sensitivity) -> None:
        self._answer, self._sample, self._targets, self._sensitivity = answer, sample, targets, sensitivity
        if (targets.moves or answer.model.ratio_limits) and (slack := sensitivity.of_slack()):
            drift, movement = (np.linalg.norm(self._deviations(gradient)) for gradient in slack)
            if drift > max(settings.MOST_SLACK * movement, settings.LEAST_DRIFT):
                raise NoError("the constraints agree for these base weights only, so no other sample would meet them")

    def _deviations(self, gradient: Gradient | None, of_variances: Floats | None = None) -> Floats:
        if gradient is None:
            raise NoError(f"its derivative is not known for this kind of problem; {USE_THE_JACKKNIFE}")
        total = self._targets.deviations(gradient, of_variances) if self._targets.moves else np.zeros(1)
        if gradient.log_prior is not None:
            total = total + self._sample.of_log_prior(gradient.log_prior)
        if gradient.log_shares is not None:
            total = total + self._sample.of_log_context_shares(gradient.log_shares)
        return total

    def of_question(self, question: Question) -> Floats:
        return self._deviations(self._sensitivity.of_question(question))

    def of_figure(self, name: str) -> Floats:
        if name != "chi2":
            return self._deviations(self._sensitivity.of_figure(name))
        if any(each.follows_prior and each.margin.sigma for each in self._sample.reweighting.moving_margins):
            return self._deviations(None)
        # A noisy target is missed by σ²λ, so that χ² is Σ σ²λ². With a free total, σ is in weights, not shares.
        model, constraints = self._answer.model, self._answer.model.constraints
        sigma = constraints.ends[2] * (model.total if model.is_total_free and model.total else 1)
        measured = (sigma > 0) & ~constraints.penalised[constraints.row_of_column]
        multipliers = self._answer.fit.multipliers * measured
        gradient = self._sensitivity.of_multipliers(2 * sigma**2 * multipliers)
        return self._deviations(gradient, multipliers**2)

    def of_multiplier(self, row: int) -> Floats | None:
        columns = self._answer.model.constraints.row_of_column == row
        if not self._sensitivity.determined[columns].all():
            return None
        return self._deviations(self._sensitivity.of_multipliers(columns.astype(np.float64)))


class _FromRefits(Response):
    """Central differences along each direction of the base weights that the answer can depend on."""

    def __init__(self, answer: Answer, sample: Sample, targets: MovingTargets, refits: Refits) -> None:
        self._answer, self._sample, self._targets = answer, sample, targets
        self._directions = self._basis()
        self._step = settings.REFIT_STEP_ON_ROWS if sample.reweighting.prior_moves else settings.REFIT_STEP
        steps = (sign * self._step * each for each in self._directions for sign in (1, -1))
        self._answers = []
        for outcome in refits.under(np.exp(sample.clusters.direction(step)) for step in steps):
            if not isinstance(outcome, Answer):
                raise NoError(f"the least change in the base weights leaves no answer: {outcome.message}")
            self._answers.append(outcome)

    def _basis(self) -> Floats:
        """Orthonormal rows. A prior that moves may do so in any way; otherwise only the targets' own ways count."""
        clusters, reweighting = self._sample.clusters, self._sample.reweighting
        columns = [column for each in reweighting.moving_margins for column in each.columns.tolist()]
        count = len(clusters) if reweighting.prior_moves else len(self._targets.statistics) + len(columns)
        outcomes = count * self._answer.model.support.space.size * reweighting.prior_moves
        if count > settings.MOST_REFIT_DIRECTIONS or outcomes > settings.MOST_REFIT_OUTCOMES:
            raise NoError(f"here its derivative would take {2 * count:,} refits; {USE_THE_JACKKNIFE}")
        if reweighting.prior_moves:
            span = np.array([clusters.deviations(clusters.one_row_of(cluster)) for cluster in range(count)])
        else:
            every = np.arange(len(self._answer.fit.multipliers))
            cells = (self._targets.through_margins(1.0 * (every == column)) for column in columns)
            span = np.vstack([self._targets.statistics, *(each + np.zeros(len(clusters)) for each in cells)])
        lengths = np.linalg.norm(span, axis=1)
        if not lengths.any():
            return span[:0]
        _, sizes, directions = np.linalg.svd(span[lengths > 0] / lengths[lengths > 0, None], full_matrices=False)
        return np.asarray(directions[sizes > settings.REFIT_RANK])

    def _of(self, value: Callable[[Answer], float]) -> Floats:
        return self._differences(np.array([*map(value, self._answers)]))

    def _differences(self, values: Floats) -> Floats:
        return np.asarray((values[::2] - values[1::2]) / (2 * self._step) @ self._directions)

    def of_question(self, question: Question) -> Floats:
        return self._of(lambda answer: question.value(answer.measure))

    def of_figure(self, name: str) -> Floats:
        return self._of(lambda answer: np.nan if (value := figures_of(answer).get(name)) is None else value)

    @cached_property
    def _multipliers(self) -> Floats:
        """The answer's own come first."""
        return np.array([determined_multipliers(answer) for answer in (self._answer, *self._answers)])

    def of_multiplier(self, row: int) -> Floats | None:
        if np.isnan(self._multipliers[:, row]).any():
            return None
        return self._differences(self._multipliers[1:, row])
