"""One problem of a batch as an ordinary answer, which is made only if its outcomes or its notes are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxent_cli.backends.enumeration.answer import FiniteAnswer, RowsAnswer
from maxent_cli.backends.enumeration.batch_verifier import BatchVerifier, Claimed
from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout, lay_out
from maxent_cli.backends.figures import Distribution
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.hessian import GramHessian
from maxent_cli.solver.targets import Targets


@dataclass(frozen=True, eq=False)
class Shared:
    """`model` is that of any one of the problems. `features` are at the outcomes with a prior above 0."""

    model: Model
    features: Floats
    verifier: BatchVerifier

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.model, self.model.support.space)


class Member:
    def __init__(
        self, shared: Shared, claimed: Claimed, number: int, direction: Floats, total: float | None, units: Floats
    ) -> None:
        self._shared, self._claimed, self._number, self._direction = shared, claimed, number, direction
        self._total, self._units = total, units
        self._listing: Distribution | None = None

    def _own(self) -> Claimed:
        return self._claimed.taken(slice(self._number, self._number + 1))

    def _answer(self) -> FiniteAnswer:
        model, own = self._shared.model, self._own()
        model = model if model.total == self._total else replace(model, total=self._total)
        p = np.zeros(model.support.space.size)
        p[model.support.space.region.movable] = self._shared.verifier.probabilities(own)[0]
        directions = (self._direction,) if self._direction.any() else ()
        fit = Fit(own.multipliers[0], directions, np.zeros(len(self._direction), bool), 0, p, np.zeros(1), p > 0)
        return (RowsAnswer if isinstance(model.support, Rows) else FiniteAnswer)(model, fit, self._shared.layout)

    @np.errstate(all="ignore")
    def for_notes(self, binding: Mask) -> FiniteAnswer:
        """With its own margins, and with the dependent ones found among the constraints that are `binding`."""
        answer, own, features = self._answer(), self._own(), self._shared.features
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

    def distribution(self) -> Distribution:
        with np.errstate(all="ignore"):
            self._listing = self._listing or self._answer().distribution()
        return self._listing

    @np.errstate(all="ignore")
    def samples(self, count: int, random: np.random.Generator) -> Iterator[Distribution]:
        return self._answer().samples(count, random)

    def before(self) -> Floats:
        return self._shared.layout.means(self._shared.model.support.space.normalised_prior.p) * self._units

    @np.errstate(all="ignore")
    def spread(self) -> Floats:
        return self._answer().spreads() * self._units
