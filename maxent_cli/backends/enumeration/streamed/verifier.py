"""The last pass: it checks an answer's moments by the witness's sums, and gathers the figures of its weights."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.enumeration.fitting import Fit
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.enumeration.streamed.formula import Fitted
from maxent_cli.language.tree import Node
from maxent_cli.model.stream.blocks import RowBlock, Weighed, Weighting
from maxent_cli.model.stream.passes import Reduction
from maxent_cli.model.stream.tally import POSSIBLE, SQUARES, SUM, SUM_OF_W_LOG_W, CellSums
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats


class Totals(NamedTuple):
    """Over the rows. The sums are not yet divided by `mass`."""

    mass: float
    moments: Floats
    deviations: Floats
    squares_of_p: float
    p_log_p: float
    p_log_prior: float
    # How many rows a boundary holds, and how many are at each end of `weight_ratio`.
    held: int
    # The probability of those that are held.
    held_mass: float
    at_min: int
    at_max: int
    # Of log p less the log prior.
    least_log_ratio: float
    greatest_log_ratio: float


@entity
class Audit(Reduction[Totals]):
    fitted: Fitted
    # What the deviations are taken about.
    about: Floats

    @property
    def trees(self) -> Sequence[Node | None]:
        return self.fitted.trees

    @property
    def width(self) -> int:
        return len(self.fitted.form.keys)

    weigher = Weighting()

    def of(self, block: RowBlock, _: Weighed) -> Totals | None:
        if (found := self.fitted.weights(block)) is None:
            return None
        p, room, nothing = found.p, found.room, np.zeros(len(self.about))
        mass, possible = float(p.sum()), room.log_prior > -np.inf
        moments, deviations = found.witness.sums(p, nothing, self.about)[:2] if mass else (nothing, nothing)
        log_p = np.log(p)
        ratios, is_held = (log_p - room.log_prior)[possible], possible & (False if room.pinned is None else room.pinned)
        at_min, at_max = 0, 0
        if room.lower is not None and room.upper is not None:
            limits = (
                replace(self.fitted.form, pins=()).room(found.counted, found.witness)[3:5]
                if is_held.any()
                else room[3:5]
            )
            at_min, at_max = (int(np.count_nonzero((p == limit) & (p > 0))) for limit in limits)
        return Totals(
            mass,
            mass * moments,
            mass * deviations,
            float(p @ p),
            _mean(p, log_p),
            _mean(p, room.log_prior),
            int(is_held.sum()),
            float(p @ is_held),
            at_min,
            at_max,
            float(ratios.min(initial=np.inf)),
            float(ratios.max(initial=-np.inf)),
        )

    def combine(self, first: Totals, second: Totals) -> Totals:
        return Totals._make(map(operator.add, first, second))._replace(
            least_log_ratio=min(first.least_log_ratio, second.least_log_ratio),
            greatest_log_ratio=max(first.greatest_log_ratio, second.greatest_log_ratio),
        )


def totals_of_cells(cells: CellSums, layout: Layout, fit: Fit) -> Totals:
    """The same, where every row of a cell has its ratio, and enumeration has verified the cells."""
    region, possible = layout.program.region, cells.sums[SUM] > 0
    p, (counts, weights, squares, w_log_w) = fit.p, cells.sums[[POSSIBLE, SUM, SQUARES, SUM_OF_W_LOG_W]]
    ratios = np.log(p) - cells.log_weights
    p_log_prior = _mean(p, w_log_w / weights)
    at_min, at_max = (int(counts @ ((p == limit) & (p > 0))) * (region.lower is not None) for limit in region.limits)
    return Totals(
        1.0,
        moments := layout.program.features.moments(p),
        0 * moments,
        _mean(p, p * squares / weights**2),
        _mean(p, ratios) + p_log_prior,
        p_log_prior,
        int(counts @ (region.movable & ~fit.movable)),
        float(p @ ~fit.movable),
        at_min,
        at_max,
        float(ratios[possible].min()),
        float(ratios[possible].max()),
    )


def _mean(p: Floats, values: Floats) -> float:
    return float(p @ np.where(p > 0, values, 0.0))
