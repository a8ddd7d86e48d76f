"""The four kinds of support. Back ends tell them apart; the rest of the package asks only what `Support` answers."""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np

from maxent_cli.diagnostics import Position, ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.labels import Column
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.judging import holds
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.support.domains import Interval
from maxent_cli.model.support.row_source import RowSource
from maxent_cli.model.support.space import Space
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Indices
from maxent_cli.tables.table import Table


@entity
class Support(RowSource):
    """The outcomes that a distribution may have, with their prior."""

    variables: tuple[str, ...]
    space: Space
    where: Node | None
    prior: Node | None
    position: Position
    # Whether its labels were read from a table rather than declared.
    has_read_labels: bool

    # What to call an outcome.
    noun: ClassVar[str] = "outcome"
    # If not, `space` holds only specimens to check expressions on.
    is_listed: ClassVar[bool] = True
    is_conditional: ClassVar[bool] = False

    def has_finite_domain(self, variable: str) -> bool:
        return True

    def listed(self) -> "Support":
        """The support with all its outcomes in `space`, if they are finite in number.

        It raises past the limit on those.
        """
        return self

    @cached_property
    def measure(self) -> Measure:
        """The prior's, if its outcomes are listed, or are a table's rows."""
        return Weighted(self.space.scope, self.space.normalised_prior.p)

    @cached_property
    def total(self) -> float:
        """The sum of the prior, which may have overflowed."""
        if self.prior is None:
            return float(self.space.size)
        return float(np.sum(self.space.points.flat(numbers(self.prior, self.space.scope))))


@entity
class Rows(Support):
    """Each row of a table is an outcome."""

    table: Table

    noun = "row"

    def count(self, condition: Node | None) -> int:
        """The rows that meet it and have a prior above 0."""
        chosen = self.space.region.movable
        return int(np.count_nonzero(chosen & holds(condition, self.space.scope) if condition else chosen))


@entity
class Variables(Support):
    """What the kinds that are made of variables share."""

    finite: Mapping[str, Column]


@entity
class Grid(Variables):
    """Every combination of some finite variables. Past a few thousand, it is a `LargeGrid`."""


@entity
class Contexts(Variables):
    """Every combination, in each of the data's contexts."""

    given: tuple[str, ...]
    # What `point_of_row` gives, or raises.
    located: Indices | ProblemError

    is_conditional = True

    @property
    def point_of_row(self) -> Indices:
        """The point that each row of the data is. It raises if the data has contexts alone, as rules allow."""
        if isinstance(self.located, ProblemError):
            raise self.located
        return self.located


@entity
class Endless(Variables):
    """Some variables are continuous, or ranges without end."""

    intervals: Mapping[str, Interval]

    is_listed = False

    def has_finite_domain(self, variable: str) -> bool:
        return variable not in self.intervals
