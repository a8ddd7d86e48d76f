"""One problem of a batch as an ordinary answer, which is made only if its outcomes or its notes are asked for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer, AnswerSource
from maxent_cli.backends.enumeration.answer import FiniteAnswer, RowsAnswer
from maxent_cli.backends.enumeration.batch import BatchAnswers
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.enumeration.weighted_answer import Fit
from maxent_cli.backends.figures import Details, Distribution
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask


@entity
class SharedModel:
    """The model of any one of a batch's problems, without its caps. They all have its outcomes and features."""

    model: Model

    @cached_property
    def problem(self) -> ListedProblem:
        return ListedProblem.of(self.model, self.model.support.space)


class BatchMember(AnswerSource):
    """One problem of a batch. Its outcomes need only the batch's arrays; anything more needs it solved by itself."""

    def __init__(
        self,
        shared: SharedModel,
        answers: BatchAnswers,
        number: int,
        total: float | None,
        units: Floats,
        solve_alone: Callable[[], Answer],
    ) -> None:
        """`units` are those of its own constraints."""
        self._shared, self._answers, self._number = shared, answers, number
        self._total, self._units, self._solve_alone = total, units, solve_alone

    @cached_property
    def answer(self) -> Answer:  # type: ignore[override]
        return self._solve_alone()

    def __reduce__(self) -> tuple[type, tuple[Answer]]:
        """It is pickled without the rest of its batch."""
        return AnswerSource, (self.answer,)

    def _with_shared_model(self) -> FiniteAnswer:
        """The case's answer on the batch's model. It has its own p and total, but not its own targets."""
        model, solved, at = self._shared.model, self._answers, self._number
        model = model if model.total == self._total else replace(model, total=self._total)
        p, direction = np.zeros(model.support.space.size), solved.directions[at]
        p[model.support.space.region.movable] = solved.probabilities(at)
        directions = (direction,) if np.count_nonzero(direction) else ()
        fit = Fit(solved.multipliers[at], directions, np.zeros(len(direction), bool), 0, p, np.zeros(1), p > 0)
        return (RowsAnswer if isinstance(model.support, Rows) else FiniteAnswer)(model, fit, self._shared.problem)

    def for_notes(self, binding: Mask) -> FiniteAnswer:
        """The case's answer with its own margins, and with the dependent constraints found among those `binding`."""
        answer, answers, at = self._with_shared_model(), self._answers, self._number
        constraints, amounts_by_column = answer.model.constraints, answers.targets.high[at] * self._units
        amounts = {margin: amounts_by_column[columns] for margin, columns in constraints.margins()}
        groups = [old if isinstance(old, Claim) else replace(old, amounts=amounts[old]) for old in constraints.groups]
        model = replace(answer.model, constraints=replace(constraints, groups=tuple(groups)))
        movable = model.support.space.region.movable.copy()
        movable[movable] = ~answers.removed([at])[0]
        fit = replace(answer.fit, dependent=answers.dependent(at, binding & ~answer.fit.infinite), movable=movable)
        return replace(answer, model=model, fit=fit)

    def blocks(self) -> Iterator[Distribution]:
        return self._with_shared_model().blocks()

    def samples(self, count: int, random: "np.random.Generator") -> Iterator[Distribution]:
        return self._with_shared_model().samples(count, random)

    @cached_property
    def details(self) -> Details:
        shared, scale = self._with_shared_model().details(), self._units / self._shared.model.constraints.units
        return Details(shared.spreads * scale, None if shared.before is None else shared.before * scale)
