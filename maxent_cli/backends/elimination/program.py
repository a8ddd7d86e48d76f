"""The problem on a junction tree, perhaps narrowed to a face, and what a direction in λ proves about it."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.stages import Stages
from maxent_cli.backends.factors.columns import TableFeatures as Columns
from maxent_cli.backends.factors.graph import FactorGraph
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.targets import Targets


class Face(NamedTuple):
    """λ runs off to infinity along `direction`, and that rules out every state with more regret than `margin`."""

    direction: Floats
    margin: float


@entity
class Program:
    graph: FactorGraph
    columns: Columns
    stages: Stages
    targets: Targets
    # The states, and the cells, that some outcome still has.
    live: Mask
    possible: Mask
    faces: tuple[Face, ...] = ()

    @staticmethod
    def of(graph: FactorGraph, columns: Columns, stages: Stages) -> "Program":
        return Program(graph, columns, stages, graph.targets, *stages.live(~graph.has_prior))

    @cached_property
    def log_prior(self) -> Floats:
        """With 0 for −∞, of which `live` takes care."""
        return self.graph.log_prior

    @cached_property
    def least_dual(self) -> float:
        """If the targets can be met, the dual is at least an entropy plus a mean of the prior's and tilt's scores."""
        return -self.stages.highest(-self.log_prior - self.graph.tilt, self.live)[0]

    def beliefs(self, multipliers: Floats) -> Beliefs:
        return Beliefs(self.stages, self.log_prior + self.graph.tilt + self.columns.scores(multipliers), self.live)

    def highest(self, direction: Floats) -> tuple[float, Floats]:
        return self.stages.highest(self.columns.scores(direction), self.live)

    def without(self, states: Mask) -> "Program":
        live, possible = self.stages.live(~self.possible, states | ~self.live)
        return replace(self, live=live, possible=possible)

    def finding(self, direction: Floats) -> "Program | Floats | None":
        """The direction itself if it refutes the targets, or the program on the face that it exposes, if any.

        Every distribution that meets the constraints has a mean score of at least direction · ends.
        """
        ends, weights = self.targets.ends(direction), np.abs(direction)
        if not direction.any() or not np.isfinite(direction * ends).all() or direction[~self.targets.hard].any():
            return None
        highest, regrets = self.highest(direction)
        excess, size = direction @ ends - highest, weights @ (self.columns.sizes + np.abs(ends))
        doubt = weights @ self.targets.rounding
        if excess > doubt + settings.SCORE_ROUNDING * size:
            return direction
        noise = doubt + settings.LEVEL * size
        margin = float(2 * noise + settings.APART * self.columns.largest_score(direction))
        if not excess >= -noise or not (leaving := self.live & (regrets > margin)).any():
            return None
        faces = (*self.faces, Face(direction, margin))
        return replace(self.without(leaving), targets=self.targets.tightened(direction), faces=faces)

    @cached_property
    def reach(self) -> tuple[Floats, Floats]:
        """Bounds on each mean. They are exact for a feature in one table, and for all where that is cheap."""
        least, greatest = self.columns.bounds(self.possible)
        spread = np.flatnonzero(self.columns.table_counts > 1).tolist()
        for column in spread if len(spread) * self.stages.tree.work <= settings.MOST_REACH_COST else ():
            least[column], greatest[column] = self.exact_reach(column)
        return least, greatest

    def exact_reach(self, column: int) -> tuple[float, float]:
        unit = (np.arange(len(self.targets.low)) == column).astype(np.float64)
        return -self.highest(-unit)[0], self.highest(unit)[0]

    def beyond_reach(self) -> Floats:
        return self.columns.beyond_reach(self.reach, self.targets)

    def forcing(self) -> Floats:
        return self.columns.forcing(self.reach, self.targets)
