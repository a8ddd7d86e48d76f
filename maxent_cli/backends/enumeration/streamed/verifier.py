"""The last pass: it sums an answer's moments by the witness, and gathers the figures of its weights."""

import operator
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.answer import FiniteAnswer
from maxent_cli.backends.enumeration.streamed.formula import FormulaReduction
from maxent_cli.model.stream.blocks import RowBlock, Weighed
from maxent_cli.model.stream.tally import POSSIBLE, SQUARES, SUM, SUM_OF_W_LOG_W, CellSums
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats


class RowTotals(NamedTuple):
    """Sums over all the rows of an answer."""

    # p; p f; p |f − target|; p²; p log p; p log prior.
    mass: float
    moments: Floats
    deviations: Floats
    squares_of_p: float
    p_log_p: float
    p_log_prior: float
    # How many rows a boundary holds, and their probability.
    held: int
    held_mass: float
    # How many rows are at each end of `weight_ratio`.
    at_limits: Floats
    # Not sums but maxima: of minus and plus log(p / prior).
    log_ratios: Floats


@entity
class RowAudit(FormulaReduction[RowTotals]):
    """The pass that finds an answer's `RowTotals`."""

    # What the deviations are taken about.
    about: Floats

    def of(self, block: RowBlock, counted: Weighed) -> RowTotals:
        _, witness, p, _ = self.rows.weights_of(counted)
        mass, possible, log_p = float(p.sum()), counted.logs > -np.inf, np.log(p)
        sums = witness.sums(p, 0 * self.about, self.about)
        is_held, ratios = possible & (self.rows.formula.sides(witness) != 0), (log_p - counted.logs)[possible]
        limits = self.rows.limits(counted) if self.rows.formula.limits else (0, 0)
        return RowTotals(
            mass,
            mass * np.nan_to_num(sums.means),
            mass * np.nan_to_num(sums.deviations),
            float(p @ p),
            _mean(p, log_p),
            _mean(p, counted.logs),
            int(is_held.sum()),
            float(p @ is_held),
            np.array([np.count_nonzero((p == limit) & (p > 0)) for limit in limits]),
            np.max([-ratios, ratios], axis=1, initial=-np.inf),
        )

    def combine(self, first: RowTotals, second: RowTotals) -> RowTotals:
        added = RowTotals._make(map(operator.add, first, second))
        return added._replace(log_ratios=np.maximum(first.log_ratios, second.log_ratios))


def totals_of_cells(cells: CellSums, answer: FiniteAnswer) -> RowTotals:
    """The totals of the rows, from a verified answer on their cells. Every row has its cell's ratio."""
    problem, p, is_free = answer.problem, answer.fit.p, answer.fit.movable
    counts, weights, squares, w_log_w = cells.sums[[POSSIBLE, SUM, SQUARES, SUM_OF_W_LOG_W]]
    ratios, p_log_prior = np.log(p) - cells.log_weights, _mean(p, w_log_w / weights)
    return RowTotals(
        1.0,
        moments := problem.features.moments(p),
        0 * moments,
        _mean(p, p * squares / weights**2),
        _mean(p, ratios) + p_log_prior,
        p_log_prior,
        int(counts @ (problem.region.movable & ~is_free)),
        float(p @ ~is_free),
        ((p == np.array(problem.region.limits)) & (p > 0)) @ counts,
        np.max([-ratios, ratios], axis=1, where=weights > 0, initial=-np.inf),
    )


def _mean(p: Floats, values: Floats) -> float:
    """Σ p × value, with 0 × log 0 = 0."""
    return float(p @ np.where(p > 0, values, 0.0))
