"""One problem of a batch as an ordinary answer, which is made only if its outcomes or its notes are asked for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer, AnswerSource
from maxent_cli.backends.enumeration.answer import FiniteAnswer, RowsAnswer
from maxent_cli.backends.enumeration.batch_verifier import BatchVerifier, Claimed
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout, lay_out
from maxent_cli.backends.figures import Details, Distribution
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.records import entity
from maxent_cli.solver import batch_settings
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.hessian import GramHessian
from maxent_cli.solver.targets import Targets


@entity
class Shared:
    """`model` is that of any one of the problems. `features` are at the outcomes with a prior above 0."""

    model: Model
    features: Floats
    verifier: BatchVerifier

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.model, self.model.support.space)


@entity
class Solved:
    """Some problems that were solved together. `directions` has the signs of their infinite multipliers."""

    shared: Shared
    claimed: Claimed
    directions: Floats

    def probabilities(self, number: int) -> Floats:
        """Where they are few, all the problems' take little longer than one's."""
        if len(self.directions) * len(self.shared.features) <= batch_settings.CELLS:
            return np.asarray(self._all_probabilities[number])
        return np.asarray(self.shared.verifier.probabilities(self.claimed.taken(slice(number, number + 1)))[0])

    @cached_property
    def _all_probabilities(self) -> Floats:
        return self.shared.verifier.probabilities(self.claimed)


class Member(AnswerSource):
    """One problem of a batch. Its outcomes need only the batch's arrays; anything more needs it solved by itself."""

    solve_alone: Callable[[], Answer]

    def __init__(self, solved: Solved, number: int, total: float | None, units: Floats) -> None:
        self._solved, self._shared, self._number, self._total, self._units = solved, solved.shared, number, total, units

    @cached_property
    def answer(self) -> Answer:  # type: ignore[override]
        return self.solve_alone()

    def _answer(self) -> FiniteAnswer:
        model, solved, at = self._shared.model, self._solved, self._number
        model = model if model.total == self._total else replace(model, total=self._total)
        p, direction = np.zeros(model.support.space.size), solved.directions[at]
        p[model.support.space.region.movable] = solved.probabilities(at)
        directions = (direction,) if np.count_nonzero(direction) else ()
        fit = Fit(solved.claimed.multipliers[at], directions, np.zeros(len(direction), bool), 0, p, np.zeros(1), p > 0)
        return (RowsAnswer if isinstance(model.support, Rows) else FiniteAnswer)(model, fit, self._shared.layout)

    @np.errstate(all="ignore")
    def for_notes(self, binding: Mask) -> FiniteAnswer:
        """With its own margins, and with the dependent ones found among the constraints that are `binding`."""
        answer, features = self._answer(), self._shared.features
        own = self._solved.claimed.taken(slice(self._number, self._number + 1))
        constraints, left = answer.model.constraints, ~self._shared.verifier.faces.removed(own.forced)[0]
        centred = features[left] - features[left].mean(axis=0)
        gram, nothing = centred.T @ centred / len(centred), np.zeros(len(binding))
        hessian = GramHessian(gram, np.diag(gram), Targets(nothing, nothing, nothing, nothing), 1.0)
        amounts = {id(margin): own.low[0, columns] * self._units[columns] for margin, columns in constraints.margins()}
        groups = [
            old if isinstance(old, Claim) else replace(old, amounts=amounts[id(old)]) for old in constraints.groups
        ]
        model = replace(answer.model, constraints=replace(constraints, groups=tuple(groups)))
        movable = model.support.space.region.movable.copy()
        movable[movable] = left
        fit = replace(answer.fit, dependent=hessian.dependent(binding & ~answer.fit.infinite), movable=movable)
        return replace(answer, model=model, fit=fit)

    def blocks(self) -> Iterator[Distribution]:
        return self._answer().blocks()

    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        return self._answer().samples(count, random)

    @cached_property
    def details(self) -> Details:
        shared, scale = self._answer().details(), self._units / self._shared.model.constraints.units
        return Details(shared.spreads * scale, None if shared.before is None else shared.before * scale)
