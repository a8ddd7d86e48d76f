"""The answer on a streamed table: a formula for each row's p, and sums that passes have found."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import numpy as np

from maxent_cli.backends.answer import Answer, Span
from maxent_cli.backends.enumeration.answer import FiniteAnswer, note_emptied_cells
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure
from maxent_cli.backends.enumeration.streamed.formula import Fitted
from maxent_cli.backends.enumeration.streamed.verifier import Totals
from maxent_cli.backends.enumeration.streamed.working_set import WorkingSet
from maxent_cli.backends.figures import Distribution, Entropy, Information, Weights
from maxent_cli.diagnostics import Findings, counted
from maxent_cli.language.tree import Node
from maxent_cli.model.constraints.linear_forms import LinearForm
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.stream.blocks import Block, closed
from maxent_cli.model.stream.measure import StreamedMeasure
from maxent_cli.model.stream.resources import not_streamed
from maxent_cli.model.stream.support import StreamedRows
from maxent_cli.model.stream.tally import POSSIBLE, Cells, Drawn
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats
from maxent_cli.solver.executors import ahead

T = TypeVar("T")


@entity
class StreamedAnswer(Answer):
    fitted: Fitted
    totals: Totals
    # By column, about its centre: Σ p f², and the mean under the prior.
    squares: Floats
    prior_means: Floats
    # If the rows collapsed, the cells and the answer on them. If not, the rows that the fit began on.
    cells: Cells | None = None
    on_cells: FiniteAnswer | None = None
    working: WorkingSet | None = None

    @property
    def support(self) -> StreamedRows:
        assert isinstance(self.model.support, StreamedRows)
        return self.model.support

    @property
    def _census(self) -> Drawn:
        assert self.support.census is not None
        return self.support.census

    def settled(self, calculate: Callable[[], T]) -> T:
        return self.support.stream.settled(calculate)

    @property
    def measure(self) -> Measure:
        return StreamedMeasure(self.support.stream, self.fitted, self.support.space.scope, self._on_cells)

    def _on_cells(self, trees: Sequence[Node]) -> Weighted | None:
        if self.cells and self.on_cells and self.support.stream.are_constant(trees, self.cells):
            return Weighted(self.on_cells.layout.space.scope, self.on_cells.fit.p)
        return None

    def prior_measure(self) -> Measure:
        return self.support.prior_measure

    @property
    def centres(self) -> Floats:
        return self.fitted.form.columns.centres

    def means(self) -> Floats:
        return self.totals.moments / self.totals.mass + self.centres

    def spreads(self) -> Floats:
        return np.sqrt(np.maximum(self.squares - self.totals.moments**2, 0))

    @property
    def before(self) -> Callable[[], Floats]:
        stated = partial(self.model.constraints.as_stated, self.prior_means + self.centres, self.prior_measure())
        return lambda: self.settled(stated)

    @property
    def is_boundary(self) -> bool:
        return bool(self.fit.directions) or not math.isfinite(self.fitted.alpha)

    def held_at_limits(self) -> str:
        return f"{counted(int(self.totals.held), 'row')} at {'a limit' if self.totals.held_mass else 'probability 0'}"

    def log_z(self) -> float | None:
        return None if self.is_boundary else float(self.fit.multipliers @ self.centres - self.fitted.alpha) + 0.0

    def entropy(self) -> Entropy:
        return Entropy(0.0 - float(self.totals.p_log_p), "shannon", Information(math.log(self._census.rows)))

    def divergence(self) -> Information:
        return Information(max(float(self.totals.p_log_p - self.totals.p_log_prior) + self._census.log_total, 0.0))

    def weights(self) -> Weights:
        totals, log_unit = self.totals, self.fitted.form.log_unit
        least, greatest = np.exp(np.array([totals.least_log_ratio, totals.greatest_log_ratio]) + log_unit).tolist()
        ess = float(totals.mass**2 / totals.squares_of_p)
        return Weights(ess, least, greatest, self._census.rows, int(totals.at_min), int(totals.at_max))

    def range_of(self, form: LinearForm) -> Span | None:
        weight, moment = (1.0, None) if form.is_plain else form.terms[0]
        subject, condition = (moment.args[0], moment.condition) if moment else (form.feature(), None)
        if self.on_cells and self._on_cells([closed(tree, self.model.names) for tree in (subject, condition) if tree]):
            return self.on_cells.range_of(form)
        if self.model.ratio_limits or not self.working:
            return None
        with suppress(LinearFailure):
            if found := self.working.range_of(
                subject, condition, np.ones(len(self.centres), bool), self.fit.directions
            ):
                low, high = sorted(weight * end + form.offset for end in found)
                return low, high
        return None

    def add_own_notes(self, findings: Findings) -> None:
        support = self.support

        def sizes(trees: Sequence[Node]) -> tuple[PointScope, Floats]:
            if (cells := support.cells(trees)) is None:
                return support.space.scope, np.zeros(support.space.size)
            return support.space_of(cells).scope, cells.sums[POSSIBLE]

        note_emptied_cells(self.model, sizes, findings)

    @property
    def listings(self) -> Callable[[], Iterator[Distribution]]:
        return self._listings

    def _listings(self) -> Iterator[Distribution]:
        stream = self.support.stream
        blocks = stream.passes.blocks(stream.columns_of(*self.fitted.trees), len(self.fitted.form.keys))
        return ahead(map(self._listing, blocks))

    @np.errstate(all="ignore")
    def _listing(self, block: Block) -> Distribution:
        table, total = block.table, self.model.total
        p, prior, ratio = np.full((3, block.size), np.nan)
        if found := self.fitted.weights(block):
            rows, logs = found.counted.rows, found.counted.logs
            p[rows], prior[rows] = found.p, np.exp(logs - self._census.log_total)
            ratio[rows] = np.where(logs > -np.inf, found.p / np.exp(logs - self.fitted.form.log_unit), np.nan)
        weight = p * total if total else None
        return Distribution(
            block.size, table.names, table.shown, p, weight=weight, prior=prior, ratio=ratio, table=table
        )

    def draw(self, count: int, random: np.random.Generator) -> Distribution:
        raise not_streamed(self.support.table.source, "drawing a sample", self.support.position)

    def log_p_of_data(self) -> Floats:
        raise NotImplementedError("a table's rows have no likelihood")
