"""The log-partition and its derivatives, by passing messages."""

from functools import cached_property

import numpy as np

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.program import Program
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.newton.curvature import Curvature
from maxent_cli.solver.newton.hessian import GramHessian, Hessian, RootHessian
from maxent_cli.solver.newton.oracle import Line, Oracle, Point, dual_value
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.targets import Targets


class TreeOracle(Oracle["TreePoint"]):
    def __init__(self, program: Program, gram_limits: tuple[int, float] = settings.GRAM_LIMITS) -> None:
        self.program, self._gram_limits = program, gram_limits
        self.pass_cost = int(program.stages.tree.work) * program.columns.count

    def at(self, multipliers: Floats) -> "TreePoint":
        return TreePoint(self, multipliers, self.program.beliefs(multipliers))

    def hessian(self, beliefs: Beliefs, targets: Targets, curvature: Curvature | None = None) -> Hessian:
        columns, (most_columns, most_cost) = self.program.columns, self._gram_limits
        squares, is_small = (
            columns.squares(beliefs.marginals),
            columns.count <= most_columns and self.pass_cost <= most_cost,
        )
        if not is_small and (
            columns.count > settings.FEW_COLUMNS or self.pass_cost > settings.LAST_RESORT_GRAM_LIMITS[1]
        ):
            return ProductHessian(
                lambda vector: columns.rough_means(beliefs.covariances(columns.scores(vector))),
                squares,
                targets,
                curvature,
            )
        blocks = beliefs.roots(columns.matrix.toarray(order="C"))
        if beliefs.stages.state_count * columns.count**2 <= settings.MOST_ROOT_COST:
            return RootHessian(np.asarray(np.linalg.qr(np.vstack(list(blocks)), mode="r")), squares, targets, 1.0)
        return GramHessian(np.asarray(sum(block.T @ block for block in blocks)), squares, targets, 1.0)


class TreePoint(Point):
    def __init__(self, oracle: TreeOracle, multipliers: Floats, beliefs: Beliefs) -> None:
        self.oracle, self.multipliers, self.beliefs, self.value = oracle, multipliers, beliefs, beliefs.log_z
        self.columns = oracle.program.columns

    @cached_property
    def means(self) -> Floats:
        return self.columns.means(self.beliefs.marginals)

    def hessian(self, targets: Targets) -> Hessian:
        """In an ordered phase the other phase has next to no curvature, and an exact step towards it is wasted."""
        curvature, program = Curvature(), self.oracle.program
        if targets.hard.all():
            curvature.most_gain = max(dual_value(self, targets) - program.least_dual, settings.LEAST_GAIN)
        return self.oracle.hessian(self.beliefs, targets, curvature)

    def deviations(self, centres: Floats) -> Floats:
        return np.maximum(self.columns.deviations(self.beliefs.marginals), np.abs(self.means - centres))

    def highest_score(self) -> float:
        return self.oracle.program.highest(self.multipliers)[0]

    def along(self, step: Floats) -> "_TreeLine":
        return _TreeLine(self, step)


class _TreeLine(Line[TreePoint]):
    """Changes in log p are taken clique by clique: over a whole outcome they would grow with the number of cliques."""

    def __init__(self, start: TreePoint, step: Floats) -> None:
        self._start, self._step, self._scores = start, step, start.columns.scores(step)
        self._change = start.beliefs.change(self._scores)
        self.decrement = float(np.sqrt(start.beliefs.joint * self._change @ self._change))

    def largest_change(self, least_weight: float) -> float:
        beliefs = self._start.beliefs
        return float(np.abs(self._change).max(where=beliefs.live & (beliefs.joint > least_weight), initial=0))

    def longest(self) -> float:
        beliefs = self._start.beliefs
        rising = np.flatnonzero((self._change > settings.LONGEST_RISE) & (beliefs.joint > 0))
        return float(
            ((settings.LONGEST_RISE - np.log(beliefs.joint[rising])) / self._change[rising]).min(initial=np.inf)
        )

    def at(self, length: float) -> TreePoint:
        """Scores are added up step by step, so that later steps correct the rounding of earlier ones."""
        start = self._start
        beliefs = Beliefs(start.beliefs.stages, start.beliefs.scores + length * self._scores, start.beliefs.live)
        return TreePoint(start.oracle, start.multipliers + length * self._step, beliefs)

    def slope(self, point: TreePoint) -> float:
        return float(point.means @ self._step)

    def slope_size(self, point: TreePoint) -> float:
        return float(point.columns.magnitudes(point.beliefs.marginals) @ np.abs(self._step))
