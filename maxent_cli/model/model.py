"""A problem with every name resolved. It can be laid out on any space of outcomes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Position, ProblemError
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.statements import Statement
from maxent_cli.language.tree import Node
from maxent_cli.language.writing import write_number
from maxent_cli.model.constraints import ConstraintSet
from maxent_cli.model.data import Data
from maxent_cli.model.judging import fault_at, finite_numbers, judged
from maxent_cli.model.matrix import matrix_of
from maxent_cli.model.names import Names
from maxent_cli.model.space import Space
from maxent_cli.model.support import Support
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.entropy import Boltzmann, Entropy
from maxent_cli.solver.program import Program
from maxent_cli.solver.region import TOTAL_ROUNDING, Region


class RatioLimits(NamedTuple):
    least: Node | None
    greatest: Node | None
    position: Position


@dataclass(frozen=True)
class Layout:
    """A model on one space, ready to solve. The program's features have had their `centres` taken off."""

    space: Space
    program: Program
    centres: Floats


@dataclass(frozen=True, eq=False)
class Model:
    names: Names
    support: Support
    constraints: ConstraintSet
    candidates: ConstraintSet
    queries: Mapping[str, Node]
    # Each with its name.
    expectations: tuple[tuple[str, Statement], ...]
    data: Data | None
    total: float | None
    # Where `total` is written, if it is.
    total_position: Position | None
    ratio_limits: RatioLimits | None
    statistics: str
    notes: tuple[Diagnostic, ...]

    def lay_out(self, space: Space | None = None) -> Layout:
        space = space or self.support.space
        matrix = matrix_of(self.constraints, space)
        return Layout(space, Program(matrix.features, self.entropy_on(space), matrix.targets), matrix.centres)

    def unit_ratio(self, space: Space) -> Floats:
        """The p at which each outcome's ratio is 1."""
        if self.total and self.total_position and self.support.prior:
            return np.exp(space.log_prior - math.log(self.total))
        return space.normalised_prior.p

    def entropy_on(self, space: Space) -> Entropy:
        tilt: Floats | float = 0.0
        for claim, *_ in self.constraints.claims():
            if claim.kind == "lambda":
                values = claim.low * finite_numbers(claim.subject, space.scope, space.present)
                tilt = tilt + space.points.flat(judged(values, claim.subject, space.scope))
        if self.statistics == "boltzmann" and not self.ratio_limits:
            return Boltzmann(space.region, space.log_prior, tilt)
        from maxent_cli.solver.occupations import BoseEinstein, Capped, FermiDirac

        if self.ratio_limits:
            return Capped(self._capped_region(space, self.ratio_limits), space.log_prior, tilt)
        assert self.total is not None
        log_states = space.log_prior - np.log(self.total)
        if self.statistics == "bose-einstein":
            return BoseEinstein(space.region, log_states, tilt)
        capacity = np.exp(np.minimum(log_states, 600))
        if capacity.sum() < 1 - TOTAL_ROUNDING:
            states = write_number(capacity.sum() * self.total, 9)
            message = f"{write_number(self.total)} fermions do not fit into {states} states"
            raise _impossible(
                message, self.total_position, "each state holds at most one; `prior` counts a level's states"
            )
        return FermiDirac(Region.boxed(np.zeros(space.size), capacity), log_states, tilt)

    def _capped_region(self, space: Space, limits: RatioLimits) -> Region:
        least, greatest = (
            _ratio(tree, default, space) for tree, default in ((limits.least, 0.0), (limits.greatest, np.inf))
        )
        if limits.least and (crossed := space.region.movable & (least > greatest)).any():
            raise fault_at(int(crossed.argmax()), "above `max`", limits.least, space.scope, code="range")
        unit = self.unit_ratio(space)
        lower, upper = (
            np.where(space.region.movable, np.nan_to_num(ratio * unit, nan=np.inf), 0.0) for ratio in (least, greatest)
        )
        for bound, name, is_met in (
            (lower, "min", lower.sum() <= 1 + TOTAL_ROUNDING),
            (upper, "max", upper.sum() >= 1 - TOTAL_ROUNDING),
        ):
            if not is_met:
                message = f"with every ratio at its `{name}`, the weights sum to {bound.sum():.6g} times the total"
                raise _impossible(message, limits.position, f"the mean ratio has to be {1 / unit.sum():.6g}")
        return Region.boxed(lower, upper)


def _ratio(tree: Node | None, default: float, space: Space) -> Floats:
    if tree is None:
        return np.full(space.size, default)
    values = numbers(tree, space.scope)
    judged(np.where(values == default, 0.0, values), tree, space.scope, space.present)
    if (negative := space.points.flat(values < 0) & space.region.movable).any():
        raise fault_at(int(negative.argmax()), "negative", tree, space.scope, code="range")
    return space.points.flat(values)


def _impossible(message: str, position: Position | None, hint: str) -> ProblemError:
    return ProblemError(Diagnostic("error", "infeasible", message, position, hint), status="infeasible")
