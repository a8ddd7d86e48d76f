"""A problem with every name resolved. It can be laid out on any space of outcomes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Position
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node
from maxent_cli.model.binding import Binding
from maxent_cli.model.constraints.constraint_set import ConstraintSet
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.margins.balance import Balance
from maxent_cli.model.queries import QueryCopy
from maxent_cli.model.sources.data import Data
from maxent_cli.model.support.kinds import Support
from maxent_cli.model.support.space import Space
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats


class RatioLimits(NamedTuple):
    least: Node | None
    greatest: Node | None
    position: Position


class Tuning(NamedTuple):
    param: str
    # One equation between figures of the answer.
    claim: Node


@entity
class Model:
    """It is pickled as its binding, and built again from that where it is unpickled."""

    binding: Binding
    names: Names
    support: Support
    constraints: ConstraintSet
    candidates: ConstraintSet
    queries: Mapping[str, Node]
    # Each with its name.
    expectations: tuple[tuple[str, Statement], ...]
    data: Data | None
    total: float | None
    # Where `total` is written, or the margin that it is taken from. None for a default one.
    total_position: Position | None
    ratio_limits: RatioLimits | None
    statistics: str
    notes: tuple[Diagnostic, ...]
    # By name, the queries that a `for` made.
    query_copies: Mapping[str, QueryCopy]
    balances: tuple[Balance, ...]
    tuning: Tuning | None

    def listed(self) -> "Model":
        """With every outcome of a finite support laid out."""
        return self if self.support.is_listed else replace(self, support=self.support.listed())

    @property
    def has_absolute_ratios(self) -> bool:
        """Whether a ratio is to the prior as it is, rather than scaled to sum to the total."""
        return bool(self.total and self.total_position and (self.binding.file.problem.prior or self.is_total_free))

    @property
    def is_total_free(self) -> bool:
        """If so, `total` is a first guess, except in the model of an answer."""
        return self.binding.file.problem.is_total_free

    def unit_ratio(self, space: Space) -> Floats:
        """The p at which each outcome's ratio is 1."""
        if self.total and self.has_absolute_ratios:
            return np.exp(space.log_prior - math.log(self.total))
        return space.normalised_prior.p
