"""A model on a junction tree, as the driver's `Problem`: the log-partition and its derivatives by passing messages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from maxent_cli.backends.driver.faces import without_noise
from maxent_cli.backends.driver.linear import LinearProgram
from maxent_cli.backends.driver.problem import Atoms, Audit, Problem, Reach, Undecidable, Vertex
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.linear import TreeProgram
from maxent_cli.backends.elimination.measure import TreeMeasure
from maxent_cli.backends.elimination.point import TreeAtoms, TreePoint
from maxent_cli.backends.elimination.tree import JunctionTree
from maxent_cli.backends.elimination.verifier import TreeVerifier
from maxent_cli.backends.factors.feasible import FactorSet, TableMaximiser
from maxent_cli.backends.factors.outcomes import SPOT_CHECKS, tables_agree
from maxent_cli.backends.factors.scopes import Scopes
from maxent_cli.records import entity
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask, leading_part
from maxent_cli.solver.newton.curvature import Curvature
from maxent_cli.solver.newton.hessian import GramHessian, Hessian, RootHessian
from maxent_cli.solver.newton.loop import Run, minimise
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
# Past this, a score's rounding comes near the tolerance. Sums of thousands of products with so many bits are exact.
_LARGE_SCORE, _LEADING_BITS = 1e4, 32


@entity
class TreeProblem(FactorSet, Problem[TreePoint]):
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
        if conditions := self.model.constraints.conditions:
            measure = TreeMeasure(self.graph.tabulator, Beliefs.uniform(self.tree))
            for condition, columns in conditions:
                starved[columns] = not measure.can_hold(condition)
        return starved

    def chances(self, point: TreePoint) -> Floats:
        chances, measure = np.zeros(len(point.multipliers)), TreeMeasure(self.graph.tabulator, point.beliefs)
        for condition, columns in self.model.constraints.conditions:
            chances[columns] = measure.mean(condition)
        return chances

    def _narrowed(self, scopes: Scopes, used: Mask | bool) -> JunctionTree:
        """A tree for these tables, but only for those with a `used` cell or a column that has a hard target."""
        bounded = self.graph.columns.score_sizes(self.targets.is_bounded.astype(float))
        tree = self.tree.rebuilt(scopes, scopes.by_table(used | (scopes.padded(bounded) > 0)) > 0)
        if tree is None:
            raise Undecidable
        return tree

    def linear(self) -> LinearProgram:
        return TreeProgram(self, self._narrowed(self.tree.scopes, False) if self.may_narrow else self.tree)

    def maximiser(self, scopes: Scopes, used: Mask) -> tuple[TableMaximiser, Mask]:
        tree = self._narrowed(scopes, used)

        def best_outcomes(values: Floats) -> Vertex:
            marginals = np.nan_to_num(Beliefs.uniform(tree.cut(values, 0.0)).marginals)
            return Vertex(marginals, 0 * self.sizes, tree.highest(values))

        is_free = not (self.targets.is_bounded).any()
        return best_outcomes if is_free else TreeProgram(self, tree).maximise_by_cell, tree.possible

    def at(self, multipliers: Floats) -> TreePoint:
        """Where noisy targets cannot be met, λ is the misfit over σ², and it cancels on the outcomes that stay.

        So its leading bits are taken apart (as in Dekker 1971): their scores' regrets are exact, for whole features.
        """
        graph, exact = self.graph, None
        if self.is_stiff(multipliers):
            leading = leading_part(multipliers, _LEADING_BITS)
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
        self, targets: Targets, point: TreePoint, tolerance: float, trace: Trace, is_interior: bool
    ) -> Run[TreePoint]:
        problem = replace(self, is_careful=True) if is_interior else self
        point = TreePoint(problem, point.multipliers, point.beliefs)
        return minimise(problem, targets, point, tolerance, trace, is_interior)

    def atoms(self, run: Run[TreePoint]) -> Atoms | None:
        """A converged run is taken at its word if doubting it would take conjugate gradients."""
        is_settled = run.ending == Ending.CONVERGED and isinstance(run.hessian, ProductHessian)
        return None if is_settled else TreeAtoms(run.point)

    def guesses(self, run: Run[TreePoint], among: Mask) -> Iterator[Floats]:
        """The part of the gaps that scores all outcomes alike, as when margins disagree on what they share."""
        targets, columns, uniform = self.targets, self.graph.columns, Beliefs.uniform(self.tree)
        gaps = np.where(targets.is_interval, 0.0, targets.low - columns.means(uniform.marginals))
        squares, hessian = columns.squares(uniform.marginals), self.hessian(uniform, targets)
        flat = hessian.flat_part(among & targets.hard & ~targets.is_interval, gaps / np.where(squares > 0, squares, 1))
        yield without_noise(hessian, flat, self.sizes)

    def audit(self, directions: Sequence[Floats], point: TreePoint) -> Audit | None:
        verifier, targets = TreeVerifier(self.graph, point.beliefs), self.targets
        for direction in directions:
            if not verifier.takes_face(direction, targets):
                return None
            targets = targets.tightened(direction)
        if (marginals := verifier.marginals(point.multipliers)) is None:
            return None
        if not tables_agree(self.model, self.graph, point.beliefs.draw(SPOT_CHECKS, np.random.default_rng(0))):
            return None
        columns = self.graph.columns
        rounding = ROUNDING * columns.magnitudes(marginals) * (columns.table_counts > 1)
        return Audit(verifier.means(marginals), columns.deviations(marginals), rounding)

    def dependent(self, run: Run[TreePoint], among: Mask) -> Mask:
        """The columns whose multipliers can be traded against each other.

        Where there is no matrix, a whole margin sums to 1, and any other dependence shows in a random vector's flat
        part.
        """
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
