"""A model on a junction tree, as the driver's `Problem`: the log-partition and its derivatives by passing messages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from maxent_cli.backends.driver.faces import without_noise
from maxent_cli.backends.driver.linear import LinearProgram
from maxent_cli.backends.driver.problem import Audit, Problem, Reach, Undecidable, Vertex
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.linear import TreeProgram
from maxent_cli.backends.elimination.measure import TreeMeasure
from maxent_cli.backends.elimination.tree import JunctionTree
from maxent_cli.backends.elimination.verifier import TreeVerifier
from maxent_cli.backends.factors.feasible import FactorSet, Maximiser
from maxent_cli.backends.factors.outcomes import SPOT_CHECKS, tables_agree
from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.curvature import Curvature
from maxent_cli.solver.newton.hessian import GramHessian, Hessian, RootHessian
from maxent_cli.solver.newton.loop import Run, minimise
from maxent_cli.solver.newton.oracle import Line, Point, dual_value
from maxent_cli.solver.newton.products import ProductHessian
from maxent_cli.solver.newton.stopping import Ending
from maxent_cli.solver.targets import Targets
from maxent_cli.solver.trace import Trace

# A pass takes about this many operations for each cell of the tree.
_WORK_A_CELL = 30
# The Hessian's matrix takes half a pass a column, so up to this many columns it beats conjugate gradients.
FEW_COLUMNS = 24
# With more, the limits on the columns and on columns × work: at first, and once conjugate gradients have faltered.
_MATRIX_LIMITS, _CAREFUL_MATRIX_LIMITS = (300, 1e7), (3000, 2e8)
# Operations for a QR factorisation, which does not square the condition number.
_MOST_ROOT_COST = 2e7
# Columns × work that may be spent on each feature's exact range, where the sum of its pieces' ranges is only a bound.
_MOST_REACH_COST = 2e7
# Looking for dependent columns by conjugate gradients takes about 100 passes, and yields only a note.
_MOST_WORK_FOR_DEPENDENCE = 500_000
# A direction whose scores vary by less than this share of its length is flat; a smaller entry of it is rounding.
_FLAT = 1e-6
# No state's weight may rise above that of all its clique's others by more than this in one step, on the log scale.
_LONGEST_RISE = 3.0
# Conjugate gradients may always promise this fall in the dual, in nats. It leaves Newton's last steps exact.
_LEAST_GAIN = 10.0
# Past this, a score's rounding comes near the tolerance. Sums of thousands of products with so many bits are exact.
_LARGE_SCORE, _LEADING_BITS = 1e4, 32
# A drifting step lowers the leaving outcomes' log p by about 1, and moves the others by far less than this.
_LEAVING = 0.05


@entity
class TreeProblem(FactorSet, Problem["TreePoint"]):
    """The model on the outcomes that its tree allows."""

    tree: JunctionTree
    # Whether to form the Hessian's matrix if that can be done at all.
    is_careful: bool = False
    # Whether its linear programs may be on a smaller tree, with only the tables of the columns that have a target.
    may_narrow: bool = False

    @property
    def work(self) -> float:
        return _WORK_A_CELL * self.tree.work

    @cached_property
    def pass_cost(self) -> int:  # type: ignore[override]
        return int(self.tree.work) * self.graph.columns.count

    @property
    def possible(self) -> Mask:
        return self.tree.possible

    @property
    def held(self) -> Floats:
        return np.where(self.tree.live, 0.0, -1.0)

    def highest_total(self, scores: Floats) -> float:
        return self.tree.highest(scores)

    def cut(self, scores: Floats, margin: float) -> Self | None:
        tree = self.tree.cut(scores, margin)
        return replace(self, tree=tree) if (tree.live != self.tree.live).any() else None

    def only(self, columns: Mask) -> Self:
        return replace(super().only(columns), may_narrow=True)

    @cached_property
    def reach(self) -> Reach:
        """Exact for a feature in one table, and for all of them where that is cheap."""
        reach, columns = super().reach, self.graph.columns
        several = np.flatnonzero(columns.table_counts > 1).tolist()
        for at in several if len(several) * self.tree.work <= _MOST_REACH_COST else ():
            column = columns.column(at)
            reach.least[at], reach.greatest[at] = -self.tree.highest(-column), self.tree.highest(column)
        return reach

    def inner_means(self) -> Floats:
        return self.graph.columns.means(Beliefs.uniform(self.tree).marginals)

    def starved(self) -> Mask:
        starved = super().starved()
        if conditional := [
            (claim.condition, own) for claim, _, own in self.model.constraints.claims() if claim.condition
        ]:
            measure = TreeMeasure(self.graph.tabulator, Beliefs.uniform(self.tree))
            for condition, columns in conditional:
                starved[columns] = not measure.can_hold(condition)
        return starved

    def _narrowed(self, scopes: Scopes, used: Mask | bool) -> JunctionTree:
        """A tree for these tables, but only for those with a `used` cell or a column that has a hard target."""
        bounded = self.graph.columns.score_sizes(self.targets.is_bounded.astype(float))
        tree = self.tree.rebuilt(scopes, scopes.by_table(used | (scopes.padded(bounded) > 0)) > 0)
        if tree is None:
            raise Undecidable
        return tree

    def linear(self) -> LinearProgram:
        return TreeProgram(self, self._narrowed(self.tree.scopes, False) if self.may_narrow else self.tree)

    def maximiser(self, scopes: Scopes, used: Mask) -> tuple[Maximiser, Mask]:
        tree = self._narrowed(scopes, used)

        def best_outcomes(values: Floats) -> Vertex:
            marginals = np.nan_to_num(Beliefs.uniform(tree.cut(values, 0.0)).marginals)
            return Vertex(marginals, 0 * self.sizes, tree.highest(values))

        is_free = not (self.targets.is_bounded).any()
        return best_outcomes if is_free else TreeProgram(self, tree).maximise_by_cell, tree.possible

    def at(self, multipliers: Floats) -> "TreePoint":
        """Where noisy targets cannot be met, λ is the misfit over σ², and it cancels on the outcomes that stay.

        So its leading bits are taken apart (as in Dekker 1971): their scores' regrets are exact, for whole features.
        """
        graph, exact = self.graph, None
        if self.is_stiff(multipliers):
            grid = np.ldexp(1.0, np.frexp(np.abs(multipliers).max())[1] - _LEADING_BITS)
            leading = np.rint(multipliers / grid) * grid
            highest, regrets = self.tree.regrets(graph.columns.scores(leading))
            exact = graph.scores(multipliers - leading), -regrets, highest
        return TreePoint(self, multipliers, Beliefs(self.tree, graph.scores(multipliers), exact))

    def is_stiff(self, multipliers: Floats) -> bool:
        """Whether those of noisy targets are so large that the rounding of their scores nears the tolerance."""
        return bool((np.abs(multipliers * self.sizes)[~self.targets.hard] > _LARGE_SCORE).any())

    @cached_property
    def least_dual(self) -> float:
        """If the targets can be met, the dual is at least an entropy plus a mean of the prior's and tilt's scores."""
        return -self.tree.highest(-self.graph.log_prior - self.graph.tilt)

    def hessian(self, beliefs: Beliefs, targets: Targets, curvature: Curvature | None = None) -> Hessian:
        """The dual's Hessian under these beliefs: as a square root, as a matrix or by its products, as size allows."""
        columns, (most_columns, most_cost) = self.graph.columns, _MATRIX_LIMITS
        if self.is_careful or columns.count <= FEW_COLUMNS:
            most_columns, most_cost = _CAREFUL_MATRIX_LIMITS
        squares = columns.squares(beliefs.marginals)

        def times(vector: Floats) -> Floats:
            return columns.rough_means(beliefs.covariances(columns.scores(vector)))

        if columns.count > most_columns or self.pass_cost > most_cost:
            return ProductHessian(times, squares, targets, curvature)
        deviations = partial(columns.deviations, beliefs.marginals)
        blocks = beliefs.roots(columns.matrix.toarray(order="C"))
        if len(self.tree.live) * columns.count**2 <= _MOST_ROOT_COST:
            return RootHessian(
                np.asarray(np.linalg.qr(np.vstack(list(blocks)), mode="r")), squares, targets, 1.0, deviations
            )
        return GramHessian(np.asarray(sum(block.T @ block for block in blocks)), squares, targets, 1.0, deviations)

    def descend(
        self, targets: Targets, point: "TreePoint", tolerance: float, trace: Trace, is_interior: bool
    ) -> Run["TreePoint"]:
        problem = replace(self, is_careful=True) if is_interior else self
        point = TreePoint(problem, point.multipliers, point.beliefs)
        return minimise(problem, targets, point, tolerance, trace, is_interior)

    def drifts(self, run: Run["TreePoint"], among: Mask, has_rare_events: bool) -> Iterator[Floats]:
        """The part of the last step that scores the staying outcomes alike; then that of the gaps, on all outcomes.

        The second shows targets that break a linear identity, as margins do that disagree on what they share.
        """
        targets, columns = self.targets, self.graph.columns
        step, among = run.last_step * targets.hard, among & targets.hard
        if run.ending == Ending.DRIFTING or has_rare_events:
            yield self._flat_part(Beliefs.uniform(self.tree.cut(columns.scores(step), _LEAVING)), step, among)
        if not has_rare_events:
            uniform = Beliefs.uniform(self.tree)
            gaps = np.where(targets.is_interval, 0.0, targets.low - columns.means(uniform.marginals))
            squares = columns.squares(uniform.marginals)
            yield self._flat_part(uniform, gaps / np.where(squares > 0, squares, 1.0), among)

    def _flat_part(self, beliefs: Beliefs, vector: Floats, among: Mask) -> Floats:
        """The part of a direction, among these columns, that gives the same score to every outcome of the beliefs."""
        hessian, free = self.hessian(beliefs, self.targets), among & (~self.targets.is_interval | (vector != 0))
        return self.targets.admissible(without_noise(hessian, hessian.flat_part(free, vector), self.sizes))

    def audit(self, directions: Sequence[Floats], point: "TreePoint") -> Audit | None:
        verifier, targets = TreeVerifier(self.graph, point.beliefs), self.targets
        for direction in directions:
            if not verifier.takes_face(direction, targets):
                return None
            targets = targets.tightened(direction)
        if (marginals := verifier.marginals(point.multipliers)) is None:
            return None
        if not tables_agree(self.model, self.graph, point.beliefs.draw(SPOT_CHECKS, np.random.default_rng(0))):
            return None
        return Audit(verifier.means(marginals), self.graph.columns.deviations(marginals))

    def dependent(self, run: Run["TreePoint"], among: Mask) -> Mask:
        """Without a matrix: a whole margin sums to 1, and any other dependence shows in a random vector's flat part."""
        if not isinstance(run.hessian, ProductHessian):
            return super().dependent(run, among)
        found, is_fixed = np.zeros(len(among), bool), self.reach.least == self.reach.greatest
        for margin, columns in self.model.constraints.margins():
            found[columns] = among[columns] & (margin.is_complete and (among | is_fixed)[columns].all())
        if (among & ~found).any() and self.tree.work <= _MOST_WORK_FOR_DEPENDENCE:
            hessian = self.hessian(run.point.beliefs, self.targets)  # the run's own would cut a long solution short
            probe = np.random.default_rng(0).standard_normal(len(among)) / hessian.scale * among
            flat = probe - hessian.solve(among, hessian.times(probe), _FLAT**1.5)
            if flat @ hessian.times(flat) <= _FLAT**2 * np.square(flat * hessian.scale).sum():
                found |= np.abs(flat * hessian.scale) > _FLAT
        return found


class TreePoint(Point):
    """The log-partition at one λ, with the beliefs there."""

    def __init__(self, problem: TreeProblem, multipliers: Floats, beliefs: Beliefs) -> None:
        self.problem, self.multipliers, self.beliefs, self.value = problem, multipliers, beliefs, beliefs.log_z
        self.columns = problem.graph.columns

    @cached_property
    def means(self) -> Floats:
        return self.columns.means(self.beliefs.marginals)

    def hessian(self, targets: Targets) -> Hessian:
        """In an ordered phase the other phase has next to no curvature, and an exact step towards it is wasted."""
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


class _TreeLine(Line[TreePoint]):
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
        """With a tiny σ, the dual would keep falling until one outcome had all the weight."""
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
