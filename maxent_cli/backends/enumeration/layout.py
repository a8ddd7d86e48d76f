"""Going: use `ListedProblem.of`."""

from dataclasses import field, fields

from maxent_cli.backends.enumeration.limits import limits_on_p
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.model.model import Model
from maxent_cli.model.support.space import Space
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats

__all__ = ["Layout", "lay_out", "limits_on_p"]


@entity
class Layout(ListedProblem):
    program: ListedProblem = field(kw_only=True)

    @staticmethod
    def around(problem: ListedProblem) -> "Layout":
        return Layout(*(getattr(problem, own.name) for own in fields(ListedProblem)), program=problem)

    def means(self, p: Floats) -> Floats:
        return self.program.features.moments(p) + self.centres


def lay_out(model: Model, space: Space) -> Layout:
    return Layout.around(ListedProblem.of(model, space))
