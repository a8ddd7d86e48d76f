"""Linear programs over the states' probabilities. Any that agree along a junction tree are a distribution's."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from maxent_cli.backends.elimination import settings
from maxent_cli.backends.elimination.beliefs import Beliefs
from maxent_cli.backends.elimination.program import Program
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.targets import Targets


class Polytope:
    """Each method gives None if HiGHS does not reach an optimum. A direction is only a guess until it is checked."""

    def __init__(self, program: Program) -> None:
        self._program, stages = program, program.stages
        size, cells = stages.tree.pool_size, stages.cell_count
        takes, sends = [], []
        for stage in stages.upward:
            own, messages = stage.takes, np.tile(np.arange(stage.messages.start, stage.messages.stop), stage.shape[0])
            takes.append(sparse.csr_array((own.data, stage.sources[own.indices], own.indptr), (len(messages), size)))
            sends.append(
                sparse.csr_array((np.ones(len(messages)), (np.arange(len(messages)), messages)), takes[-1].shape)
            )
        taken, sent = (
            sparse.vstack(parts, format="csr")[np.flatnonzero(program.live)].T.tocsr() for parts in (takes, sends)
        )
        self._marginals, self._flows = taken[:cells], (sent - taken)[cells:]
        self._supplies = np.zeros(size - cells)
        self._supplies[stages.roots - cells] = 1
        self._means = (program.columns.matrix.T @ self._marginals).tocsr()
        self._units = np.where(program.columns.sizes > 0, program.columns.sizes / program.columns.table_counts, 1.0)
        self.size = int(self._flows.shape[1])

    @staticmethod
    def is_affordable(program: Program) -> bool:
        return bool(np.count_nonzero(program.live) <= settings.MOST_LINEAR_CELLS)

    def widening(self, targets: Targets, units: Floats | None = None) -> tuple[float, Floats] | None:
        """By how many units every target must be widened before they can all hold, and the direction that shows it."""
        units = self._units if units is None else units
        return self._solved(targets, np.zeros(self.size), 1.0, units, -units, np.zeros(len(self._supplies)))

    def tightest_direction(self) -> Floats | None:
        """The one that limits how much of a distribution with every live state can be mixed into an answer."""
        program = self._program
        inner = Beliefs(program.stages, np.zeros(program.stages.cell_count), program.live)
        means = program.columns.means(inner.marginals)
        found = self._solved(program.targets, np.zeros(self.size), -1.0, means, means, self._supplies)
        return found and found[1]

    def range_of(self, scores: Floats, targets: Targets, chance: Floats | None = None) -> tuple[float, float] | None:
        """Of the mean total score over the distributions that meet the targets, or of that over the mean `chance`.

        For the ratio, the distribution is scaled up until its denominator is 1 (Charnes and Cooper 1962).
        """
        size, grows = float(np.abs(scores).max()) or 1.0, chance is not None
        costs, fixed = self._marginals.T @ (scores / size), None if chance is None else self._marginals.T @ chance
        scaling = (-targets.low * grows, -targets.high * grows, -self._supplies * grows)
        low, high = (self._solved(targets, sign * costs, 0.0, *scaling, fixed) for sign in (1, -1))
        return low and high and (low[0] * size, -high[0] * size)

    def _solved(
        self,
        targets: Targets,
        costs: Floats,
        extra_cost: float,
        on_low: Floats,
        on_high: Floats,
        on_flows: Floats,
        fixed: Floats | None = None,
    ) -> tuple[float, Floats] | None:
        """The program has one variable beside the states, with these coefficients. It holds `fixed` · states at 1."""
        equations, sums = sparse.hstack([self._flows, on_flows[:, None]]), self._supplies
        if fixed is not None:
            equations, sums = sparse.vstack([equations, np.append(fixed, 0.0)[None]]), np.append(sums, 1.0)
        has_low, has_high = (np.isfinite(ends) & targets.hard for ends in (targets.low, targets.high))
        result = linprog(
            np.append(costs, extra_cost),
            sparse.vstack([-self._rows(has_low, on_low), self._rows(has_high, on_high)]),
            np.append(-(targets.low / self._units)[has_low], (targets.high / self._units)[has_high]),
            equations,
            sums,
            method="highs-ds",
            options=dict.fromkeys(
                ("primal_feasibility_tolerance", "dual_feasibility_tolerance"), settings.LINEAR_TOLERANCE
            ),
        )
        if result.status:
            return None
        direction, prices = np.zeros(len(has_low)), np.split(result.ineqlin.marginals, [np.count_nonzero(has_low)])
        direction[has_low] -= prices[0]
        direction[has_high] += prices[1]
        direction[np.abs(direction) < settings.LINEAR_TOLERANCE * np.abs(direction).max(initial=0)] = 0
        return float(result.fun), targets.admissible(direction / self._units)

    def _rows(self, chosen: Mask, extra: Floats) -> Any:
        rows = sparse.hstack([self._means[np.flatnonzero(chosen)], extra[chosen, None]])
        return sparse.diags_array(1 / self._units[chosen]) @ rows
