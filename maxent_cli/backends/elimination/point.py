"""The log-partition on a junction tree, at one λ and along a line; and the tree's states as the driver's atoms."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from maxent_cli.backends.driver.problem import Atoms
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.links import NEGLIGIBLE_WEIGHT
from maxent_cli.solver.newton.curvature import Curvature
from maxent_cli.solver.newton.hessian import Hessian
from maxent_cli.solver.newton.oracle import Point, SearchLine, dual_value
from maxent_cli.solver.targets import Targets

if TYPE_CHECKING:
    from maxent_cli.backends.elimination.problem import TreeProblem

# No state's weight may rise above that of all its clique's others by more than this in one step, on the log scale.
_LONGEST_RISE = 3.0
# Conjugate gradients may always promise this fall in the dual, in nats. It leaves Newton's last steps exact.
_LEAST_GAIN = 10.0


class TreePoint(Point):
    """The log-partition at one λ, with the beliefs there."""

    def __init__(self, problem: "TreeProblem", multipliers: Floats, beliefs: Beliefs) -> None:
        self.problem, self.multipliers, self.beliefs, self.value = problem, multipliers, beliefs, beliefs.log_z
        self.columns = problem.graph.columns

    @cached_property
    def means(self) -> Floats:
        return self.columns.means(self.beliefs.marginals)

    def hessian(self, targets: Targets) -> Hessian:
        """The dual's Hessian, damped.

        In an ordered phase the other phase has next to no curvature, and an exact step towards it is wasted.
        """
        curvature = Curvature()
        if targets.hard.all():
            curvature.most_gain = max(dual_value(self, targets) - self.problem.least_dual, _LEAST_GAIN)
        return self.problem.hessian(self.beliefs, targets, curvature)

    def deviations(self, centres: Floats) -> Floats:
        return np.maximum(self.columns.deviations(self.beliefs.marginals), np.abs(self.means - centres))

    def highest_score(self) -> float:
        return self.problem.tree.highest(self.columns.scores(self.multipliers))

    def along(self, step: Floats) -> "_TreeLine":
        return _TreeLine(self, step)


class _TreeLine(SearchLine[TreePoint]):
    """Changes in log p are taken clique by clique: over a whole outcome they would grow with the number of cliques."""

    def __init__(self, start: TreePoint, step: Floats) -> None:
        self._start, self._step, self._scores = start, step, start.columns.scores(step)
        self._beliefs, self._change = start.beliefs, start.beliefs.change(self._scores)
        self.decrement = float(np.sqrt(start.beliefs.joint * self._change @ self._change))

    def largest_change(self, least_weight: float) -> float:
        is_counted = self._beliefs.tree.live & (self._beliefs.joint > least_weight)
        return float(np.abs(self._change).max(where=is_counted, initial=0))

    def longest(self) -> float:
        rising = np.flatnonzero((self._change > _LONGEST_RISE) & (self._beliefs.joint > 0))
        return float(((_LONGEST_RISE - np.log(self._beliefs.joint[rising])) / self._change[rising]).min(initial=np.inf))

    def limit(self) -> float:
        """The longest step to try. With a tiny σ, the dual would keep falling until one outcome had all the weight."""
        return min(1.0, self.longest()) if self._start.problem.is_stiff(self._step) else 1.0

    def at(self, length: float) -> TreePoint:
        """A modest step is added to the log conditionals, where it can correct the rounding of those before it."""
        problem, start, multipliers = self._start.problem, self._beliefs, self._start.multipliers + length * self._step
        if problem.is_stiff(length * self._step):
            return problem.at(multipliers)
        exact = np.zeros(0), start.logs + length * self._change, start.log_z + length * self.slope(self._start)
        return TreePoint(problem, multipliers, Beliefs(start.tree, start.scores + length * self._scores, exact))

    def slope(self, point: TreePoint) -> float:
        return float(point.means @ self._step)

    def slope_size(self, point: TreePoint) -> float:
        return float(point.columns.magnitudes(point.beliefs.marginals) @ np.abs(self._step))


class TreeAtoms(Atoms):
    """The tree's states at a point. Some states stand for the outcomes that have no others."""

    def __init__(self, point: TreePoint) -> None:
        self._problem, self._beliefs, self._columns = point.problem, point.beliefs, point.columns
        self._tree = point.beliefs.tree
        self.movable = self._tree.live

    def _uniform(self, among: Mask) -> Beliefs:
        return Beliefs(self._tree, np.zeros(0), (np.zeros(0), np.where(among, 0.0, -np.inf), 0.0))

    def interior(self, least: float) -> Mask:
        return self._beliefs.joint > max(least, NEGLIGIBLE_WEIGHT)

    def change(self, direction: Floats, among: Mask | None = None) -> Floats:
        beliefs = self._beliefs if among is None else self._uniform(among)
        return beliefs.change(self._columns.scores(direction))

    def magnitudes(self, direction: Floats) -> Floats:
        pool = self._tree.pool(self._columns.score_sizes(direction))
        return np.concatenate([stage.sums(pool).ravel() for stage in self._tree.stages])

    def carried(self, direction: Floats) -> Floats:
        return self._beliefs.state_covariances(self._columns.score_sizes(direction))

    def hessian_on(self, among: Mask) -> Hessian:
        return self._problem.hessian(self._uniform(among), self._problem.targets)
