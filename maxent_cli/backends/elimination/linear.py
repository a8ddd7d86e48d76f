"""Linear programs over the probabilities of a junction tree's states.

Any that agree along the tree are those of some distribution. So the equations say, for each entry of each message, that
the states which send it have as much probability as those which take it. A root's must have 1.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from maxent_cli.backends.driver.linear import Coefficients, LinearProgram, StartingPoint
from maxent_cli.backends.driver.problem import Undecidable, Vertex
from maxent_cli.backends.elimination.tree import JunctionTree
from maxent_cli.backends.factors import columns
from maxent_cli.backends.factors.feasible import FactorSet
from maxent_cli.solver.arrays import Floats, Indices

# The simplex method takes about a minute on a program with this many states.
_MOST_STATES = 200_000


class TreeProgram(LinearProgram):
    """The program on a tree that has the tables of every column with a target. It has a variable for each state."""

    presolves = True

    def __init__(self, problem: FactorSet, tree: JunctionTree) -> None:
        if np.count_nonzero(tree.live) > _MOST_STATES:
            raise Undecidable
        features, count, cells = problem.graph.columns, len(tree.live), tree.scopes.cell_count
        blocks: list[columns.SparseEntries] = []
        for stage in tree.stages:
            taken, states = stage.takes.tocoo(), np.r_[stage.states].reshape(stage.height, -1)
            blocks += [
                (1, stage.sources[taken.col], stage.states.start + taken.row),
                (-1, np.r_[stage.messages], states),
            ]
        # Pool × states: 1 for what a state takes, and −1 for what it sends.
        flows = columns.sparse_from(blocks, tree.stages[-1].messages.stop, count)
        self._cells_of_states = flows[:cells]
        self._matrix = sparse.vstack([features.matrix.T @ flows[: features.matrix.shape[0]], flows[cells:]], "csc")
        lacking = np.zeros(flows.shape[0] - cells)
        lacking[tree.roots - cells] = -1
        nothing = np.zeros(count)
        origin = StartingPoint(nothing, (nothing, nothing + np.inf), np.zeros(features.count), (lacking, lacking))
        sizes = np.where(features.sizes > 0, features.sizes / features.table_counts, 1.0)
        super().__init__(problem, sizes, origin, np.flatnonzero(tree.live))

    def _entries(self, variables: Indices) -> Iterator[Coefficients]:
        own = self._matrix[:, variables].tocoo()
        yield Coefficients(variables, own.col, own.row, own.data)

    def maximise_by_cell(self, values: Floats) -> Vertex:
        """As `maximise`, with the values and the probabilities by cell."""
        vertex = self.maximise(self._cells_of_states.T @ values)
        return vertex._replace(p=self._cells_of_states @ vertex.p)
