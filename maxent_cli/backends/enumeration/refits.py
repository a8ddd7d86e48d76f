"""One answer solved again for many priors and targets, by one Newton loop over them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.enumeration.answer import FiniteAnswer, RowsAnswer
from maxent_cli.backends.enumeration.batch import BatchSolver
from maxent_cli.backends.enumeration.conflicts import starved_rows
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.model import Model
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.links import Boltzmann

# Numbers held at once: in the dense features, in the values kept for queries, and in a batch's priors.
_MOST_FEATURE_CELLS = 2**25
_MOST_KEPT_CELLS = 2**22
_BATCH_CELLS = 2**20
# Each problem of a batch has a dense Hessian of its own.
_MOST_COLUMNS = 300


def refitted(answer: FiniteAnswer, models: Iterator[Model], tolerance: float) -> Iterator[Answer | Model]:
    if not _is_plain(answer):
        yield from models
        return
    refits = _Refits(answer, tolerance)
    while batch := list(islice(models, max(1, _BATCH_CELLS // answer.layout.space.size))):
        yield from refits.of(batch)


def _is_plain(answer: FiniteAnswer) -> bool:
    program, constraints = answer.layout.program, answer.model.constraints
    features = program.features
    is_small = 0 < features.count <= _MOST_COLUMNS and features.size * features.count <= _MOST_FEATURE_CELLS
    has_checks = any(claim.divisor for claim, *_ in constraints.claims()) or constraints.fixed or constraints.floors
    has_fixed_features = answer.layout.space.ties is None and not answer.model.support.is_conditional
    return is_small and type(program.entropy) is Boltzmann and has_fixed_features and not has_checks


class _Refits:
    def __init__(self, answer: FiniteAnswer, tolerance: float) -> None:
        self._answer, self._tolerance, features = answer, tolerance, answer.layout.program.features
        self._rows = features.rows(np.arange(features.size))
        self._solver = BatchSolver(self._rows, answer.layout.space.normalised_prior.p, self._rows[:, :0])
        self._values: dict[Node, Floats] = {}

    def of(self, models: Sequence[Model]) -> Iterator[Answer | Model]:
        layout, start = self._answer.layout, self._answer.fit.multipliers
        priors = np.array([model.support.space.normalised_prior.p for model in models])
        low, high, sigma = np.array([model.constraints.ends for model in models]).transpose(1, 0, 2)
        low, high = low - layout.centres, high - layout.centres
        run = self._solver.solve(low, high, sigma, self._tolerance, None, priors, start)
        distributions, are_optimal = run.verified_probabilities()
        kind = _RowsRefit if isinstance(self._answer, RowsAnswer) else _Refit
        for at, (model, p) in enumerate(zip(models, distributions, strict=True)):
            space, multipliers, peak = model.support.space, run.multipliers[at], int(p.argmax())
            alpha = np.log(p[[peak]]) - space.log_prior[peak] - self._rows[peak] @ multipliers
            directions = (run.directions[at],) if run.forced[at].any() else ()
            fit = Fit(multipliers, directions, self._answer.fit.dependent, int(run.iterations[at]), p, alpha, p > 0)
            targets = replace(layout.program.targets, low=low[at], high=high[at], sigma=sigma[at])
            program = replace(layout.program, link=Boltzmann(space.region, space.log_prior, 0.0), targets=targets)
            own = replace(layout, space=space, program=program)
            is_met = are_optimal[at] and not len(starved_rows(model, own, fit.movable))
            yield kind(model, fit, own, self._values) if is_met else model


@entity
class _Refit(FiniteAnswer):
    # Expressions at the outcomes, which all the refits share.
    values: dict[Node, Floats]

    @cached_property
    def fitted_measure(self) -> Measure:
        return _Remembering(self)


class _RowsRefit(_Refit, RowsAnswer):
    pass


class _Remembering(Weighted):
    def __init__(self, refit: _Refit) -> None:
        super().__init__(refit.layout.space.scope, refit.fit.p)
        self._kept = refit.values

    def mean(self, tree: Node) -> float:
        """In one pass: only its difference from the full sample's mean is used, which needs no last digits."""
        return float(self.p @ self.values(tree))

    def values(self, tree: Node) -> Floats:
        if (values := self._kept.pop(tree, None)) is None:
            values = self.scope.points.flat(numbers(tree, self.scope)).astype(np.float64)
            if not np.isfinite(values).all():  # whether that matters depends on this refit's own p
                return super().values(tree)
        self._kept[tree] = values
        while len(self._kept) * len(values) > _MOST_KEPT_CELLS:
            del self._kept[next(iter(self._kept))]
        return values
